package huaweicloudsim

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

type autoScaling struct {
	Quirks
	cloud *sim.Cloud

	// mu makes a write's checks and its effect one step, and guards policies.
	mu       sync.Mutex
	policies map[string]policy
}

func (q Quirks) asHandler(cloud *sim.Cloud) http.Handler {
	const v1, v2 = "/autoscaling-api/v1/" + ProjectID, "/autoscaling-api/v2/" + ProjectID
	a, routes := &autoScaling{Quirks: q, cloud: cloud, policies: map[string]policy{}}, http.NewServeMux()
	routes.HandleFunc("GET "+v1+"/scaling_group", a.listGroups)
	routes.HandleFunc("GET "+v1+"/scaling_group/{group}", a.ofGroup(a.getGroup))
	routes.HandleFunc("PUT "+v1+"/scaling_group/{group}", a.ofGroup(a.updateGroup))
	routes.HandleFunc("GET "+v1+"/scaling_group_instance/{group}/list", a.ofGroup(a.listInstances))
	routes.HandleFunc("POST "+v1+"/scaling_group_instance/{group}/action", a.ofGroup(a.removeInstances))
	routes.HandleFunc("GET "+v1+"/scaling_group_tag/{group}/tags", a.ofGroup(listTags))
	routes.HandleFunc("GET "+v1+"/scaling_configuration/{id}", getConfiguration)
	routes.HandleFunc("GET "+v2+"/scaling_activity_log/{group}", a.ofGroup(a.listActivities))
	routes.HandleFunc("POST "+v1+"/scaling_policy", a.createPolicy)
	routes.HandleFunc("POST "+v1+"/scaling_policy/{id}/action", a.executePolicy)
	routes.HandleFunc("DELETE "+v1+"/scaling_policy/{id}", a.deletePolicy)
	return q.gateway(cloud, routes)
}

func (a *autoScaling) ofGroup(serve func(http.ResponseWriter, *http.Request, sim.Group)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		g, found := a.cloud.Group(r.PathValue("group"))
		if !found || g.ID != r.PathValue("group") {
			asRefuse(w, errNoGroup)
			return
		}
		serve(w, r, g)
	}
}

// writePage sends the page that a request asks for.
func writePage[T any](w http.ResponseWriter, r *http.Request, key string, all []T, render func(T) sim.Object) {
	start, limit := sim.QueryInt(r, "start_number", 0), sim.QueryInt(r, "limit", 20)
	if limit > 100 {
		asRefuse(w, errInvalid)
		return
	}
	items := []sim.Object{}
	for _, item := range sim.Page(all, start, limit) {
		items = append(items, render(item))
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"limit": limit, "start_number": start, "total_number": len(all), key: items})
}

func (a *autoScaling) listGroups(w http.ResponseWriter, r *http.Request) {
	writePage(w, r, "scaling_groups", a.cloud.Groups(), a.group)
}

func (a *autoScaling) getGroup(w http.ResponseWriter, _ *http.Request, g sim.Group) {
	sim.WriteJSON(w, http.StatusOK, sim.Object{"scaling_group": a.group(g)})
}

func (a *autoScaling) listInstances(w http.ResponseWriter, r *http.Request, g sim.Group) {
	writePage(w, r, "scaling_group_instances", g.Machines, func(m sim.Machine) sim.Object { return a.instance(g, m) })
}

// scaling reports a scaling action, which lasts until its instances are in service or gone.
func scaling(truth sim.Group) bool {
	return truth.Changing || slices.ContainsFunc(truth.Machines, func(m sim.Machine) bool { return m.Phase != sim.Running && m.Phase != sim.Failed })
}

func (a *autoScaling) updateGroup(w http.ResponseWriter, r *http.Request, g sim.Group) {
	var body struct {
		Desired *int `json:"desire_instance_number"`
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	if err == nil && body.Desired != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		err = a.resize(a.cloud.Truth(g.ID), *body.Desired)
	}
	if err != nil {
		asRefuse(w, err)
		return
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"scaling_group_id": g.ID})
}

func (a *autoScaling) resize(truth sim.Group, target int) error {
	switch {
	case a.OldRegion && scaling(truth):
		return sim.ErrBusy
	case target == truth.Target:
		return errUnchanged
	}
	_, err := a.cloud.SetTarget(truth.ID, target)
	return err
}

func (a *autoScaling) removeInstances(w http.ResponseWriter, r *http.Request, g sim.Group) {
	var body struct {
		Action string   `json:"action"`
		IDs    []string `json:"instances_id"`
		Delete string   `json:"instance_delete"`
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	err := json.NewDecoder(r.Body).Decode(&body)
	switch {
	case err != nil || body.Action != "REMOVE" || len(body.IDs) == 0:
		err = errInvalid
	case body.Delete != "yes":
		err = errDetaches
	case len(body.IDs) > 50 || a.OldRegion && len(body.IDs) > 10:
		err = errTooMany
	case scaling(a.cloud.Truth(g.ID)):
		err = sim.ErrBusy
	default:
		if _, err = a.cloud.Remove(g.ID, body.IDs...); errors.Is(err, sim.ErrOutOfBounds) {
			err = errBelowMinimum
		}
	}
	if err != nil {
		asRefuse(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

const (
	configurationID    = "66666666-6666-4666-8666-666666666666"
	gpuConfigurationID = "88888888-8888-4888-8888-888888888888"
	// groupsCreated is in the past on a test's simulated clock too, which starts in 2000.
	groupsCreated = "1999-07-23T02:46:29Z"
)

func (a *autoScaling) group(g sim.Group) sim.Object {
	return edited(a.EditGroup, g, sim.Object{
		"scaling_group_id": g.ID, "scaling_group_name": g.Name, "scaling_group_status": "INSERVICE", "is_scaling": scaling(a.cloud.Truth(g.ID)),
		"scaling_configuration_id": configurationOf(g), "scaling_configuration_name": "workers", "available_zones": []string{Zone},
		"current_instance_number": len(g.Machines), "desire_instance_number": g.Target, "min_instance_number": g.Min, "max_instance_number": g.Max,
		"cool_down_time": 300, "create_time": groupsCreated, "instance_terminate_policy": "OLD_CONFIG_OLD_INSTANCE", "detail": nil,
	})
}

var lifeCycle = map[sim.Phase]string{
	sim.Ordered: "PENDING", sim.Booting: "PENDING", sim.Failed: "PENDING", sim.Running: "INSERVICE", sim.Deleting: "REMOVING",
}

func (a *autoScaling) instance(g sim.Group, m sim.Machine) sim.Object {
	instance := sim.Object{
		"instance_id": m.ID, "instance_name": m.Name, "scaling_group_id": g.ID, "scaling_group_name": g.Name,
		"life_cycle_state": lifeCycle[m.Phase], "health_status": "NORMAL", "create_time": m.Created.UTC().Format(time.RFC3339),
		"scaling_configuration_id": configurationOf(g), "scaling_configuration_name": "workers", "protect_from_scaling_down": false,
	}
	if !m.Ran {
		instance["health_status"] = "INITAILIZING"
	}
	if m.ServerID == "" {
		instance["instance_id"] = nil
	}
	return edited(a.EditNode, m, instance)
}

func listTags(w http.ResponseWriter, _ *http.Request, g sim.Group) {
	sim.WriteJSON(w, http.StatusOK, sim.Object{"tags": []sim.Object{{"key": "group", "value": g.Name}}, "sys_tags": nil})
}

func configurationOf(g sim.Group) string {
	if g.HasGPUs() {
		return gpuConfigurationID
	}
	return configurationID
}

func getConfiguration(w http.ResponseWriter, r *http.Request) {
	flavor := Flavor
	if r.PathValue("id") == gpuConfigurationID {
		flavor = GPUFlavor
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"scaling_configuration": sim.Object{
		"scaling_configuration_id": r.PathValue("id"), "scaling_configuration_name": "workers",
		"instance_config": sim.Object{"flavorRef": flavor, "multi_flavor_priority_policy": "PICK_FIRST", "disk": []sim.Object{
			{"size": 100, "volume_type": "SATA", "disk_type": "DATA"}, {"size": 40, "volume_type": "SATA", "disk_type": "SYS"},
		}},
	}})
}

// listActivities has the group's current failure, after an old one that was got over.
func (a *autoScaling) listActivities(w http.ResponseWriter, r *http.Request, g sim.Group) {
	activity := func(ended time.Time, failure error) sim.Object {
		stamp := ended.UTC().Format(time.RFC3339)
		entry := sim.Object{"id": sim.NewID(), "type": "NORMAL", "status": "SUCCESS", "start_time": stamp, "end_time": stamp}
		if failure != nil {
			refusal := refusalOf(failure)
			entry["status"], entry["instance_failed_list"] = "FAIL", []sim.Object{{"failed_reason": refusal.message, "failed_details": refusal.code}}
			if a.FailsAsDiff {
				entry["type"], entry["instance_failed_list"] = "DIFF", []sim.Object{{"failed_reason": refusal.message}}
			}
		}
		return entry
	}
	log := []sim.Object{activity(time.Now().Add(-24*time.Hour), nil), activity(time.Now().Add(-48*time.Hour), sim.ErrQuota)}
	if g.Failure != nil {
		log = slices.Insert(log, 0, activity(g.FailedAt, g.Failure))
	}
	writePage(w, r, "scaling_activity_log", log, func(entry sim.Object) sim.Object { return entry })
}
