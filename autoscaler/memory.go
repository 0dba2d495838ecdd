package autoscaler

import (
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// generation is the least time for which something that is no longer listed or
	// asked after is remembered. The autoscaler caches instances for 2 minutes.
	generation = 30 * time.Minute
	// maxLookups bounds a generation of lookups, whose keys the caller chooses.
	maxLookups = 50_000
)

// machine names a node across clouds, whose IDs may be alike.
type machine struct{ group, id string }

func machineOf(node nodegroup.Node) machine { return machine{node.Group, node.ID} }

// kubeNode names a Kubernetes Node.
type kubeNode struct{ name, providerID string }

// memory is what the cloud cannot tell.
type memory struct {
	// registered holds the machines that were seen as a Node, with its provider ID.
	registered recent[machine, string]
	// given holds the machine or slot behind each instance ID that was handed out.
	given recent[string, machine]
	// lookups holds the group that each Node was last found in, or "" for none.
	lookups recent[kubeNode, string]
	aged    time.Time
}

// age forgets what has not been used for a generation or two, but never that a machine
// of these groups has registered.
func (m *memory) age(groups map[string]*group) {
	if time.Since(m.aged) < generation {
		return
	}
	m.aged = time.Now()
	m.registered.age()
	m.given.age()
	m.lookups.age()
	for _, g := range groups {
		for _, node := range g.nodes {
			m.registered.get(machineOf(node))
		}
	}
}

func (m *memory) isRegistered(node nodegroup.Node) bool {
	_, registered := m.registered.get(machineOf(node))
	return registered
}

// recent is a map whose entries last until it has aged twice since their last use.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) get(key K) (V, bool) {
	value, known := r.young[key]
	if !known {
		if value, known = r.old[key]; known {
			r.put(key, value)
		}
	}
	return value, known
}

func (r *recent[K, V]) put(key K, value V) {
	if r.young == nil {
		r.young = map[K]V{}
	}
	r.young[key] = value
	delete(r.old, key)
}

func (r *recent[K, V]) age() { r.young, r.old = nil, r.young }
