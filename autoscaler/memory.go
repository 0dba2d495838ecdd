package autoscaler

import (
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// generation is the least time for which something that is no longer listed or
	// asked after is remembered. The autoscaler caches instances for 2 minutes.
	generation = 30 * time.Minute
	// maxLookups bounds a generation of lookups, whose keys the caller chooses.
	maxLookups = 50_000
	// absentLoops is how many loops must pass with no lookup of a Node before it counts
	// as deleted. The autoscaler looks up every Node in every loop that gets far enough.
	absentLoops = 30
)

// machine names a node across clouds, whose IDs may be alike.
type machine struct{ group, id string }

func machineOf(node nodegroup.Node) machine { return machine{node.Group, node.ID} }

// kubeNode names a Kubernetes Node.
type kubeNode struct{ name, providerID string }

// registration is the Node that a machine was seen as, and the last loop in which it was.
type registration struct {
	kubeNode
	loop int
}

// memory is what the cloud cannot tell.
type memory struct {
	// loop counts the loops that the autoscaler has begun with this process.
	loop int
	// registered holds the machines that have ever been seen as a Node.
	registered recent[machine, registration]
	// unmatched holds the marks of each Node whose machine was not found, with the last such loop.
	unmatched recent[string, int]
	// given holds the machine or slot behind each instance ID that was handed out.
	given recent[string, machine]
	// lookups holds the machine that each Node was last found as, which is zero for a foreign Node.
	lookups recent[kubeNode, machine]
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
	m.unmatched.age()
	m.given.age()
	m.lookups.age()
	for _, g := range groups {
		for _, node := range g.seen.Nodes {
			m.registered.get(machineOf(node))
		}
	}
}

func (m *memory) isRegistered(node nodegroup.Node) bool {
	_, registered := m.registered.get(machineOf(node))
	return registered
}

func (m *memory) noteLookup(node kubeNode, found machine) {
	if earlier, known := m.lookups.get(node); known && earlier == found {
		return
	}
	if len(m.lookups.young) >= maxLookups {
		m.lookups.age()
	}
	m.lookups.put(node, found)
}

// noteUnmatched remembers a Node that is foreign, ambiguous, or looked up in an outage.
func (m *memory) noteUnmatched(node kubeNode) {
	if len(m.unmatched.young) >= maxLookups {
		m.unmatched.age()
	}
	host, _, _ := strings.Cut(node.name, ".")
	for _, name := range []string{node.name, host, node.providerID} {
		m.unmatched.put(mark(name), m.loop)
	}
}

// mayBeNode reports whether the machine is a Node now, or resembles a Node that has no
// known machine, as when k3s or RKE2 gives it a provider ID of its own. A resemblance
// only ever spares a machine.
func (m *memory) mayBeNode(node nodegroup.Node) bool {
	seen, registered := m.registered.get(machineOf(node))
	if registered && m.loop-seen.loop < absentLoops {
		return true
	}
	names := []string{node.ID, node.ProviderID, node.Name, seen.name}
	for _, address := range node.Addresses {
		names = append(names, address.String())
	}
	return slices.ContainsFunc(names, func(name string) bool {
		loop, known := m.unmatched.get(mark(name))
		return name != "" && known && m.loop-loop < absentLoops
	})
}

// mark strips a name or ID of what spellings differ in: case, scheme and path.
func mark(name string) string { return strings.ToLower(name[strings.LastIndexByte(name, '/')+1:]) }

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
