package proof

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// churn makes each call once, and leaves the group at size if all goes well. Failures
// are part of the load.
func churn(ctx context.Context, client *nodegroup.Client, face sim.Face, cloud *sim.Cloud, group string, size int) {
	_ = client.Refresh(ctx)
	_, _ = client.Template(ctx, group)
	_, _ = client.Price(ctx, group)
	_, _ = client.Locate(ctx, refsTo(face, sim.Machine{ID: sim.NewID(), ServerID: sim.NewID(), Name: sim.NewID()})[0])
	if live := cloud.Truth(group).Live(); len(live) > 0 {
		_, _ = client.DeleteNodes(ctx, group, refsTo(face, live[0]))
	}
	_, _ = client.Resize(ctx, group, nodegroup.To(size))
}

func TestNoGoroutineOrConnectionLeaks(t *testing.T) {
	const callers = 4
	onEveryKind(t, func(t *testing.T, face sim.Face) {
		before := goleak.IgnoreCurrent()
		face = faces.Faster(face, 1e6)
		groups := groupsOf(callers, 3)
		cloud := face.Open(groups...)
		var opened, open atomic.Int64
		api := httptest.NewUnstartedServer(cloud)
		api.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				opened.Add(1)
				open.Add(1)
			case http.StateClosed:
				open.Add(-1)
			}
		}
		api.Start()
		defer api.Close()
		client := connect(t, face.Config(cloud, api.URL), unlimited(t), nodegroup.WithRetry(transport.Policy{MinWait: time.Millisecond}))

		// However slow the machine, each call gets to its end once.
		churn(t.Context(), client, face, cloud, workers, groups[0].Size)
		require.Len(t, cloud.Casualties(), 1)

		cloud.SetLatency(time.Millisecond)
		for _, status := range []int{http.StatusFound, http.StatusUnauthorized, http.StatusNotFound} {
			cloud.Inject(sim.Fault{Skip: 5, Times: 2, Effect: sim.Refuse, Status: status, Body: "left unread?"})
		}
		cloud.Chaos(1, 0.1)
		ctx, stop := context.WithCancel(t.Context())
		var running, calling sync.WaitGroup
		running.Go(func() { client.Run(ctx) })
		for _, group := range groups {
			calling.Go(func() {
				// Callers give up at every stage of a call.
				for round := range quickOr(8, 80) {
					ctx, cancel := context.WithTimeout(ctx, time.Millisecond<<(round%8))
					churn(ctx, client, face, cloud, group.Name, group.Size)
					cancel()
				}
			})
		}
		calling.Wait()
		stop()
		running.Wait()

		cloud.Heal()
		require.NoError(t, client.Refresh(t.Context()))
		const refreshes = 50
		settled := opened.Load()
		for range refreshes {
			require.NoError(t, client.Refresh(t.Context()))
		}
		t.Logf("%d requests, %d connections opened, %d still open", len(cloud.Requests(nil)), opened.Load(), open.Load())
		assert.Less(t, opened.Load()-settled, int64(refreshes/2), "connections are not reused")

		// An idle connection ends with the server. One whose body was never closed keeps its goroutines.
		api.Close()
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.NoError(c, goleak.Find(before, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
		}, 30*time.Second, 10*time.Millisecond)
	})
}

func liveHeap() int64 {
	// A sync.Pool outlives one collection.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// retained returns how much the heap shrinks when what build returns is dropped. What
// the simulator holds stays, and so does not count.
func retained[T any](build func() *T) int64 {
	held := build()
	with := liveHeap()
	runtime.KeepAlive(held)
	return with - liveHeap()
}

func TestMemoryIsFlat(t *testing.T) {
	onEveryKind(t, func(t *testing.T, face sim.Face) {
		short, long := heldAfter(t, face, 20), heldAfter(t, face, quickOr(150, 3000))
		t.Logf("%d bytes after 20 rounds, %d after %d", short, long, quickOr(150, 3000))
		assert.Positive(t, short, "the measure does not see the client")
		assert.Less(t, long, short+16<<10)
	})
}

// heldAfter returns the size of a client, with an autoscaler's adapter, that has
// replaced a node in each round.
func heldAfter(t *testing.T, face sim.Face, rounds int) (held int64) {
	const size = 5
	synctest.Test(t, func(t *testing.T) {
		cloud := face.Open(groupsOf(1, size)...)
		first := cloud.Truth(workers).Machines[size-1]
		cloud.Chaos(1, 0.05)
		held = retained(func() *autoscaler.Adapter {
			client := connect(t, face.Config(cloud, sim.URL), overWire(cloud))
			adapter := autoscaler.New(client, autoscaler.Options{})
			for range rounds {
				churn(t.Context(), client, face, cloud, workers, size)
				_ = adapter.Refresh(t.Context())
				groups, _ := adapter.Groups(t.Context())
				for _, group := range groups {
					_, _ = adapter.Instances(t.Context(), group.ID)
				}
				for _, m := range cloud.Truth(workers).Live() {
					_, _, _ = adapter.GroupForNode(t.Context(), kubeNode(face, m))
				}
				time.Sleep(2 * time.Minute)
			}
			adapter.Close(t.Context())
			time.Sleep(rest)
			return adapter
		})
		require.NotContains(t, cloud.Truth(workers).Machines, first, "no node was replaced")
	})
	return held
}

func kubeNode(face sim.Face, m sim.Machine) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Name}, Spec: corev1.NodeSpec{ProviderID: faces.ProviderID(face, m)}}
}
