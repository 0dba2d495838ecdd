package autoscaler

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// This file is about Nodes that have registered, and may not take pods yet. Over gRPC a Node
// comes without its status, so that can be told only from its age and its labels.

const (
	// youth is the age up to which a machine may still be joining. It keeps a new process from
	// taking every Node for a new one.
	youth = 30 * time.Minute
	// labelTime is how long the GPU label of a new Node is waited for.
	labelTime = 5 * time.Minute
)

func isYoung(node nodegroup.Node) bool { return time.Since(node.Created) < youth }

// joinedWithin reports whether the machine has become a Node that lately. a.mu is held.
func (a *Adapter) joinedWithin(node nodegroup.Node, d time.Duration) bool {
	if !isYoung(node) || node.State == nodegroup.StateDeleting {
		return false
	}
	seen, registered := a.registered.get(machineOf(node))
	return registered && time.Since(seen.since) < d
}

// showsGPU reports whether the autoscaler can tell that this is a GPU node. a.mu is held.
func (a *Adapter) showsGPU(node *corev1.Node) bool {
	_, labelled := node.Labels[a.currentGPULabel()]
	gpus := node.Status.Allocatable[kube.ResourceGPU]
	return labelled || gpus.Sign() > 0
}

// awaitsGPU reports whether the machine is a new GPU node that does not look like one yet. The
// autoscaler would take it for ready, find that its pod does not fit, and buy another. So it
// has no group for now, and counts as still to come. a.mu is held.
func (a *Adapter) awaitsGPU(g *group, node nodegroup.Node) bool {
	if g.template == nil || g.template.Capacity.GPUs == 0 || !a.joinedWithin(node, labelTime) {
		return false
	}
	seen, _ := a.registered.get(machineOf(node))
	return !seen.labelled
}

// hidesUntilLabelled is awaitsGPU for a machine that the group's snapshot may lack. a.mu is held.
func (a *Adapter) hidesUntilLabelled(g *group, m machine) bool {
	if g.template == nil || g.template.Capacity.GPUs == 0 {
		return false
	}
	if g.node(m.id) == nil {
		a.update(g)
	}
	node := g.node(m.id)
	return node != nil && a.awaitsGPU(g, *node)
}
