package simnodes

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
)

// removalOrder never leaves a Node without its CSINode.
var removalOrder = []string{nodesPath, csiNodesPath, leasesPath}

func (c *Cluster) unregister(ctx context.Context, name string) error {
	for _, path := range removalOrder {
		if err := c.removeIfOwned(ctx, path, name); err != nil {
			return c.api.Failure("the Node "+name, err)
		}
	}
	return nil
}

func (c *Cluster) removeIfOwned(ctx context.Context, path, name string) error {
	object, err := get[metav1.PartialObjectMetadata](ctx, c.api.Get().AbsPath(path, name))
	switch {
	case core.IsGone(err):
		return nil
	case err != nil || !c.owns(&object):
		return err
	}
	return c.delete(ctx, path, &object)
}

// RemoveAll deletes all that this simulation has made, also where the reply was lost. Call it
// once everything else has returned.
func (c *Cluster) RemoveAll(ctx context.Context) error {
	for _, path := range removalOrder {
		list, err := get[metav1.PartialObjectMetadataList](ctx, c.api.Get().AbsPath(path).Param("labelSelector", c.Selector()))
		if err == nil {
			err = forEach(ctx, list.Items, func(ctx context.Context, object metav1.PartialObjectMetadata) error {
				return c.delete(ctx, path, &object)
			})
		}
		if err != nil {
			return c.api.Failure("the simulated Nodes", err)
		}
	}
	return nil
}

// Census counts the cluster's Nodes: those that no simulation has made, and each simulation's by
// its selector. Another simulation's are for a person to delete, since it may only be suspended.
func (c *Cluster) Census(ctx context.Context) (others int, simulated map[string]int, _ error) {
	nodes, err := c.api.Nodes(ctx)
	simulated = map[string]int{}
	for _, node := range nodes {
		if run, has := node.Labels[Label]; has {
			simulated[Label+"="+run]++
		} else {
			others++
		}
	}
	return others, simulated, err
}
