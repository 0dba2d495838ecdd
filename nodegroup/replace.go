package nodegroup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
)

// ReplaceOption changes one call of [Replace].
type ReplaceOption func(*replacement)

// DeleteFirst lets [Replace] drain and delete the node before it orders the new one, if the
// group is at its maximum. The group is then one node short for a while, or for good if the
// cloud has sold out. It keeps to the group's minimum, unless that is also its maximum.
//
// A group that is one below its maximum and lacks the node looks as a crash would have left it.
// So a node is then bought, even if the old one's ID was wrong.
func DeleteFirst() ReplaceOption { return func(r *replacement) { r.deleteFirst = true } }

// Replace orders a node, waits until it runs, calls beforeDelete, and deletes the old node.
// It returns the new one. beforeDelete is the place to wait until that has joined the cluster,
// and to drain the old one. It may be nil.
//
// After any error or crash, call Replace again: it goes on where it was, and with a [Journal]
// never buys a second machine. Give the old node's ID in the reference, since nothing else can
// be recognised once it has gone. If the new node fails, it is given up and the old one stays.
//
// At the group's maximum it fails with [ErrOutOfBounds], unless [DeleteFirst] is given.
func Replace(ctx context.Context, client NodeGroupClient, group string, old NodeRef, beforeDelete func(ctx context.Context, old, fresh Node) error, opts ...ReplaceOption) (Node, error) {
	r := replacement{client: client, beforeDelete: beforeDelete}
	for _, opt := range opts {
		opt(&r)
	}
	// Nothing is bought for a node that could not be deleted.
	found, err := client.DeleteNodes(ctx, group, []NodeRef{old}, DryRun(), IgnoreMinimum())
	if err != nil {
		return Node{}, err
	}
	if r.group, err = client.Group(ctx, group); err != nil {
		return Node{}, err
	}
	r.old = found[0].Node
	r.order = ReplacementOrder(r.group.ID, cmp.Or(r.old.ID, old.ID))
	if found[0].Outcome != OutcomeAccepted {
		return r.finish(ctx, old)
	}

	fresh, err := r.buy(ctx)
	if errors.Is(err, ErrOutOfBounds) && r.deleteFirst {
		return r.deleteThenBuy(ctx, err)
	}
	if err != nil {
		return Node{}, err
	}
	// As many run as before, also in a group that began below its minimum.
	return fresh, r.delete(ctx, fresh, IgnoreMinimum())
}

// ReplacementOrder returns the order with which [Replace] buys a node in place of the one with
// this ID. If the group has a node of it, that replacement has begun.
func ReplacementOrder(group, oldID string) Order {
	id := sha256.Sum256([]byte(oldID))
	return Order{ID: fmt.Sprintf("replace-%x", id[:8]), Group: group, Size: 1}
}

// replacement is one call of Replace. All that it has done shows in the group: the order
// is named after the old node.
type replacement struct {
	client       NodeGroupClient
	beforeDelete func(ctx context.Context, old, fresh Node) error
	deleteFirst  bool

	group Group
	old   Node
	order Order
}

// buy returns the order's node once it runs, and orders it if nobody has.
func (r *replacement) buy(ctx context.Context) (Node, error) {
	if _, err := r.client.Resize(ctx, r.group.ID, By(1), ForOrder(r.order.ID)); err != nil {
		return Node{}, err
	}
	nodes, err := WaitOrder(ctx, r.client, r.order)
	if err == nil {
		return nodes[0], nil
	}
	if len(nodes) > 0 && nodes[0].State == StateFailed {
		// If this fails too, the next call finds the same node, and tries again.
		_, _ = r.client.DeleteNodes(ctx, r.group.ID, []NodeRef{nodes[0].Ref()}, OnlyNeverBooted())
	}
	return Node{}, err
}

// deleteThenBuy is for a growth that was refused as out of bounds.
func (r *replacement) deleteThenBuy(ctx context.Context, refusal error) (Node, error) {
	group, err := r.client.Group(ctx, r.group.ID)
	if err != nil || group.TargetSize != group.MaxSize {
		// Deleting one node would not make room.
		return Node{}, cmp.Or(err, refusal)
	}
	var opts []WriteOption
	if group.MinSize == group.MaxSize {
		opts = append(opts, IgnoreMinimum())
	}
	// Nothing is drained that would then have to stay.
	if _, err := r.client.DeleteNodes(ctx, group.ID, []NodeRef{r.old.Ref()}, append(opts, DryRun())...); err != nil {
		return Node{}, err
	}
	if err := r.delete(ctx, Node{}, opts...); err != nil {
		return Node{}, err
	}
	return r.buy(ctx)
}

// delete drains and deletes the old node. fresh is zero if it is to go first.
func (r *replacement) delete(ctx context.Context, fresh Node, opts ...WriteOption) error {
	if r.beforeDelete != nil {
		if err := r.beforeDelete(ctx, r.old, fresh); err != nil {
			if _, hasKind := errors.AsType[*Error](err); hasKind {
				return err
			}
			return drainFailure(err, r.old)
		}
	}
	if fresh.ID != "" {
		// A drain takes long enough for a spot machine to be evicted. A dry run looks for it afresh.
		found, err := r.client.DeleteNodes(ctx, r.group.ID, []NodeRef{fresh.Ref()}, DryRun(), IgnoreMinimum())
		if err != nil {
			return err
		}
		if found[0].Outcome != OutcomeAccepted {
			return &Error{Kind: ErrUnavailable, Op: "replace a node of", Group: r.group.ID, Message: fmt.Sprintf("the new node %s has gone", fresh.Name)}
		}
	}
	_, err := r.client.DeleteNodes(ctx, r.group.ID, []NodeRef{r.old.Ref()}, opts...)
	return err
}

// finish is for an old node that has gone or is going, perhaps through an earlier call.
func (r *replacement) finish(ctx context.Context, old NodeRef) (Node, error) {
	nodes, err := r.client.Nodes(ctx, r.group.ID)
	if err != nil {
		return Node{}, err
	}
	ordered := len(r.order.Nodes(nodes)) > 0
	// Only a call that deleted first can have ended before its order, and then left this one place.
	interrupted := r.deleteFirst && r.group.TargetSize == r.group.MaxSize-1 && cmp.Or(r.old.ID, old.ID) != ""
	if !ordered && !interrupted {
		return Node{}, &Error{Kind: ErrNotFound, Op: "replace a node of", Group: r.group.ID, Message: fmt.Sprintf("no node %q", old.String())}
	}
	return r.buy(ctx)
}
