package nodegroup

import (
	"context"
	"errors"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	// writeTimeout bounds a write whose context has no deadline.
	writeTimeout = 2 * time.Minute
	// A group that is not ready for a write is read again after firstPoll, then
	// less and less often.
	firstPoll = 100 * time.Millisecond
	lastPoll  = 2 * time.Second
)

// turn is a lock that a caller can stop waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) try() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t turn) release() { <-t }

func withWriteTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, bounded := ctx.Deadline(); bounded {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, writeTimeout)
}

// enter finds a group for a write, and keeps its state until leave is called.
func (c *Client) enter(ctx context.Context, name string) (g *groupState, leave func(), err error) {
	c.mu.RLock()
	// An ID needs no fresh list: the write reads its group anyway.
	g = c.groups[name]
	known := g != nil && !g.gone
	c.mu.RUnlock()
	if !known {
		if err := c.readGroup(ctx, name, func(found *groupState) { g = found }); err != nil {
			return nil, nil, err
		}
	}
	c.mu.Lock()
	defer c.unlock()
	if c.groups[g.id] != g {
		return nil, nil, Errorf(ErrNotFound, "no such group")
	}
	g.writers++
	return g, func() {
		c.mu.Lock()
		defer c.unlock()
		g.writers--
	}, nil
}

// refusal says why the group that the caller named can take no write at all.
func (g *groupState) refusal(name string) *Error {
	if !g.reading.answersTo(name) {
		return Errorf(ErrNotFound, "the group is now named %q", g.reading.Name)
	}
	if reason := g.readOnly(); reason != "" {
		return Errorf(errors.ErrUnsupported, "the group is read-only: %s", reason)
	}
	return nil
}

// maxRoundTrip caps the estimate of a write's round trip: a read that took longer
// has probably waited or been retried.
const maxRoundTrip = 4 * time.Second

// tooLate refuses a write whose reply would come after the caller has gone, and
// leave it not knowing.
func (g *groupState) tooLate(ctx context.Context) *Error {
	if deadline, _ := ctx.Deadline(); time.Until(deadline) < min(g.readTook, maxRoundTrip) {
		return Errorf(ErrUnavailable, "not sent: the reply would come after the deadline")
	}
	return nil
}

// patience paces the tries of one write.
type patience struct {
	policy          transport.Policy
	polls, failures int
}

// after returns how long to pause after a setback, or false if the write must
// end with it.
func (p *patience) after(ctx context.Context, setback *Error) (time.Duration, bool) {
	pause := setback.RetryAfter
	if setback.classified {
		pause = max(0, time.Until(setback.retryAt))
	}
	switch {
	case errors.Is(setback, transport.ErrStale):
		// The limiter has done the waiting.
		pause = 0
	case setback.Is(ErrBusy) || setback.Is(ErrThrottled):
		if pause == 0 {
			pause = min(firstPoll<<min(p.polls, 5), lastPoll)
			p.polls++
		}
	case setback.retryable || setback.Is(ErrOutcomeUnknown):
		if p.failures++; p.failures >= p.policy.WithDefaults().Attempts {
			return 0, false
		}
		pause = max(pause, p.policy.Backoff(p.failures))
	default:
		return 0, false
	}
	deadline, _ := ctx.Deadline()
	return pause, ctx.Err() == nil && pause < time.Until(deadline)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
