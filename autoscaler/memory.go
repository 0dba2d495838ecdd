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
	// maxSkew is how far a cloud's clock may be from ours.
	maxSkew = time.Minute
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
	// since is when it was first seen, and labelled whether it has the GPU label or a GPU.
	since    time.Time
	labelled bool
}

// stranger is a Node that has never had a machine: when it was first seen, and the last loop in which it was.
type stranger struct {
	since time.Time
	loop  int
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
	lookups   recent[kubeNode, machine]
	strangers recent[kubeNode, stranger]
	aged      time.Time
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
	m.strangers.age()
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
	if found != (machine{}) {
		delete(m.strangers.young, node)
		delete(m.strangers.old, node)
	}
}

func (m *memory) noteStranger(node kubeNode) {
	if len(m.strangers.young) >= maxLookups {
		m.strangers.age()
	}
	earlier, known := m.strangers.get(node)
	// A Node that has been deleted may come back as another machine.
	if !known || m.loop-earlier.loop >= absentLoops {
		earlier.since = time.Now()
	}
	m.strangers.put(node, stranger{earlier.since, m.loop})
}

// newestStranger returns when the last Node turned up that no machine is or resembles, or zero.
// Any machine that was there by then may be that Node.
func (m *memory) newestStranger(snapshot *nodegroup.Snapshot) (newest time.Time) {
	machines := map[string]bool{}
	for _, g := range snapshot.Groups {
		for _, node := range g.Nodes {
			for _, mark := range marksOf(node) {
				machines[mark] = true
			}
		}
	}
	for _, strangers := range []map[kubeNode]stranger{m.strangers.young, m.strangers.old} {
		for node, seen := range strangers {
			resembles := slices.ContainsFunc(node.marks(), func(mark string) bool { return machines[mark] })
			if !resembles && m.loop-seen.loop < absentLoops && seen.since.After(newest) {
				newest = seen.since
			}
		}
	}
	return newest
}

// noteUnmatched remembers a Node that is foreign, ambiguous, or looked up in an outage.
func (m *memory) noteUnmatched(node kubeNode) {
	if len(m.unmatched.young) >= maxLookups {
		m.unmatched.age()
	}
	for _, mark := range node.marks() {
		m.unmatched.put(mark, m.loop)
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
	return slices.ContainsFunc(append(marksOf(node), marks(seen.name)...), func(mark string) bool {
		loop, known := m.unmatched.get(mark)
		return known && m.loop-loop < absentLoops
	})
}

func (n kubeNode) marks() []string {
	host, _, _ := strings.Cut(n.name, ".")
	return marks(n.name, host, n.providerID)
}

func marksOf(node nodegroup.Node) []string {
	names := []string{node.ID, node.ProviderID, node.Name}
	for _, address := range node.Addresses {
		names = append(names, address.String())
	}
	return marks(names...)
}

// marks strips names and IDs of what spellings differ in: case, scheme and path.
func marks(names ...string) (stripped []string) {
	for _, name := range names {
		if name != "" {
			stripped = append(stripped, strings.ToLower(name[strings.LastIndexByte(name, '/')+1:]))
		}
	}
	return stripped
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
