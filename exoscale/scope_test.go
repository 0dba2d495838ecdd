package exoscale

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var twins = []sim.GroupSpec{{Name: "workers", Size: 2}, {Name: "workers", Size: 3, Foreign: true}, {Name: "spare", Size: 1}}

func TestANameThatTwoPoolsShareIsAnError(t *testing.T) {
	for _, face := range append(kinds, mixed) {
		on(t, face, twins, func(t *testing.T, b bench) {
			_, err := b.connect(naming("workers")).Resize(t.Context(), "workers", nodegroup.By(1))
			require.ErrorIs(t, err, nodegroup.ErrInvalid)
			require.ErrorContains(t, err, `2 pools are named "workers"`)
			assert.Empty(t, b.Requests(sim.Writes))
			assert.Equal(t, 2, b.group(b.connect(naming(strings.ToUpper(b.Truth("workers").ID))), "workers").TargetSize)
		})
	}
}

func TestNamesPickWithinACluster(t *testing.T) {
	on(t, exoscalesim.SKS, twins, func(t *testing.T, b bench) {
		client := b.connect(Config{ClusterID: exoscalesim.ClusterID, Pools: []string{"workers", b.Groups()[1].ID}})
		assert.Equal(t, []string{"workers"}, b.names(client))
		assert.Equal(t, 2, b.group(client, "workers").TargetSize)
	})
}

func TestANameKeepsItsPoolWhenANamesakeAppears(t *testing.T) {
	for _, face := range kinds {
		on(t, face, workers(2), func(t *testing.T, b bench) {
			client := b.connect(naming("workers", "later"))
			id := b.group(client, "workers").ID
			b.AddGroup(sim.GroupSpec{Name: "workers", Size: 3, Foreign: true})
			b.AddGroup(sim.GroupSpec{Name: "later"})
			b.refresh(client)
			assert.Equal(t, []string{"later", "workers"}, b.names(client))
			assert.Equal(t, id, b.group(client, "workers").ID)
		})
	}
}

func TestARenamedPoolLeavesTheScope(t *testing.T) {
	on(t, exoscalesim.Pools, twins[1:], func(t *testing.T, b bench) {
		client := b.connect(naming("workers", "spare"))
		b.set(b.group(client, "workers").ID, "name", "retired")
		b.refresh(client)
		assert.Equal(t, []string{"spare"}, b.names(client))
	})
}

func TestAScopeThatMatchesNothingSaysSo(t *testing.T) {
	on(t, exoscalesim.SKS, workers(1), func(t *testing.T, b bench) {
		err := b.connect(Config{ClusterID: sim.NewID()}).Refresh(t.Context())
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		require.ErrorContains(t, err, "no SKS cluster")
		require.ErrorContains(t, b.connect(naming("wrokers")).Refresh(t.Context()), `none of the pools ["wrokers"] is in de-fra-1`)
	})
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	on(t, restrictedPools, workers(1), func(t *testing.T, b bench) {
		for permission, scope := range map[string]Config{listPools: naming("workers"), listClusters: inCluster} {
			err := b.connect(scope).Refresh(t.Context())
			require.ErrorIs(t, err, nodegroup.ErrDenied)
			require.ErrorContains(t, err, permission)
		}
	})
	on(t, exoscalesim.Account{Allowed: exoscalesim.PoolsKey}.Face("a key for pools on SKS"), workers(1), func(t *testing.T, b bench) {
		id := b.Truth("workers").ID
		_, err := b.connect(naming(id)).Resize(t.Context(), id, nodegroup.By(1))
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, listClusters)
		assert.Empty(t, b.Requests(sim.Writes))
	})
}

func TestFollowingManagesOnlyThePoolsOfLocatedNodes(t *testing.T) {
	groups := []sim.GroupSpec{{Name: "a", Size: 2}, {Name: "plain", Size: 1}, {Name: "unseen", Size: 1}, {Name: "theirs", Size: 1, Foreign: true}}
	for _, face := range append(kinds, mixed, restrictedSKS, restrictedPools) {
		on(t, face, groups, func(t *testing.T, b bench) {
			client := b.connect(following, nodegroup.WithBounds("a", 0, 4), nodegroup.WithBounds("theirs", 0, 4))
			assert.Empty(t, b.names(client))
			for _, ref := range append(b.refs("a"), b.refs("plain")...) {
				_, err := client.Locate(t.Context(), ref)
				require.NoError(t, err)
			}
			for _, id := range []string{exoscalesim.StandaloneID, sim.NewID()} {
				_, err := client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: id})
				require.ErrorIs(t, err, nodegroup.ErrNotFound)
			}
			assert.Equal(t, []string{"a", "plain"}, b.names(client))
			other := b.group(client, "plain")
			assert.True(t, other.Autoscaled)
			assert.Equal(t, 1, other.MinSize)

			_, err := client.DeleteNodes(t.Context(), "a", b.refs("a"))
			require.NoError(t, err)
			settle()
			assert.Empty(t, b.nodes(client, "a"), "an emptied pool stays in scope")
			b.DropGroup("plain")
			b.refresh(client)
			assert.Equal(t, []string{"a"}, b.names(client))
		})
	}
}

// The autoscaler looks up all its nodes in one go, in any order.
func TestFollowingFindsEveryPoolSoon(t *testing.T) {
	for _, running := range []bool{false, true} {
		on(t, exoscalesim.SKS, []sim.GroupSpec{{Name: "a", Size: 2}, {Name: "b", Size: 2}}, func(t *testing.T, b bench) {
			client := b.connect(following)
			b.SetLatency(100 * time.Millisecond)
			ctx, stop := context.WithCancel(t.Context())
			var run sync.WaitGroup
			defer run.Wait()
			defer stop()
			if running {
				run.Go(func() { client.Run(ctx) })
			}
			for _, ref := range []nodegroup.NodeRef{{ProviderID: exoscalesim.StandaloneID}, b.refs("a")[0], b.refs("b")[0]} {
				_, _ = client.Locate(ctx, ref) // It may be too early.
				time.Sleep(time.Millisecond)
			}
			time.Sleep(6 * time.Second)
			assert.Equal(t, []string{"a", "b"}, b.names(client))
		})
	}
}

func TestAnEmptyPoolIsAutoscaledOnlyWithBounds(t *testing.T) {
	on(t, exoscalesim.SKS, workers(0), func(t *testing.T, b bench) {
		assert.False(t, b.group(b.connect(inCluster), "workers").Autoscaled)
		assert.True(t, b.group(b.connect(inCluster, nodegroup.WithBounds("workers", 0, 1)), "workers").Autoscaled)
	})
}

func TestFollowingFindsTheEmptyNodepoolsOfTheSameCluster(t *testing.T) {
	groups := []sim.GroupSpec{{Name: "a", Size: 1}, {Name: "gpu"}, {Name: "gpu", Foreign: true}, {Name: "idle"}, {Name: "plain"}}
	restricted := exoscalesim.Account{Plain: func(g sim.Group) bool { return g.Name == "plain" }, Allowed: exoscalesim.SKSKey}
	full := restricted
	full.Allowed = nil
	for _, face := range []sim.Face{full.Face("full key"), restricted.Face("restricted key")} {
		on(t, face, groups, func(t *testing.T, b bench) {
			client := b.connect(following, nodegroup.WithBounds("gpu", 0, 2), nodegroup.WithBounds("plain", 0, 2))
			assert.Empty(t, b.names(client), "a name alone finds nothing")
			_, err := client.Locate(t.Context(), b.refs("a")[0])
			require.NoError(t, err)
			require.Equal(t, []string{"a", "gpu", "idle"}, b.names(client))
			assert.True(t, b.group(client, "gpu").Autoscaled)
			assert.False(t, b.group(client, "idle").Autoscaled)

			_, err = client.Resize(t.Context(), "gpu", nodegroup.By(1))
			require.NoError(t, err)
			settle()
			assert.Len(t, b.nodes(client, "gpu"), 1)
			assert.Equal(t, []int{1, 0}, pair(b.Groups()[1].Target, b.Groups()[2].Target))
		})
	}
}

func TestANameNeverPassesToAnotherClustersPool(t *testing.T) {
	for _, face := range []sim.Face{exoscalesim.SKS, mixed} {
		on(t, face, workers(2), func(t *testing.T, b bench) {
			client := b.connect(naming("workers"))
			ours := b.group(client, "workers").ID
			b.AddGroup(sim.GroupSpec{Name: "workers", Size: 3, Foreign: true})
			b.DropGroup(ours)
			b.refresh(client)
			require.ErrorContains(t, client.Refresh(t.Context()), "none of the pools")
			_, err := client.Resize(t.Context(), "workers", nodegroup.By(1))
			require.Error(t, err)
			assert.Empty(t, b.Requests(sim.Writes))

			b.AddGroup(sim.GroupSpec{Name: "workers", Size: 1})
			b.refresh(client)
			assert.Equal(t, 1, b.group(client, "workers").TargetSize, "its successor in the same cluster")
		})
	}
}
