package nodegroup

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// gatherTime lets concurrent callers meet, where one request can serve them all.
const gatherTime = 25 * time.Millisecond

// queue holds a group's waiting calls. One goroutine, the executor, serves them in rounds,
// on behalf of whoever is still there.
type queue struct {
	calls   []*call
	serving bool
	arrived chan struct{}
}

// groupToWrite finds a group for a write. An ID needs no fresh list: the write reads its
// group anyway.
func (c *Client) groupToWrite(ctx context.Context, name string) (g *groupState, err error) {
	c.mu.RLock()
	g = c.groups[name]
	known := g != nil && !g.gone
	c.mu.RUnlock()
	if !known {
		err = c.readGroup(ctx, name, func(found *groupState) { g = found })
	}
	return g, err
}

// submit queues the call, and returns when it is answered or its context has ended.
func (c *Client) submit(g *groupState, call *call) {
	c.mu.Lock()
	if c.groups[g.id] != g {
		call.end(Errorf(ErrNotFound, "no such group"))
		c.unlock()
		return
	}
	call.arrived, call.done = c.now().tick, make(chan struct{})
	g.queue.calls = append(g.queue.calls, call)
	if !g.queue.serving {
		g.queue.serving = true
		go g.serve()
	}
	select {
	case g.queue.arrived <- struct{}{}:
	default:
	}
	c.unlock()
	select {
	case <-call.done:
	case <-call.ctx.Done():
		c.awaitLastSave(call)
	}
}

// partingTime is the longest that a caller who has given up is kept.
const partingTime = 250 * time.Millisecond

// awaitLastSave gives the executor a moment to save how an interrupted write went. The caller's
// process may end as it returns, and would leave other writers waiting for minutes.
func (c *Client) awaitLastSave(call *call) {
	c.mu.RLock()
	r := call.lastWrite
	c.mu.RUnlock()
	if r == nil {
		return
	}
	select {
	case <-r.resultSaved:
	case <-time.After(partingTime):
		// The caller is told that the outcome is unknown, and must find a growth's slots counted.
		r.showIntent.Do(func() {
			c.mu.Lock()
			defer c.unlock()
			r.publish()
		})
	}
}

// answer lets the finished calls return, and drops those whose caller has gone.
func (q *queue) answer() {
	q.calls = slices.DeleteFunc(q.calls, func(call *call) bool {
		if call.finished() {
			close(call.done)
		}
		return !call.waiting()
	})
}

// serve runs rounds for as long as any caller waits.
func (g *groupState) serve() {
	for {
		g.c.mu.Lock()
		select {
		case <-g.queue.arrived:
		default:
		}
		g.queue.answer()
		calls := slices.Clone(g.queue.calls)
		if len(calls) == 0 {
			g.queue.serving = false
			g.c.unlock()
			return
		}
		due := slices.MinFunc(calls, func(a, b *call) int { return a.due.Compare(b.due) }).due
		gather := g.worthGathering(calls)
		g.c.unlock()

		ctx, cancel := whileAnyWaits(calls)
		if pause := time.Until(due); pause > 0 {
			select {
			case <-time.After(pause):
			case <-g.queue.arrived:
			case <-ctx.Done():
			}
		} else if !gather || sleep(ctx, gatherTime) == nil {
			g.runRound(ctx, calls)
		}
		cancel()
	}
}

// worthGathering reports whether more callers are likely to be on their way, and could share
// a request. Those that come during the read that follows join as well.
func (g *groupState) worthGathering(calls []*call) bool {
	last := calls[len(calls)-1]
	if len(last.named) > 0 {
		return last.due.IsZero() && g.batchSize != 1
	}
	return last.due.IsZero() && len(calls) > 1
}

// whileAnyWaits returns a context that ends when the last of the calls has gone.
func whileAnyWaits(calls []*call) (context.Context, context.CancelFunc) {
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
