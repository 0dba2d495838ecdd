package nodegroup_test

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
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func TestReplaceDrainsOnceTheNewNodeRunsAndCanBeRepeated(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		old, drains := s.nodes()[0], 0
		drain := func(_ context.Context, node, fresh nodegroup.Node) error {
			assert.Equal(t, old.ID, node.ID)
			assert.Equal(t, nodegroup.StateRunning, fresh.State)
			assert.Empty(t, s.Deleted())
			if drains++; drains == 1 {
				return errors.New("a disruption budget")
			}
			return nil
		}
		_, err := nodegroup.Replace(within(t, time.Second), s.restart(), "g", old.Ref(), drain)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = nodegroup.Replace(t.Context(), s.restart(), "g", old.Ref(), drain)
		require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
		fresh, err := nodegroup.Replace(t.Context(), s.restart(), "g", old.Ref(), drain)
		require.NoError(t, err)
		time.Sleep(time.Hour)
		again, err := nodegroup.Replace(t.Context(), s.restart(), "g", old.Ref(), drain)
		require.NoError(t, err)

		assert.Equal(t, fresh.ID, again.ID)
		assert.Equal(t, 2, drains)
		assert.Len(t, s.Calls(fake.OpGrow), 1)
		assert.Equal(t, []string{old.ID}, s.Deleted())
		assert.Len(t, s.nodes(), 2)
	})
}

func TestReplaceLeavesTheGroupAsItWasIfNoMachineComes(t *testing.T) {
	for _, shortage := range []fake.Shortage{fake.FailedMachines, fake.FailedSlots, fake.RefusedResize} {
		inShop(t, shortage, func(t *testing.T, s *shop) {
			before := s.nodes()
			s.SetStock("g", 0)
			_, err := nodegroup.Replace(t.Context(), s.restart(), "g", before[0].Ref(), nil)
			require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
			assert.Equal(t, before, s.nodes())
		})
	}
}

func TestReplaceKeepsTheOldNodeIfTheNewOneGoesDuringTheDrain(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		_, err := nodegroup.Replace(t.Context(), s.restart(), "g", s.nodes()[0].Ref(), func(_ context.Context, _, fresh nodegroup.Node) error {
			s.SetStock("g", 0)
			s.Evict(fresh.ID)
			return nil
		})
		require.Error(t, err)
		assert.Empty(t, s.Deleted())
	})
}

func TestReplaceAtTheMaximum(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		require.NoError(t, s.SetTarget("g", 6))
		time.Sleep(time.Hour)
		old := s.nodes()[0]
		_, err := nodegroup.Replace(t.Context(), s.restart(), "g", old.Ref(), nil)
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		assert.Empty(t, s.Calls(fake.OpGrow, fake.OpRemove))

		s.FailNext(fake.OpGrow, nodegroup.ErrDenied)
		_, err = nodegroup.Replace(t.Context(), s.restart(), "g", old.Ref(), nil, nodegroup.DeleteFirst())
		require.ErrorIs(t, err, nodegroup.ErrDenied)
		time.Sleep(time.Hour)
		_, err = nodegroup.Replace(t.Context(), s.restart(), "g", old.Ref(), nil, nodegroup.DeleteFirst())
		require.NoError(t, err)
		assert.Equal(t, []string{old.ID}, s.Deleted())
		assert.Len(t, s.nodes(), 6)
	})
}

func TestNothingIsBoughtToReplaceANodeThatIsNotThere(t *testing.T) {
	inShop(t, fake.FailedMachines, func(t *testing.T, s *shop) {
		_, err := nodegroup.Replace(t.Context(), s.restart(), "g", nodegroup.NodeRef{ID: "typo"}, nil)
		require.ErrorIs(t, err, nodegroup.ErrNotFound)
		assert.Empty(t, s.Calls(fake.OpGrow, fake.OpRemove))
	})
}

func TestDeleteFirstDrainsOnlyANodeThatItCanReplace(t *testing.T) {
	for _, test := range []struct {
		min, max, failed int
		want             error
	}{
		{min: 2, max: 2},
		{min: 0, max: 1, want: nodegroup.ErrOutOfBounds},
		{min: 2, max: 3, failed: 1, want: nodegroup.ErrOutOfBounds},
	} {
		synctest.Test(t, func(t *testing.T) {
			cloud, drains := fake.New(fake.Config{Groups: []fake.Group{{Name: "g", Size: 2, MaxSize: 6}}}), 0
			cloud.SetStock("g", 0)
			require.NoError(t, cloud.SetTarget("g", 2+test.failed))
			time.Sleep(time.Hour)
			cloud.SetStock("g", 1)
			client, err := cloud.Client(nodegroup.WithBounds("g", test.min, test.max))
			require.NoError(t, err)
			nodes, err := client.Nodes(t.Context(), "g")
			require.NoError(t, err)
			old := nodes[slices.IndexFunc(nodes, func(n nodegroup.Node) bool { return n.State == nodegroup.StateRunning })]
			_, err = nodegroup.Replace(t.Context(), client, "g", old.Ref(), func(context.Context, nodegroup.Node, nodegroup.Node) error {
				drains++
				return nil
			}, nodegroup.DeleteFirst())
			require.ErrorIs(t, err, test.want, "%+v", test)
			assert.Len(t, cloud.Deleted(), drains, "%+v", test)
			assert.Equal(t, test.want == nil, drains == 1, "%+v", test)
		})
	}
}

func TestReplaceOnEveryKind(t *testing.T) {
	for _, kind := range fake.Kinds() {
		for _, shortage := range []fake.Shortage{fake.FailedMachines, fake.FailedSlots, fake.RefusedResize} {
			synctest.Test(t, func(t *testing.T) {
				groups := []fake.Group{{Name: "g", Size: 2, MaxSize: 3}}
				s := &shop{t: t, Cloud: fake.New(fake.Config{Kind: kind, Groups: groups, BootTime: 20 * time.Second, Shortage: shortage})}
				time.Sleep(time.Hour)
				old := s.nodes()[0]
				s.SetStock("g", 0)
				_, err := nodegroup.Replace(within(t, time.Hour), s.restart(), "g", old.Ref(), nil)
				require.ErrorIs(t, err, nodegroup.ErrNoCapacity, kind)
				s.SetStock("g", -1)
				_, err = nodegroup.Replace(within(t, time.Hour), s.restart(), "g", old.Ref(), nil)
				require.NoError(t, err, kind)
				time.Sleep(time.Hour)
				assert.Equal(t, []string{old.ID}, s.Deleted(), kind)
				assert.Len(t, s.nodes(), 2, kind)
			})
		}
	}
}
