package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// View is the group as callers see it: the last reading, with the recent writes in it.
type View struct {
	// Size is the number of nodes that are not being deleted, unless the cloud lists
	// more machines than its target. Then it is that target.
	Size  int
	Nodes []Node
	// CannotShrink, if not empty, is why the group cannot lose nodes just now.
	CannotShrink string
	// Moving means that the view is expected to change soon.
	Moving bool
}

// Node is a machine, or a slot.
type Node struct {
	// Machine is how the node shows. A failed slot shows under the ID of the machine that
	// failed first, while the cloud tries others.
	Machine
	// Unlisted is set for a machine that a groupless cloud has accepted and does not list yet.
	Unlisted Subject

	// Order is the ID of the order that it came for, if that is known.
	Order string

	// growth is the ID of the write that ordered it.
	growth string
	// machineID is the ID to remove it by, if it has a machine. slot is nil once it runs.
	machineID string
	slot      *slot
}

// View returns the group as callers see it.
func (g Group) View() View {
	if !g.observed() {
		return View{}
	}
	view := View{Size: g.size(), Nodes: make([]Node, 0, len(g.machines)+len(g.slots)), CannotShrink: cmp.Or(g.reading.CannotShrink, g.surplus(), g.stuckBesideFailure())}
	for i := range g.machines {
		m := &g.machines[i]
		// A failed slot stands in for the deleting machine whose ID it has.
		if at, hasSlot := g.slotIndex[m.ID]; !hasSlot {
			view.Nodes = append(view.Nodes, g.machineNode(m))
		} else if m.live() {
			view.Nodes = append(view.Nodes, g.slotNode(&g.slots[at]))
		}
	}
	for i := range g.slots {
		if s := &g.slots[i]; s.Machine == "" {
			view.Nodes = append(view.Nodes, g.slotNode(s))
		}
	}
	g.addWriteFailures(view.Nodes)
	view.Moving = g.reading.Pending != "" || g.target != g.reading.Target && !g.traits.Groupless || len(g.deleting) > 0 ||
		slices.ContainsFunc(g.slots, func(s slot) bool { return !s.Failure.isSet() }) ||
		slices.ContainsFunc(g.writes, func(w Write) bool { return !w.ended() })
	return view
}

// MayBeRemoved reports whether an unanswered removal names the machine.
func (g Group) MayBeRemoved(id string) bool {
	return slices.ContainsFunc(g.writes, func(w Write) bool {
		_, named := w.subject(id)
		return w.Kind == Remove && w.unanswered() && named
	})
}

func (g *Group) size() int {
	return g.running + len(g.slots) - max(0, g.live-g.target)
}

// node finds a node by its ID, or by the ID of the machine behind it.
func (g *Group) node(id string) (Node, bool) {
	if at, found := g.slotIndex[id]; found {
		return g.slotNode(&g.slots[at]), true
	}
	m := g.machine(id)
	if m == nil {
		return Node{}, false
	}
	return g.machineNode(m), true
}

// machineNode leaves the failure out, since a node has that of its slot.
func (g *Group) machineNode(m *Machine) Node {
	node := Node{Machine: *m, machineID: m.ID}
	if at, found := g.delivered[m.ID]; found {
		node.Order, node.growth = g.deliveries[at].For, g.deliveries[at].Order
	}
	if node.Failure = (Failure{}); m.Listed >= 0 {
		return node
	}
	for _, w := range g.writes {
		if at := slices.IndexFunc(w.Machines, func(s Subject) bool { return s.ID == m.ID }); at >= 0 && w.Kind == Grow {
			node.Unlisted = w.Machines[at]
		}
	}
	return node
}

func (g *Group) slotNode(s *slot) Node {
	node := Node{Machine: Machine{Name: s.Name, Phase: PhaseUnfilled, Created: s.Opened, NeverBooted: true, Listed: -1}}
	if m := g.machine(s.Machine); m != nil {
		node = g.machineNode(m)
	}
	if s.For != "" {
		node.Order, node.growth = s.For, s.Order
	}
	if node.ID, node.Failure, node.slot = s.nodeID(), s.Failure, s; s.Failure.isSet() {
		node.Phase = PhaseFailed
	}
	return node
}

// addWriteFailures says on each machine that has survived an accepted removal why it did.
func (g *Group) addWriteFailures(nodes []Node) {
	for i := range g.writes {
		w := &g.writes[i]
		if w.Kind != Remove || w.State != Failed || !w.Failure.isSet() || w.Failure == failureLost {
			continue
		}
		for n := range nodes {
			if _, survived := w.subject(nodes[n].machineID); survived && nodes[n].live() && !nodes[n].Failure.isSet() {
				nodes[n].Failure = w.Failure
			}
		}
	}
}

// surplus says why a lower target would let the cloud choose a machine to delete.
func (g *Group) surplus() string {
	if g.live <= g.target {
		return ""
	}
	return fmt.Sprintf("the cloud lists %d machines for a target of %d", g.live, g.target)
}

// stuckBesideFailure says why a failed slot cannot be given up until a deletion ends.
func (g *Group) stuckBesideFailure() string {
	if !slices.ContainsFunc(g.slots, func(s slot) bool { return s.empty() && s.Failure.isSet() }) {
		return ""
	}
	for i := range g.machines {
		if m := &g.machines[i]; g.deleting[m.ID].counted && !m.Failure.isSet() {
			return fmt.Sprintf("machine %s is still being deleted, and its place cannot be told from that of a failed node", cmp.Or(m.Name, m.ID))
		}
	}
	return ""
}

// String describes the nodes and the writes that still matter, for logs and tests.
func (g Group) String() string {
	view := g.View()
	var parts []string
	for _, node := range view.Nodes {
		parts = append(parts, node.ID+" "+string(node.Phase))
	}
	for i := range g.writes {
		if w := &g.writes[i]; g.needed(w) {
			parts = append(parts, w.String())
		}
	}
	return fmt.Sprintf("size %d: %s", view.Size, strings.Join(parts, ", "))
}
