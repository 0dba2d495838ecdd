package autoscaler

import (
	"context"
	"errors"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// idleAfter is how long polling outlasts the last call.
	idleAfter = 3 * time.Minute
	// staleAfter is the age at which a view from before an idle spell is not acted on.
	staleAfter = time.Minute
	// patience is the longest that a call waits for the cloud when it can do without.
	patience = time.Second
	// longPatience is the longest that it waits for what is worth holding up a loop for.
	longPatience = 5 * time.Second
	// firstPatience is how long a new process waits for the slowest of its clouds.
	firstPatience = 10 * time.Second
	// rest is how long reads stop waiting after one has failed, and the pace of
	// polling a client that has no Run method.
	rest = 5 * time.Second
)

// activity is what decides whether the cloud is polled.
type activity struct {
	polling bool
	// woke is the first call after an idle spell, and called the latest.
	woke, called time.Time
	// firstRead is the refresh that the first call starts, and catchUp one that replaces a stale view.
	firstRead, catchUp *task
	// readFailed is when a read last failed.
	readFailed time.Time
}

// Polling reports whether the adapter has been called lately, and so keeps the
// client's snapshot fresh. Reading the client at other times costs requests.
func (a *Adapter) Polling() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.polling
}

// wake notes a call, and starts polling if need be.
func (a *Adapter) wake() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.called = time.Now(); !a.polling && !a.closed {
		a.polling, a.woke = true, a.called
		if a.firstRead == nil {
			a.firstRead = a.startRefresh()
		}
		a.start(&a.reads, a.pollUntilIdle)
	}
}

// startRefresh reads every cloud in the background. a.mu is held.
func (a *Adapter) startRefresh() *task {
	return a.start(&a.reads, func(ctx context.Context) {
		// The groups say for themselves whether it worked.
		_ = a.client.Refresh(ctx)
	})
}

// awaitFirstRead keeps a slow cloud's groups from missing a loop after a restart. The
// autoscaler would forget their scale-ups, and from 1.36 buy those nodes again.
func (a *Adapter) awaitFirstRead(ctx context.Context) {
	a.mu.Lock()
	first, left := a.firstRead, firstPatience-time.Since(a.woke)
	a.mu.Unlock()
	first.await(ctx, left)
}

func (a *Adapter) pollUntilIdle(ctx context.Context) {
	a.reads.Go(func() { a.poll(ctx) })
	for left := idleAfter; left > 0; {
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
		a.mu.Lock()
		if left = idleAfter - time.Since(a.called); left <= 0 || ctx.Err() != nil {
			a.polling, left = false, 0
		}
		a.mu.Unlock()
	}
}

func (a *Adapter) poll(ctx context.Context) {
	// A list that began before the first read could not be shared with it.
	a.firstRead.await(ctx, patience)
	if runner, ok := a.client.(interface{ Run(context.Context) }); ok {
		runner.Run(ctx)
		return
	}
	for ctx.Err() == nil {
		// A read refreshes a snapshot that is due. The autoscaler's own reads see any failure.
		_, _ = a.client.Groups(ctx)
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
}

// stale reports whether g was last read long before the autoscaler came back. a.mu is held.
func (a *Adapter) stale(g nodegroup.Group) bool {
	return !g.Observed.IsZero() && a.woke.Sub(g.Observed) > staleAfter
}

// read runs one read of the client. Once there is a view to fall back on, it is
// given little time, and just after a failure none: a snapshot still answers.
func read[T any](ctx context.Context, a *Adapter, call func(context.Context) (T, error)) (T, error) {
	a.mu.Lock()
	listed, resting := a.groups != nil, time.Since(a.readFailed) < rest
	a.mu.Unlock()
	limit := patience
	if resting {
		limit = 0
	}
	if listed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	result, err := call(ctx)
	if err != nil && !resting && !answered(err) {
		a.mu.Lock()
		a.readFailed = time.Now()
		a.mu.Unlock()
	}
	return result, err
}

// answered tells "no such thing" and "ambiguous" from a failure to find out.
func answered(err error) bool {
	return errors.Is(err, nodegroup.ErrNotFound) || errors.Is(err, nodegroup.ErrInvalid)
}
