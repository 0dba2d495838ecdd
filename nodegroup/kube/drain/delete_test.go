package drain_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

// refusing is a client whose deletions pass a dry run and then fail with this outcome.
type refusing struct {
	nodegroup.NodeGroupClient
	outcome nodegroup.Outcome
}

func (r refusing) DeleteNodes(ctx context.Context, group string, refs []nodegroup.NodeRef, opts ...nodegroup.WriteOption) ([]nodegroup.Deletion, error) {
	if nodegroup.WriteOptionsOf(opts...).DryRun {
		return r.NodeGroupClient.DeleteNodes(ctx, group, refs, opts...)
	}
	return []nodegroup.Deletion{{Outcome: r.outcome}}, nodegroup.ErrUnavailable
}

func TestDelete(t *testing.T) {
	remove := func(c *cluster, opts ...nodegroup.WriteOption) error {
		_, err := c.drainer(drain.Options{}).Delete(c.t.Context(), "g", []nodegroup.Node{c.machine}, opts...)
		return err
	}
	run(t, "a dry run changes nothing", func(t *testing.T, c *cluster) {
		require.NoError(t, remove(c, nodegroup.DryRun()))
		require.Empty(t, c.writes)
	})
	run(t, "a machine that the cloud keeps is uncordoned", func(t *testing.T, c *cluster) {
		c.client = refusing{c.client, nodegroup.OutcomeKept}
		require.ErrorIs(t, remove(c), nodegroup.ErrUnavailable)
		require.Equal(t, []string{"cordon", "evict web", "uncordon"}, c.writes)
	})
	run(t, "one that may be going stays cordoned", func(t *testing.T, c *cluster) {
		c.client = refusing{c.client, nodegroup.OutcomeUnknown}
		require.ErrorIs(t, remove(c), nodegroup.ErrUnavailable)
		require.Equal(t, []string{"cordon", "evict web"}, c.writes)
	})
}
