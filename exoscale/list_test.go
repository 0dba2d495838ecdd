package exoscale

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func TestARefreshIsThreeParallelRequests(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	groups := []sim.GroupSpec{{Name: "a", Size: 400}, {Name: "b", Size: 100}, {Name: "plain", Size: 10}}
	for _, c := range []struct {
		face  sim.Face
		scope Config
		// first is 4 where names must be looked for among both kinds of pool.
		first int
	}{
		{exoscalesim.SKS, inCluster, 3},
		{exoscalesim.Account{SparseList: true}.Face("sparse"), inCluster, 3},
		{exoscalesim.SKS, following, 2},
		{exoscalesim.Pools, following, 2},
		{exoscalesim.SKS, naming("a", "b"), 4},
		{exoscalesim.Pools, naming("a", "b"), 4},
		{mixed, naming("a", "plain"), 4},
	} {
		on(t, c.face, groups, func(t *testing.T, b bench) {
			client := b.connect(c.scope)
			assert.Len(t, b.refresh(client), c.first)
			_, err := client.Locate(t.Context(), b.refs("a")[0])
			require.NoError(t, err)
			b.SetLatency(roundTrip)
			for size := range 4 {
				began := time.Now()
				assert.Len(t, b.refresh(client), 3)
				assert.Equal(t, roundTrip, time.Since(began))
				// The rest are made while the pool changes.
				_, _ = b.SetTarget("a", 401+size) // It may be busy.
			}
		})
	}
}

func TestTheQuotaIsNoFourthRequestWhileANodepoolChanges(t *testing.T) {
	on(t, exoscalesim.SKS, workers(2), func(t *testing.T, b bench) {
		b.set(exoscalesim.NodepoolID(b.Truth("workers").ID), "state", "updating")
		client := b.connect(inCluster)
		for range 2 {
			assert.ElementsMatch(t, []string{"/v2/instance", "/v2/sks-cluster", "/v2/quota/instance"}, b.refresh(client))
			assert.ElementsMatch(t, []string{"/v2/instance", "/v2/sks-cluster", "/v2/instance-pool"}, b.refresh(client))
			time.Sleep(recheck)
		}
	})
}

func TestARestrictedKeyPaysForEachPoolAndUnsettledInstance(t *testing.T) {
	for _, face := range []sim.Face{restrictedSKS, restrictedPools} {
		on(t, face, []sim.GroupSpec{{Name: "a", Size: 30}, {Name: "b", Size: 10}}, func(t *testing.T, b bench) {
			client := b.connect(naming(b.Truth("a").ID, b.Truth("b").ID))
			gets := func() (pools, instances int) {
				paths := b.refresh(client)
				pools, instances = len(b.Requests(under("/v2/instance-pool/"))), len(b.Requests(under("/v2/instance/")))
				assert.LessOrEqual(t, len(paths)-len(b.Requests(under("/v2/operation"))), pools+instances+2, "%v", paths)
				return pools, instances
			}
			b.refresh(client)
			assert.Equal(t, []int{2, 0}, pair(gets()))
			_, err := client.Resize(t.Context(), "a", nodegroup.By(2))
			require.NoError(t, err)
			assert.Equal(t, []int{2, 2}, pair(gets()))
			settle()
			gets()
			_, err = client.DeleteNodes(t.Context(), "a", b.refs("a")[:3])
			require.NoError(t, err)
			assert.Equal(t, []int{2, 3}, pair(gets()))
			settle()
			assert.Equal(t, []int{2, 0}, pair(gets()))
		})
	}
}

func pair(a, b int) []int { return []int{a, b} }

func TestARestrictedKeyNoticesAnotherWritersEviction(t *testing.T) {
	face := restrictedSKS.Vary("repeat decrements", func(b *sim.Behavior) { b.RepeatedDelete, b.DeleteTime = sim.RepeatDecrements, time.Minute })
	on(t, face, workers(4), func(t *testing.T, b bench) {
		client, machines, refs := b.connect(inCluster), b.Truth("workers").Machines, b.refs("workers")
		b.refresh(client)
		_, err := b.Remove("workers", machines[0].ID)
		require.NoError(t, err)
		assert.Equal(t, map[nodegroup.State]int{nodegroup.StateRunning: 3, nodegroup.StateDeleting: 1}, b.states(client, "workers"))

		// Now the count of members gives nothing away.
		b.Freeze(true)
		time.Sleep(10 * time.Second)
		b.Evict(machines[1].ID)
		deletions, err := client.DeleteNodes(t.Context(), "workers", refs[1:2])
		require.NoError(t, err)
		assert.Equal(t, nodegroup.OutcomeGoing, deletions[0].Outcome)
		assert.Empty(t, b.Requests(sim.Writes))
	})
}

func TestAPermissionThatIsGrantedLaterIsUsed(t *testing.T) {
	on(t, restrictedSKS, workers(2), func(t *testing.T, b bench) {
		client := b.connect(inCluster)
		b.refresh(client)
		b.Serve(exoscalesim.SKS.Handler(b.Cloud))
		assert.NotContains(t, b.refresh(client), "/v2/instance")
		time.Sleep(recheck)
		assert.ElementsMatch(t, []string{"/v2/instance", "/v2/sks-cluster", "/v2/quota/instance"}, b.refresh(client))
	})
}

func TestTheDefaultMaximumIsTheQuotasHeadroom(t *testing.T) {
	for body, want := range map[string]int{
		`{"resource":"instance","limit":20,"usage":12}`: 11,
		`{"resource":"instance","limit":20,"usage":25}`: 3,
		`{"resource":"instance","limit":20,"usage":0}`:  20,
		`{"resource":"instance","limit":0,"usage":3}`:   3,
		`{"resource":"instance","limit":-1,"usage":12}`: unlimited,
	} {
		on(t, exoscalesim.SKS, workers(3), func(t *testing.T, b bench) {
			b.answer(under("/v2/quota"), http.StatusOK, body)
			assert.Equal(t, want, b.group(b.connect(inCluster), "workers").MaxSize, body)
			b.answer(under("/v2/quota"), http.StatusOK, body)
			assert.Equal(t, 30, b.group(b.connect(inCluster, nodegroup.WithBounds("workers", 0, 30)), "workers").MaxSize, "the usage lags, so it limits no bounds")
		})
	}
}

func TestEveryStateOfAnInstance(t *testing.T) {
	on(t, exoscalesim.Pools, workers(1), func(t *testing.T, b bench) {
		id := b.Truth("workers").Machines[0].ID
		stateOf := func(state string) nodegroup.State {
			defer b.set(id, "state", state)()
			return b.nodes(b.connect(naming("workers")), "workers")[0].State
		}
		for _, state := range []string{"starting", "running", "stopping", "stopped", "migrating", "rebooting", "resetting", "error", "novel", ""} {
			assert.Equal(t, nodegroup.StateRunning, stateOf(state), "a day-old instance that is %q", state)
		}
		for _, state := range []string{"destroying", "destroyed", "expunging"} {
			assert.Equal(t, nodegroup.StateDeleting, stateOf(state), state)
		}
		b.set(id, "created-at", time.Now())
		assert.Equal(t, nodegroup.StateCreating, stateOf("starting"))
	})
}

func TestOddFieldsFailNoListing(t *testing.T) {
	on(t, exoscalesim.SKS, []sim.GroupSpec{{Name: "a", Size: 2}, {Name: "b", Size: 2}, {Name: "new"}, {Name: "zero"}}, func(t *testing.T, b bench) {
		nodepool := func(name string) string { return exoscalesim.NodepoolID(b.Truth(name).ID) }
		b.edit(b.Truth("a").Machines[0].ID, func(o sim.Object) { o["created-at"], o["public-ip"], o["name"] = "yesterday", 7, nil })
		b.edit(nodepool("a"), func(o sim.Object) {
			o["state"], o["taints"], o["labels"], o["disk-size"] = "novel", []any{1}, nil, "50"
		})
		b.set(nodepool("b"), "size", "2")
		b.set(nodepool("new"), "instance-pool", nil)
		b.edit(nodepool("zero"), func(o sim.Object) { delete(o, "size") })

		client := b.connect(inCluster)
		assert.Equal(t, []string{"a", "b", "zero"}, b.names(client))
		assert.Equal(t, map[nodegroup.State]int{nodegroup.StateRunning: 2}, b.states(client, "a"))
		for name, want := range map[string]error{"a": nil, "b": errors.ErrUnsupported, "zero": nil} {
			_, err := client.Resize(t.Context(), name, nodegroup.By(1))
			require.ErrorIs(t, err, want, name)
		}
	})
}

// Exoscale answers a lower size by destroying the oldest members.
func TestHiddenMembersAreNeverGivenUp(t *testing.T) {
	shrink := func(t *testing.T, b bench) error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		_, err := b.connect(inCluster).Resize(ctx, "workers", nodegroup.By(-1))
		assert.Empty(t, b.Requests(sim.Writes))
		return err
	}
	on(t, exoscalesim.SKS, workers(3), func(t *testing.T, b bench) {
		b.Inject(sim.Fault{Match: func(r sim.Request) bool { return r.Path == "/v2/instance" }, Times: sim.Always, Effect: sim.Refuse, Status: http.StatusOK, Body: `{"instances":[]}`})
		require.ErrorIs(t, shrink(t, b), nodegroup.ErrWouldRemoveNodes)
	})
	on(t, restrictedSKS, workers(3), func(t *testing.T, b bench) {
		b.set(b.Truth("workers").ID, "instances", nil)
		require.ErrorContains(t, shrink(t, b), listInstances)
	})
	on(t, restrictedSKS, workers(3), func(t *testing.T, b bench) {
		b.Inject(sim.Fault{Match: under("/v2/instance/"), Times: sim.Always, Effect: sim.Refuse, Status: http.StatusNotFound, Body: `{"message":"Not found"}`})
		require.Error(t, shrink(t, b))
	})
}

func TestANodepoolBehindItsPoolIsNotScaled(t *testing.T) {
	on(t, exoscalesim.SKS, workers(5), func(t *testing.T, b bench) {
		b.set(exoscalesim.NodepoolID(b.Truth("workers").ID), "size", 3)
		_, err := b.connect(inCluster).Resize(t.Context(), "workers", nodegroup.By(1))
		require.ErrorIs(t, err, nodegroup.ErrBusy)
		assert.Empty(t, b.Requests(sim.Writes))
	})
}

func TestAWrongPathIsNotAnEmptyAccount(t *testing.T) {
	for body, kind := range map[string]error{"404 page not found": nodegroup.ErrUnavailable, `{"message":"Not found"}`: nodegroup.ErrNotFound} {
		on(t, exoscalesim.Pools, workers(2), func(t *testing.T, b bench) {
			client := b.connect(naming("workers"))
			b.refresh(client)
			b.Inject(sim.Fault{Times: sim.Always, Effect: sim.Refuse, Status: http.StatusNotFound, Body: body})
			require.ErrorIs(t, client.Refresh(t.Context()), nodegroup.ErrUnavailable)
			assert.Equal(t, []string{"workers"}, b.names(client))
			_, err := client.Resize(t.Context(), "workers", nodegroup.By(1))
			require.ErrorIs(t, err, kind)
		})
	}
}

func TestKeys(t *testing.T) {
	const id = "0a1b2c3d-0000-4000-8000-00000000000f"
	for _, providerID := range []string{"exoscale://" + id, id, "exoscale://0A1B2C3D-0000-4000-8000-00000000000F"} {
		assert.Equal(t, []string{id}, keys(nodegroup.NodeRef{ProviderID: providerID}))
	}
	for _, providerID := range []string{"", "exoscale://", "exoscale://../" + id, "scaleway://" + id, "urn:uuid:" + id} {
		assert.Empty(t, keys(nodegroup.NodeRef{ProviderID: providerID}), providerID)
	}
}

func benchmarkClient(b *testing.B, nodes int) (*sim.Cloud, *nodegroup.Client) {
	cloud := exoscalesim.SKS.Open()
	for i := range 10 {
		cloud.AddGroup(sim.GroupSpec{Name: fmt.Sprint("pool-", i), Size: nodes / 10})
	}
	limiter, err := transport.NewLimiter(transport.Limits{Rate: math.Inf(1)})
	require.NoError(b, err)
	client := connect(b, cloud, inCluster, nodegroup.WithLimiter(limiter))
	require.NoError(b, client.Refresh(b.Context()))
	cloud.ClearLog()
	return cloud, client
}

func BenchmarkRefresh(b *testing.B) {
	for _, nodes := range []int{100, 1000, 5000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			cloud, client := benchmarkClient(b, nodes)
			for b.Loop() {
				require.NoError(b, client.Refresh(b.Context()))
			}
			b.ReportMetric(float64(len(cloud.Requests(nil)))/float64(b.N), "requests/op")
		})
	}
}

func BenchmarkLocate(b *testing.B) {
	cloud, client := benchmarkClient(b, 5000)
	ref, ctx := nodegroup.NodeRef{ProviderID: exoscalesim.ProviderID(cloud.Truth("pool-3").Machines[7])}, b.Context()
	for b.Loop() {
		if _, err := client.Locate(ctx, ref); err != nil {
			b.Fatal(err)
		}
	}
}

func TestASlotThatFillsDuringASlowReadIsNotGivenUp(t *testing.T) {
	on(t, exoscalesim.SKS.Vary("slots", func(b *sim.Behavior) { b.Shortage = sim.ShortageLeavesSlots }), workers(2), func(t *testing.T, b bench) {
		client := b.connect(inCluster)
		b.SetStock("workers", 0, sim.ErrNoStock)
		_, err := client.Resize(t.Context(), "workers", nodegroup.By(1))
		require.NoError(t, err)
		for range 2 {
			settle()
			b.refresh(client)
		}
		b.Inject(sim.Fault{Match: under("/v2/sks-cluster"), Delay: 20 * time.Second})
		time.AfterFunc(10*time.Second, func() { b.SetStock("workers", -1, nil) })
		_, err = client.Resize(t.Context(), "workers", nodegroup.By(-1))
		settle()
		assert.Empty(t, b.Casualties())
		require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
	})
}
