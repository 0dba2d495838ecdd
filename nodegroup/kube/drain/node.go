package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// fieldManager sets nothing but spec.unschedulable, so the API server lists it among a Node's
// managers exactly while the cordon is ours. Unlike a variable, that outlasts a lost reply or a
// crash. Unlike an annotation, it goes when a person uncordons the Node.
const fieldManager = "nodegroupkit-drain"

// find returns the machine's Node, or nil if it has none.
func (d *Drainer) find(ctx context.Context, machine nodegroup.Node) (*corev1.Node, error) {
	found, err := d.findAll(ctx, []nodegroup.Node{machine})
	return found[machine.ID], err
}

// findAll returns the Nodes of those machines that have one, by the machine's ID.
func (d *Drainer) findAll(ctx context.Context, machines []nodegroup.Node) (map[string]*corev1.Node, error) {
	if slices.ContainsFunc(machines, func(m nodegroup.Node) bool { return m.ID == "" || m.Group == "" }) {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "the machine has no ID or no group: give it as the client returned it")
	}
	nodes, err := d.api.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	return kube.NodesOf(ctx, d.client, machines, nodes)
}

// reread returns the Node as it is now, or nil if it has been deleted.
func (d *Drainer) reread(ctx context.Context, node *corev1.Node) (*corev1.Node, error) {
	var now corev1.Node
	err := d.api.Get().Resource("nodes").Name(node.Name).Do(ctx).Into(&now)
	switch {
	case core.IsGone(err):
		return nil, nil
	case err != nil:
		return nil, d.api.Failure("the Node "+node.Name, err)
	case now.UID != node.UID:
		// Its namesake may be another machine, whose pods must not be touched.
		return nil, nodegroup.Errorf(nodegroup.ErrWouldRemoveNodes, "the Node %s has registered anew during its drain", node.Name)
	}
	return &now, nil
}

func (d *Drainer) cordon(ctx context.Context, node *corev1.Node) error {
	now, err := d.reread(ctx, node)
	if now == nil || now.Spec.Unschedulable {
		return err
	}
	return d.setUnschedulable(ctx, now, "true")
}

func (d *Drainer) uncordon(ctx context.Context, node *corev1.Node) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonTimeout)
	defer cancel()
	return poll(ctx, lookEvery, func() error {
		now, err := d.reread(ctx, node)
		if errors.Is(err, nodegroup.ErrWouldRemoveNodes) {
			return nil // The cordon went with the old Node.
		}
		if now == nil || !slices.ContainsFunc(now.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return m.Manager == fieldManager }) {
			return err
		}
		return d.setUnschedulable(ctx, now, "null")
	})
}

// setUnschedulable fails if the Node has changed since it was read.
func (d *Drainer) setUnschedulable(ctx context.Context, node *corev1.Node, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"unschedulable":%s}}`, node.ResourceVersion, value)
	if err := d.api.Patch(types.MergePatchType).Resource("nodes").Name(node.Name).Param("fieldManager", fieldManager).Body(patch).Do(ctx).Error(); err != nil {
		return d.api.Failure("the Node "+node.Name, err)
	}
	return nil
}
