package nodegroup

import (
	"context"
	"time"
)

// maxOperationAge is how long an asynchronous write is followed.
const maxOperationAge = 15 * time.Minute

type operation struct {
	poll    func(context.Context) (bool, Failure, error)
	began   time.Time
	removes []string
	grows   bool
}

// pollOperation asks once after the group's asynchronous write, if it has one.
func (c *Client) pollOperation(ctx context.Context, g *groupState) {
	c.mu.RLock()
	op := g.promised.operation
	c.mu.RUnlock()
	if op == nil {
		return
	}
	done, failure, err := op.poll(ctx)
	// One that cannot be asked after is left to the readings.
	if !done && (err == nil || !lasting(err)) && time.Since(op.began) < maxOperationAge {
		return
	}

	c.mu.Lock()
	defer c.unlock()
	if g.promised.operation != op {
		return
	}
	failed := failure != Failure{}
	g.promised.operation, g.updated = nil, c.now()
	for _, id := range op.removes {
		g.promised.removed[id] = g.promise(!failed)
		if e := g.byID[id]; e != nil {
			e.survived = failure
		}
	}
	if t := g.promised.target; t != nil {
		t.until = g.promise(true).until
		if failed && op.grows {
			t.until, t.failure = time.Time{}, failure
		}
	}
	if failed {
		c.log.Warn("an accepted write failed", "group", g.id, "code", failure.Code, "message", failure.Message)
	}
}
