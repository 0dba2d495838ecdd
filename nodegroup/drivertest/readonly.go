package drivertest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// RunReadOnly runs the part of the suite that changes nothing. It needs no
// simulator, so it can check a client of a real account.
func RunReadOnly(t *testing.T, client nodegroup.NodeGroupClient) {
	t.Helper()
	ctx := t.Context()
	groups, err := client.Groups(ctx)
	require.NoError(t, err)
	require.NotEmpty(t, groups, "no group is in scope")
	for _, group := range groups {
		assert.NotEmpty(t, group.Cloud)
		assert.LessOrEqual(t, group.MinSize, group.MaxSize, "bounds of %s", group.Name)
		nodes, err := client.Nodes(ctx, group.ID)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, len(nodes), group.TargetSize, "every slot of %s is a node", group.Name)
		for _, node := range nodes {
			findable(t, client, group, node)
		}
		if group.ReadOnly == "" {
			_, err := client.Resize(ctx, group.ID, nodegroup.By(group.MaxSize+1), nodegroup.DryRun())
			require.Error(t, err, "%s would grow past its maximum", group.Name)
		}
	}
}

func findable(t *testing.T, client nodegroup.NodeGroupClient, group nodegroup.Group, node nodegroup.Node) {
	t.Helper()
	assert.Equal(t, group.ID, node.Group)
	ways := []nodegroup.NodeRef{node.Ref()}
	if node.ProviderID != "" {
		ways = append(ways, nodegroup.NodeRef{ProviderID: node.ProviderID}, nodegroup.NodeRef{ID: node.ProviderID})
	}
	for _, ref := range ways {
		found, err := client.Locate(t.Context(), ref)
		require.NoError(t, err)
		assert.Equal(t, node.ID, found.ID)
	}
}
