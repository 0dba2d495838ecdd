package scalewaysim

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// groupsCreated is in the past on a test's simulated clock too, which starts in 2000.
const groupsCreated = "1999-08-18T09:38:08.558497Z"

type kapsule struct {
	cloud         *sim.Cloud
	forAutoscaler bool
}

// ProviderID returns the provider ID of a machine that has a server.
func ProviderID(m sim.Machine) string { return "scaleway://instance/" + Zone + "/" + m.ServerID }

func clusterOf(g sim.Group) string {
	if g.Foreign {
		return foreignClusterID
	}
	return ClusterID
}

// groups returns the pools of the request's cluster, or answers that there is none.
func (k kapsule) groups(w http.ResponseWriter, r *http.Request) ([]sim.Group, bool) {
	cluster := r.PathValue("cluster")
	if cluster != ClusterID && cluster != foreignClusterID {
		refuse(w, "cluster", cluster, sim.ErrNotFound)
		return nil, false
	}
	return slices.DeleteFunc(k.cloud.Groups(), func(g sim.Group) bool { return clusterOf(g) != cluster }), true
}

// ordered puts items, which are oldest first, in the order that a request asks for.
func ordered[T any](r *http.Request, items []T) []T {
	if r.URL.Query().Get("order_by") == "created_at_desc" {
		slices.Reverse(items)
	}
	return items
}

func (k kapsule) listPools(w http.ResponseWriter, r *http.Request) {
	groups, ok := k.groups(w, r)
	if !ok {
		return
	}
	pools := []sim.Object{}
	for _, g := range page(r, ordered(r, groups), "page_size", 20) {
		pools = append(pools, k.pool(g))
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"total_count": len(groups), "pools": pools})
}

func (k kapsule) listNodes(w http.ResponseWriter, r *http.Request) {
	groups, ok := k.groups(w, r)
	if !ok {
		return
	}
	var machines []sim.Machine
	for _, g := range groups {
		if pool := r.URL.Query().Get("pool_id"); pool == "" || pool == g.ID {
			machines = append(machines, g.Machines...)
		}
	}
	slices.SortFunc(machines, func(a, b sim.Machine) int { return a.Serial - b.Serial })
	nodes := []sim.Object{}
	for _, m := range page(r, ordered(r, machines), "page_size", 20) {
		nodes = append(nodes, node(m, r.PathValue("cluster")))
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"total_count": len(machines), "nodes": nodes})
}

func (k kapsule) getPool(w http.ResponseWriter, r *http.Request) {
	g, found := k.cloud.Group(r.PathValue("pool"))
	if !found || g.ID != r.PathValue("pool") {
		refuse(w, "pool", r.PathValue("pool"), sim.ErrNotFound)
		return
	}
	sim.WriteJSON(w, http.StatusOK, k.pool(g))
}

func (k kapsule) updatePool(w http.ResponseWriter, r *http.Request) {
	var update struct{ Size *int }
	err := json.NewDecoder(r.Body).Decode(&update)
	if err == nil && update.Size != nil {
		_, err = k.cloud.SetTarget(r.PathValue("pool"), *update.Size)
	}
	if err != nil {
		refuse(w, "pool", r.PathValue("pool"), err)
		return
	}
	k.getPool(w, r)
}

func (k kapsule) deleteNode(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("node")
	m, _ := k.cloud.Machine(id)
	if _, err := k.cloud.Remove(m.Group, id); err != nil {
		refuse(w, "node", id, err)
		return
	}
	m.Phase = sim.Deleting
	sim.WriteJSON(w, http.StatusOK, node(m, ClusterID))
}

func (k kapsule) pool(g sim.Group) sim.Object {
	status, problem := "ready", (*string)(nil)
	if live := g.Live(); len(live) != g.Target || slices.ContainsFunc(live, func(m sim.Machine) bool { return !m.Ran }) {
		status = "scaling"
	}
	if g.Failure != nil {
		status, problem = "warning", new(failureText(g.Failure))
	}
	pool := sim.Object{
		"region": Region, "zone": Zone, "id": g.ID, "cluster_id": clusterOf(g), "name": g.Name, "status": status, "error_message": problem,
		"created_at": groupsCreated, "updated_at": groupsCreated, "version": "1.36.1",
		"node_type": nodeType(g), "autoscaling": true, "autohealing": false, "size": g.Target, "min_size": g.Min, "max_size": g.Max,
		"container_runtime": "containerd", "tags": []string{"pool-of=" + g.Name}, "placement_group_id": nil, "kubelet_args": sim.Object{},
		"upgrade_policy": sim.Object{"max_unavailable": 1, "max_surge": 0}, "root_volume_type": "sbs_5k", "root_volume_size": 20_000_000_000,
		"public_ip_disabled": false, "labels": sim.Object{}, "taints": []sim.Object{}, "startup_taints": []sim.Object{},
	}
	if k.forAutoscaler {
		pool["capacity"] = sim.Object{"cpu": 2, "memory": 8 << 30, "ephemeral-storage": 20_000_000_000, "pods": 110}
		pool["allocatable"] = sim.Object{"cpu": 2, "memory": 7 << 30, "ephemeral-storage": 16_000_000_000, "pods": 110}
		pool["labels"] = sim.Object{"k8s.scaleway.com/pool": g.ID, "k8s.scaleway.com/pool-name": g.Name, "kubernetes.io/os": "linux"}
		pool["taints"], pool["node_price_per_hour"] = sim.Object{}, 0.0561
		if g.HasGPUs() {
			pool["capacity"] = sim.Object{"cpu": 8, "memory": 48 << 30, "ephemeral-storage": 20_000_000_000, "pods": 110, "nvidia.com/gpu": 1}
			pool["allocatable"] = sim.Object{"cpu": 8, "memory": 46 << 30, "ephemeral-storage": 16_000_000_000, "pods": 110, "nvidia.com/gpu": 1}
			pool["node_price_per_hour"] = 0.7875
		}
	}
	return pool
}

// failureText has the words in which the SDK prints the Instance API's refusals. No failed
// node has been recorded.
func failureText(err error) string {
	if errors.Is(err, sim.ErrQuota) {
		return "quota exceeded(s): cp_servers_type_PRO2_XXS has reached its quota (10/10)"
	}
	return "resource PRO2-XXS is out of stock"
}

var statuses = map[sim.Phase]string{
	sim.Ordered: "creating", sim.Booting: "creating", sim.Running: "ready", sim.Failed: "creation_error", sim.Deleting: "deleting",
}

func node(m sim.Machine, cluster string) sim.Object {
	created := m.Created.UTC().Format(time.RFC3339Nano)
	node := sim.Object{
		"region": Region, "id": m.ID, "cluster_id": cluster, "pool_id": m.Group, "name": m.Name, "status": statuses[m.Phase],
		"created_at": created, "updated_at": created, "conditions": sim.Object{"Creating": "True", "Ready": "False"},
		"public_ip_v4": nil, "public_ip_v6": nil, "provider_id": "", "error_message": "",
	}
	if m.ServerID != "" {
		node["provider_id"], node["public_ip_v4"] = ProviderID(m), fmt.Sprint("192.0.2.", m.Serial%250+1)
	}
	if m.Ran {
		node["conditions"] = sim.Object{"DiskPressure": "False", "MemoryPressure": "False", "PIDPressure": "False", "Ready": "True"}
	}
	if m.Failure != nil {
		node["error_message"] = failureText(m.Failure)
	}
	return node
}
