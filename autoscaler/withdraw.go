package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// A give-up that fails is tried again after firstRetry, then less and less often.
	firstRetry = 10 * time.Second
	lastRetry  = 5 * time.Minute
)

// withdrawal is what the autoscaler no longer wants of a group, and the cloud still
// counts. Giving it up can take long or fail. The autoscaler would ask again in every
// loop meanwhile, and do nothing else, so it is told that these nodes have gone.
type withdrawal struct {
	// hidden holds the IDs of the unfilled or failed nodes that are to be given up.
	hidden map[string]bool

	givingUp *task
	due      time.Time
	pause    time.Duration
}

// expendable reports whether the node has never been a running machine. a.mu is held.
func (a *Adapter) expendable(node nodegroup.Node) bool {
	if node.State == nodegroup.StateFailed {
		return a.loop > 0 && !a.isRegistered(node) && !a.mayBeNode(node)
	}
	return node.State == nodegroup.StateUnfilled && !a.isRegistered(node)
}

// withdraw hides expendable nodes, and has them given up in the background. The autoscaler's
// next step is to order from another group, which must not wait for that.
func (a *Adapter) withdraw(g *group, ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		g.hidden[id] = true
	}
	a.update(g)
	g.due, g.pause = time.Time{}, 0
	a.giveUpIfDue(g)
}

// takeBack shows up to n hidden slots again, so that they need not be bought a second
// time, and returns their IDs.
func (a *Adapter) takeBack(ctx context.Context, g *group, n int) []string {
	a.mu.Lock()
	if len(g.hidden) > 0 {
		a.update(g)
	}
	slots, interrupted := g.hiddenIn(nodegroup.StateUnfilled), g.givingUp
	slots = slots[:min(n, len(slots))]
	for _, id := range slots {
		delete(g.hidden, id)
		g.asked[id] = true
	}
	a.mu.Unlock()
	if len(slots) == 0 {
		return nil
	}
	interrupted.stop()
	interrupted.await(ctx, patience)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.update(g)
	// The give-up may have got some of them first.
	return slices.DeleteFunc(slots, func(id string) bool { return g.node(id) == nil })
}

// reviewHidden forgets the hidden nodes that have gone, and shows again those that have
// turned into machines or Nodes. a.mu is held.
func (a *Adapter) reviewHidden(g *group) {
	for id := range g.hidden {
		if node := g.node(id); node == nil || !a.expendable(*node) {
			delete(g.hidden, id)
		}
	}
}

func (g *group) hiddenIn(state nodegroup.State) (ids []string) {
	for id := range g.hidden {
		if g.node(id).State == state {
			ids = append(ids, id)
		}
	}
	return ids
}

// giveUpIfDue starts giving up the hidden nodes. a.mu is held.
func (a *Adapter) giveUpIfDue(g *group) {
	if len(g.hidden) == 0 || g.givingUp.running() || time.Now().Before(g.due) {
		return
	}
	var refs []nodegroup.NodeRef
	for _, id := range slices.Sorted(maps.Keys(g.hidden)) {
		refs = append(refs, nodegroup.NodeRef{ID: id})
	}
	g.givingUp = a.start(&a.writes, func(ctx context.Context) {
		err := a.giveUp(ctx, g, refs)
		if err == nil || ctx.Err() != nil {
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		g.pause = min(max(2*g.pause, firstRetry), lastRetry)
		g.due = time.Now().Add(g.pause)
		a.log.Warn("slots cannot be given up yet", "group", g.id, "groupName", g.name.Load(), "slots", len(g.hidden), "retry", g.pause, "error", err)
	})
}

// giveUp deletes as many of the nodes as the cloud allows. Its own minimum, or one
// protected machine, refuses a whole call, so such a call is made again in halves.
func (a *Adapter) giveUp(ctx context.Context, g *group, refs []nodegroup.NodeRef) error {
	_, err := a.delete(ctx, g, refs, nodegroup.OnlyNeverBooted())
	if len(refs) == 1 || !errors.Is(err, nodegroup.ErrOutOfBounds) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	half := len(refs) / 2
	if err = a.giveUp(ctx, g, refs[:half]); errors.Is(err, nodegroup.ErrOutOfBounds) {
		return err
	}
	return cmp.Or(a.giveUp(ctx, g, refs[half:]), err)
}
