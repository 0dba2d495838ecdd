package capacity

import (
	"context"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file takes over what earlier calls with the same key have ordered. It only reads.

func (a *acquisition) resume(ctx context.Context) error {
	if err := a.findEarlierNodes(ctx); err != nil {
		return err
	}
	for _, h := range a.holdings {
		// An earlier call may have died with a write on its way, and the nodes count only once that
		// has ended. A dry run waits for it. What else it says does not matter here.
		for wait := true; wait && ctx.Err() == nil; {
			_, err := a.client.Resize(ctx, h.group, nodegroup.By(1), nodegroup.ForOrder(a.need.Key), nodegroup.DryRun())
			a.look(ctx, h)
			wait = nodegroup.Retryable(err) && len(h.nodes) > 0 && sleep(ctx, outagePause) == nil
		}
		if misfit := a.misfitOf(ctx, h); misfit != "" {
			return failure(nodegroup.ErrInvalid, "the key %q has nodes in %s, which does not meet this need: %s", a.need.Key, h.group, misfit)
		}
	}
	if ctx.Err() != nil {
		return &nodegroup.Error{Kind: nodegroup.ErrBusy, Op: "acquire", Message: "it is not known yet what an earlier call has done", Err: ctx.Err()}
	}
	if a.need.OneGroup && len(a.holdings) > 0 {
		fullest := slices.MaxFunc(a.holdings, func(x, y *holding) int { return len(x.wanted()) - len(y.wanted()) })
		a.abandonAllBut(fullest)
		if fullest.running() > 0 && !a.need.AllOrNothing {
			// They may be at work, and a move would delete them before the others have come.
			a.boundTo = fullest.group
		}
	}
	return nil
}

// refreshTimeout is how long a cloud that is down can hold up a call with a key.
const refreshTimeout = 3 * time.Second

func (a *acquisition) findEarlierNodes(ctx context.Context) error {
	client := snapshots.Of(a.client)
	refreshing, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	// A group that cannot be read is not bought from, and counts as it was last seen.
	refreshErr := client.Refresh(refreshing)
	groups, err := groupsFor(ctx, client, &a.need)
	if err != nil {
		return err
	}
	snapshot := client.Snapshot()
	partial := snapshot.Partial
	if _, tells := a.client.(nodegroup.Snapshotter); !tells && refreshErr != nil && len(a.need.Groups) == 0 {
		// Behind a wrapper, only a refresh that succeeds shows that no cloud is missing.
		partial = client.Refresh(ctx) != nil
		snapshot = client.Snapshot()
	}
	unread := slices.ContainsFunc(groups, func(g nodegroup.Group) bool { return g.Err != nil && g.Observed.IsZero() })
	if unread || partial && len(a.need.Groups) == 0 {
		return failure(nodegroup.ErrUnavailable, "some groups have never been read, and may have nodes of %q already", a.need.Key)
	}
	for _, group := range snapshot.Groups {
		if nodes := (nodegroup.Order{ID: a.need.Key}).Nodes(group.Nodes); len(nodes) > 0 {
			a.hold(group.ID).nodes = nodes
		}
	}
	return nil
}

// misfitOf says why a holding's nodes were bought for another need, if that can be told. To count
// them would pass them off as what was asked for, and to take them back would end their work.
func (a *acquisition) misfitOf(ctx context.Context, h *holding) string {
	if !a.need.Spot && slices.ContainsFunc(h.nodes, func(n nodegroup.Node) bool { return n.Spot }) {
		return "its machines are spot"
	}
	template, err := a.client.Template(ctx, h.group)
	if err != nil || len(h.nodes) == 0 {
		return ""
	}
	_, misfit := a.need.misfit(&template)
	return misfit
}
