package multi_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func TestSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, first := member("one", "x/", "a")
		_, second := member("two", "", "b")
		second.Client = plain{second.Client}
		client := join(t, first, second)
		assert.Zero(t, *client.Snapshot())

		listed := time.Now()
		require.NoError(t, client.Refresh(t.Context()))
		before := client.Snapshot()
		assert.Same(t, before, client.Snapshot())
		require.Len(t, before.Groups, 2)
		assert.Equal(t, []string{"b", "x/a"}, []string{before.Groups[0].ID, before.Groups[1].ID})
		assert.Equal(t, "x/a", before.Groups[1].Nodes[0].Group)
		assert.Equal(t, "a", first.Client.(nodegroup.Snapshotter).Snapshot().Groups[0].Nodes[0].Group, "the member's own is not changed")

		_, err := client.Resize(t.Context(), "b", nodegroup.By(1))
		require.NoError(t, err)
		after := client.Snapshot()
		assert.Len(t, after.Groups[0].Nodes, 3)
		assert.Len(t, before.Groups[0].Nodes, 2)
		assert.Same(t, before.Groups[1], after.Groups[1])

		time.Sleep(time.Minute)
		one.FailNext(fake.OpList, nodegroup.ErrDenied)
		require.Error(t, client.Refresh(t.Context()))
		outage := client.Snapshot()
		require.ErrorIs(t, outage.Err, nodegroup.ErrDenied)
		assert.Equal(t, listed, outage.Observed)
		require.NoError(t, outage.Groups[0].Err)
		require.ErrorIs(t, outage.Groups[1].Err, nodegroup.ErrDenied)
		assert.Len(t, outage.Groups[1].Nodes, 2)
	})
}
