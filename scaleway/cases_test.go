package scaleway

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type cluster struct {
	*sim.Cloud
	*nodegroup.Client
}

func newCluster(tb testing.TB, face sim.Face, groups ...sim.GroupSpec) cluster {
	tb.Helper()
	cloud := face.Open(groups...)
	client, err := harness(face).Connect(cloud, nodegroup.SecretValue(cloud.Secret()), nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(tb, err)
	return cluster{cloud, client}
}

// inCluster runs a test on a pool "a" of that size.
func inCluster(t *testing.T, face sim.Face, size int, test func(*testing.T, cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(t, newCluster(t, face, sim.GroupSpec{Name: "a", Size: size, Max: 500}, sim.GroupSpec{Name: "b", Size: 1, Max: 1}))
	})
}

func (c cluster) refs(tb testing.TB, group string, state nodegroup.State) (refs []nodegroup.NodeRef) {
	tb.Helper()
	nodes, err := c.Nodes(tb.Context(), group)
	require.NoError(tb, err)
	for _, node := range nodes {
		if node.State == state {
			refs = append(refs, node.Ref())
		}
	}
	return refs
}

func (c cluster) resize(tb testing.TB, change nodegroup.Change) {
	tb.Helper()
	_, err := c.Resize(tb.Context(), "a", change)
	require.NoError(tb, err)
}

// rewrite edits the first place in each reply that has the old text.
func (c cluster) rewrite(old, replacement string) {
	face := c.Face()
	c.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		face.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(bytes.Replace(reply.Body.Bytes(), []byte(old), []byte(replacement), 1))
	}))
}

func TestEmptyPoolHasTemplateAndPrice(t *testing.T) {
	inCluster(t, scalewaysim.Face, 0, func(t *testing.T, c cluster) {
		template, err := c.Template(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, "PRO2-XXS", template.Labels["node.kubernetes.io/instance-type"], "a type on the last page")
		assert.Equal(t, []int64{2000, 8 << 30}, []int64{template.Capacity.MilliCPU, template.Capacity.Memory})
		assert.Equal(t, "fr-par-2", template.Labels["topology.csi.scaleway.com/zone"])
		assert.Equal(t, "fr-par-2", template.Labels["topology.kubernetes.io/zone"])

		price, err := c.Price(t.Context(), template.Labels["k8s.scaleway.com/pool"])
		require.NoError(t, err)
		assert.Equal(t, nodegroup.Price{PerHour: 0.0561, Currency: "EUR"}, price, "although the server type says 0")
	})
}

func TestFailedNodesShowAtOnceAndCanBeDeleted(t *testing.T) {
	for _, providerID := range []string{"", "scaleway://instance/fr-par-2/x"} {
		inCluster(t, scalewaysim.Face, 0, func(t *testing.T, c cluster) {
			c.rewrite(`"provider_id":""`, `"provider_id":"`+providerID+`"`)
			c.SetStock("a", 0, sim.ErrNoStock)
			c.resize(t, nodegroup.By(2))
			time.Sleep(5 * time.Second)
			c.Inject(sim.Reply(http.StatusServiceUnavailable, func(r sim.Request) bool { return strings.HasSuffix(r.Path, "/nodes") }, 1))
			failed := c.refs(t, "a", nodegroup.StateFailed)
			require.Len(t, failed, 2)
			_, err := nodegroup.Wait(t.Context(), c.Client, "a")
			require.ErrorIs(t, err, nodegroup.ErrNoCapacity)

			for left, ref := range failed {
				_, err := c.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{ref})
				require.NoError(t, err)
				assert.Equal(t, 1-left, c.Truth("a").Target)
			}
		})
	}
}

func TestGrowthBuildsOnAnotherWritersSize(t *testing.T) {
	inCluster(t, scalewaysim.Face, 3, func(t *testing.T, c cluster) {
		require.NoError(t, c.Refresh(t.Context()))
		_, err := c.SetTarget("a", 5)
		require.NoError(t, err)
		c.resize(t, nodegroup.By(1))
		assert.Equal(t, 6, c.Truth("a").Target)
		assert.Empty(t, c.Casualties())
	})
}

func TestZeroIsSent(t *testing.T) {
	inCluster(t, scalewaysim.Face, 0, func(t *testing.T, c cluster) {
		c.Freeze(true)
		_, err := c.SetTarget("a", 1)
		require.NoError(t, err)
		began := time.Now()
		c.resize(t, nodegroup.By(-1))
		write := c.Requests(sim.Writes)[0]
		assert.Equal(t, `{"size":0}`, write.Body)
		assert.GreaterOrEqual(t, write.Time.Sub(began), lag, "the slot was first seen empty for the lag")
		group, err := c.Group(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, []int{0, 0}, []int{group.MinSize, group.TargetSize})
	})
}

func TestBare429sAreRiddenOut(t *testing.T) {
	inCluster(t, scalewaysim.Face, 12, func(t *testing.T, c cluster) {
		c.Inject(sim.Fault{Match: sim.Writes, Skip: 2, Times: 2, Effect: sim.Refuse, Status: http.StatusTooManyRequests})
		_, err := c.DeleteNodes(t.Context(), "a", c.refs(t, "a", nodegroup.StateRunning)[2:])
		require.NoError(t, err)
		assert.Equal(t, 2, c.Truth("a").Target)
		assert.Len(t, c.Casualties(), 10)
	})
}

func TestASlowPoolDoesNotHoldUpGrowth(t *testing.T) {
	slow := scalewaysim.Face.Vary("slow", func(b *sim.Behavior) { b.BootTime = 20 * time.Minute })
	inCluster(t, slow, 1, func(t *testing.T, c cluster) {
		began := time.Now()
		c.resize(t, nodegroup.By(1))
		c.resize(t, nodegroup.By(1))
		assert.Zero(t, time.Since(began))
		time.Sleep(15 * time.Minute)
		assert.Len(t, c.refs(t, "a", nodegroup.StateCreating), 2)
	})
}

func TestAWriteThatCannotBeAnsweredInTimeIsNotSent(t *testing.T) {
	inCluster(t, scalewaysim.Face, 3, func(t *testing.T, c cluster) {
		victims := c.refs(t, "a", nodegroup.StateRunning)[:1]
		c.SetLatency(3 * time.Second)
		_, err := c.Resize(t.Context(), "a", nodegroup.By(1), nodegroup.DryRun())
		require.NoError(t, err, "a cloud that is always slow can be used")

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		deletions, err := c.DeleteNodes(ctx, "a", victims)
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		assert.Equal(t, nodegroup.OutcomeKept, deletions[0].Outcome)

		ctx, cancel = context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err = c.Resize(ctx, "a", nodegroup.By(1))
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		synctest.Wait() // The group's executor may outlive the call, and begin a request.
		c.Drain()
		assert.Empty(t, c.Requests(sim.Writes))
	})
}

func TestAMachineThatBootsDuringARetryIsNotTakenBack(t *testing.T) {
	inCluster(t, scalewaysim.Face, 0, func(t *testing.T, c cluster) {
		c.resize(t, nodegroup.By(1))
		c.Inject(sim.Fault{Match: sim.Writes, Times: 2, Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"40"}}})
		_, err := c.Resize(t.Context(), "a", nodegroup.By(-1))
		require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
		assert.Empty(t, c.Casualties())
	})
}

func TestALateCopyOfAResentSizeUndoesNothing(t *testing.T) {
	inCluster(t, scalewaysim.Face, 3, func(t *testing.T, c cluster) {
		// The gateway gives up on the first PATCH, which arrives all the same.
		c.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Refuse, Status: http.StatusGatewayTimeout, Before: func() {
			time.AfterFunc(110*time.Second, func() {
				_, err := c.SetTarget("a", 4)
				assert.NoError(t, err)
			})
		}})
		c.resize(t, nodegroup.By(1))
		_, err := c.Resize(t.Context(), "a", nodegroup.By(2))
		busy, _ := errors.AsType[*nodegroup.Error](err)
		require.ErrorIs(t, err, nodegroup.ErrBusy)
		time.Sleep(busy.RetryAfter)
		c.resize(t, nodegroup.By(2))
		time.Sleep(time.Minute)
		assert.Equal(t, 6, c.Truth("a").Target)
		assert.Empty(t, c.Casualties())
	})
}

func TestASharedReadOutlivesTheCallerThatLeft(t *testing.T) {
	inCluster(t, scalewaysim.Face, 3, func(t *testing.T, c cluster) {
		nodes := c.refs(t, "a", nodegroup.StateRunning)
		c.SetLatency(100 * time.Millisecond)
		c.ClearLog()
		// Both queue while a first delete is out, and then share one read.
		impatient, giveUp := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for i, ctx := range []context.Context{t.Context(), impatient, t.Context()} {
			callers.Go(func() {
				time.Sleep([]time.Duration{0, 150, 160}[i] * time.Millisecond)
				_, err := c.DeleteNodes(ctx, "a", nodes[i:i+1])
				assert.Equal(t, i == 1, err != nil, "caller %d: %v", i, err)
			})
		}
		time.AfterFunc(250*time.Millisecond, giveUp)
		callers.Wait()
		assert.Len(t, c.Requests(nil), 2*3)
		assert.Len(t, c.Casualties(), 2)
	})
}

func TestRequestCounts(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	// Time is virtual here, so it counts round trips.
	cost := func(c cluster, call func()) (requests, roundTrips int) {
		c.SetLatency(roundTrip)
		c.ClearLog()
		began := time.Now()
		call()
		return len(c.Requests(nil)), int(time.Since(began) / roundTrip)
	}
	for size, want := range map[int][2]int{99: {2, 1}, 450: {6, 2}} {
		inCluster(t, scalewaysim.Face, size, func(t *testing.T, c cluster) {
			requests, trips := cost(c, func() { require.NoError(t, c.Refresh(t.Context())) })
			assert.Equal(t, want, [2]int{requests, trips}, "a refresh of %d nodes", size+1)
		})
	}
	inCluster(t, scalewaysim.Face, 20, func(t *testing.T, c cluster) {
		victims := c.refs(t, "a", nodegroup.StateRunning)[:10]
		requests, trips := cost(c, func() { c.resize(t, nodegroup.By(1)) })
		assert.Equal(t, [2]int{3, 2}, [2]int{requests, trips}, "growing")
		requests, trips = cost(c, func() {
			_, err := c.DeleteNodes(t.Context(), "a", victims)
			require.NoError(t, err)
		})
		assert.Equal(t, [2]int{12, 2}, [2]int{requests, trips}, "deleting 10")
	})
}

// A lost decrement makes Scaleway replace a node. That costs money, not a machine.
func TestParallelDeletesThatLoseADecrementCostNoMachine(t *testing.T) {
	lossy := scalewaysim.Face.Vary("lossy", func(b *sim.Behavior) { b.LosesDecrements = true })
	inCluster(t, lossy, 6, func(t *testing.T, c cluster) {
		victims := c.refs(t, "a", nodegroup.StateRunning)[3:]
		_, err := c.DeleteNodes(t.Context(), "a", victims)
		require.NoError(t, err)
		c.resize(t, nodegroup.By(1))
		assert.Len(t, c.Casualties(), len(victims))
		group, err := c.Group(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, c.Truth("a").Target, group.TargetSize, "the cloud's word is adopted")
	})
}

func TestOddNodesAndPoolsDoNotFailAListing(t *testing.T) {
	for _, odd := range [][2]string{
		{`"status":"ready"`, `"status":"hibernating"`},
		{`"status":"ready"`, `"status":"not_ready"`},
		{`"status":"ready"`, `"status":7`},
		{`"created_at":"`, `"created_at":"yesterday`},
		{`"taints":[]`, `"taints":{"a":"NoSchedule"}`},
		{`"public_ip_v6":null`, `"public_ip_v6":[]`},
		{`"public_ip_v6":null`, `"public_ip_v6":"none"`},
		{`"taints":[]`, `"taints":[null]`},
		{`"nodes":[`, `"nodes":[null,`},
		{`"pools":[`, `"pools":[null,`},
		{`"zone":"fr-par-2"`, `"zone":"Paris"`},
	} {
		inCluster(t, scalewaysim.Face, 2, func(t *testing.T, c cluster) {
			c.rewrite(odd[0], odd[1])
			assert.Len(t, c.refs(t, "a", nodegroup.StateRunning), 2, odd[1])
			_, err := c.Resize(t.Context(), "a", nodegroup.By(-1))
			require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
		})
	}
}

func TestPoolsThatCannotBeChangedSafelyAreReadOnly(t *testing.T) {
	for _, odd := range [][2]string{
		{`"size":2`, `"size":"2"`}, {`"size":2,`, ``}, {`"size":2`, `"size":null`}, {`"size":2`, `"size":-2`},
		{`"node_type":"pro2_xxs"`, `"node_type":"external"`},
		{`"status":"ready","tags"`, `"status":"locked","tags"`},
	} {
		inCluster(t, scalewaysim.Face, 2, func(t *testing.T, c cluster) {
			c.rewrite(odd[0], odd[1])
			_, err := c.Resize(t.Context(), "a", nodegroup.By(1))
			require.ErrorIs(t, err, errors.ErrUnsupported, odd[1])
			assert.Empty(t, c.Requests(sim.Writes))
		})
	}
}

func TestACreationErrorOnANodeThatJoinedCountsAsRunning(t *testing.T) {
	inCluster(t, scalewaysim.Face, 1, func(t *testing.T, c cluster) {
		c.rewrite(`"status":"ready","updated_at"`, `"status":"creation_error","updated_at"`)
		_, err := c.Resize(t.Context(), "a", nodegroup.To(0))
		require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
	})
}

func TestA404ThatIsNotScalewaysIsNotGone(t *testing.T) {
	inCluster(t, scalewaysim.Face, 2, func(t *testing.T, c cluster) {
		c.Inject(sim.Reply(http.StatusNotFound, sim.Writes, sim.Always))
		deletions, err := c.DeleteNodes(t.Context(), "a", c.refs(t, "a", nodegroup.StateRunning)[:1])
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		assert.Equal(t, nodegroup.OutcomeKept, deletions[0].Outcome)
	})
}

func TestEveryProviderIDSpellingResolves(t *testing.T) {
	inCluster(t, scalewaysim.Face, 1, func(t *testing.T, c cluster) {
		machine := c.Truth("a").Machines[0]
		for _, prefix := range []string{"scaleway://", "scaleway://instance/fr-par-2/", "scaleway://baremetal/fr-par-2/"} {
			node, err := c.Locate(t.Context(), nodegroup.NodeRef{ProviderID: prefix + machine.ServerID})
			require.NoError(t, err)
			assert.Equal(t, machine.ID, node.ID)
		}
	})
}

func TestAnotherCloudsNodeIsNotOursEvenInAnOutage(t *testing.T) {
	inCluster(t, scalewaysim.Face, 1, func(t *testing.T, c cluster) {
		c.Inject(sim.Reply(http.StatusBadGateway, nil, sim.Always))
		for _, providerID := range []string{"k3s://pi", "", "scaleway://", "scaleway://instance/fr-par-2/"} {
			_, err := c.Locate(t.Context(), nodegroup.NodeRef{ProviderID: providerID})
			require.ErrorIs(t, err, nodegroup.ErrNotFound)
		}
		assert.Empty(t, c.Requests(nil))
	})
}

func TestARequestThatHasLeftOutlivesItsCaller(t *testing.T) {
	inCluster(t, scalewaysim.Face, 3, func(t *testing.T, c cluster) {
		victims := c.refs(t, "a", nodegroup.StateRunning)[:1]
		c.Inject(sim.Fault{Match: sim.Writes, Delay: 8 * time.Second})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := c.DeleteNodes(ctx, "a", victims)
		require.ErrorIs(t, err, nodegroup.ErrOutcomeUnknown)

		began := time.Now()
		c.resize(t, nodegroup.By(1))
		assert.Less(t, time.Since(began), 5*time.Second, "the reply came, so nothing is in doubt")
		assert.Equal(t, 3, c.Truth("a").Target)
	})
}

func TestAHurriedCallerMakesNoOutage(t *testing.T) {
	inCluster(t, scalewaysim.Face, 3, func(t *testing.T, c cluster) {
		require.NoError(t, c.Refresh(t.Context()))
		c.Inject(sim.Fault{Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"2"}}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, c.Refresh(ctx), nodegroup.ErrThrottled)
		require.NoError(t, c.Client.Snapshot().Err)
		c.Drain()
	})
}
