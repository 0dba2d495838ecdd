package huaweicloudsim

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

type cce struct {
	Quirks
	cloud *sim.Cloud
}

func (q Quirks) cceHandler(cloud *sim.Cloud) http.Handler {
	c, routes := cce{q, cloud}, http.NewServeMux()
	route := func(method, path string, serve http.HandlerFunc) {
		routes.HandleFunc(method+" /api/v3/projects/"+ProjectID+"/clusters/{cluster}"+path, func(w http.ResponseWriter, r *http.Request) {
			if cluster := r.PathValue("cluster"); cluster != ClusterID && cluster != foreignClusterID {
				cceRefuse(w, sim.ErrNotFound)
				return
			}
			serve(w, r)
		})
	}
	route("GET", "", getCluster)
	route("GET", "/nodepools", c.listPools)
	route("GET", "/nodepools/{pool}", c.getPool)
	route("POST", "/nodepools/{pool}/operation/scale", c.scale)
	route("GET", "/nodes", c.listNodes)
	route("DELETE", "/nodes/{node}", c.deleteNode)
	return q.gateway(cloud, routes)
}

func inCluster(r *http.Request, g sim.Group) bool {
	return g.Foreign == (r.PathValue("cluster") == foreignClusterID)
}

// find returns a pool of the request's cluster, or answers that there is none.
func (c cce) find(w http.ResponseWriter, r *http.Request, id string) (sim.Group, bool) {
	g, found := c.cloud.Group(id)
	if found = found && g.ID == id && inCluster(r, g); !found {
		cceRefuse(w, sim.ErrNotFound)
	}
	return g, found
}

func getCluster(w http.ResponseWriter, r *http.Request) {
	sim.WriteJSON(w, http.StatusOK, sim.Object{
		"kind": "Cluster", "apiVersion": "v3", "metadata": sim.Object{"name": "simulated", "uid": r.PathValue("cluster")},
		"spec":   sim.Object{"category": "CCE", "version": "v1.33", "containerNetwork": sim.Object{"mode": "overlay_l2"}, "hostNetwork": sim.Object{"subnet": Subnet}},
		"status": sim.Object{"phase": "Available"},
	})
}

func (c cce) listPools(w http.ResponseWriter, r *http.Request) {
	var pools []sim.Object
	for _, g := range c.cloud.Groups() {
		if inCluster(r, g) {
			pools = append(pools, c.pool(g))
		}
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"kind": "List", "apiVersion": "v3", "items": pools})
}

func (c cce) getPool(w http.ResponseWriter, r *http.Request) {
	if g, found := c.find(w, r, r.PathValue("pool")); found {
		sim.WriteJSON(w, http.StatusOK, c.pool(g))
	}
}

func (c cce) listNodes(w http.ResponseWriter, r *http.Request) {
	// Every cluster has a node that is in no pool.
	machines := []sim.Machine{{ID: "55555555-5555-4555-8555-555555555555", Name: "loose", Phase: sim.Running, Ran: true}}
	for _, g := range c.cloud.Groups() {
		if inCluster(r, g) {
			machines = append(machines, g.Machines...)
		}
	}
	query := r.URL.Query()
	from := 1 + slices.IndexFunc(machines, func(m sim.Machine) bool { return m.ID == query.Get("marker") })
	page := sim.Page(machines, from, min(max(sim.QueryInt(r, "limit", 2000), 1), 2000))
	nodes, pageInfo := make([]sim.Object, len(page)), sim.Object{"currentCount": len(page)}
	flavors := c.flavors()
	for i, m := range page {
		nodes[i] = c.node(m, flavors[m.Group], c.MasksErrors || query.Get("errorStatus") == "")
	}
	if from+len(page) < len(machines) {
		pageInfo["nextMarker"] = page[len(page)-1].ID
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"kind": "List", "apiVersion": "v3", "items": nodes, "pageInfo": pageInfo})
}

func (c cce) scale(w http.ResponseWriter, r *http.Request) {
	g, found := c.find(w, r, r.PathValue("pool"))
	if !found {
		return
	}
	// A count that is left out is 0.
	var body struct {
		Kind, APIVersion string
		Spec             struct {
			DesiredNodeCount int
			ScaleGroups      []string
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	switch {
	case err != nil || body.Kind != "NodePool" || body.APIVersion != "v3" || !slices.Equal(body.Spec.ScaleGroups, []string{"default"}):
		err = errors.New("invalid request body")
	case body.Spec.DesiredNodeCount == g.Target:
		err = fmt.Errorf("No scale task needed with desired node count %d", g.Target) //nolint:staticcheck // These are CCE's words.
	default:
		_, err = c.cloud.SetTarget(g.ID, body.Spec.DesiredNodeCount)
	}
	if err != nil {
		cceRefuse(w, err)
		return
	}
	sim.WriteJSON(w, http.StatusAccepted, sim.Object{})
}

func (c cce) deleteNode(w http.ResponseWriter, r *http.Request) {
	m, _ := c.cloud.Machine(r.PathValue("node"))
	if _, found := c.find(w, r, m.Group); !found {
		return
	}
	if r.URL.Query().Get("nodepoolScaleDown") == "NoScaleDown" {
		c.cloud.Destroy(m.ID)
	} else if _, err := c.cloud.Remove(m.Group, m.ID); err != nil {
		cceRefuse(w, err)
		return
	}
	// The reply shows the node as it was.
	sim.WriteJSON(w, http.StatusOK, c.node(m, c.flavors()[m.Group], true))
}

func (c cce) pool(g sim.Group) sim.Object {
	live := g.Live()
	status := sim.Object{"phase": "", "currentNode": len(live), "deletingNode": len(g.Machines) - len(live)}
	if len(live) != g.Target || slices.ContainsFunc(g.Machines, func(m sim.Machine) bool { return m.Phase != sim.Running }) {
		status["phase"] = "Synchronized"
	}
	conditions := []sim.Object{
		condition("Scalable", g.Failure == nil, ""),
		condition("QuotaInsufficient", errors.Is(g.Failure, sim.ErrQuota), quotaText),
		condition("ResourceInsufficient", errors.Is(g.Failure, sim.ErrNoStock), stockText),
	}
	if status["conditions"] = conditions; g.Failure != nil {
		status["phase"] = "SoldOut"
	}
	autoscaling := sim.Object{"enable": true, "maxNodeCount": g.Max}
	if g.Min > 0 {
		autoscaling["minNodeCount"] = g.Min
	}
	return edited(c.EditGroup, g, sim.Object{
		"kind": "NodePool", "apiVersion": "v3", "metadata": sim.Object{"name": g.Name, "uid": g.ID}, "status": status,
		"spec": sim.Object{
			"initialNodeCount": g.Target, "type": "vm", "autoscaling": autoscaling,
			"nodeTemplate": sim.Object{
				"flavor": flavorOf(g), "az": Zone, "os": "Huawei Cloud EulerOS 2.0", "billingMode": 0, "runtime": sim.Object{"name": "containerd"},
				"rootVolume": sim.Object{"volumetype": "SAS", "size": 40}, "dataVolumes": []sim.Object{{"volumetype": "SAS", "size": 100}},
				"k8sTags": sim.Object{"cce.cloud.com/cce-nodepool": g.Name}, "userTags": []sim.Object{{"key": "cost-centre", "value": "42"}},
				"extendParam": sim.Object{"maxPods": 110},
			},
		},
	})
}

func condition(kind string, holds bool, message string) sim.Object {
	if holds {
		return sim.Object{"type": kind, "status": "True", "message": message}
	}
	return sim.Object{"type": kind, "status": "False"}
}

var phases = map[sim.Phase]string{
	sim.Ordered: "Build", sim.Booting: "Installing", sim.Running: "Active", sim.Failed: "Error", sim.Deleting: "Deleting",
}

// flavors is by group, with that of a node in no pool under "".
func (c cce) flavors() map[string]string {
	byGroup := map[string]string{"": Flavor}
	for _, g := range c.cloud.Groups() {
		byGroup[g.ID] = flavorOf(g)
	}
	return byGroup
}

func (c cce) node(m sim.Machine, flavor string, maskErrors bool) sim.Object {
	metadata := sim.Object{
		"name": m.Name, "uid": m.ID, "creationTimestamp": m.Created.UTC().String(),
		"annotations": sim.Object{"kubernetes.io/node-pool.id": Zone + "#" + Flavor + "#EulerOS 2.9"},
	}
	if m.Group != "" {
		metadata["annotations"], metadata["ownerReferences"] = sim.Object{"kubernetes.io/node-pool.id": m.Group}, sim.Object{"nodepoolID": m.Group}
	}
	status := sim.Object{"phase": phases[m.Phase]}
	if m.Phase == sim.Failed && maskErrors {
		status["phase"] = "Deleting"
	}
	if m.ServerID != "" {
		status["serverId"], status["privateIP"] = m.ServerID, fmt.Sprintf("10.0.%d.%d", m.Serial/250%250, m.Serial%250+1)
	}
	return edited(c.EditNode, m, sim.Object{
		"kind": "Node", "apiVersion": "v3", "metadata": metadata, "status": status, "spec": sim.Object{"flavor": flavor, "az": Zone, "billingMode": 0},
	})
}

const (
	// quotaText is from the manual's list of error codes.
	quotaText = "Insufficient CPU quota."
	// stockText is as Huawei's provider for Karpenter expects it.
	stockText = "[" + Flavor + "|" + Zone + "] flavor is insufficient in specified az"
)

func cceRefuse(w http.ResponseWriter, err error) {
	status, documented, live, title := http.StatusBadRequest, "CCE.01400001", "CCE_CM.0004", "Request is invalid"
	detail := err.Error()
	switch {
	case errors.Is(err, sim.ErrNotFound):
		status, documented, live, title = http.StatusNotFound, "CCE.01404001", "CCE_CM.0003", "Resource not found"
	case errors.Is(err, sim.ErrBusy):
		status, documented, title = http.StatusTooManyRequests, "CCE.01429002", "Resource locked by other requests"
	case errors.Is(err, sim.ErrNoStock):
		live, title, detail = "CCE_CM.0021", stockText, ""
	case errors.Is(err, sim.ErrQuota):
		documented, title, detail = "CCE.01400009", quotaText, ""
	}
	sim.WriteJSON(w, status, sim.Object{
		"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status,
		"errorCode": documented, "errorMessage": title, "error_code": live, "error_msg": title, "message": detail,
	})
}
