package nodegroup

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// gatherTime lets concurrent deletes meet where the cloud takes them in one
// request. Calls that come during the read that follows join as well.
const gatherTime = 25 * time.Millisecond

// deleteQueue holds a group's waiting calls of DeleteNodes. One goroutine serves
// them in rounds, on behalf of whoever is still there.
type deleteQueue struct {
	calls   []*deleteCall
	serving bool
	arrived chan struct{}
}

func (c *Client) enqueue(g *groupState, call *deleteCall) {
	c.mu.Lock()
	defer c.unlock()
	g.deletes.calls = append(g.deletes.calls, call)
	if g.deletes.serving {
		select {
		case g.deletes.arrived <- struct{}{}:
		default:
		}
		return
	}
	g.deletes.serving = true
	g.writers++
	go c.serveDeletes(g)
}

// answer lets the finished calls return and drops those whose caller has gone.
func (q *deleteQueue) answer() {
	q.calls = slices.DeleteFunc(q.calls, func(call *deleteCall) bool {
		if call.answered() {
			close(call.done)
			return true
		}
		return call.ctx.Err() != nil
	})
}

func (c *Client) serveDeletes(g *groupState) {
	for {
		c.mu.Lock()
		g.deletes.answer()
		calls := slices.Clone(g.deletes.calls)
		if len(calls) == 0 {
			g.deletes.serving = false
			g.writers--
			c.unlock()
			return
		}
		c.unlock()

		ctx, cancel := whileAnyWaits(calls)
		if pause := c.deleteRound(ctx, g, calls); pause > 0 {
			select {
			case <-time.After(pause):
			case <-g.deletes.arrived:
			case <-ctx.Done():
			}
		}
		cancel()
	}
}

// whileAnyWaits returns a context that ends when the last of the calls has gone.
func whileAnyWaits(calls []*deleteCall) (context.Context, context.CancelFunc) {
	var last time.Time
	for _, call := range calls {
		if deadline, _ := call.ctx.Deadline(); deadline.After(last) {
			last = deadline
		}
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(calls[0].ctx), last)
	var gone atomic.Int64
	stops := make([]func() bool, len(calls))
	for i, call := range calls {
		stops[i] = context.AfterFunc(call.ctx, func() {
			if gone.Add(1) == int64(len(calls)) {
				cancel()
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}

// deleteRound reads the group once and sends what the reading allows. It returns
// how long to pause before the next round.
func (c *Client) deleteRound(ctx context.Context, g *groupState, starters []*deleteCall) time.Duration {
	if g.turn.take(ctx) != nil {
		return 0
	}
	defer g.turn.release()
	if c.traits.BatchSize != 1 && sleep(ctx, gatherTime) != nil {
		return 0
	}
	failure := c.reread(ctx, g)

	c.mu.Lock()
	select {
	case <-g.deletes.arrived:
	default:
	}
	if failure != nil {
		defer c.unlock()
		for _, call := range starters {
			if ctx.Err() == nil {
				call.fail(failure)
			}
		}
		return 0
	}
	round := planDeletes(g)
	_, tidies := g.reading.Handle.(Tidier)
	c.unlock()

	var writes errgroup.Group
	writes.SetLimit(maxParallelRemoves)
	for _, write := range round.writes {
		writes.Go(func() error {
			c.sendDelete(g, write)
			// Callers wait for the tidying, since their process may end as they return.
			if !tidies {
				c.mu.Lock()
				defer c.unlock()
				g.deletes.answer()
			}
			return nil
		})
	}
	_ = writes.Wait() // Each write reports to its own items.
	c.unpin(g)
	if len(round.earnest) > 0 {
		ctx, cancel := whileAnyWaits(round.earnest)
		c.tidy(ctx, g, len(round.writes) > 0, false)
		cancel()
	}

	c.mu.Lock()
	defer c.unlock()
	pause := round.pause()
	g.deletes.answer()
	return pause
}

// abandoned returns an error if one of the nodes is no longer sure to be wanted.
func (write *deleteWrite) abandoned() error {
	wanted := map[*entry]bool{}
	for _, item := range write.items {
		if call := item.call; call.ctx.Err() == nil && (!call.opts.onlyNeverBooted || write.unbooted() == nil) {
			wanted[item.entry] = true
		}
	}
	for _, e := range write.nodes {
		if !wanted[e] {
			return Errorf(ErrBusy, "the batch is out of date and is made anew")
		}
	}
	return nil
}

func (c *Client) sendDelete(g *groupState, write deleteWrite) {
	c.mu.Lock()
	// A caller that leaves after this check is told that the outcome is unknown.
	if write.abandoned() != nil {
		c.unlock()
		return
	}
	var calls []*deleteCall
	for _, item := range write.items {
		if calls = append(calls, item.call); item.open {
			item.Outcome = OutcomeUnknown
		}
	}
	ids, slots := idsOf(write.nodes), write.nodes[0].slot
	c.unlock()

	ctx, cancel := whileAnyWaits(calls)
	defer cancel()
	ctx = transport.WithGate(ctx, write.abandoned)
	went, failure := true, (*Error)(nil)
	if slots {
		failure = c.giveUp(ctx, g, write.nodes)
	} else {
		went, failure = c.remove(ctx, g, ids)
	}

	c.mu.Lock()
	defer c.unlock()
	for _, item := range write.items {
		item.removals = item.entry.removals
		switch {
		case !item.open:
		case failure == nil && went:
			item.close(OutcomeAccepted)
		case failure == nil:
			item.close(OutcomeGoing)
		case failure.Is(ErrOutcomeUnknown):
			item.call.setback = failure
		case failure.retryable || failure.Is(ErrBusy) || failure.Is(ErrThrottled):
			item.Outcome, item.call.setback = OutcomeKept, failure
		default:
			item.Outcome = OutcomeKept
			item.fail(failure)
		}
	}
}
