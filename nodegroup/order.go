package nodegroup

import (
	"context"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/pace"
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
	if refresher, can := client.(GroupRefresher); can {
		group, err := client.Group(ctx, name)
		if err == nil && group.Err == nil && pace.Due(group.Observed, since) {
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
