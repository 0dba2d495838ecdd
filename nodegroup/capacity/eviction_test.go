package capacity_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/cloudsim"
)

// afterEachPause runs a test on each kind of cloud, with a rerun at each stage of a refill.
func afterEachPause(t *testing.T, test func(t *testing.T, cloud *cloudsim.Cloud, pause time.Duration)) {
	t.Helper()
	for _, kind := range cloudsim.Kinds() {
		for _, pause := range []time.Duration{10 * time.Second, time.Minute, time.Hour} {
			t.Run(string(kind)+"/"+pause.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					cloud := cloudsim.Start(t, cloudsim.Config{Kind: kind, Groups: []cloudsim.Group{{Name: "g", Size: 2, MaxSize: 9}}})
					time.Sleep(time.Hour)
					test(t, cloud, pause)
				})
			})
		}
	}
}

func TestAnEvictedNodeOfANeedIsBoughtAgainOnlyWhereTheCloudDoesNotRefillIt(t *testing.T) {
	afterEachPause(t, func(t *testing.T, cloud *cloudsim.Cloud, pause time.Duration) {
		need := capacity.Need{Key: "job", Nodes: 2, Groups: []string{"g"}}
		got, err := capacity.Acquire(t.Context(), cloud.Client(), need)
		require.NoError(t, err)
		time.Sleep(time.Hour)
		cloud.Evict(got.Nodes[0].ProviderID)
		time.Sleep(pause)

		again, err := capacity.Acquire(t.Context(), cloud.Client(), need)
		require.NoError(t, err)
		assert.Len(t, again.Nodes, 2)
		assert.Equal(t, 4, cloud.TargetSize("g"))
		assert.Empty(t, cloud.Deleted())
	})
}

func TestANodeOfAnOrderThatIsDeletedLeavesNoPlace(t *testing.T) {
	afterEachPause(t, func(t *testing.T, cloud *cloudsim.Cloud, pause time.Duration) {
		got, err := capacity.Acquire(t.Context(), cloud.Client(), capacity.Need{Key: "job", Nodes: 1, Groups: []string{"g"}})
		require.NoError(t, err)
		// This writer does not share the journal, like the cloud's console.
		_, err = cloud.Client(nodegroup.WithJournal(new(nodegroup.MemoryJournal))).DeleteNodes(t.Context(), "g", []nodegroup.NodeRef{got.Nodes[0].Ref()})
		require.NoError(t, err)
		time.Sleep(pause)
		client := cloud.Client()
		require.NoError(t, client.Refresh(t.Context()))
		time.Sleep(time.Hour)

		nodes, err := client.Nodes(t.Context(), "g")
		require.NoError(t, err)
		assert.Len(t, nodes, 2)
		assert.Empty(t, nodegroup.Order{ID: "job"}.Nodes(nodes))
	})
}

func TestAReplacementSurvivesTheEvictionOfItsNewNode(t *testing.T) {
	afterEachPause(t, func(t *testing.T, cloud *cloudsim.Cloud, pause time.Duration) {
		old := nodegroup.NodeRef{ProviderID: cloud.Machines("g")[0].ProviderID}
		_, err := nodegroup.Replace(t.Context(), cloud.Client(), "g", old, func(_ context.Context, _, fresh nodegroup.Node) error {
			cloud.Evict(fresh.ProviderID)
			time.Sleep(pause)
			return nil
		})
		require.True(t, nodegroup.Retryable(err), "%v", err)
		require.Empty(t, cloud.Deleted())

		for try := 0; try < 3 && err != nil; try++ {
			time.Sleep(2 * time.Minute)
			_, err = nodegroup.Replace(t.Context(), cloud.Client(), "g", old, nil)
		}
		require.NoError(t, err)
		time.Sleep(time.Hour)
		assert.Equal(t, 2, cloud.TargetSize("g"))
		assert.Len(t, cloud.Deleted(), 1)
	})
}
