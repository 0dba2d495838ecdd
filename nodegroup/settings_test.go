package nodegroup_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestBoundsStayWithTheirGroupThroughARename(t *testing.T) {
	onScript(t, reading("g", 1, "1"), func(s script) {
		s.states()
		s.readings[0].Name = "renamed"
		s.states()
		require.ErrorIs(s.t, s.resize(time.Second, nodegroup.To(6)), nodegroup.ErrOutOfBounds)
		require.NoError(s.t, s.resize(time.Second, nodegroup.To(5)))
	}, nodegroup.WithBounds("name-g", 0, 5))
}

func TestBoundsThatMatchNoGroupHoldTheGroupsWithoutBounds(t *testing.T) {
	onScript(t, reading("g", 2, "1", "2"), func(s script) {
		s.readings = append(s.readings, reading("bounded", 0))
		require.ErrorContains(s.t, s.resize(time.Second, nodegroup.By(1)), `the bounds for "Name-G" match no group`)
		require.ErrorIs(s.t, s.delete(time.Second, "1"), nodegroup.ErrInvalid)
		group, err := s.Group(s.t.Context(), "g")
		require.NoError(s.t, err)
		assert.Contains(s.t, group.CannotGrow, "Name-G")
		assert.Contains(s.t, group.CannotShrink, "Name-G")
		assert.Empty(s.t, s.writes)

		_, err = s.Resize(s.t.Context(), "bounded", nodegroup.By(1))
		require.NoError(s.t, err)
	}, nodegroup.WithBounds("Name-G", 0, 5), nodegroup.WithBounds("bounded", 0, 5))
}

func TestBoundsOfADeletedGroupHoldNothing(t *testing.T) {
	onScript(t, reading("g", 0), func(s script) {
		s.readings = append(s.readings, reading("old", 0))
		s.states()
		s.readings = s.readings[:1]
		s.states()
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(1)))
	}, nodegroup.WithBounds("old", 0, 5))
}

func TestAPrefixIsPartOfEveryName(t *testing.T) {
	for _, name := range []string{"g", "eu/g", "name-g", "eu/name-g"} {
		onScript(t, reading("g", 1, "1"), func(s script) {
			_, err := s.Resize(s.t.Context(), "eu/g", nodegroup.To(6))
			require.EqualError(s.t, err, "scripted: resize eu/g: out of bounds: 6 is above the maximum of 5")
			node, err := s.Locate(s.t.Context(), nodegroup.NodeRef{ID: "1"})
			require.NoError(s.t, err)
			assert.Equal(s.t, "eu/g", node.Group)
		}, nodegroup.WithPrefix("eu/"), nodegroup.WithBounds(name, 0, 5))
	}
}
