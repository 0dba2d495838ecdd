package nodegroup_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// shop is a cloud with the group "g" of 2 to at most 6 nodes, and one journal for all its clients.
type shop struct {
	*fake.Cloud
	t       *testing.T
	journal nodegroup.MemoryJournal
}

func inShop(t *testing.T, shortage fake.Shortage, test func(*testing.T, *shop)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		groups := []fake.Group{{Name: "g", Size: 2, MinSize: 2, MaxSize: 6}}
		s := &shop{t: t, Cloud: fake.New(fake.Config{Groups: groups, BootTime: time.Minute, Shortage: shortage})}
		time.Sleep(time.Hour)
		test(t, s)
	})
}

func (s *shop) restart() *nodegroup.Client {
	s.t.Helper()
	client, err := s.Client(nodegroup.WithJournal(&s.journal))
	require.NoError(s.t, err)
	return client
}

func (s *shop) grow(client *nodegroup.Client, n int, opts ...nodegroup.WriteOption) nodegroup.Order {
	s.t.Helper()
	resized, err := client.Resize(s.t.Context(), "g", nodegroup.By(n), opts...)
	require.NoError(s.t, err)
	return resized.Order
}

func (s *shop) nodes() []nodegroup.Node {
	s.t.Helper()
	nodes, err := s.restart().Nodes(s.t.Context(), "g")
	require.NoError(s.t, err)
	return nodes
}

func TestAnOlderFailedNodeDoesNotFailAnOrder(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		client := s.restart()
		s.SetStock("g", 0)
		_, err := nodegroup.WaitOrder(t.Context(), client, s.grow(client, 1))
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)

		s.SetStock("g", -1)
		order := s.grow(client, 2)
		nodes, err := nodegroup.WaitOrder(t.Context(), s.restart(), order)
		require.NoError(t, err)
		require.Len(t, nodes, 2)
		for _, node := range nodes {
			assert.Equal(t, nodegroup.StateRunning, node.State)
			assert.Equal(t, order.ID, node.Order)
		}
	})
}

func TestWaitingForAnUnknownOrderFails(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		_, err := nodegroup.WaitOrder(t.Context(), s.restart(), nodegroup.Order{ID: "typo", Group: "g", Size: 1})
		assert.ErrorContains(t, err, "0 of the 1 nodes")
	})
}

func TestANamedOrderIsBoughtOnce(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		s.LoseNextReply(fake.OpGrow)
		for _, pause := range []time.Duration{0, time.Second, 48 * time.Hour} {
			time.Sleep(pause)
			assert.Equal(t, nodegroup.Order{ID: "job", Group: "g", Size: 2}, s.grow(s.restart(), 2, nodegroup.ForOrder("job")))
		}
		assert.Len(t, s.nodes(), 4)
		s.grow(s.restart(), 3, nodegroup.ForOrder("job"))
		assert.Len(t, s.nodes(), 5)
	})
}

func TestABadOrderChangesNothing(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		for id, change := range map[string]nodegroup.Change{
			"size": nodegroup.To(4), "less": nodegroup.By(-1), "two\nlines": nodegroup.By(1), strings.Repeat("x", 101): nodegroup.By(1),
		} {
			_, err := s.restart().Resize(t.Context(), "g", change, nodegroup.ForOrder(id))
			require.ErrorIs(t, err, nodegroup.ErrInvalid, id)
		}
		assert.Empty(t, s.Calls(fake.OpGrow, fake.OpShrink))
	})
}

func TestUndoTakesBackAllOfAnOrderThatCameInPart(t *testing.T) {
	for _, shortage := range []fake.Shortage{fake.FailedMachines, fake.FailedSlots} {
		inShop(t, shortage, func(t *testing.T, s *shop) {
			before, client := s.nodes(), s.restart()
			s.SetStock("g", 2)
			order := s.grow(client, 3)
			time.Sleep(5 * time.Minute)

			drained := make(chan string, 3)
			kept, err := nodegroup.UndoOrder(t.Context(), s.restart(), order, func(_ context.Context, node nodegroup.Node) error {
				drained <- node.ID
				return nil
			})
			require.NoError(t, err)
			assert.Empty(t, kept)
			require.Len(t, drained, 2)
			assert.ElementsMatch(t, []string{<-drained, <-drained}, s.Deleted())
			assert.Equal(t, before, s.nodes())
		})
	}
}

func TestUndoKeepsAMachineThatSomethingElseMayHaveBrought(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		order := s.grow(s.restart(), 1)
		require.NoError(t, s.SetTarget("g", 4))
		time.Sleep(5 * time.Minute)

		kept, err := nodegroup.UndoOrder(t.Context(), s.restart(), order, func(context.Context, nodegroup.Node) error {
			t.Error("a node that must stay is drained")
			return nil
		})
		require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
		assert.Len(t, kept, 1)
		assert.Empty(t, s.Deleted())
	})
}

func TestUndoKeepsANodeThatCannotBeDrained(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		client, budget := s.restart(), errors.New("a disruption budget")
		order := s.grow(client, 1)
		_, err := nodegroup.WaitOrder(t.Context(), client, order)
		require.NoError(t, err)

		kept, err := nodegroup.UndoOrder(t.Context(), client, order, func(context.Context, nodegroup.Node) error { return budget })
		require.ErrorIs(t, err, budget)
		assert.Len(t, kept, 1)
		assert.Empty(t, s.Deleted())
	})
}

func TestTrimKeepsTheNodesThatRun(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		client := s.restart()
		s.SetStock("g", 2)
		order := s.grow(client, 4)
		time.Sleep(5 * time.Minute)
		_, err := nodegroup.TrimOrder(t.Context(), client, order, 2, nil)
		require.NoError(t, err)
		assert.Len(t, order.Nodes(s.nodes()), 2)
		assert.Empty(t, s.Deleted())
	})
}

func TestTrimRefusesASizeBelowZero(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		client := s.restart()
		_, err := nodegroup.TrimOrder(t.Context(), client, s.grow(client, 2), -1, nil)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		assert.Len(t, s.nodes(), 4)
	})
}
