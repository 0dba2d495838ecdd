package snapshots_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// own is a client as a user might write it. It has only the eight methods, and refuses
// a context that has ended.
type own struct {
	nodegroup.NodeGroupClient
	// afterNodes, if not nil, runs when a group's nodes have been read, and can fail the call.
	afterNodes func(group string) error
}

func (c *own) Nodes(ctx context.Context, group string) ([]nodegroup.Node, error) {
	nodes, err := c.NodeGroupClient.Nodes(ctx, group)
	if err == nil && c.afterNodes != nil {
		err = c.afterNodes(group)
	}
	return nodes, err
}

func (c *own) Locate(ctx context.Context, ref nodegroup.NodeRef) (nodegroup.Node, error) {
	if err := ctx.Err(); err != nil {
		return nodegroup.Node{}, err
	}
	return c.NodeGroupClient.Locate(ctx, ref)
}

// open returns a cloud with the groups "a" and "b", of two nodes each.
func open(t *testing.T) (*fake.Cloud, *own, snapshots.Client) {
	cloud := fake.New(fake.Config{Groups: []fake.Group{{Name: "a", Size: 2, MaxSize: 9}, {Name: "b", Size: 2, MaxSize: 9}}})
	inner, err := cloud.Client(nodegroup.WithSnapshotAge(time.Minute, time.Minute))
	require.NoError(t, err)
	client := &own{NodeGroupClient: inner}
	return cloud, client, snapshots.Of(client)
}

func TestOnlyAClientsOwnSnapshotsAreUsed(t *testing.T) {
	client, err := fake.New(fake.Config{}).Client()
	require.NoError(t, err)
	assert.Same(t, client, snapshots.Of(client))
	type inner struct{ *nodegroup.Client }
	for _, wrapper := range []snapshots.Client{inner{client}, &inner{client}, struct{ inner }{inner{client}}, struct{ snapshots.Client }{client}} {
		assert.NotSame(t, client.Snapshot(), snapshots.Of(wrapper).Snapshot(), "%T", wrapper)
	}
}

func TestAWriteShowsAtOnceAndChangesOnlyItsGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, client := open(t)
		require.NoError(t, client.Refresh(t.Context()))
		before := client.Snapshot()
		_, err := client.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{before.Groups[0].Nodes[0].Ref()})
		require.NoError(t, err)
		assert.Equal(t, 1, client.Snapshot().Groups[0].TargetSize)
		assert.Equal(t, 2, before.Groups[0].TargetSize)
		_, err = client.Groups(t.Context())
		require.NoError(t, err)
		assert.Same(t, before.Groups[1], client.Snapshot().Groups[1])
	})
}

func TestASlowListDoesNotUndoAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, inner, client := open(t)
		release := make(chan struct{})
		inner.afterNodes = func(group string) error {
			if group == "b" {
				<-release
			}
			return nil
		}
		var list sync.WaitGroup
		list.Go(func() { assert.NoError(t, client.Refresh(t.Context())) })
		synctest.Wait()
		_, err := client.Resize(t.Context(), "a", nodegroup.By(1))
		require.NoError(t, err)
		close(release)
		list.Wait()
		assert.Len(t, client.Snapshot().Groups[0].Nodes, 3)
	})
}

func TestFailuresKeepWhatWasLastRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, inner, client := open(t)
		unreadable := "a"
		inner.afterNodes = func(group string) error {
			if group == unreadable {
				return nodegroup.Errorf(nodegroup.ErrDenied, "no")
			}
			return nil
		}
		require.NoError(t, client.Refresh(t.Context()))
		never := client.Snapshot().Groups[0]
		require.ErrorIs(t, never.Err, nodegroup.ErrDenied)
		assert.Zero(t, never.Observed)
		assert.Empty(t, never.Nodes)

		unreadable = "b"
		require.NoError(t, client.Refresh(t.Context()))
		one := client.Snapshot()
		require.NoError(t, one.Err)
		require.NoError(t, one.Groups[0].Err)
		assert.NotEmpty(t, one.Groups[1].CannotShrink)
		assert.Len(t, one.Groups[1].Nodes, 2)

		time.Sleep(time.Hour)
		_, err := client.Groups(snapshots.NoWait)
		require.Error(t, err)
		assert.Same(t, one, client.Snapshot(), "a caller that gives up is no outage")
		cloud.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		_, err = client.Groups(t.Context())
		require.Error(t, err)
		all := client.Snapshot()
		require.ErrorIs(t, all.Err, nodegroup.ErrUnavailable)
		assert.Equal(t, one.Observed, all.Observed)
		assert.NotEmpty(t, all.Groups[0].CannotGrow)
		assert.Len(t, all.Groups[0].Nodes, 2)
	})
}

func TestLocateAnswersWithAContextThatHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, client := open(t)
		require.NoError(t, client.Refresh(t.Context()))
		node := client.Snapshot().Groups[0].Nodes[0]
		_, err := client.Locate(snapshots.NoWait, nodegroup.NodeRef{ProviderID: "k3s://pi"})
		require.ErrorIs(t, err, nodegroup.ErrNotFound)
		found, err := client.Locate(snapshots.NoWait, node.Ref())
		require.NoError(t, err)
		assert.Equal(t, node, found)
	})
}

func TestRunFollowsTheCloudAtTheClientsPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, _, client := open(t)
		go snapshots.Run(t.Context(), client)
		synctest.Wait()
		require.NoError(t, cloud.SetTarget("a", 5))
		time.Sleep(90 * time.Second)
		assert.Equal(t, 5, client.Snapshot().Groups[0].TargetSize)
		assert.Len(t, cloud.Calls(fake.OpList), 2)
	})
}
