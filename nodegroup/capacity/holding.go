package capacity

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/pace"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file follows the nodes that a need has in each group.

// holding is a group in which the need has nodes, or may have.
type holding struct {
	group string
	// nodes are those with the need's key, as they were last seen.
	nodes []nodegroup.Node
	// keep is the most of them that are wanted.
	keep int
	// choice is what was last ordered, and ordered when.
	choice  Choice
	ordered time.Time
	trim    *trim
	// lookFailed is when the group last could not be read.
	lookFailed time.Time
}

const unlimited = math.MaxInt

// holdingOf returns an empty holding for a group that has none.
func (a *acquisition) holdingOf(group string) *holding {
	if at := slices.IndexFunc(a.holdings, func(h *holding) bool { return h.group == group }); at >= 0 {
		return a.holdings[at]
	}
	return &holding{group: group, keep: unlimited, ordered: time.Now()}
}

func (a *acquisition) hold(group string) *holding {
	h := a.holdingOf(group)
	if !slices.Contains(a.holdings, h) {
		a.holdings = append(a.holdings, h)
	}
	return h
}

func isFailed(node nodegroup.Node) bool  { return node.State == nodegroup.StateFailed }
func isRunning(node nodegroup.Node) bool { return node.State == nodegroup.StateRunning }

// wanted returns the nodes that count for the need: those that run first, and the oldest first.
func (h *holding) wanted() []nodegroup.Node {
	nodes := slices.DeleteFunc(slices.Clone(h.nodes), isFailed)
	slices.SortStableFunc(nodes, func(a, b nodegroup.Node) int {
		order := []nodegroup.State{nodegroup.StateRunning, nodegroup.StateCreating, nodegroup.StateUnfilled}
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), a.Created.Compare(b.Created))
	})
	return nodes[:min(len(nodes), h.keep)]
}

func (h *holding) running() int {
	return len(slices.DeleteFunc(h.wanted(), func(n nodegroup.Node) bool { return !isRunning(n) }))
}

func (h *holding) hasUnwanted() bool { return h.trim.running() || len(h.nodes) > len(h.wanted()) }

// expect counts nodes that have been ordered and not seen yet.
func (h *holding) expect(key string, size int) {
	for len(h.nodes) < size {
		h.nodes = append(h.nodes, nodegroup.Node{Group: h.group, Order: key, State: nodegroup.StateUnfilled})
	}
}

// lookTimeout is how long one group's outage can hold up the others.
const lookTimeout = 30 * time.Second

// outagePause is the wait after a failed read, since in an outage each look is a request.
const outagePause = 5 * time.Second

func (a *acquisition) lookAtAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var looks sync.WaitGroup
	for _, h := range a.holdings {
		if (len(h.nodes) > 0 || h.trim.running()) && time.Since(h.lookFailed) >= outagePause {
			looks.Go(func() { a.look(ctx, h) })
		}
	}
	looks.Wait()
}

// look brings a holding up to date. After a failure it stays as it was, and the next look tries again.
func (a *acquisition) look(ctx context.Context, h *holding) {
	// A trim's deletes show in the nodes once it has ended, so that is noted first.
	trimmed := h.trim.ended()
	if refresher, can := a.client.(nodegroup.GroupRefresher); can && h.running() < len(h.wanted()) {
		if group, err := a.client.Group(ctx, h.group); err == nil && group.Err == nil && pace.Due(group.Observed, h.ordered) {
			_ = refresher.RefreshGroup(ctx, h.group)
		}
	}
	nodes, err := a.client.Nodes(ctx, h.group)
	if err != nil && !errors.Is(err, nodegroup.ErrNotFound) {
		h.lookFailed = time.Now()
		return
	}
	if h.nodes = a.orderIn(h).Nodes(nodes); trimmed {
		h.trim.seen = true
	}
}

func (a *acquisition) orderIn(h *holding) nodegroup.Order {
	return nodegroup.Order{ID: a.need.Key, Group: h.group, Size: len(h.nodes)}
}
