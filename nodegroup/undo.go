package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Drain moves the work off a node that is about to be deleted. The node may never have
// joined the cluster. If Drain fails, the node stays. It is called for several nodes at once.
type Drain func(ctx context.Context, node Node) error

// UndoOrder takes back the order's nodes. It is safe to repeat.
//
// A machine that has booted is deleted only if nothing but the order can have brought it, and
// after drain, which may be nil. The others are returned, and the error says why they stay.
// UndoOrder tries again after a failure that may pass, until ctx ends.
func UndoOrder(ctx context.Context, client NodeGroupClient, order Order, drain Drain) (kept []Node, _ error) {
	return TrimOrder(ctx, client, order, 0, drain)
}

// TrimOrder is [UndoOrder] for all but size of the nodes. Those that have failed or not come yet
// go first, and then the newest.
func TrimOrder(ctx context.Context, client NodeGroupClient, order Order, size int, drain Drain) (kept []Node, _ error) {
	if size < 0 {
		return nil, Errorf(ErrInvalid, "an order cannot be trimmed to %d nodes", size)
	}
	if order.ID == "" {
		return nil, nil
	}
	undo := undoing{client: client, order: order, drain: drain, spared: size, refused: map[string]error{}}
	for rounds := 0; ; rounds++ {
		done, err := undo.round(ctx)
		if done && err == nil {
			return undo.left, undo.refusal()
		}
		// The second round mostly just finds that the first has worked.
		if err == nil && rounds == 0 {
			continue
		}
		if err != nil && !Retryable(err) || sleep(ctx, pauseAfter(err)) != nil {
			failure := classify(cmp.Or(err, ctx.Err())).because(ctx.Err())
			failure.Op, failure.Group = "undo an order of", order.Group
			return undo.left, failure
		}
	}
}

// undoing is one call of TrimOrder.
type undoing struct {
	client NodeGroupClient
	order  Order
	drain  Drain
	// spared is how many of the order's nodes are to stay.
	spared int
	// left holds the nodes that should go and are still there.
	left []Node

	mu sync.Mutex
	// refused says why each node that will stay does.
	refused map[string]error
}

func (u *undoing) refusal() error {
	if len(u.left) == 0 {
		return nil
	}
	return u.refused[u.left[0].ID]
}

// round deletes the nodes that are left. Another round must follow it, since a slot may fill
// just before it is given up, and a write that got no reply may bring more nodes.
func (u *undoing) round(ctx context.Context) (done bool, _ error) {
	if err := refreshGroup(ctx, u.client, u.order.Group); err != nil {
		return false, err
	}
	all, err := currentNodes(ctx, u.client, u.order.Group)
	if err != nil {
		return false, err
	}
	own := u.order.Nodes(all)
	worth := func(n Node) int {
		return slices.Index([]State{StateFailed, StateUnfilled, StateCreating, StateRunning}, n.State)
	}
	// Of those that are equally old, the last in the list goes first.
	slices.Reverse(own)
	slices.SortStableFunc(own, func(a, b Node) int { return cmp.Or(cmp.Compare(worth(a), worth(b)), b.Created.Compare(a.Created)) })
	u.left = own[:max(0, len(own)-u.spared)]

	todo := slices.DeleteFunc(slices.Clone(u.left), func(n Node) bool { return u.refused[n.ID] != nil })
	// The client merges the deletes, and one node's refusal must not hold up the others.
	errs := make([]error, len(todo))
	var deletes sync.WaitGroup
	for i, node := range todo {
		deletes.Go(func() { errs[i] = u.takeBack(ctx, node) })
	}
	deletes.Wait()
	return len(todo) == 0, cmp.Or(errs...)
}

// takeBack deletes one node, or notes why it stays. An error is worth another round.
func (u *undoing) takeBack(ctx context.Context, node Node) error {
	remove := func(opts ...WriteOption) error {
		_, err := u.client.DeleteNodes(ctx, u.order.Group, []NodeRef{node.Ref()}, append(opts, ForOrder(u.order.ID))...)
		return err
	}
	err := ErrWouldRemoveNodes
	if node.State != StateRunning {
		err = remove(OnlyNeverBooted())
	}
	if errors.Is(err, ErrWouldRemoveNodes) {
		if err = nil; u.drain != nil {
			// Nothing is drained that would then have to stay.
			if err = remove(DryRun()); err == nil {
				err = drainFailure(u.drain(ctx, node), node)
			}
		}
		if err == nil {
			err = remove()
		}
	}
	if err == nil || Retryable(err) || ctx.Err() != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.refused[node.ID] = err
	return nil
}

// drainFailure gives the error of a caller's drain the kind that says "this node stays".
func drainFailure(err error, node Node) error {
	if err == nil {
		return nil
	}
	return &Error{Kind: ErrWouldRemoveNodes, Group: node.Group, Message: fmt.Sprintf("node %s could not be drained", cmp.Or(node.Name, node.ID)), Err: err}
}
