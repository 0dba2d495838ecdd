package autoscaler

import (
	"context"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// idleAfter is how long polling outlasts the last call.
	idleAfter = 3 * time.Minute
	// staleAfter is the age at which a snapshot from before an idle spell is not acted on.
	staleAfter = time.Minute
	// patience is the longest that a call waits for the cloud when it can do without.
	patience = time.Second
	// longPatience is the longest that it waits for what is worth holding up a loop for.
	longPatience = 5 * time.Second
	// firstPatience is how long a new process waits for the slowest of its clouds.
	firstPatience = 10 * time.Second
)

// activity is what decides whether the cloud is polled.
type activity struct {
	polling bool
	// woke is the first call after an idle spell, and called the latest.
	woke, called time.Time
	// catchUp is the refresh that began at woke.
	catchUp *task
	// firstWholeLoop is the first loop that is not known to have lacked a group, and waitedLookups
	// counts the lookups of this loop that have waited for the cloud.
	firstWholeLoop, waitedLookups int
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
		catchUp := a.start(&a.reads, func(ctx context.Context) {
			// The snapshot says whether it worked.
			_ = a.client.Refresh(ctx)
		})
		a.catchUp = catchUp
		a.start(&a.reads, func(ctx context.Context) {
			a.reads.Go(func() {
				// A list that began before the refresh could not be shared with it.
				catchUp.await(ctx, patience)
				snapshots.Run(ctx, a.client)
			})
			a.awaitIdle(ctx)
		})
	}
}

// awaitSnapshot gives the client a moment to bring its snapshot up to date. A new process
// gives it longer, to keep a slow cloud's groups from missing a loop: the autoscaler would
// forget their scale-ups, and from 1.36 buy those nodes again.
func (a *Adapter) awaitSnapshot(ctx context.Context) error {
	a.mu.Lock()
	catchUp, left := a.catchUp, firstPatience-time.Since(a.woke)
	if a.groups != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	a.mu.Unlock()
	catchUp.await(ctx, left)
	_, err := a.client.Groups(ctx)
	return err
}

// awaitIdle returns once the calls have stopped, and notes that polling has too.
func (a *Adapter) awaitIdle(ctx context.Context) {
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

// stale reports whether g was last read long before the autoscaler came back. a.mu is held.
func (a *Adapter) stale(g nodegroup.Group) bool {
	return !g.Observed.IsZero() && a.woke.Sub(g.Observed) > staleAfter
}
