package capacity_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

var shortages = []fake.Shortage{fake.FailedMachines, fake.FailedSlots, fake.RefusedResize}

// market has the groups "cheap" and "dear", each with one machine of somebody else's and room
// for four more.
type market struct {
	*fake.Cloud
	t       *testing.T
	journal nodegroup.MemoryJournal
}

func inMarket(t *testing.T, test func(*testing.T, *market)) {
	t.Helper()
	for _, shortage := range shortages {
		synctest.Test(t, func(t *testing.T) {
			groups := []fake.Group{{Name: "cheap", Size: 1, MaxSize: 5, Price: euros(1)}, {Name: "dear", Size: 1, MaxSize: 5, Price: euros(2)}}
			m := &market{t: t, Cloud: fake.New(fake.Config{Groups: groups, BootTime: time.Minute, Shortage: shortage})}
			t.Logf("shortage %d", shortage)
			time.Sleep(time.Hour)
			test(t, m)
		})
	}
}

func (m *market) restart() *nodegroup.Client {
	return clientOf(m.t, m.Cloud, nodegroup.WithJournal(&m.journal))
}

// bought returns how far each group is above the size that it began with.
func (m *market) bought() (sizes []int) {
	groups, err := m.restart().Groups(m.t.Context())
	require.NoError(m.t, err)
	for _, group := range groups {
		sizes = append(sizes, group.TargetSize-1)
	}
	return sizes
}

func TestANeedIsSpreadWhenTheCheapestRunsOut(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.SetStock("cheap", 2)
		m.SetStock("dear", 2)
		got, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Nodes: 4})
		require.NoError(t, err)
		require.Len(t, got.Nodes, 4)
		for _, node := range got.Nodes {
			assert.Equal(t, nodegroup.StateRunning, node.State)
			assert.Equal(t, got.Key, node.Order)
		}
		assert.Equal(t, []int{2, 2}, m.bought())
		assert.Empty(t, m.Deleted())
	})
}

func TestNothingIsOrderedPastAMaximum(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		got, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Nodes: 9})
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		assert.Len(t, got.Nodes, 8)
		assert.Equal(t, []int{4, 4}, m.bought())
	})
}

func TestANeedForOneGroupLeavesNothingInAnother(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.SetStock("cheap", 2)
		got, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Nodes: 3, OneGroup: true})
		require.NoError(t, err)
		assert.Len(t, got.Nodes, 3)
		assert.Equal(t, []int{0, 3}, m.bought())
	})
}

func TestAllOrNothingTakesBackWhatCame(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.SetStock("cheap", 2)
		m.SetStock("dear", 1)
		got, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Nodes: 4, AllOrNothing: true})
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		assert.Empty(t, got.Nodes)
		assert.Empty(t, got.Kept)
		assert.Equal(t, []int{0, 0}, m.bought())
	})
}

func TestAllOrNothingTakesBackWhenItIsCancelled(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		got, err := capacity.Acquire(ctx, m.restart(), capacity.Need{Nodes: 6, AllOrNothing: true})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, got.Nodes)
		assert.Equal(t, []int{0, 0}, m.bought())
	})
}

func TestANodeThatCannotBeTakenBackIsReported(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.SetStock("cheap", 1)
		m.SetStock("dear", 0)
		need := capacity.Need{Key: "job", Nodes: 1, AllOrNothing: true}
		first, err := capacity.Acquire(t.Context(), m.restart(), need)
		require.NoError(t, err)

		need.Nodes = 2
		got, err := capacity.Acquire(t.Context(), m.restart(), need, capacity.WithDrain(func(context.Context, nodegroup.Node) error {
			return errors.New("a disruption budget")
		}))
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		require.ErrorContains(t, err, "a disruption budget")
		assert.Empty(t, got.Nodes)
		assert.Equal(t, first.Nodes, got.Kept)
		assert.Empty(t, m.Deleted())
	})
}

func TestARerunWithTheKeyBuysOnlyWhatIsMissing(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		need := capacity.Need{Key: "job", Nodes: 6}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := capacity.Acquire(ctx, m.restart(), need)
		require.Error(t, err)
		for range 2 {
			got, err := capacity.Acquire(t.Context(), m.restart(), need)
			require.NoError(t, err)
			assert.Len(t, got.Nodes, 6)
			time.Sleep(48 * time.Hour)
		}
		assert.Equal(t, []int{4, 2}, m.bought())
		assert.Len(t, m.Calls(fake.OpGrow), 2)
	})
}

func TestALostReplyDoesNotBuyInTwoGroups(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.LoseNextReply(fake.OpGrow)
		_, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Nodes: 2})
		require.NoError(t, err)
		assert.Equal(t, []int{2, 0}, m.bought())
	})
}

func TestAGroupThatRefusesForAnotherReasonIsPassedOver(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.FailNext(fake.OpGrow, nodegroup.ErrDenied)
		var attempts []capacity.Attempt
		_, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Nodes: 2}, capacity.WithProgress(func(a capacity.Attempt) { attempts = append(attempts, a) }))
		require.NoError(t, err)
		require.Len(t, attempts, 2)
		require.ErrorIs(t, attempts[0].Err, nodegroup.ErrDenied)
		assert.Equal(t, []int{0, 2}, []int{attempts[0].Ordered, attempts[1].Ordered})
	})
}

func TestSmallerOrdersEndWhenTheirNodesFail(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.SetStock("cheap", 0)
		m.FailNext(fake.OpGrow, nodegroup.ErrQuota)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		_, err := capacity.Acquire(ctx, m.restart(), capacity.Need{Nodes: 2, Groups: []string{"cheap"}})
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		assert.LessOrEqual(t, len(m.Calls(fake.OpGrow)), 3)
	})
}

func TestAWrapperWithoutQuotesCanBuy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := wrapper{clientOf(t, fake.New(fake.Config{Groups: catalog()}))}
		got, err := capacity.Acquire(t.Context(), client, capacity.Need{Nodes: 1, GPUModel: "H100"})
		require.NoError(t, err)
		assert.Equal(t, "h100", got.Nodes[0].Group)
	})
}

// twoZones gives each group a second offer. Only that has stock.
type twoZones struct {
	*nodegroup.Client
	cloud *fake.Cloud
}

func (twoZones) Quotes(context.Context, string) ([]nodegroup.Quote, error) {
	return []nodegroup.Quote{{Offer: nodegroup.Offer{Zone: "empty"}}, {Offer: nodegroup.Offer{Zone: "full"}}}, nil
}

func (z twoZones) Resize(ctx context.Context, group string, change nodegroup.Change, opts ...nodegroup.WriteOption) (nodegroup.Resized, error) {
	all := nodegroup.WriteOptionsOf(opts...)
	z.cloud.SetStock(group, map[string]int{"full": -1}[all.Offers[0].Zone])
	return z.Client.Resize(ctx, group, change, nodegroup.ForOrder(all.Order))
}

func TestAGroupsNextOfferIsTriedAfterItsMachinesFail(t *testing.T) {
	for _, oneGroup := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			cloud := fake.New(fake.Config{Kind: fake.Groupless, Groups: []fake.Group{{Name: "g", MaxSize: 4}}, BootTime: 10 * time.Second})
			got, err := capacity.Acquire(t.Context(), twoZones{clientOf(t, cloud), cloud}, capacity.Need{Nodes: 2, OneGroup: oneGroup})
			require.NoError(t, err)
			assert.Len(t, got.Nodes, 2)
		})
	}
}

func TestAGroupThatAnotherHasGrownStillGivesWhatItHasRoomFor(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		got, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Nodes: 6}, capacity.WithProgress(func(a capacity.Attempt) {
			if a.Group == "cheap" {
				require.NoError(t, m.SetTarget("dear", 4))
			}
		}))
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		assert.Len(t, got.Nodes, 5)
	})
}

// throttled gets one node into each growth before its time is up.
type throttled struct{ *nodegroup.Client }

func (c throttled) Resize(ctx context.Context, group string, change nodegroup.Change, opts ...nodegroup.WriteOption) (nodegroup.Resized, error) {
	nodes, _ := c.Nodes(ctx, group)
	size := len(nodegroup.Order{ID: nodegroup.WriteOptionsOf(opts...).Order}.Nodes(nodes)) + 1
	resized, err := c.Client.Resize(ctx, group, nodegroup.By(size), opts...)
	if err == nil && size < change.Target(0) {
		err = nodegroup.Errorf(nodegroup.ErrThrottled, "too many creates")
	}
	return resized, err
}

func TestAnOrderThatWasCutShortGoesOnInTheSameGroup(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		_, err := capacity.Acquire(t.Context(), throttled{m.restart()}, capacity.Need{Nodes: 3})
		require.NoError(t, err)
		assert.Equal(t, []int{3, 0}, m.bought())
	})
}

func TestNodesOnACloudThatGoesDownAreReported(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		client := clientOf(t, m.Cloud, nodegroup.WithSnapshotAge(time.Minute, 5*time.Second))
		got, err := capacity.Acquire(ctx, client, capacity.Need{Nodes: 2, AllOrNothing: true}, capacity.WithProgress(func(capacity.Attempt) {
			for range 2000 {
				m.FailNext(fake.OpList, nodegroup.ErrUnavailable)
				m.FailNext(fake.OpRead, nodegroup.ErrUnavailable)
			}
		}))
		assert.Less(t, len(m.Calls()), 500)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, got.Nodes)
		assert.Len(t, got.Kept, 2)
	})
}
