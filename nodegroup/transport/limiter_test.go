package transport

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const second = time.Second

var onePerSecond = Limits{Rate: 1, Burst: 1}

// queueUp starts calls that must succeed, and returns once they are all waiting.
func queueUp(t *testing.T, wg *sync.WaitGroup, client *Client, replay Replay, calls int) {
	for range calls {
		wg.Go(func() { assert.NoError(t, do(t.Context(), client, replay)) })
	}
	synctest.Wait()
}

func TestClientsShareALimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, err := NewLimiter(onePerSecond)
		require.NoError(t, err)
		first, _ := newClient(t, Config{Limiter: limiter}, status(200))
		other, cloud := newClient(t, Config{Limiter: limiter, Limits: unlimited}, status(200))
		require.NoError(t, do(t.Context(), first, Read))
		require.NoError(t, do(t.Context(), other, Read))
		assert.Equal(t, []time.Duration{second}, cloud.times())
	})
}

func TestAWaitPastTheDeadlineFailsAtOnce(t *testing.T) {
	for name, replay := range map[string]Replay{"read": Read, "write": Once} {
		bubble(t, name, func(t *testing.T) {
			client, cloud := newClient(t, Config{Limits: onePerSecond}, status(200))
			var wg sync.WaitGroup
			queueUp(t, &wg, client, replay, 10)
			err := do(within(t, 5*second), client, replay)
			assert.Equal(t, &Error{Op: "test op", Verdict: Throttled, Retryable: true, RetryAfter: 10 * second, Err: errNoTurn}, err)
			assert.Zero(t, time.Since(cloud.start))
			wg.Wait()
			assert.Equal(t, 10, cloud.count())
		})
	}
}

func TestARetryWithNoTurnKeepsTheLastFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, cloud := newClient(t, Config{Limits: Limits{Rate: 0.1}}, status(503))
		failure := failureOf(t, do(within(t, 5*second), client, Idempotent))
		assert.Equal(t, Throttled, failure.Verdict)
		assert.Equal(t, 503, failure.Status)
		assert.True(t, failure.MaybeApplied)
		assert.Equal(t, 1, cloud.count())
	})
}

func TestAWaiterThatLeavesCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, cloud := newClient(t, Config{Limits: onePerSecond}, status(200))
		require.NoError(t, do(t.Context(), client, Read))
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		wg.Go(func() { assert.ErrorIs(t, do(ctx, client, Read), context.Canceled) })
		synctest.Wait()
		queueUp(t, &wg, client, Read, 1)
		cancel()
		wg.Wait()
		assert.Equal(t, []time.Duration{0, second}, cloud.times())
	})
}

func TestRetryAfterPausesEveryCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := after(second/2, status(429, "Retry-After", "60"))
		client, cloud := newClient(t, Config{Limits: onePerSecond}, script(refusal, status(200)))
		var wg sync.WaitGroup
		queueUp(t, &wg, client, Read, 15)
		queueUp(t, &wg, client, Once, 5)

		for _, replay := range []Replay{Read, Once, Overwrite} {
			// The first is already queued when the pause begins.
			failure := failureOf(t, do(within(t, 30*second), client, replay))
			assert.Equal(t, Throttled, failure.Verdict)
			assert.GreaterOrEqual(t, failure.RetryAfter, time.Minute)
			assert.Equal(t, second/2, time.Since(cloud.start))
		}
		wg.Wait()
		assert.Equal(t, []time.Duration{0, time.Minute + second/2}, cloud.times()[:2])
	})
}

func TestPollingCannotStarveAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, cloud := newClient(t, Config{Limits: onePerSecond}, status(200))
		var wg sync.WaitGroup
		queueUp(t, &wg, client, Read, 100)
		require.NoError(t, do(WithPriority(t.Context()), client, Read))
		require.NoError(t, do(t.Context(), client, Once))
		assert.Equal(t, 2*second, time.Since(cloud.start))
		wg.Wait()
	})
}

func TestQueuedWritesDoNotHoldUpReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, cloud := newClient(t, Config{Limits: Limits{WriteRate: 0.1}}, status(200))
		var wg sync.WaitGroup
		queueUp(t, &wg, client, Once, 3)
		require.NoError(t, do(t.Context(), client, Read))
		wg.Wait()
		assert.Equal(t, []time.Duration{0, 0, 10 * second, 20 * second}, cloud.times())
	})
}

func TestOverwrite(t *testing.T) {
	stale := &Error{Op: "test op", Verdict: Throttled, Retryable: true, Err: ErrStale}
	bubble(t, "borrows a token that the queue repays", func(t *testing.T) {
		client, cloud := newClient(t, Config{Limits: onePerSecond}, status(200))
		var wg sync.WaitGroup
		queueUp(t, &wg, client, Once, 3)
		require.NoError(t, do(t.Context(), client, Overwrite))
		wg.Wait()
		assert.Equal(t, []time.Duration{0, 0, 2 * second, 3 * second}, cloud.times())
	})
	bubble(t, "waits out a pause and is then stale", func(t *testing.T) {
		client, cloud := newClient(t, Config{}, script(status(429, "Retry-After", "20"), status(200)))
		assert.Equal(t, 20*second, failureOf(t, do(t.Context(), client, Overwrite)).RetryAfter)
		assert.Equal(t, stale, do(t.Context(), client, Overwrite))
		require.NoError(t, do(t.Context(), client, Overwrite))
		assert.Equal(t, []time.Duration{0, 20 * second}, cloud.times())
	})
	for name, want := range map[string][]time.Duration{"is kept for its next try": {0, 11 * second, 21 * second}, "is released if it never returns": {0, 15 * second}} {
		bubble(t, "waits for a write token, which "+name, func(t *testing.T) {
			client, cloud := newClient(t, Config{Limits: Limits{WriteRate: 0.1}}, status(200))
			require.NoError(t, do(t.Context(), client, Overwrite))
			var wg sync.WaitGroup
			wg.Go(func() {
				assert.Equal(t, stale, do(t.Context(), client, Overwrite))
				if len(want) == 3 {
					time.Sleep(second) // the fresh read
					assert.NoError(t, do(t.Context(), client, Overwrite))
				}
			})
			synctest.Wait()
			queueUp(t, &wg, client, Once, 1)
			wg.Wait()
			assert.InDeltaSlice(t, want, cloud.times(), float64(time.Microsecond))
		})
	}
	bubble(t, "is stale after slow signing", func(t *testing.T) {
		client, cloud := newClient(t, Config{Sign: slowSign}, status(200))
		assert.Equal(t, stale, do(t.Context(), client, Overwrite))
		assert.Zero(t, cloud.count())
	})
	bubble(t, "drops a rejected credential", func(t *testing.T) {
		drops := 0
		client, _ := newClient(t, Config{Reauth: func(*http.Request) { drops++ }}, status(401))
		assert.True(t, failureOf(t, do(t.Context(), client, Overwrite)).Retryable)
		assert.Equal(t, 1, drops)
	})
}
