package rig

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// keepRegistered does the work of the kubelets and the cloud controller manager.
func (r *Rig) keepRegistered(c *Cloud) {
	r.t.Helper()
	ctx, registered := r.t.Context(), map[string]bool{}
	require.NoError(r.t, r.syncNodes(ctx, c, registered))

	var running sync.WaitGroup
	r.t.Cleanup(running.Wait)
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(250 * time.Millisecond):
			}
			if err := r.syncNodes(ctx, c, registered); err != nil && ctx.Err() == nil {
				r.t.Errorf("registering nodes: %v", err)
				return
			}
		}
	})
}

// syncNodes gives a Node to each machine from when it runs until it is gone.
func (r *Rig) syncNodes(ctx context.Context, c *Cloud, registered map[string]bool) error {
	nodes, csiNodes, gone := r.Client.CoreV1().Nodes(), r.Client.StorageV1().CSINodes(), maps.Clone(registered)
	for group, template := range c.templates {
		for _, machine := range c.Truth(group).Machines {
			delete(gone, machine.Name)
			if machine.Phase != sim.Running || registered[machine.Name] {
				continue
			}
			// From 1.37, one Node without a CSINode stops the autoscaler.
			csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: machine.Name}}
			if _, err := csiNodes.Create(ctx, csiNode, metav1.CreateOptions{}); err != nil {
				return err
			}
			if _, err := nodes.Create(ctx, c.node(machine, template), metav1.CreateOptions{}); err != nil {
				return err
			}
			registered[machine.Name] = true
		}
	}
	for name := range gone {
		if err := nodes.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err := csiNodes.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
			return err
		}
		delete(registered, name)
	}
	return nil
}

func (c *Cloud) node(machine sim.Machine, template nodegroup.Template) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: machine.Name, Labels: maps.Clone(template.Labels)},
		Spec:       corev1.NodeSpec{ProviderID: faces.ProviderID(c.spec.Face, machine)},
		Status: corev1.NodeStatus{
			Capacity:    resourceList(template.Capacity),
			Allocatable: resourceList(template.Allocatable()),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(machine.Created)}},
		},
	}
	node.Labels[corev1.LabelHostname] = machine.Name
	if c.spec.Decorate != nil {
		c.spec.Decorate(machine, node)
	}
	return node
}

func resourceList(amounts nodegroup.Resources) corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(amounts.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(amounts.Memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(amounts.Disk, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(amounts.Pods, resource.DecimalSI),
	}
	if amounts.GPUs > 0 {
		list["nvidia.com/gpu"] = *resource.NewQuantity(amounts.GPUs, resource.DecimalSI)
	}
	return list
}
