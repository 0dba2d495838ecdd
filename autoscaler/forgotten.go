package autoscaler

import (
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file is about nodes that are on their way, and that the autoscaler has not asked this
// process for: it has forgotten their scale-up in a restart or an outage, or a person has ordered
// them. From 1.36 it ignores such nodes, and would buy them again.

const (
	// provisionTime is how long the autoscaler waits for a node by default.
	provisionTime = 15 * time.Minute
	// recallLoops is how many loops the autoscaler gets to ask again for what it has forgotten.
	recallLoops = 2
)

// forgotten is what a group has of such nodes.
type forgotten struct {
	// asked holds the IDs of the orders, and of single nodes, that the autoscaler has asked for.
	asked map[string]bool
	// toRecall counts the others, in the loops in which their group goes first.
	toRecall int
}

// Restarted tells the adapter that the autoscaler has begun anew, and so has forgotten its
// scale-ups. An adapter in the autoscaler's own process has no need of it.
func (a *Adapter) Restarted() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, g := range a.groups {
		clear(g.asked)
	}
	a.recallUntil = a.loop + recallLoops
}

// awaited reports whether the node may yet take pods, and cannot now. a.mu is held.
func (a *Adapter) awaited(g *group, node nodegroup.Node) bool {
	overdue := !node.Created.IsZero() && time.Since(node.Created) > provisionTime
	if a.isRegistered(node) || overdue {
		return a.awaitsGPU(g, node)
	}
	// Before the first lookups, a machine that runs may be a Node already.
	runsUnseen := node.State == nodegroup.StateRunning && isYoung(node) && a.loop > 0 && !a.mayBeNode(node)
	return !g.hidden[node.ID] && (onItsWay(node) || runsUnseen)
}

// unasked returns the IDs of the group's forgotten nodes, and prunes g.asked. a.mu is held.
func (a *Adapter) unasked(g *group) (ids []string) {
	earlier := g.asked
	g.asked = map[string]bool{}
	for _, node := range g.seen.Nodes {
		switch {
		case !a.awaited(g, node):
		case earlier[node.Order]:
			g.asked[node.Order] = true
		case earlier[node.ID]:
			g.asked[node.ID] = true
		default:
			ids = append(ids, node.ID)
		}
	}
	return ids
}

// countUnasked takes up to n forgotten nodes for an increase, and returns how many. If the
// autoscaler had counted them after all, its pods still wait, and it asks again in its next loop.
func (a *Adapter) countUnasked(g *group, n int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.update(g)
	ids := a.unasked(g)
	ids = ids[:min(n, len(ids))]
	for _, id := range ids {
		g.asked[id] = true
	}
	if len(ids) > 0 && g.toRecall > 0 {
		// It grows one group in a loop, and may have forgotten more.
		a.recallUntil = a.loop + recallLoops
	}
	return len(ids)
}

// recall has the groups with forgotten nodes go first, in the loops after a restart or a group's
// return. Otherwise the autoscaler may ask another group for the same pods. It reports whether
// there are any. a.mu is held.
func (a *Adapter) recall() (some bool) {
	for _, g := range a.groups {
		if g.toRecall = 0; a.loop <= a.recallUntil && g.seen.CannotGrow == "" {
			g.toRecall = len(a.unasked(g))
		}
		some = some || g.toRecall > 0
	}
	return some
}
