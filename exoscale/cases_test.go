package exoscale

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// The tests here replay what users of the autoscaler and of Exoscale's tools have reported.

var kinds = []sim.Face{exoscalesim.SKS, exoscalesim.Pools}

// https://github.com/kubernetes/autoscaler/issues/7543
func TestLookupsCostThreeRequestsInAll(t *testing.T) {
	groups := []sim.GroupSpec{{Name: "a", Size: 20}, {Name: "b", Size: 20}, {Name: "c", Size: 10}}
	on(t, exoscalesim.SKS, groups, func(t *testing.T, b bench) {
		client := b.connect(inCluster)
		require.NoError(t, client.Refresh(t.Context()))
		for range 5 {
			for _, group := range groups {
				for _, ref := range b.refs(group.Name) {
					node, err := client.Locate(t.Context(), ref)
					require.NoError(t, err)
					assert.Equal(t, b.Truth(group.Name).ID, node.Group)
				}
			}
		}
		assert.Len(t, b.Requests(nil), 3)
	})
}

// https://github.com/kubernetes/autoscaler/issues/9441
func TestTheMinimumHoldsForBothKinds(t *testing.T) {
	for _, face := range kinds {
		on(t, face, workers(3), func(t *testing.T, b bench) {
			client := b.connect(naming("workers"), nodegroup.WithBounds("workers", 3, 10))
			assert.Equal(t, 3, b.group(client, "workers").MinSize)
			_, err := client.DeleteNodes(t.Context(), "workers", b.refs("workers")[:1])
			require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
			assert.Empty(t, b.Requests(sim.Writes))
		})
	}
}

// https://github.com/kubernetes/autoscaler/issues/4796
func TestAPoolOfSKSChangesOnlyThroughSKS(t *testing.T) {
	on(t, exoscalesim.SKS, workers(3), func(t *testing.T, b bench) {
		id := b.Truth("workers").ID
		client := b.connect(naming(id, "workers"))
		assert.Equal(t, []string{"workers"}, b.names(client))
		_, err := client.Resize(t.Context(), id, nodegroup.By(1))
		require.NoError(t, err)
		_, err = client.DeleteNodes(t.Context(), id, b.refs("workers")[:1])
		require.NoError(t, err)
		writes, path := b.Requests(sim.Writes), "/v2/sks-cluster/"+exoscalesim.ClusterID+"/nodepool/"+exoscalesim.NodepoolID(id)
		require.Len(t, writes, 2)
		assert.Equal(t, []string{path + ":scale", path + ":evict"}, []string{writes[0].Path, writes[1].Path})
	})
}

// https://github.com/kubernetes/autoscaler/issues/8893
func TestGroupsAreListedBeforeAnyLookup(t *testing.T) {
	on(t, exoscalesim.SKS, workers(2), func(t *testing.T, b bench) {
		client := b.connect(inCluster)
		assert.Equal(t, []string{"workers"}, b.names(client))
		for _, id := range []string{providerPrefix + exoscalesim.StandaloneID, providerPrefix + sim.NewID(), ""} {
			_, err := client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: id})
			require.ErrorIs(t, err, nodegroup.ErrNotFound)
		}
		assert.Len(t, b.nodes(client, "workers"), 2)
	})
}

// https://github.com/kubernetes/autoscaler/pull/7433
func TestBothIDsAndTheNameFindANodepool(t *testing.T) {
	on(t, exoscalesim.SKS, workers(1), func(t *testing.T, b bench) {
		pool := b.Truth("workers").ID
		for _, name := range []string{pool, exoscalesim.NodepoolID(pool), "workers"} {
			for _, scope := range []Config{inCluster, naming(name)} {
				group := b.group(b.connect(scope), name)
				assert.Equal(t, pool, group.ID)
				assert.Equal(t, []string{exoscalesim.NodepoolID(pool)}, group.Aliases)
			}
		}
	})
}

// https://github.com/kubernetes/autoscaler/pull/6771
func TestBoundsOfOnePoolLeaveTheOthersManaged(t *testing.T) {
	on(t, exoscalesim.Account{Quota: 20}.Face("quota"), []sim.GroupSpec{{Name: "a", Size: 2}, {Name: "b", Size: 3}}, func(t *testing.T, b bench) {
		client := b.connect(inCluster, nodegroup.WithBounds("a", 2, 5))
		_, err := client.Resize(t.Context(), "a", nodegroup.To(6))
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		assert.Empty(t, b.Requests(sim.Writes))
		other := b.group(client, "b")
		assert.True(t, other.Autoscaled)
		assert.Equal(t, []int{1, 17}, []int{other.MinSize, other.MaxSize}, "a and a standalone instance use 3 of the 20")
	})
}

// https://github.com/exoscale/cli/pull/785
func TestScaleToZeroAndBack(t *testing.T) {
	face := exoscalesim.SKS.Vary("slots", func(b *sim.Behavior) { b.Shortage = sim.ShortageLeavesSlots })
	on(t, face, workers(1), func(t *testing.T, b bench) {
		// A running node goes only by name, so it takes an unfilled slot to scale to 0.
		bounds := nodegroup.WithBounds("workers", 0, 5)
		b.SetStock("workers", 0, sim.ErrNoStock)
		b.Evict(b.Truth("workers").Machines[0].ID)
		settle()
		_, err := b.connect(inCluster, bounds).Resize(t.Context(), "workers", nodegroup.To(0))
		require.NoError(t, err)
		assert.JSONEq(t, `{"size":0}`, b.Requests(sim.Writes)[0].Body)
		b.SetStock("workers", -1, nil)
		settle()

		client := b.connect(inCluster, bounds)
		assert.Empty(t, b.nodes(client, "workers"))
		assert.Empty(t, b.group(client, "workers").CannotGrow)
		template, err := client.Template(t.Context(), "workers")
		require.NoError(t, err)
		assert.Equal(t, "standard.large", template.InstanceType)
		_, err = client.Resize(t.Context(), "workers", nodegroup.By(2))
		require.NoError(t, err)
		nodes, err := nodegroup.Wait(t.Context(), client, "workers")
		require.NoError(t, err)
		assert.Len(t, nodes, 2)
	})
}

// https://github.com/exoscale/terraform-provider-exoscale/pull/284
func TestAChangeWaitsForTheOneBefore(t *testing.T) {
	for name, account := range map[string]exoscalesim.Account{
		"only the pool shows it": {QuietNodepools: true},
		"400":                    {QuietNodepools: true, QuietPools: true},
		"409":                    {QuietNodepools: true, QuietPools: true, Busy: exoscalesim.BusyConflict},
		"failed operation":       {QuietNodepools: true, QuietPools: true, Busy: exoscalesim.BusyFailedOperation},
	} {
		on(t, account.Face(name), workers(3), func(t *testing.T, b bench) {
			client, victim := b.connect(inCluster), b.refs("workers")[:1]
			_, err := b.SetTarget("workers", 5)
			require.NoError(t, err)
			hasty, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err = client.DeleteNodes(hasty, "workers", victim)
			require.ErrorIs(t, err, nodegroup.ErrBusy)
			assert.Equal(t, account.QuietPools, len(b.Requests(sim.Writes)) > 0, "a write is tried only if nothing shows the change")

			_, err = client.DeleteNodes(t.Context(), "workers", victim)
			require.NoError(t, err)
			settle()
			assert.Equal(t, 4, b.Truth("workers").Target)
			assert.Len(t, b.Casualties(), 1)
		})
	}
}

// https://github.com/exoscale/terraform-provider-exoscale/issues/80
func TestAPoolThatIsDestroyed(t *testing.T) {
	for _, face := range kinds {
		on(t, face, []sim.GroupSpec{{Name: "a", Size: 1}, {Name: "b", Size: 1}}, func(t *testing.T, b bench) {
			client, began := b.connect(naming("a", "b")), time.Now()
			id := b.group(client, "a").ID
			// It begins between the read and the write.
			b.Inject(sim.Fault{
				Match: sim.Writes, Before: func() { b.set(id, "state", "destroying") },
				Effect: sim.Refuse, Status: http.StatusConflict, Body: `{"message":"The instance pool is already being destroyed."}`,
			})
			_, err := client.Resize(t.Context(), id, nodegroup.By(1))
			require.ErrorIs(t, err, errors.ErrUnsupported)
			require.ErrorContains(t, err, "destroying")
			b.DropGroup("a")
			_, err = client.Resize(t.Context(), id, nodegroup.By(1))
			require.ErrorIs(t, err, nodegroup.ErrNotFound)
			assert.Less(t, time.Since(began), time.Second)

			require.NoError(t, client.Refresh(t.Context()))
			assert.Equal(t, []string{"b"}, b.names(client))
			_, err = client.Resize(t.Context(), "b", nodegroup.By(1))
			require.NoError(t, err)
		})
	}
}

// https://github.com/exoscale/cli/issues/716
func TestARestrictedKeyListsResizesAndDeletes(t *testing.T) {
	for _, face := range []sim.Face{restrictedSKS, restrictedPools} {
		on(t, face, workers(3), func(t *testing.T, b bench) {
			client := b.connect(following)
			_, err := client.Locate(t.Context(), b.refs("workers")[0])
			require.NoError(t, err)
			b.ClearLog()
			_, err = client.Resize(t.Context(), "workers", nodegroup.By(1))
			require.NoError(t, err)
			_, err = client.DeleteNodes(t.Context(), "workers", b.refs("workers")[:2])
			require.NoError(t, err)
			settle()
			assert.Equal(t, map[nodegroup.State]int{nodegroup.StateRunning: 2}, b.states(client, "workers"))
			refused := func(r sim.Request) bool { return r.Status == http.StatusForbidden }
			assert.LessOrEqual(t, len(b.Requests(refused)), 1, "only the list of pools may still be untried")

			b.ClearLog()
			_, err = client.Template(t.Context(), "workers")
			require.ErrorIs(t, err, nodegroup.ErrDenied)
			require.ErrorContains(t, err, "get-instance-type")
			assert.Len(t, b.Requests(nil), 1)
		})
	}
}
