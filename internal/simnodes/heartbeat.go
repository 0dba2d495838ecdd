package simnodes

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

const (
	// These two are the kubelet's defaults.
	heartbeatEvery = 10 * time.Second
	leaseSeconds   = 40
	// reasonSilent is what the node controller writes in the conditions of a Node that has missed its heartbeats.
	reasonSilent = "NodeStatusUnknown"
)

// SendHeartbeats renews the Lease of each of this simulation's Nodes until ctx ends. Without
// that, a cluster takes a Node for dead within a minute, and later evicts its pods.
func (c *Cluster) SendHeartbeats(ctx context.Context, report func(error)) {
	repeat(ctx, heartbeatEvery, func(ctx context.Context) error {
		nodes, err := get[corev1.NodeList](ctx, c.api.Get().AbsPath(nodesPath).Param("labelSelector", c.Selector()))
		if err == nil {
			err = forEach(ctx, nodes.Items, c.heartbeat)
		}
		if err != nil {
			return c.api.Failure("the Nodes' heartbeats", err)
		}
		return nil
	}, report)
}

func (c *Cluster) heartbeat(ctx context.Context, node corev1.Node) error {
	lease := coordinationv1.Lease{
		TypeMeta: metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, Labels: map[string]string{Label: c.run},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())},
	}
	// It is not forced, so a Lease that a kubelet holds is a conflict, and stays as it is.
	apply := c.api.Patch(types.ApplyPatchType).AbsPath(leasesPath, node.Name).Param("fieldManager", "nodegroupctl-simulate-"+c.run)
	if err := unlessOvertaken(withJSON(apply, lease).Do(ctx).Error()); err != nil {
		return err
	}
	return c.revive(ctx, &node)
}

// revive undoes the node controller's verdict on a Node whose heartbeats had paused, as they do
// while a laptop sleeps. A condition that anybody else has set stays.
func (c *Cluster) revive(ctx context.Context, node *corev1.Node) error {
	var status struct {
		Conditions []corev1.NodeCondition `json:"conditions"`
	}
	for _, healthy := range kube.Node("", nodegroup.Template{}).Status.Conditions {
		if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == healthy.Type && c.Reason == reasonSilent }) {
			healthy.LastHeartbeatTime, healthy.LastTransitionTime = metav1.Now(), metav1.Now()
			healthy.Reason, healthy.Message = "SimulationResumed", "The simulation sends heartbeats again."
			status.Conditions = append(status.Conditions, healthy)
		}
	}
	if status.Conditions == nil {
		return nil
	}
	return patchStatus(ctx, c, nodesPath, node, status)
}
