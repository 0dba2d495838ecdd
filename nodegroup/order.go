package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Order is a growth that can be followed. It can be stored, and is good in any process
// that shares the [Journal].
type Order struct {
	// ID is in the [Node.Order] of each of its nodes.
	ID    string `json:"id"`
	Group string `json:"group"`
	// Size is the number of its nodes.
	Size int `json:"size"`
}

// Nodes returns those of the nodes that belong to the order, and are not being deleted.
func (o Order) Nodes(nodes []Node) (own []Node) {
	for _, node := range nodes {
		if node.Order == o.ID && o.ID != "" && node.State != StateDeleting {
			own = append(own, node)
		}
	}
	return own
}

// WaitOrder returns the order's nodes once all of them are running, or one has failed or gone.
// Then the error is as for [Wait]. The group's other nodes make no difference to it.
//
// While the order is young, it has the group read about twice a second.
func WaitOrder(ctx context.Context, client NodeGroupClient, order Order) ([]Node, error) {
	if order.Size <= 0 {
		return nil, nil
	}
	began := time.Now()
	// A snapshot may be older than an order from another process.
	read := false
	return waitUntil(ctx, order.Group, func() ([]Node, error) {
		for {
			all, err := closeLook(ctx, client, order.Group, began)
			own := order.Nodes(all)
			if err != nil || len(own) >= order.Size || read {
				return own, err
			}
			if err := refreshGroup(ctx, client, order.Group); err != nil {
				return nil, err
			}
			read = true
		}
	}, func(own []Node) error {
		if len(own) < order.Size {
			return Errorf(ErrUnavailable, "the group has %d of the %d nodes of the order %s: the others have been deleted, or it is not known", len(own), order.Size, order.ID)
		}
		return nil
	})
}

// closeLook is currentNodes for a caller that has waited since then for nodes to come up.
func closeLook(ctx context.Context, client NodeGroupClient, name string, since time.Time) ([]Node, error) {
	// A shortage mostly shows within the first minute. Later the client's own pace takes over.
	every := 500*time.Millisecond + max(0, time.Since(since)-time.Minute)/10
	if refresher, can := client.(GroupRefresher); can {
		group, err := client.Group(ctx, name)
		if err == nil && group.Err == nil && time.Since(group.Observed) >= every && time.Since(since) >= lookEvery {
			// A failure shows in the client's next list, if it lasts.
			_ = refresher.RefreshGroup(ctx, name)
		}
	}
	return currentNodes(ctx, client, name)
}

func refreshGroup(ctx context.Context, client NodeGroupClient, name string) error {
	if refresher, can := client.(GroupRefresher); can {
		return refresher.RefreshGroup(ctx, name)
	}
	return client.Refresh(ctx)
}

// Drain moves the work off a node that is about to be deleted. The node may never have
// joined the cluster. If Drain fails, the node stays.
type Drain func(ctx context.Context, node Node) error

// UndoOrder takes back as many of the order's nodes as its Size says: first those that
// have failed or not come yet, then the newest. It is safe to repeat for a whole order.
//
// A machine that has booted is deleted only if nothing but the order can have brought it, and
// after drain, which may be nil. The others are returned, and the error says why they stay.
// UndoOrder tries again after a failure that may pass, until ctx ends.
func UndoOrder(ctx context.Context, client NodeGroupClient, order Order, drain Drain) (kept []Node, _ error) {
	if order.Size <= 0 {
		return nil, nil
	}
	undo := undoing{client: client, order: order, drain: drain, refused: map[string]error{}, spared: -1}
	for {
		done, err := undo.round(ctx)
		if done && err == nil {
			return undo.left, undo.refusal
		}
		if err != nil && (!Retryable(err) || sleep(ctx, pauseAfter(err)) != nil) {
			return undo.left, &Error{Kind: classify(err).Kind, Op: "undo an order of", Group: order.Group, Message: err.Error(), Err: ctx.Err()}
		}
	}
}

// undoing is one call of UndoOrder.
type undoing struct {
	client NodeGroupClient
	order  Order
	drain  Drain
	// spared is how many of the order's nodes are to stay, or -1 before the first reading.
	spared int
	// left holds the nodes that should go and are still there.
	left []Node

	mu sync.Mutex
	// refused says why each node that will stay does, and refusal is the first of those.
	refused map[string]error
	refusal error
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
	if u.spared < 0 {
		u.spared = max(0, len(own)-u.order.Size)
	}
	worth := func(n Node) int {
		return slices.Index([]State{StateFailed, StateUnfilled, StateCreating, StateRunning}, n.State)
	}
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
	var err error = ErrWouldRemoveNodes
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
	u.refused[node.ID], u.refusal = err, cmp.Or(u.refusal, err)
	return nil
}

// drainFailure gives the error of a caller's drain the kind that says "this node stays".
func drainFailure(err error, node Node) error {
	if err == nil {
		return nil
	}
	return &Error{Kind: ErrWouldRemoveNodes, Group: node.Group, Message: fmt.Sprintf("node %s could not be drained", cmp.Or(node.Name, node.ID)), Err: err}
}
