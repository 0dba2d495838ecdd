package nodegroup

import (
	"context"
	"sync"
	"time"
)

// Run keeps the snapshot fresh until ctx ends, so that reads never wait for the
// cloud once there has been a first list. During an outage they are answered from
// the last good snapshot: see [Group.Observed]. Run also cleans up what earlier
// writes have left behind, on clouds that need it. It is optional.
func (c *Client) Run(ctx context.Context) {
	c.countRunner(1)
	defer c.countRunner(-1)
	var sweeps sync.WaitGroup
	defer sweeps.Wait()
	sweeping := newTurn()

	for ctx.Err() == nil {
		wait, after := c.nextRefresh()
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-c.wake:
			case <-ctx.Done():
			}
		} else if err := c.refresh(ctx, after); err != nil {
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
	case c.listed.tick == 0 || c.misses.last.tick > c.listed.tick:
		return 0, c.misses.last.tick
	}
	return c.maxAge() - time.Since(c.listed.time), c.listed.tick
}

// sweep tidies the groups that are due and that nobody is writing to.
func (c *Client) sweep(ctx context.Context) {
	var due []*groupState
	c.mu.RLock()
	for _, g := range c.groups {
		_, tidies := g.reading.Handle.(Tidier)
		rested, every := time.Since(g.tidied), c.traits.SweepEvery
		if tidies && !g.gone && g.readOnly() == "" && (g.reading.Untidy && rested >= c.opts.movingAge || every > 0 && rested >= every) {
			due = append(due, g)
		}
	}
	c.mu.RUnlock()
	for _, g := range due {
		if ctx.Err() != nil || !g.turn.try() {
			continue
		}
		c.mu.Lock()
		g.tidied = time.Now()
		// As for a writer, a list must not forget the group while it is being read.
		g.writers++
		gone := g.gone
		c.unlock()
		if !gone && c.reread(ctx, g) == nil {
			c.tidy(ctx, g, false, true)
			c.unpin(g)
		}
		c.mu.Lock()
		g.writers--
		c.unlock()
		g.turn.release()
	}
}

// tidy lets the driver clean up, for the holder of the group's turn. A failure is
// not the caller's: the next write or sweep tries again.
func (c *Client) tidy(ctx context.Context, g *groupState, wrote, sweep bool) {
	c.mu.RLock()
	tidier, due := g.reading.Handle.(Tidier)
	due = due && !g.gone && g.readOnly() == "" && (wrote || sweep || g.reading.Untidy) && ctx.Err() == nil
	var nodes []Node
	if due {
		nodes = g.nodes()
	}
	c.mu.RUnlock()
	if !due {
		return
	}
	if err := tidier.Tidy(ctx, nodes, sweep); err != nil && ctx.Err() == nil {
		c.log.Warn("clean-up failed", "group", g.id, "error", classify(err))
	}
}
