package autoscaler

import (
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file is about a failure in a group that has other nodes on their way. Told of it, the
// autoscaler would back the group off. From 1.36 it would then ignore those nodes, and buy them
// again in the next group. So it is not told: what has failed leaves the target, the group cannot
// grow for a while, and only the pods that are left without a node go elsewhere.

// backOffTime is the autoscaler's own first back-off.
const backOffTime = 5 * time.Minute

// backOff stands in for the autoscaler's.
type backOff struct{ backedOffUntil time.Time }

// hasUpcoming reports whether a back-off by the autoscaler could buy nodes twice. a.mu is held.
func (a *Adapter) hasUpcoming(g *group) bool {
	return slices.ContainsFunc(g.seen.Nodes, func(node nodegroup.Node) bool { return a.upcoming(g, node) })
}

// backOffQuietly deals with a failed increase if the group has nodes on their way, and reports that.
func (a *Adapter) backOffQuietly(g *group) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.update(g); !a.hasUpcoming(g) {
		return false
	}
	g.backedOffUntil = time.Now().Add(backOffTime)
	a.describe(g)
	return true
}

// reviewBackOff does the same for failed nodes, which the next loop gives up. a.mu is held.
func (a *Adapter) reviewBackOff(g *group) {
	failed := slices.DeleteFunc(slices.Clone(g.failed), func(node nodegroup.Node) bool { return g.hidden[node.ID] || !a.expendable(node) })
	if len(failed) == 0 || !a.hasUpcoming(g) {
		return
	}
	for _, node := range failed {
		g.hidden[node.ID] = true
	}
	g.backedOffUntil, g.due = time.Now().Add(backOffTime), time.Time{}
}
