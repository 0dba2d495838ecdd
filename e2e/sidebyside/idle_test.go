package sidebyside_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

const (
	idleWindow = 2 * time.Minute
	// pause is the silence that parts one refresh from the next.
	pause = 2 * time.Second

	timeInLoops = `cluster_autoscaler_function_duration_seconds_sum{function="main"}`
)

// BenchmarkIdle counts the requests and the CPU of an autoscaler that has nothing to do.
func BenchmarkIdle(b *testing.B) {
	compare(b, append(fleets, fleet{groups: 20, size: 250}), nil, func(t *trial) {
		t.awaitEndOfLoop()
		t.cloud.ClearLog()
		before, spentBefore := t.autoscaler.Loops(), t.autoscaler.Metric(timeInLoops)
		ownBefore, serverBefore := t.autoscaler.CPU()
		time.Sleep(idleWindow)
		own, server := t.autoscaler.CPU()
		t.report(float64(own-ownBefore)/float64(idleWindow), "autoscaler-cores", true)
		t.report(float64(server-serverBefore)/float64(idleWindow), "server-cores", true)
		t.report(float64(len(t.cloud.Requests(nil)))/idleWindow.Minutes(), "requests/min", true)

		t.awaitEndOfLoop()
		requests, loops := t.cloud.Requests(nil), t.autoscaler.Loops()-before
		require.NotEmpty(t.b, requests)
		require.Empty(t.b, t.cloud.Requests(sim.Writes))
		require.Empty(t.b, t.cloud.Requests(refused), "the provider does not work against the simulator")
		if t.provider.readsInEachLoop {
			t.report(float64(len(requests))/float64(max(loops, 1)), "requests/refresh", loops > 0)
		} else {
			t.report(float64(medianBurst(requests)), "requests/refresh", true)
		}
		if loops > 0 {
			t.report((t.autoscaler.Metric(timeInLoops)-spentBefore)/float64(loops), "s/loop", true)
		}
	})
}

func refused(r sim.Request) bool { return r.Status >= 400 }

func medianBurst(requests []sim.Request) int {
	var bursts []int
	for i, r := range requests {
		if i == 0 || r.Time.Sub(requests[i-1].Time) > pause {
			bursts = append(bursts, 0)
		}
		bursts[len(bursts)-1]++
	}
	slices.Sort(bursts)
	return bursts[len(bursts)/2]
}
