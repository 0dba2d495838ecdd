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
	// toRecall holds the IDs of the others, in the loops in which their group goes first. They are
	// then left out of the target: a group that lacks many nodes for no known reason would count
	// as unhealthy, and not be asked. It can grow by just that many, which buys nothing.
	toRecall []string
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

// upcoming reports whether the autoscaler may be waiting for the node. A new Node may still be
// starting, or wait for its GPU's driver. a.mu is held.
func (a *Adapter) upcoming(g *group, node nodegroup.Node) bool {
	return a.awaited(g, node) || a.joinedWithin(node, startupTime)
}

// unasked returns the IDs of those of the group's nodes that count, and that the autoscaler has
// not asked for. It prunes g.asked. a.mu is held.
func (g *group) unasked(counts func(nodegroup.Node) bool) (ids []string) {
	earlier := g.asked
	g.asked = map[string]bool{}
	for _, node := range g.seen.Nodes {
		switch {
		case earlier[node.Order]:
			g.asked[node.Order] = true
		case earlier[node.ID]:
			g.asked[node.ID] = true
		case counts(node):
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
	// These count even if they have become Nodes since the loop began: the autoscaler may have
	// chosen this group only for their sake. Once it has asked for one, it waits for all.
	ids := g.toRecall
	if len(ids) > 0 {
		// It grows one group in a loop, and may have forgotten more.
		g.toRecall, a.recallUntil = nil, a.loop+recallLoops
	} else {
		ids = g.unasked(func(node nodegroup.Node) bool { return a.awaited(g, node) })
		ids = ids[:min(n, len(ids))]
	}
	for _, id := range ids {
		g.asked[id] = true
	}
	return min(n, len(ids))
}

// recall has the groups with forgotten nodes go first, in the loops after a restart or a group's
// return. Otherwise the autoscaler may ask another group for the same pods. It reports whether
// there are any. a.mu is held.
func (a *Adapter) recall() (some bool) {
	for _, g := range a.groups {
		if g.toRecall = nil; a.loop <= a.recallUntil && g.seen.CannotGrow == "" {
			g.toRecall = g.unasked(func(node nodegroup.Node) bool { return a.upcoming(g, node) })
		}
		some = some || len(g.toRecall) > 0
	}
	return some
}
