package proof

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestAHiddenLimit(t *testing.T) {
	for _, allowed := range quickOr([]int{3}, []int{3, 12}) {
		t.Run(fmt.Sprint(allowed, " a second"), func(t *testing.T) {
			onEveryKind(t, func(t *testing.T, face sim.Face) {
				synctest.Test(t, func(t *testing.T) { testHiddenLimit(t, face, allowed) })
			})
		})
	}
}

// Each caller keeps growing a group of its own, since reads would share one refresh.
func testHiddenLimit(t *testing.T, face sim.Face, allowed int) {
	const callers, settle = 64, 3 * time.Minute
	span := quickOr(5*time.Minute, 10*time.Minute)
	cloud := face.Open(groupsOf(callers, 1)...)
	defer cloud.Drain()
	cloud.SetLatency(roundTrip)
	// Some clouds' default limits are below the hidden one.
	client := connect(t, face.Config(cloud, sim.URL), overWire(cloud), limitedTo(t, 25))
	groups, err := client.Groups(t.Context())
	require.NoError(t, err)
	cloud.Limit(float64(allowed), 2*allowed, nil)

	ctx, stop := context.WithCancel(t.Context())
	var all sync.WaitGroup
	var done, failed atomic.Int64
	var lastFailure atomic.Pointer[error]
	for _, group := range groups {
		all.Go(func() {
			for ctx.Err() == nil {
				if _, err := client.Resize(ctx, group.ID, nodegroup.By(1)); err == nil {
					done.Add(1)
				} else if ctx.Err() == nil {
					failed.Add(1)
					lastFailure.Store(&err)
					time.Sleep(time.Second)
				}
			}
		})
	}
	time.Sleep(settle)
	cloud.ClearLog()
	done.Store(0)
	failed.Store(0)
	time.Sleep(span)
	sent := len(cloud.Requests(nil))
	refused := len(cloud.Requests(func(r sim.Request) bool { return r.Status == http.StatusTooManyRequests }))
	stop()
	all.Wait()

	used, refusedShare := float64(sent-refused)/span.Seconds()/float64(allowed), float64(refused)/float64(sent)
	t.Logf("%.1f%% of the allowed rate, %.2f%% refused; %d calls done and %d failed, at %.1f requests for each done",
		100*used, 100*refusedShare, done.Load(), failed.Load(), float64(sent)/float64(done.Load()))
	if err := lastFailure.Load(); err != nil {
		t.Logf("last failure: %v", *err)
	}
	assert.GreaterOrEqual(t, used, 0.9)
	assert.Less(t, refusedShare, 0.02)
	assert.Greater(t, done.Load(), failed.Load(), "the requests must get work done")
}
