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
// counts. Giving it up can take long or fail, and must not hold up the loop.
type withdrawal struct {
	// hidden holds the state of each unfilled or failed node that is to be given up.
	hidden map[string]nodegroup.State
	// writtenOff counts places in the target that deleting machines still hold.
	writtenOff int

	givingUp *task
	due      time.Time
	pause    time.Duration
	// growing counts the increases that may yet take hidden slots back.
	growing int
}

// DecreaseTargetSize lowers the group's target by up to -delta, whatever its
// minimum. It gives up only slots, and machines that never booted, and fails with
// [nodegroup.ErrWouldRemoveNodes] if there is none.
//
// A slot or failed machine that the cloud cannot give up just now is left out of
// [Adapter.TargetSize] and [Adapter.Instances], and given up later.
func (a *Adapter) DecreaseTargetSize(ctx context.Context, group string, delta int) error {
	if delta >= 0 {
		return nodegroup.Errorf(nodegroup.ErrInvalid, "a decrease must be below 0, not %d", delta)
	}
	g, err := a.group(ctx, group)
	if err != nil {
		return err
	}
	a.observe(ctx, g, true)

	a.mu.Lock()
	spare := slices.DeleteFunc(slices.Clone(g.visible), func(node nodegroup.Node) bool { return !a.expendable(node) })
	// Failed before hopeful, and new before old.
	slices.Reverse(spare)
	slices.SortStableFunc(spare, func(m, n nodegroup.Node) int { return cmp.Compare(m.State, n.State) })
	spare = spare[:min(-delta, len(spare))]
	held := min(-delta-len(spare), g.held()-g.writtenOff)
	g.writtenOff += held
	a.mu.Unlock()
	lowered := len(spare) + held
	if lowered += a.cancelOrders(ctx, g, -delta-lowered); lowered == 0 {
		return nodegroup.Errorf(nodegroup.ErrWouldRemoveNodes, "each node of group %s may have booted", g.id)
	}
	a.withdraw(ctx, g, spare)
	return nil
}

// cancelOrders deletes up to n creating machines that have no server yet, and returns
// how many went. The autoscaler removes any others by name, once they are overdue.
func (a *Adapter) cancelOrders(ctx context.Context, g *group, n int) int {
	a.mu.Lock()
	creating := slices.DeleteFunc(slices.Clone(g.visible), func(node nodegroup.Node) bool {
		return node.State != nodegroup.StateCreating || a.isRegistered(node)
	})
	a.mu.Unlock()
	slices.SortStableFunc(creating, func(older, newer nodegroup.Node) int { return newer.Created.Compare(older.Created) })
	var refs []nodegroup.NodeRef
	for _, node := range creating[:min(n, len(creating))] {
		refs = append(refs, node.Ref())
	}
	if len(refs) == 0 {
		return 0
	}
	defer a.observeWrite(ctx, g)
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	gone, err := a.delete(ctx, g, refs, nodegroup.OnlyNeverBooted())
	if err != nil {
		a.log.Info("machines that are being created are kept", "group", g.id, "error", err)
	}
	return gone
}

// expendable reports whether the node has never been a running machine. a.mu is held.
func (a *Adapter) expendable(node nodegroup.Node) bool {
	if node.State == nodegroup.StateFailed {
		return a.loop > 0 && !a.isRegistered(node) && !a.mayBeNode(node)
	}
	return node.State == nodegroup.StateUnfilled && !a.isRegistered(node)
}

// held counts the places in the target that no slot or live machine stands for.
func (g *group) held() int {
	held := g.seen.TargetSize
	for i := range g.nodes {
		if g.nodes[i].State != nodegroup.StateDeleting {
			held--
		}
	}
	return max(0, held)
}

// withdraw hides expendable nodes, and waits a moment for the cloud to give them up.
func (a *Adapter) withdraw(ctx context.Context, g *group, nodes []nodegroup.Node) {
	a.mu.Lock()
	if g.hidden == nil {
		g.hidden = map[string]nodegroup.State{}
	}
	for _, node := range nodes {
		if !g.dropPresumed(node.ID) {
			g.hidden[node.ID] = node.State
		}
	}
	a.settle(g)
	g.due, g.pause = time.Time{}, 0
	started := a.giveUpIfDue(g)
	a.mu.Unlock()
	started.await(ctx, patience)
}

// reviewWithdrawal shows again whatever has turned into a machine. a.mu is held.
func (a *Adapter) reviewWithdrawal(g *group) {
	if g.writtenOff > 0 {
		g.writtenOff = min(g.writtenOff, g.held())
	}
	if len(g.hidden) == 0 {
		return
	}
	still := map[string]nodegroup.State{}
	for _, node := range g.nodes {
		if g.hidden[node.ID] != "" && a.expendable(node) {
			still[node.ID] = node.State
		}
	}
	g.hidden = still
}

func (w *withdrawal) hiddenIn(state nodegroup.State) (ids []string) {
	for id, hidden := range w.hidden {
		if hidden == state {
			ids = append(ids, id)
		}
	}
	return ids
}

// giveUpIfDue starts giving up the hidden nodes, and returns that task. a.mu is held.
func (a *Adapter) giveUpIfDue(g *group) *task {
	if len(g.hidden) == 0 || g.growing > 0 || g.givingUp.running() || time.Now().Before(g.due) {
		return nil
	}
	var refs []nodegroup.NodeRef
	for _, id := range slices.Sorted(maps.Keys(g.hidden)) {
		refs = append(refs, nodegroup.NodeRef{ID: id})
	}
	g.givingUp = a.start(&a.writes, func(ctx context.Context) {
		err := a.giveUp(ctx, g, refs)
		a.observeWrite(a.life, g)
		if err == nil || ctx.Err() != nil {
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		g.pause = min(max(2*g.pause, firstRetry), lastRetry)
		g.due = time.Now().Add(g.pause)
		a.log.Warn("slots cannot be given up yet", "group", g.id, "slots", len(g.hidden), "retry", g.pause, "error", err)
	})
	return g.givingUp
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

// suspendGivingUp keeps the hidden slots in place until resume is called.
func (a *Adapter) suspendGivingUp(ctx context.Context, g *group) (resume func()) {
	a.mu.Lock()
	g.growing++
	// Failed nodes are of no use to an increase, and make room for it by going.
	var interrupted *task
	if len(g.hiddenIn(nodegroup.StateUnfilled)) > 0 {
		interrupted = g.givingUp
	}
	a.mu.Unlock()
	interrupted.stop()
	interrupted.await(ctx, patience)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		g.growing--
	}
}
