package autoscaler

import (
	"context"
	"errors"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// IncreaseSize raises the group's target by delta. After an error, the target may
// have risen by less.
//
// If the cloud's reply is lost, it succeeds: an error would have the autoscaler buy
// the same nodes in another group. The client counts the slots until the cloud shows
// them, and fails them if it does not.
//
// It also succeeds if the cloud refuses for stock or quota. The missing nodes are then failed
// instances, which the autoscaler acts on at once. And it succeeds after any failure while the
// group has other nodes on their way: the group then cannot grow for five minutes.
func (a *Adapter) IncreaseSize(ctx context.Context, group string, delta int) error {
	if delta <= 0 {
		return nodegroup.Errorf(nodegroup.ErrInvalid, "an increase must be above 0, not %d", delta)
	}
	g, err := a.group(ctx, group)
	if err != nil {
		return err
	}
	delta -= a.countUnasked(g, delta)
	slots := a.takeBack(ctx, g, delta)
	if len(slots) == delta {
		return nil
	}
	resized, err := a.client.Resize(ctx, g.id, nodegroup.By(delta-len(slots)))
	a.noteOrder(g, resized.Order)
	if errors.Is(err, nodegroup.ErrOutcomeUnknown) {
		a.log.Warn("an increase may have been applied, and is counted until the cloud shows", "group", g.id, "groupName", g.name.Load(), "error", err)
		return nil
	}
	if err == nil {
		return nil
	}
	if len(slots) > 0 {
		a.withdraw(g, slots)
	}
	if a.backOffQuietly(g) {
		a.log.Warn("an increase has failed, and the group stands back", "group", g.id, "groupName", g.name.Load(), "error", err)
		return nil
	}
	if failure, is := shortageIn(err); is {
		a.showRefused(g, delta-max(0, resized.To-resized.From), failure)
		return nil
	}
	return err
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

	var failed, unfilled []string
	var creating []nodegroup.NodeRef
	a.mu.Lock()
	refused := min(-delta, len(g.refused))
	g.refused, delta = g.refused[refused:], delta+refused
	a.update(g)
	for _, node := range g.seen.Nodes {
		switch spare := !g.hidden[node.ID] && a.expendable(node); {
		case spare && node.State == nodegroup.StateFailed:
			failed = append(failed, node.ID)
		case spare:
			unfilled = append(unfilled, node.ID)
		case node.State == nodegroup.StateCreating && !a.isRegistered(node):
			creating = append(creating, node.Ref())
		}
	}
	a.mu.Unlock()

	// The autoscaler would delete any failed node that stayed, and so lower the target twice.
	spare := slices.Concat(failed, unfilled)
	spare = spare[:min(-delta, len(spare))]
	if cancelled := a.cancelOrders(ctx, g, creating, -delta-len(spare)); refused+cancelled+len(spare) == 0 {
		return nodegroup.Errorf(nodegroup.ErrWouldRemoveNodes, "each node of group %s may have booted", g.id)
	}
	a.withdraw(g, spare)
	return nil
}

// cancelOrders deletes up to n of the creating machines that have no server yet, and returns
// how many went. The autoscaler removes any others by name, once they are overdue.
func (a *Adapter) cancelOrders(ctx context.Context, g *group, creating []nodegroup.NodeRef, n int) int {
	if n == 0 || len(creating) == 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	if len(creating) > n {
		// Only the client knows which have a server. The error is about those.
		tried, _ := a.client.DeleteNodes(ctx, g.id, creating, nodegroup.OnlyNeverBooted(), nodegroup.DryRun())
		creating = nil
		for _, deletion := range tried {
			if deletion.Outcome == nodegroup.OutcomeAccepted && len(creating) < n {
				creating = append(creating, deletion.Ref)
			}
		}
	}
	gone, err := a.delete(ctx, g, creating, nodegroup.OnlyNeverBooted())
	if err != nil {
		a.log.Info("machines that are being created are kept", "group", g.id, "groupName", g.name.Load(), "error", err)
	}
	return gone
}
