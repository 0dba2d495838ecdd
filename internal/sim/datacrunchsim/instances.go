package datacrunchsim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The tags by which an instance is put in a group of the fleet.
const (
	clusterTag = "nodegroupkit-cluster"
	groupTag   = "nodegroupkit-group"
)

// Instance is what the API says of a machine, beyond what the fleet knows.
type Instance struct {
	Offer
	Type, Description string
	Tags              map[string]string
	// Script is its startup script's ID.
	Script string
	// Status, if not empty, is shown in place of that of the machine's phase.
	Status string
}

type instance struct {
	Instance
	// volumes has the OS volume first.
	volumes         []*Volume
	deletedByClient bool
}

// Change edits an instance as a user or another tool would.
func (a *Account) Change(id string, change func(*Instance)) {
	defer a.lock()()
	if m, found := a.cloud.Machine(id); found {
		change(&a.instanceOf(m).Instance)
	}
}

func (a *Account) instanceOf(m sim.Machine) *instance {
	if i := a.instances[m.ID]; i != nil {
		return i
	}
	return a.enter(m, a.cloud.Truth(m.Group), a.cloud.Groups())
}

// enter makes the record of a machine that was put straight into the fleet. A foreign
// group has the same name in its cluster as the largest group of ours.
func (a *Account) enter(m sim.Machine, g sim.Group, all []sim.Group) *instance {
	tags := map[string]string{clusterTag: clusterOf(a.cloud), groupTag: g.Name}
	if g.Foreign {
		largest := -1
		for _, other := range all {
			if !other.Foreign && other.Max > largest {
				tags[groupTag], largest = other.Name, other.Max
			}
		}
		tags[clusterTag] = clusterOf(a.cloud) + "-2"
	}
	i := &instance{Instance: Instance{Offer: Offer{Location: Location}, Type: InstanceType, Tags: tags}}
	a.instances[m.ID] = i
	// Its OS volume is named as the documentation says that a client's are.
	owner := sha256.Sum256([]byte(tags[clusterTag] + "/" + tags[groupTag]))
	a.addVolume(&Volume{Name: fmt.Sprintf("ngk-%x-%010x-os", owner[:6], m.Serial), GB: 50, os: true, fate: purged}, m.ID)
	return i
}

func (a *Account) listInstances(w http.ResponseWriter, r *http.Request) *refusal {
	list, listed := []sim.Object{}, map[string]bool{}
	add := func(m sim.Machine, i *instance) {
		if listed[m.ID] = true; a.ignoresFilters || i.hasTags(r.URL.Query()["tag"]) {
			list = append(list, i.object(m))
		}
	}
	groups := a.cloud.Groups()
	for _, g := range groups {
		for _, m := range g.Machines {
			i := a.instances[m.ID]
			if i == nil {
				i = a.enter(m, g, groups)
			}
			add(m, i)
		}
	}
	if a.listsDiscontinued {
		for id, i := range a.instances {
			m, _ := a.cloud.Machine(id)
			if age := time.Since(m.Deleted); !listed[id] && m.Phase == sim.Gone && age > a.cloud.Behavior.ListLag && age < 10*time.Minute {
				add(m, i)
			}
		}
	}
	sim.WriteJSON(w, http.StatusOK, list)
	return nil
}

func (i *instance) hasTags(filters []string) bool {
	for _, filter := range filters {
		key, wanted, valued := strings.Cut(filter, "=")
		if value, has := i.Tags[key]; !has || valued && value != wanted {
			return false
		}
	}
	return true
}

var statuses = map[sim.Phase]string{
	sim.Ordered: "ordered", sim.Booting: "provisioning", sim.Running: "running", sim.Failed: "no_capacity",
	sim.Deleting: "deleting", sim.Gone: "discontinued",
}

func (i *instance) status(m sim.Machine) string {
	switch {
	case m.Phase.Live() && i.Status != "":
		return i.Status
	case m.Phase == sim.Failed && m.Failure != sim.ErrNoStock: //nolint:errorlint // The fleet does not wrap.
		return "error"
	}
	return statuses[m.Phase]
}

func (i *instance) object(m sim.Machine) sim.Object {
	tags := make([]sim.Object, 0, len(i.Tags))
	for key, value := range i.Tags {
		tags = append(tags, sim.Object{"id": m.ID, "key": key, "value": value})
	}
	ip, osVolume, volumes := "", "", []string{}
	if m.ServerID != "" && len(i.volumes) > 0 {
		ip, osVolume = fmt.Sprint("192.0.2.", m.Serial%250+1), i.volumes[0].ID
		for _, v := range i.volumes {
			volumes = append(volumes, v.ID)
		}
	}
	contract := "PAY_AS_YOU_GO"
	if i.Spot {
		contract = "SPOT"
	}
	return sim.Object{
		"id": m.ID, "hostname": m.Name, "description": i.Description, "status": i.status(m), "location": i.Location, "instance_type": i.Type,
		"image": Image, "is_spot": i.Spot, "contract": contract, "price_per_hour": typeNamed(i.Type).pricePerHour(i.Offer), "created_at": timestamp(m.Created), "tags": tags,
		"ip": nullable(ip), "os_volume_id": nullable(osVolume), "startup_script_id": nullable(i.Script), "volume_ids": volumes,
		"jupyter_token": "jupyter-" + m.ID,
	}
}

func (a *Account) deleteInstance(w http.ResponseWriter, r *http.Request) *refusal {
	var body struct {
		Action, ID string
		Volumes    []string `json:"volume_ids"`
		Permanent  bool     `json:"delete_permanently"`
	}
	if refused := decode(r, &body); refused != nil || body.Action != "delete" {
		return cmp.Or(refused, invalid("Unsupported action"))
	}
	m, found := a.cloud.Machine(body.ID)
	if !found {
		return invalid("Invalid instance id")
	}
	i := a.instanceOf(m)
	switch status := i.status(m); {
	case !m.Phase.Live() && a.listsDiscontinued:
		w.WriteHeader(http.StatusNoContent)
		return nil
	case !m.Phase.Live():
		return &refusal{http.StatusForbidden, "forbidden_action", "Can't discontinue a discontinued instance"}
	case status == "provisioning", status == "ordered" && a.keepsOrdered:
		return &refusal{http.StatusForbidden, "forbidden_action", "Can't discontinue a " + status + " instance"}
	}
	for n, id := range body.Volumes {
		if a.volumes[id] == nil || a.volumes[id].instance != m.ID || slices.Index(body.Volumes, id) < n {
			return noSuchVolume
		}
	}
	for _, v := range i.volumes {
		switch {
		case !slices.Contains(body.Volumes, v.ID) && (body.Volumes != nil || !v.os || a.keepsUnnamedOSVolume):
			v.fate = detached
		case body.Permanent && !a.ignoresPermanence:
			v.fate = purged
		default:
			v.fate = trashed
		}
	}
	i.deletedByClient = true
	a.cloud.Destroy(m.ID)
	sim.WriteJSON(w, http.StatusAccepted, []sim.Object{{"instanceId": m.ID, "action": "discontinue", "status": "success"}})
	return nil
}
