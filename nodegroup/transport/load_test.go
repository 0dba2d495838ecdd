package transport

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
)

func TestLoadReadsSurviveAFifthOfRequestsFailing(t *testing.T) {
	outages := []answer{status(500), status(503), broken(io.EOF), broken(errDial)}
	testFifthFailing(t, "outages", outages)
	testFifthFailing(t, "outages and 429s", append(outages, status(429)))
}

func testFifthFailing(t *testing.T, name string, faults []answer) {
	bubble(t, name, func(t *testing.T) {
		client, cloud := newClient(t, Config{}, after(50*time.Millisecond, func(req *http.Request) (*http.Response, error) {
			if roll := rand.N(5 * len(faults)); roll < len(faults) {
				return faults[roll](req)
			}
			return status(200)(req)
		}))
		const callers, each = 50, 400
		var failed atomic.Int64
		parallel(callers, func() {
			for range each {
				if do(t.Context(), client, Read) != nil {
					failed.Add(1)
				}
			}
		})
		t.Logf("%d of %d reads failed, in %d requests", failed.Load(), callers*each, cloud.count())
		assert.LessOrEqual(t, float64(failed.Load())/(callers*each), 0.0002)
	})
}

func TestLoadALongOutageStopsRetriesUntilAnswersReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, cloud := newClient(t, Config{}, status(503))
		for range 500 {
			require.Error(t, do(t.Context(), client, Read))
		}
		assert.Equal(t, 500+budgetRetries, cloud.count())

		cloud.answer = script(status(200), status(200), status(503), status(200))
		for range 3 {
			assert.NoError(t, do(t.Context(), client, Read))
		}
	})
}

func TestLoadAHiddenLimitIsFoundAndLeftWhenItLifts(t *testing.T) {
	for _, limits := range []Limits{{Rate: 20}, {Rate: 100}, unlimited} {
		for _, allowed := range []int{3, 12} {
			for _, burst := range []int{1, allowed, 5 * allowed} {
				bubble(t, fmt.Sprintf("configured %v, allowed %d, burst %d", limits.Rate, allowed, burst), func(t *testing.T) {
					testHiddenLimit(t, limits, allowed, burst)
				})
			}
		}
	}
}

func testHiddenLimit(t *testing.T, limits Limits, allowed, burst int) {
	hidden := rate.NewLimiter(rate.Limit(allowed), burst)
	var served, refused, failed atomic.Int64
	var lifted, done atomic.Bool
	client, _ := newClient(t, Config{Limits: limits}, func(req *http.Request) (*http.Response, error) {
		latency := 50*time.Millisecond + rand.N(100*time.Millisecond)
		switch {
		case lifted.Load():
			latency = second // keeps the number of requests down
		case !hidden.Allow():
			refused.Add(1)
			return after(latency, status(429))(req)
		}
		served.Add(1)
		return after(latency, status(200))(req)
	})
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for !done.Load() {
				if do(t.Context(), client, Read) != nil {
					failed.Add(1)
					time.Sleep(second)
				}
			}
		})
	}
	measure := func(settle, span time.Duration) (perSecond, refusedShare float64) {
		time.Sleep(settle)
		served.Store(0)
		refused.Store(0)
		time.Sleep(span)
		return float64(served.Load()) / span.Seconds(), float64(refused.Load()) / float64(served.Load()+refused.Load())
	}

	perSecond, refusedShare := measure(2*time.Minute, 5*time.Minute)
	t.Logf("%.1f%% of the allowed rate, %.2f%% refused, %d calls failed", 100*perSecond/float64(allowed), 100*refusedShare, failed.Load())
	assert.GreaterOrEqual(t, perSecond, 0.9*float64(allowed))
	assert.Less(t, refusedShare, 0.02)
	assert.Zero(t, failed.Load())

	lifted.Store(true)
	perSecond, _ = measure(80*second, 5*second)
	assert.GreaterOrEqual(t, perSecond, 0.95*min(limits.Rate, 64))
	done.Store(true)
	wg.Wait()
}

func TestLoadALimitThatTightensIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hidden := rate.NewLimiter(12, 3)
		time.AfterFunc(time.Minute, func() { hidden.SetLimit(3) })
		var served, refused atomic.Int64
		time.AfterFunc(2*time.Minute, func() { served.Store(0); refused.Store(0) })
		client, cloud := newClient(t, Config{Limits: Limits{Rate: 20}}, after(100*time.Millisecond, func(req *http.Request) (*http.Response, error) {
			if !hidden.Allow() {
				refused.Add(1)
				return status(429)(req)
			}
			served.Add(1)
			return status(200)(req)
		}))
		parallel(64, func() {
			for time.Since(cloud.start) < 7*time.Minute {
				assert.NoError(t, do(t.Context(), client, Read))
			}
		})
		assert.GreaterOrEqual(t, float64(served.Load()), 0.9*3*(time.Since(cloud.start)-2*time.Minute).Seconds())
		assert.Less(t, float64(refused.Load()), 0.02*float64(served.Load()))
	})
}

func TestLoadParallelRefusalsAreOneCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := append(slices.Repeat([]answer{after(second, status(429))}, 20), status(200))
		client, cloud := newClient(t, Config{Limits: Limits{Rate: 10, Burst: 20}}, script(answers...))
		parallel(20, func() { assert.NoError(t, do(t.Context(), client, Read)) })
		retries := cloud.times()[20:]
		assert.Equal(t, second+pauses[0], retries[0])
		assert.InDelta(t, 10*lightestCut, 19/(retries[19]-retries[0]).Seconds(), 0.1)
	})
}

func TestLoadAShortBurstOfRefusalsIsRiddenOut(t *testing.T) {
	for name, replay := range map[string]Replay{"read": Read, "write": Once} {
		bubble(t, name, func(t *testing.T) {
			client, cloud := newClient(t, Config{}, script(status(429), status(429), status(429), status(200)))
			require.NoError(t, do(t.Context(), client, replay))
			t.Log("served after", time.Since(cloud.start))
			assert.Less(t, time.Since(cloud.start), second)
		})
	}
}

func TestLoadBackoffOutlastsALimitOnWritesPerMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Ten writes in any minute, refused ones included.
		var writes []time.Time
		client, _ := newClient(t, Config{}, func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet {
				writes = append(writes, time.Now())
				if n := len(writes); n > 10 && time.Since(writes[n-11]) < time.Minute {
					return status(429)(req)
				}
			}
			return status(200)(req)
		})
		var done atomic.Bool
		var wg sync.WaitGroup
		var slowestRead, longestGap time.Duration
		wg.Go(func() {
			for !done.Load() {
				start := time.Now()
				assert.NoError(t, do(t.Context(), client, Read))
				slowestRead = max(slowestRead, time.Since(start))
				time.Sleep(second)
			}
		})
		for range 25 {
			assert.NoError(t, do(t.Context(), client, Once))
		}
		done.Store(true)
		wg.Wait()

		for i := 1; i < len(writes); i++ {
			longestGap = max(longestGap, writes[i].Sub(writes[i-1]))
		}
		t.Logf("25 writes took %d requests; longest back-off %v; slowest read %v", len(writes), longestGap, slowestRead)
		assert.GreaterOrEqual(t, longestGap, time.Minute)
		assert.Less(t, slowestRead, second)
	})
}
