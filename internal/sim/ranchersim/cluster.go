package ranchersim

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// clusterState is the provisioning Cluster, which keeps whatever is written to it.
type clusterState struct {
	cluster sim.Object
	// spec is the spec, as JSON, at that generation.
	spec       string
	generation int
	// passing holds, by pool, the operation that takes its quantity to the fleet.
	passing map[string]string
	// deployments holds the MachineDeployments by pool.
	deployments map[string]*deployment
	// stalled stops Rancher's controller, and deploymentsStalled that of MachineDeployments.
	stalled, deploymentsStalled bool
}

func poolsOf(cluster sim.Object) []any {
	pools, _ := child(cluster, "spec", "rkeConfig")["machinePools"].([]any)
	return pools
}

func poolNamed(cluster sim.Object, name string) sim.Object {
	for _, entry := range poolsOf(cluster) {
		if pool, _ := entry.(sim.Object); pool["name"] == name {
			return pool
		}
	}
	return nil
}

func quantityOf(pool sim.Object) (quantity int, set bool) {
	quantity, err := strconv.Atoi(string(encode(pool["quantity"])))
	return quantity, err == nil
}

// follow brings the Cluster up to date with what was done straight to the fleet.
func (s *Server) follow() sim.Object {
	groups := slices.DeleteFunc(s.cloud.Groups(), func(g sim.Group) bool { return g.Foreign })
	pools := slices.DeleteFunc(poolsOf(s.cluster), func(entry any) bool {
		pool, _ := entry.(sim.Object)
		return !slices.ContainsFunc(groups, func(g sim.Group) bool { return pool["name"] == g.Name })
	})
	child(s.cluster, "spec", "rkeConfig")["machinePools"] = pools
	for _, g := range groups {
		known := poolNamed(s.cluster, g.Name)
		if known == nil {
			pools = append(pools, pool(g))
		} else if _, set := quantityOf(known); set && !s.stalled && !s.deploymentHeld(g.Name) && s.passing[g.Name] == "" {
			known["quantity"], s.deployment(g).replicas = g.Target, g.Target
		}
		// The groups were read first, so they are sure to show it only from now on.
		if operation, kept := s.cloud.Operation(s.passing[g.Name]); !kept || operation.Done {
			delete(s.passing, g.Name)
		}
	}
	child(s.cluster, "spec", "rkeConfig")["machinePools"] = pools
	if spec := string(encode(s.cluster["spec"])); spec != s.spec {
		s.spec, s.generation = spec, s.generation+1
	}
	metadata := child(s.cluster, "metadata")
	metadata["generation"], metadata["resourceVersion"] = s.generation, strconv.Itoa(s.generation)
	return s.cluster
}

// current returns the Cluster as it is now.
func (s *Server) current() sim.Object {
	if len(s.passing) > 0 {
		s.follow()
	}
	return s.follow()
}

func (s *Server) getCluster(r *http.Request) (sim.Object, *refusal) {
	if r.PathValue("name") != ClusterName {
		return nil, notFound(r)
	}
	return s.current(), nil
}

func (s *Server) writeCluster(r *http.Request) (sim.Object, *refusal) {
	cluster, refused := s.getCluster(r)
	if refused == nil {
		cluster, refused = written(r, cluster)
	}
	if refused != nil {
		return nil, refused
	}
	for _, entry := range poolsOf(cluster) {
		pool, _ := entry.(sim.Object)
		if quantity, _ := quantityOf(pool); quantity < 0 {
			const message = "quantity in body should be greater than or equal to 0"
			return nil, &refusal{http.StatusUnprocessableEntity, "Invalid", message, sim.Object{"causes": []sim.Object{{"reason": "FieldValueInvalid", "message": message}}}}
		}
	}
	s.cluster = cluster
	s.passOn()
	return s.current(), nil
}

// EditSpec changes the Cluster's spec in place, as another writer.
func (s *Server) EditSpec(edit func(spec sim.Object)) {
	s.change(func() { edit(child(s.cluster, "spec")) })
}

// EditPools changes the Cluster's list of pools in place, as another writer.
func (s *Server) EditPools(edit func(pools []any)) {
	s.change(func() { edit(poolsOf(s.cluster)) })
}

// EditPool changes one pool in place, as another writer.
func (s *Server) EditPool(name string, edit func(pool sim.Object)) {
	s.EditPools(func([]any) { edit(poolNamed(s.cluster, name)) })
}

// Spec returns the Cluster's spec as JSON.
func (s *Server) Spec() string {
	defer s.lock()()
	s.current()
	return s.spec
}
