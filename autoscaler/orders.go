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
)

// orders is what is known of a group's nodes that are on their way.
type orders struct {
	// ordered is when the autoscaler last grew the group.
	ordered time.Time
	// reading is the last read for a loop, and readTook how long the last that has ended took.
	reading  *task
	readTook time.Duration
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

// noteOrder notes a growth that the autoscaler has asked for.
func (a *Adapter) noteOrder(g *group, order nodegroup.Order) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if g.ordered = time.Now(); order.ID != "" {
		g.asked[order.ID] = true
	}
}
