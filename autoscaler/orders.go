package autoscaler

import (
	"context"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/pace"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// readPatience is the longest that a loop waits for the groups with young orders.
	readPatience = 500 * time.Millisecond
	// closeWatch is how long after an order its group is read as loops begin. By then the
	// client's own pace is the quicker.
	closeWatch = 3 * time.Minute
	// provisionTime is how long the autoscaler waits for a node by default.
	provisionTime = 15 * time.Minute
)

// orders is what is known of a group's nodes that are on their way.
type orders struct {
	// ordered is when the autoscaler last grew the group.
	ordered time.Time
	// reading is the last read for a loop, and readTook how long the last that has ended took.
	reading  *task
	readTook time.Duration
	// counted holds the IDs of the orders, and of single nodes, that the autoscaler has asked
	// this process for.
	counted map[string]bool
}

func onItsWay(node nodegroup.Node) bool {
	return node.State == nodegroup.StateUnfilled || node.State == nodegroup.StateCreating
}

// readYoungOrders reads the groups that have just grown, so that this very loop can act on a
// failure. The client keeps these reads to a part of its rate limit.
func (a *Adapter) readYoungOrders(ctx context.Context) {
	refresher, can := a.client.(nodegroup.GroupRefresher)
	if !can {
		return
	}
	var reads []*task
	a.mu.Lock()
	for _, g := range a.groups {
		if time.Since(g.ordered) > closeWatch || g.reading.running() {
			continue
		}
		if a.update(g); g.seen.Err == nil && slices.ContainsFunc(g.seen.Nodes, onItsWay) && pace.Due(g.seen.Observed, g.ordered) {
			g.reading = a.start(&a.reads, func(ctx context.Context) {
				began := time.Now()
				_ = refresher.RefreshGroup(ctx, g.id) // A failure shows in the client's next list, if it lasts.
				a.mu.Lock()
				defer a.mu.Unlock()
				g.readTook = time.Since(began)
			})
			// A slow cloud would hold up every group, and still miss this loop.
			if g.readTook < readPatience {
				reads = append(reads, g.reading)
			}
		}
	}
	a.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	for _, read := range reads {
		read.await(ctx, readPatience)
	}
}

// countUnasked takes up to n nodes for an increase that are on their way although the autoscaler
// has not asked this process for them, and returns how many.
//
// From 1.36 the autoscaler ignores such nodes: those of a scale-up that it has forgotten in a
// restart or an outage, and those that a person has ordered. It would buy them again. If it did
// count them, its pods still wait, and it asks once more in its next loop.
func (a *Adapter) countUnasked(g *group, n int) (taken int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.update(g)
	earlier := g.counted
	g.counted = map[string]bool{}
	for _, node := range g.seen.Nodes {
		switch {
		case g.hidden[node.ID] || !a.awaited(g, node):
		case earlier[node.Order]:
			g.counted[node.Order] = true
		case earlier[node.ID]:
			g.counted[node.ID] = true
		case taken < n:
			g.counted[node.ID], taken = true, taken+1
		}
	}
	return taken
}

// awaited reports whether the node may yet take pods, and cannot now. a.mu is held.
func (a *Adapter) awaited(g *group, node nodegroup.Node) bool {
	overdue := !node.Created.IsZero() && time.Since(node.Created) > provisionTime
	if a.isRegistered(node) || overdue {
		return a.awaitsGPU(g, node)
	}
	// Before the first lookups, a machine that runs may be a Node already.
	return onItsWay(node) || node.State == nodegroup.StateRunning && isYoung(node) && a.loop > 0 && !a.mayBeNode(node)
}

// noteOrder notes a growth that the autoscaler has asked for.
func (a *Adapter) noteOrder(g *group, order nodegroup.Order) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if g.ordered = time.Now(); order.ID != "" && g.counted != nil {
		g.counted[order.ID] = true
	}
}

// Restarted tells the adapter that the autoscaler has begun anew, and so has forgotten its
// scale-ups. An adapter in the autoscaler's own process has no need of it.
func (a *Adapter) Restarted() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, g := range a.groups {
		clear(g.counted)
	}
}
