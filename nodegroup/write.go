package nodegroup

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// The functions here send one write and record what it promised. The caller
// holds the group's turn and has a pinned, fresh reading.

// send runs one call of the driver, then record under the lock.
func (c *Client) send(ctx context.Context, g *groupState, call func(Handle) (Receipt, error), record func(Receipt, *Error)) *Error {
	if err := ctx.Err(); err != nil {
		return classify(err)
	}
	c.mu.RLock()
	handle := g.reading.Handle
	c.mu.RUnlock()
	receipt, err := call(handle)
	failure := classifyWrite(err)

	c.mu.Lock()
	defer c.unlock()
	if failure == nil && receipt.Operation != nil {
		g.promised.operation = &operation{poll: receipt.Operation, began: time.Now()}
	}
	record(receipt, failure)
	g.updated = c.now()
	if g.growing.IsZero() {
		// A thousand removals may follow one reading, and can share a rebuild.
		c.unbuilt[g] = true
		return failure
	}
	g.rebuild()
	g.growing = time.Time{}
	return failure
}

// catchUp makes the nodes show the writes that have been recorded. It runs before
// any read, and before a writer lets go of its reading.
func (c *Client) catchUp() {
	for g := range c.unbuilt {
		g.rebuild()
	}
	clear(c.unbuilt)
}

// mayHaveApplied is true for a success too.
func mayHaveApplied(failure *Error) bool { return failure == nil || failure.Is(ErrOutcomeUnknown) }

// grow raises the target by n. On a groupless cloud it returns what was created.
func (c *Client) grow(ctx context.Context, g *groupState, n int) (created []*creation, failure *Error) {
	sent := time.Now()
	failure = c.send(ctx, g, func(h Handle) (Receipt, error) { return h.Grow(ctx, n) }, func(receipt Receipt, failure *Error) {
		g.growing = sent
		for _, m := range receipt.Created {
			created = append(created, g.promiseCreation(m))
		}
		if mayHaveApplied(failure) {
			g.promiseTarget(g.reading.TargetSize+n, failure == nil)
		}
		if op := g.promised.operation; op != nil {
			op.grows = true
		}
	})
	c.logWrite("grow", g, failure, "by", n)
	if failure != nil && (failure.Is(ErrNoCapacity) || failure.Is(ErrQuota)) {
		c.observeFailure(g.id, failure.failure())
	}
	return created, failure
}

// giveUp lowers the target by the given slots.
func (c *Client) giveUp(ctx context.Context, g *groupState, slots []*entry) *Error {
	failure := c.send(ctx, g, func(h Handle) (Receipt, error) { return h.Shrink(ctx, len(slots)) }, func(_ Receipt, failure *Error) {
		if mayHaveApplied(failure) {
			g.promiseTarget(g.reading.TargetSize-len(slots), failure == nil)
			for _, slot := range slots {
				slot.leaving = true
				slot.removals++
			}
		}
	})
	c.logWrite("give up slots", g, failure, "by", len(slots))
	return failure
}

// remove deletes machines in one call of the driver. went is false if the cloud
// found the one machine to be going already.
func (c *Client) remove(ctx context.Context, g *groupState, ids []string) (went bool, failure *Error) {
	failure = c.send(ctx, g, func(h Handle) (Receipt, error) { return h.Remove(ctx, ids) }, func(receipt Receipt, failure *Error) {
		g.batchSize = cmp.Or(receipt.BatchSize, g.batchSize)
		if mayHaveApplied(failure) {
			g.promiseRemoval(ids, failure == nil, true)
		} else if failure.Is(ErrNotFound) && len(ids) == 1 {
			g.promiseRemoval(ids, true, false)
		}
		if op := g.promised.operation; op != nil && failure == nil {
			op.removes = append(op.removes, ids...)
		}
	})
	c.logWrite("remove", g, failure, "nodes", ids)
	if failure == nil || !failure.Is(ErrNotFound) {
		return failure == nil, failure
	}
	if len(ids) == 1 {
		return false, nil
	}
	// The next reading tells which of them had gone.
	failure.retryable = true
	return false, failure
}

// unbootedFor is how long a reading vouches that a machine has not booted.
const unbootedFor = 5 * time.Second

// stillUnbooted returns a gate for removing machines because they never booted.
// It shuts once a wait or retry has given them time to.
func stillUnbooted() func() error {
	read := time.Now()
	return func() error {
		if time.Since(read) > unbootedFor {
			return Errorf(ErrBusy, "the machine may have booted since it was read")
		}
		return nil
	}
}

// batches splits machines into the calls of Remove that may follow one reading.
func (g *groupState) batches(machines []*entry) [][]*entry {
	size := cmp.Or(g.batchSize, g.c.traits.BatchSize)
	if size <= 0 {
		size = len(machines)
	}
	if !g.c.traits.ParallelRemoves {
		return [][]*entry{machines[:min(size, len(machines))]}
	}
	return slices.Collect(slices.Chunk(machines, size))
}

// maxParallelRemoves bounds connections, not the rate: the limiter does that.
const maxParallelRemoves = 64

func idsOf(entries []*entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	return ids
}

func (c *Client) logWrite(op string, g *groupState, failure *Error, attrs ...any) {
	log := c.log.With("op", op, "group", g.id).With(attrs...)
	if failure != nil {
		log.Warn("write failed", "error", failure)
		return
	}
	log.Info("write accepted")
}
