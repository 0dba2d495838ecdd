package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// member is a machine or slot of a group, with its Kubernetes Node if it has joined.
type member struct {
	nodegroup.Node
	joined *corev1.Node
}

// observe reads from two caches: the cloud's snapshot and the manager's Nodes. It leaves out the
// machines that are being deleted.
func (r *reconciler) observe(ctx context.Context, name string) (group nodegroup.Group, members []member, err error) {
	if group, err = r.cloud.Group(ctx, name); err != nil {
		return group, nil, err
	}
	machines, err := r.cloud.Nodes(ctx, name)
	if err != nil {
		return group, nil, err
	}
	var nodes corev1.NodeList
	if err := r.cluster.List(ctx, &nodes); err != nil {
		return group, nil, err
	}
	machines = slices.DeleteFunc(machines, func(m nodegroup.Node) bool { return m.State == nodegroup.StateDeleting })
	joined, err := kube.NodesOf(ctx, r.cloud, machines, nodes.Items)
	for _, machine := range machines {
		members = append(members, member{machine, joined[machine.ID]})
	}
	return group, members, err
}

func (m member) ready() bool {
	ready, _ := kube.Readiness(m.joined)
	return ready
}

// unreadyFor is false for a machine that never joined: another would most likely fare no better.
func (m member) unreadyFor(seconds int) bool {
	ready, since := kube.Readiness(m.joined)
	return m.joined != nil && !ready && time.Since(since).Seconds() >= float64(seconds)
}

// byUsefulness puts first the member that is best to lose. Of equals, that is the newest.
func byUsefulness(a, b member) int {
	return cmp.Or(cmp.Compare(a.usefulness(), b.usefulness()), b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID))
}

func (m member) usefulness() int {
	return slices.Index([]bool{
		m.State == nodegroup.StateUnfilled,
		m.State != nodegroup.StateRunning,
		m.joined == nil,
		!m.ready(),
		m.ready() && m.joined.Spec.Unschedulable, // As a drain that was cut short leaves it.
		true,
	}, true)
}
