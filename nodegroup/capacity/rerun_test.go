package capacity_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

func TestALoweredNeedReportsEachNodeOnce(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		first, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Key: "job", Nodes: 2})
		require.NoError(t, err)
		got, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Key: "job", Nodes: 1}, capacity.WithDrain(func(context.Context, nodegroup.Node) error {
			return errors.New("a disruption budget")
		}))
		require.NoError(t, err)
		assert.Len(t, got.Nodes, 1)
		assert.ElementsMatch(t, first.Nodes, slices.Concat(got.Nodes, got.Kept))
	})
}

func TestAKeyOfOtherMachinesIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Config{Groups: catalog()})
		client := clientOf(t, cloud)
		_, err := capacity.Acquire(t.Context(), client, capacity.Need{Key: "job", Nodes: 2, GPUs: 1, Spot: true})
		require.NoError(t, err)
		for _, need := range []capacity.Need{
			{Nodes: 2, GPUs: 1}, {Nodes: 1, GPUModel: "L4", Spot: true}, {Nodes: 3, GPUModel: "typo", Spot: true, AllOrNothing: true},
		} {
			need.Key = "job"
			got, err := capacity.Acquire(t.Context(), client, need)
			require.ErrorIs(t, err, nodegroup.ErrInvalid, "%+v", need)
			assert.Len(t, got.Nodes, 2)
		}
		assert.Len(t, cloud.Calls(fake.OpGrow, fake.OpRemove), 1)
	})
}

func TestNodesThatWereHandedOutAreNotGivenUpForAnotherGroup(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.SetStock("cheap", 2)
		m.SetStock("dear", 0)
		first, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Key: "job", Nodes: 2, OneGroup: true})
		require.NoError(t, err)
		got, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Key: "job", Nodes: 3, OneGroup: true})
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		assert.Equal(t, first.Nodes, got.Nodes)
		assert.Empty(t, m.Deleted())
	})
}

// wrapper has none of the optional methods.
type wrapper struct{ nodegroup.NodeGroupClient }

func TestAWrapperDoesNotHideACloudThatMayHaveTheNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := fake.New(fake.Config{Name: "a", Groups: []fake.Group{{Name: "g", MaxSize: 4}}})
		b := fake.New(fake.Config{Name: "b", Groups: []fake.Group{{Name: "g", MaxSize: 4}}})
		for range 100 {
			a.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		}
		client, err := multi.New(multi.Member{Client: clientOf(t, a), Prefix: "a/"}, multi.Member{Client: clientOf(t, b), Prefix: "b/"})
		require.NoError(t, err)
		for _, client := range []nodegroup.NodeGroupClient{client, wrapper{client}} {
			_, err = capacity.Acquire(t.Context(), client, capacity.Need{Key: "job", Nodes: 1})
			require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		}
		assert.Empty(t, b.Calls(fake.OpGrow))

		_, err = capacity.Acquire(t.Context(), wrapper{client}, capacity.Need{Key: "job", Nodes: 1, Groups: []string{"b/g"}})
		require.NoError(t, err)
	})
}

// TestEveryKindEndsWithWhatItReports cancels at many moments, through a prefix, and then runs again.
func TestEveryKindEndsWithWhatItReports(t *testing.T) {
	for _, kind := range fake.Kinds() {
		for _, shortage := range shortages {
			for _, patience := range []time.Duration{time.Millisecond, 9 * time.Second, 22 * time.Second} {
				for _, oneGroup := range []bool{false, true} {
					synctest.Test(t, func(t *testing.T) {
						groups := []fake.Group{{Name: "cheap", Size: 1, MaxSize: 5, Price: euros(1)}, {Name: "dear", Size: 1, MaxSize: 5, Price: euros(2)}}
						m := &market{t: t, Cloud: fake.New(fake.Config{Kind: kind, Groups: groups, BootTime: 20 * time.Second, Shortage: shortage})}
						time.Sleep(time.Hour)
						m.SetStock("cheap", 2)
						for _, patience := range []time.Duration{patience, time.Hour} {
							client, err := multi.New(multi.Member{Client: m.restart(), Prefix: "a/"})
							require.NoError(t, err)
							ctx, cancel := context.WithTimeout(t.Context(), patience)
							got, err := capacity.Acquire(ctx, client, capacity.Need{Key: "job", Nodes: 3, OneGroup: oneGroup, AllOrNothing: true})
							cancel()
							time.Sleep(10 * time.Minute)
							about := []any{"%s, shortage %d, after %s, one group %t: %v", kind, shortage, patience, oneGroup, err}
							bought := m.bought()
							assert.Equal(t, len(got.Nodes)+len(got.Kept), bought[0]+bought[1], about...)
							assert.Len(t, got.Nodes, map[bool]int{true: 3}[err == nil], about...)
							assert.True(t, err == nil || patience < time.Hour, about...)
						}
					})
				}
			}
		}
	}
}

func TestARerunWithAWrongSettingTakesNothingBack(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		need := capacity.Need{Key: "job", Nodes: 1, AllOrNothing: true}
		_, err := capacity.Acquire(t.Context(), m.restart(), need)
		require.NoError(t, err)

		need.Nodes = 2
		dollars := nodegroup.WithPrice("dear", nodegroup.Price{PerHour: 2, Currency: "USD"})
		got, err := capacity.Acquire(t.Context(), clientOf(t, m.Cloud, nodegroup.WithJournal(&m.journal), dollars), need)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		assert.Len(t, got.Nodes, 1)
		assert.Empty(t, m.Deleted())
	})
}
