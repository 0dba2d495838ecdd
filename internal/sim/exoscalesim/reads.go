package exoscalesim

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

const (
	imageID = "55555555-5555-4555-8555-555555555555"
	founded = "2026-08-21T09:00:00Z"
)

func ref(id string) sim.Object { return sim.Object{"id": id} }

func clusterOf(g sim.Group) string {
	if g.Foreign {
		return foreignClusterID
	}
	return ClusterID
}

func (s server) group(id string) (sim.Group, bool) {
	g, found := s.cloud.Group(id)
	return g, found && g.ID == id
}

func (s server) listClusters(*http.Request) (int, sim.Object) {
	nodepools := map[string][]sim.Object{foreignClusterID: {}, ClusterID: {}}
	for _, g := range s.cloud.Groups() {
		if !s.plain(g) {
			nodepools[clusterOf(g)] = append(nodepools[clusterOf(g)], s.nodepool(g))
		}
	}
	var clusters []sim.Object
	for _, id := range []string{foreignClusterID, ClusterID} {
		clusters = append(clusters, sim.Object{
			"id": id, "name": "cluster-" + id[:4], "state": "running", "level": "pro", "cni": "calico", "version": "1.36.1", "created-at": founded,
			"addons": []string{"exoscale-cloud-controller", "exoscale-container-storage-interface"}, "nodepools": nodepools[id],
		})
	}
	return http.StatusOK, sim.Object{"sks-clusters": clusters}
}

func (s server) nodepool(g sim.Group) sim.Object {
	state := "running"
	if g.Changing && !s.QuietNodepools {
		state = "scaling"
	} else if g.Failure != nil {
		state = "error"
	}
	return sim.Object{
		"id": NodepoolID(g.ID), "name": g.Name, "state": state, "size": g.Target, "instance-pool": ref(g.ID), "instance-prefix": "pool",
		"instance-type": ref(typeOf(g)), "template": ref(imageID), "disk-size": 50, "version": "1.36.1", "created-at": founded,
		"labels": sim.Object{"pool-of": g.Name}, "taints": sim.Object{}, "addons": []string{}, "anti-affinity-groups": []sim.Object{},
	}
}

func (s server) listPools(*http.Request) (int, sim.Object) {
	pools := []sim.Object{}
	for _, g := range s.cloud.Groups() {
		pool := s.pool(g)
		if s.SparseList {
			delete(pool, "instances")
		}
		if !s.SparseList || s.plain(g) {
			pools = append(pools, pool)
		}
	}
	return http.StatusOK, sim.Object{"instance-pools": pools}
}

func (s server) getPool(r *http.Request) (int, sim.Object) {
	g, found := s.group(r.PathValue("id"))
	if !found {
		return notFound()
	}
	return http.StatusOK, s.pool(g)
}

func (s server) pool(g sim.Group) sim.Object {
	members := make([]sim.Object, len(g.Machines))
	for i, m := range g.Machines {
		members[i] = ref(m.ID)
	}
	pool := sim.Object{
		"id": g.ID, "name": g.Name, "state": "running", "size": g.Target, "instances": members, "instance-prefix": "pool",
		"instance-type": ref(typeOf(g)), "template": ref(imageID), "disk-size": 50, "labels": sim.Object{"billing": "team"}, "public-ip-assignment": "inet4",
	}
	if !s.plain(g) {
		pool["name"], pool["manager"] = "nodepool-"+g.Name+"-"+g.ID[:5], sim.Object{"type": "sks-nodepool", "id": NodepoolID(g.ID)}
	}
	switch changing := g.Changing && !s.QuietPools; {
	case changing && len(g.Machines) > g.Target:
		pool["state"] = "scaling-down"
	case changing:
		pool["state"] = "scaling-up"
	case g.Failure != nil:
		pool["state"], pool["error-reason"] = "error", sim.Object{"type": "deploy-failed", "cause": failureText(g.Failure), "job-id": g.ID}
	}
	return pool
}

// failureText has a user's report of a quota. There is none of stock, so that is what
// CloudStack says, on which Exoscale's first API was built.
func failureText(err error) string {
	if errors.Is(err, sim.ErrQuota) {
		return "Usage of resource 'instance' has been exceeded"
	}
	return "Unable to create a deployment for VM[User|pool]"
}

func (s server) listInstances(r *http.Request) (int, sim.Object) {
	query, instances := r.URL.Query(), []sim.Object{}
	var groups []sim.Group
	if !query.Has("manager-id") {
		groups = s.cloud.Groups()
	} else if g, found := s.group(query.Get("manager-id")); found {
		groups = []sim.Group{g}
	}
	for _, g := range groups {
		for _, m := range g.Machines {
			instances = append(instances, instance(g, m))
		}
	}
	if !query.Has("manager-id") && !query.Has("manager-type") {
		instances = append(instances, instance(sim.Group{}, standalone))
	}
	return http.StatusOK, sim.Object{"instances": instances}
}

var standalone = sim.Machine{ID: StandaloneID, Name: "control-plane", Phase: sim.Running}

func (s server) getInstance(r *http.Request) (int, sim.Object) {
	if r.PathValue("id") == StandaloneID {
		return http.StatusOK, instance(sim.Group{}, standalone)
	}
	m, found := s.cloud.Machine(r.PathValue("id"))
	if !found || m.Phase == sim.Gone {
		return notFound()
	}
	g, _ := s.group(m.Group)
	return http.StatusOK, instance(g, m)
}

var states = map[sim.Phase]string{
	sim.Ordered: "starting", sim.Booting: "starting", sim.Running: "running", sim.Failed: "error", sim.Deleting: "destroying",
}

func instance(g sim.Group, m sim.Machine) sim.Object {
	instance := sim.Object{
		"id": m.ID, "name": m.Name, "state": states[m.Phase], "created-at": m.Created.UTC().Format(time.RFC3339),
		"instance-type": ref(typeOf(g)), "template": ref(imageID), "public-ip-assignment": "inet4",
	}
	if m.Group != "" {
		instance["manager"] = sim.Object{"type": "instance-pool", "id": m.Group}
	}
	if m.ServerID != "" {
		instance["public-ip"] = fmt.Sprint("192.0.2.", m.Serial%250+1)
	}
	return instance
}

func (s server) getQuota(*http.Request) (int, sim.Object) {
	usage := 1 // The standalone instance.
	for _, g := range s.cloud.Groups() {
		usage += len(g.Machines)
	}
	return http.StatusOK, sim.Object{"resource": "instance", "limit": s.quota(), "usage": usage}
}
