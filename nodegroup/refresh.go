package nodegroup

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Refresh implements [NodeGroupClient].
func (c *Client) Refresh(ctx context.Context) error {
	ctx, call := c.begin(ctx, "refresh", "")
	return call.end(c.refresh(ctx, c.now().tick))
}

// RefreshGroup implements [GroupRefresher].
func (c *Client) RefreshGroup(ctx context.Context, group string) error {
	ctx, call := c.begin(ctx, "refresh", group)
	asked := c.now()
	g, err := c.groupToWrite(ctx, group)
	if err == nil {
		err = g.refresh(ctx, asked)
	}
	return call.end(err)
}

// refresh reads the group, unless a read that began after that moment has ended meanwhile.
func (g *groupState) refresh(ctx context.Context, asked stamp) error {
	c := g.c
	if err := g.readTurn.take(ctx); err != nil {
		return err
	}
	defer g.readTurn.release()
	c.mu.RLock()
	handle, operation, done := g.reading.Handle, g.operation, g.read > asked.tick && !g.gone
	c.mu.RUnlock()
	if done {
		return nil
	}
	ctx = transport.WithPolling(ctx)
	op, began := operation.poll(ctx), c.now()
	reading, err := handle.Read(countRequests(ctx, &g.readCost))
	if err = cmp.Or(err, reading.Err); err != nil {
		return err
	}
	c.withJournal(ctx, []*groupState{g}, (*groupState).follow)
	c.mu.Lock()
	if g.read < began.tick && c.groups[g.id] == g {
		g.observeAlone(reading, began, op)
	}
	c.unlock()
	c.withJournal(ctx, []*groupState{g}, (*groupState).saveFindings)
	return nil
}

// countRequests has count start from 0, and follow the requests that are made with the context.
func countRequests(ctx context.Context, count *atomic.Int64) context.Context {
	count.Store(0)
	return transport.WithSending(ctx, func() { count.Add(1) })
}

// observeAlone takes in a reading of this one group. Client.mu is held.
func (g *groupState) observeAlone(reading Reading, began stamp, op ledger.Operation) {
	renamed := g.gone || reading.Name != g.reading.Name
	g.c.stateOf(&reading)
	if g.observe(reading, began, op); renamed {
		g.c.nameGroups()
	}
}

// ensureFresh refreshes a snapshot that is too old, unless Run sees to that. Its age counts
// from the end of the list, or a slow cloud would be listed for every read.
func (c *Client) ensureFresh(ctx context.Context) error {
	c.mu.RLock()
	listed := c.listed.tick
	fresh := listed != 0 && (c.runners > 0 || time.Since(c.listEnded) < c.maxAge())
	c.mu.RUnlock()
	if fresh {
		return nil
	}
	return c.refresh(ctx, listed)
}

// maxAge is how long a list is good for.
func (c *Client) maxAge() time.Duration {
	// Keys that came too late for the last list may lead the driver to a new group.
	if len(c.misses.sought) > 0 || len(c.moving) > 0 && (c.runners == 0 || !c.cheaperOneByOne()) {
		return c.opts.movingAge
	}
	return c.opts.settledAge
}

// cheaperOneByOne reports whether the groups in motion take fewer requests than a list.
func (c *Client) cheaperOneByOne() bool {
	var cost int64
	for g := range c.moving {
		cost += max(1, g.readCost.Load())
	}
	return cost < c.listCost.Load()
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
	operations := c.pollOperations(ctx)
	c.mu.RLock()
	began, hints := c.now(), Hints{Sought: slices.Clone(c.misses.sought)}
	for _, g := range c.sorted {
		hints.Known = append(hints.Known, g.reading)
	}
	c.mu.RUnlock()

	readings, err := c.driver.List(countRequests(ctx, &c.listCost), hints)
	if err == nil && slices.ContainsFunc(readings, func(r Reading) bool { return r.Handle == nil }) {
		err = Errorf(ErrInvalid, "the driver lists a group without a handle")
	}
	if err == nil {
		err = checkPlausible(readings)
	}
	if err != nil {
		return c.failList(ctx, err)
	}
	groups := make([]*groupState, len(readings))
	c.mu.Lock()
	for i := range readings {
		groups[i] = c.stateOf(&readings[i])
	}
	c.unlock()
	c.withJournal(ctx, groups, (*groupState).follow)

	c.mu.Lock()
	c.listed, c.listEnded, c.listErr = began, time.Now(), nil
	c.misses.sought = c.misses.sought[len(hints.Sought):]
	c.adopt(groups, readings, operations)
	c.unlock()
	c.nudge()
	c.withJournal(ctx, groups, (*groupState).saveFindings)
	return nil
}

// checkPlausible refuses a list that is short in a reply but would fill the memory, since
// each group and each unfilled slot takes some.
func checkPlausible(readings []Reading) error {
	const maxGroups, maxSlots = 10_000, 4 * maxGroupSize
	slots := 0
	for i := range readings {
		if r := &readings[i]; r.TargetSize <= maxGroupSize {
			slots += max(0, r.TargetSize-len(r.Machines))
		}
	}
	if len(readings) > maxGroups || slots > maxSlots {
		return Errorf(ErrUnavailable, "the cloud reports %d groups with %d unfilled slots, more than any account has", len(readings), slots)
	}
	return nil
}

func (c *Client) failList(ctx context.Context, err error) error {
	failure := classify(err)
	if failure.Is(ErrNotFound) {
		// It is the cluster or account that is missing. Passed on, this would say
		// that a node or group is not ours.
		failure.Kind = ErrInvalid
	}
	// A caller that ran out of time, or had none to wait for the limiter, says nothing of the cloud.
	_, hasDeadline := ctx.Deadline()
	if hurried := hasDeadline && failure.Is(ErrThrottled); ctx.Err() == nil && !hurried {
		c.mu.Lock()
		defer c.unlock()
		c.listErr, c.listFailed, c.snapshot = failure, c.now(), nil
		for _, g := range c.sorted {
			g.changed()
		}
	}
	return failure
}

// adopt makes the last list the snapshot, but for groups that have been read since it began.
func (c *Client) adopt(groups []*groupState, readings []Reading, operations map[*groupState]ledger.Operation) {
	listed := make(map[*groupState]bool, len(groups))
	for i, g := range groups {
		switch listed[g] = true; {
		case g.read > c.listed.tick:
		case readings[i].Err != nil:
			g.markUnreadable(readings[i])
		default:
			g.observe(readings[i], c.listed, operations[g])
		}
	}
	for id, g := range c.groups {
		if listed[g] || g.read > c.listed.tick {
			continue
		}
		// Calls must find the same queue if the group comes back.
		if g.drop(c.listed); !g.queue.serving {
			delete(c.groups, id)
		}
	}
	c.nameGroups()
}

// pollOperations asks once after each asynchronous write.
func (c *Client) pollOperations(ctx context.Context) map[*groupState]ledger.Operation {
	var mu sync.Mutex
	var polls sync.WaitGroup
	operations := map[*groupState]ledger.Operation{}
	c.mu.RLock()
	for _, g := range c.sorted {
		if op := g.operation; op != nil {
			polls.Go(func() {
				progress := op.poll(ctx)
				mu.Lock()
				defer mu.Unlock()
				operations[g] = progress
			})
		}
	}
	c.mu.RUnlock()
	polls.Wait()
	return operations
}

// nudge makes Run look at the clock again.
func (c *Client) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
