package nodegroup

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Refresh implements [NodeGroupClient].
func (c *Client) Refresh(ctx context.Context) error {
	return c.report("refresh", "", c.refresh(ctx, c.now().tick))
}

// ensureFresh refreshes a snapshot that is too old, unless Run sees to that.
func (c *Client) ensureFresh(ctx context.Context) error {
	c.mu.RLock()
	listed, unbuilt := c.listed, len(c.unbuilt) > 0
	fresh := listed.tick != 0 && (c.runners > 0 || time.Since(listed.time) < c.maxAge())
	c.mu.RUnlock()
	if unbuilt {
		c.mu.Lock()
		c.catchUp()
		c.unlock()
	}
	if fresh {
		return nil
	}
	return c.refresh(ctx, listed.tick)
}

func (c *Client) maxAge() time.Duration {
	// Keys that came too late for the last list may lead the driver to a new group.
	if c.moving > 0 || len(c.misses.sought) > 0 {
		return c.opts.movingAge
	}
	return c.opts.settledAge
}

// refresh makes the snapshot one that began after the given tick. Callers queue:
// the first lists, the rest use its result, and if it gives up the next takes over.
func (c *Client) refresh(ctx context.Context, after uint64) error {
	arrived := c.now()
	if err := c.listTurn.take(ctx); err != nil {
		return err
	}
	defer c.listTurn.release()

	c.mu.RLock()
	done := c.listed.tick > after
	// Throttling is judged against a deadline, and this caller may have more time.
	shared := c.listErr != nil && c.listFailed.tick > arrived.tick && !c.listErr.Is(ErrThrottled)
	err := c.listErr
	c.mu.RUnlock()
	switch {
	case done:
		return nil
	case shared:
		return err
	}
	return c.list(ctx)
}

func (c *Client) list(ctx context.Context) error {
	c.mu.RLock()
	hints := Hints{Sought: slices.Clone(c.misses.sought)}
	var polls sync.WaitGroup
	for _, g := range c.groups {
		if !g.gone {
			hints.Known = append(hints.Known, g.reading)
		}
		if g.promised.operation != nil {
			polls.Go(func() { c.pollOperation(ctx, g) })
		}
	}
	c.mu.RUnlock()
	polls.Wait()

	began := c.now()
	readings, err := c.driver.List(ctx, hints)

	c.mu.Lock()
	defer c.unlock()
	if err != nil {
		if ctx.Err() == nil {
			c.listErr, c.listFailed = classify(err), c.now()
		}
		return err
	}
	c.listed, c.listErr = began, nil
	c.misses.sought = c.misses.sought[len(hints.Sought):]
	c.adopt(readings, began)
	c.nudge()
	return nil
}

// adopt makes a whole list the snapshot, but for groups with newer news.
func (c *Client) adopt(readings []Reading, began stamp) {
	listed := make(map[*groupState]bool, len(readings))
	for _, reading := range readings {
		g := c.groups[reading.ID]
		if g == nil {
			g = newGroupState(c, reading.ID)
			c.groups[reading.ID] = g
		}
		listed[g] = true
		g.observe(reading, began)
	}
	for id, g := range c.groups {
		if !listed[g] && g.accepts(began) {
			g.drop(began)
		}
		// A writer must find the same turn if the group comes back.
		if g.gone && g.writers == 0 && !listed[g] {
			delete(c.groups, id)
		}
	}
	c.nameGroups()
}

// nameGroups indexes the groups by name and hands them their options.
func (c *Client) nameGroups() {
	c.named = make(map[string][]*groupState, len(c.groups))
	for _, g := range c.groups {
		g.settings, g.ambiguous = groupOptions{}, ""
		if g.gone {
			continue
		}
		for _, name := range append([]string{g.reading.Name}, g.reading.Aliases...) {
			if !slices.Contains(c.named[name], g) {
				c.named[name] = append(c.named[name], g)
			}
		}
	}
	for _, option := range c.opts.groups {
		if g, err := c.groupNamed(option.name); err == nil {
			g.settings.add(option)
			continue
		}
		for _, g := range c.named[option.name] {
			g.ambiguous = option.name
		}
	}
}

// stalledRead is the least that a read must take to be suspected of a stall.
const stalledRead = time.Second

// reread reads one group afresh for the holder of its turn. After success the
// reading is pinned until the caller unpins it.
func (c *Client) reread(ctx context.Context, g *groupState) *Error {
	ctx = transport.WithPriority(ctx)
	c.pollOperation(ctx, g)
	c.mu.RLock()
	handle, name, usual := g.reading.Handle, g.reading.Name, g.readTook
	c.mu.RUnlock()

	var began stamp
	var reading Reading
	var err error
	for stalled := true; stalled && err == nil; {
		began = c.now()
		reading, err = handle.Read(ctx)
		// One slow or retried request makes the rest of a reading old. Only a cloud
		// that is always this slow has to be taken as it is.
		took := time.Since(began.time)
		stalled, usual = took > max(stalledRead, 2*usual), took
	}

	c.mu.Lock()
	defer c.unlock()
	if err != nil {
		failure := classify(err)
		if failure.Is(ErrNotFound) {
			g.drop(began)
			c.nameGroups()
		}
		return failure
	}
	wasGone := g.gone
	// The write must act on this reading, even if a slow list began later.
	g.updated = stamp{}
	g.observe(reading, began)
	g.pinned, g.readTook = true, usual
	if wasGone || reading.Name != name {
		c.nameGroups()
	}
	return nil
}

func (c *Client) unpin(g *groupState) {
	c.mu.Lock()
	defer c.unlock()
	c.catchUp()
	g.pinned = false
}

// nudge makes Run look at the clock again.
func (c *Client) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
