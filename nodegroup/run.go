package nodegroup

import (
	"context"
	"sync"
	"time"
)

// Run keeps the snapshot fresh until ctx ends, so that reads never wait for the
// cloud once there has been a first list. During an outage they are answered from
// the last good snapshot: see [Group.Observed] and [Group.Err]. Run also cleans up what earlier
// writes have left behind, on clouds that need it. It is optional.
func (c *Client) Run(ctx context.Context) {
	c.countRunner(1)
	defer c.countRunner(-1)
	var sweeps sync.WaitGroup
	defer sweeps.Wait()
	sweeping := newTurn()

	for ctx.Err() == nil {
		if err := c.readWhenDue(ctx); err != nil {
			if ctx.Err() == nil {
				c.log.Warn("refresh failed", "error", classify(err))
			}
			continue
		}
		if sweeping.try() {
			sweeps.Go(func() {
				defer sweeping.release()
				c.sweep(ctx)
			})
		}
	}
}

// readWhenDue makes the list or the read of one group that is due, or else waits for that.
func (c *Client) readWhenDue(ctx context.Context) error {
	wait, after := c.nextRefresh()
	if wait <= 0 {
		return c.refresh(ctx, after)
	}
	if g, left := c.nextInMotion(); left > 0 {
		wait = min(wait, left)
	} else if g != nil {
		asked := c.now()
		if g.refresh(ctx, asked) == nil {
			return nil
		}
		// A list shows whether the group has gone or the cloud is down.
		return c.refresh(ctx, asked.tick)
	}
	select {
	case <-time.After(wait):
	case <-c.wake:
	case <-ctx.Done():
	}
	return nil
}

// nextInMotion returns the moving group that was read longest ago, and how long its reading is
// good for. It returns nil if lists see to those groups.
func (c *Client) nextInMotion() (next *groupState, left time.Duration) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.listErr != nil || !c.cheaperOneByOne() {
		return nil, 0
	}
	for _, g := range c.sorted {
		if c.moving[g] && (next == nil || g.readEnded.Before(next.readEnded)) {
			next, left = g, c.opts.movingAge-time.Since(g.readEnded)
		}
	}
	return next, left
}

func (c *Client) countRunner(delta int) {
	c.mu.Lock()
	defer c.unlock()
	c.runners += delta
}

// nextRefresh returns how long the snapshot is good for, and the tick that the
// next one must begin after.
func (c *Client) nextRefresh() (time.Duration, uint64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	switch {
	case c.listErr != nil:
		return max(c.opts.movingAge, c.listErr.RetryAfter) - time.Since(c.listFailed.time), c.listFailed.tick
	case c.listed.tick == 0:
		return 0, 0
	case c.misses.latest > c.listed.tick:
		return min(missPause, c.maxAge()) - time.Since(c.listEnded), c.listed.tick
	}
	return c.maxAge() - time.Since(c.listEnded), c.listed.tick
}

// missPause spaces out the lists that Run makes for nodes that are looked for in vain.
const missPause = time.Second

// sweep has the groups tidied that are due and that nobody is writing to.
func (c *Client) sweep(ctx context.Context) {
	var due []*groupState
	c.mu.Lock()
	for _, g := range c.sorted {
		_, tidies := g.reading.Handle.(Tidier)
		rested, every := time.Since(g.swept), c.traits.SweepEvery
		if tidies && !g.queue.serving && g.readOnly() == "" && (g.reading.Untidy && rested >= c.opts.movingAge || every > 0 && rested >= every) {
			due, g.swept = append(due, g), time.Now()
		}
	}
	c.unlock()
	for _, g := range due {
		ctx, cancel := withWriteTimeout(ctx)
		c.submit(g, &call{ctx: ctx, sweep: true})
		cancel()
	}
}
