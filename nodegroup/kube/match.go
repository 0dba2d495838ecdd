package kube

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// NodesOf returns the Node of each of the machines that has one, by the machine's ID. A Node is
// taken for a machine by its provider ID, in any spelling that the client knows, and never by
// its name or address. If a machine has registered twice, the newer Node counts.
//
// It fails if a machine is left without a Node while the client cannot tell whose some Node is.
func NodesOf(ctx context.Context, client nodegroup.NodeGroupClient, machines []nodegroup.Node, nodes []corev1.Node) (map[string]*corev1.Node, error) {
	located, errs := make([]nodegroup.Node, len(nodes)), make([]error, len(nodes))
	// Side by side, the Nodes that the client has not heard of share one list of the cloud.
	var lookups sync.WaitGroup
	for i := range nodes {
		lookups.Go(func() {
			ref := Ref(&nodes[i])
			ref.Name = ""
			if located[i], errs[i] = client.Locate(ctx, ref); errors.Is(errs[i], nodegroup.ErrNotFound) {
				errs[i] = nil
			}
		})
	}
	lookups.Wait()

	groups := map[string]string{}
	for _, machine := range machines {
		groups[machine.ID] = machine.Group
	}
	found := map[string]*corev1.Node{}
	for i, machine := range located {
		if group, wanted := groups[machine.ID]; !wanted || machine.ID == "" || group != machine.Group {
			continue
		}
		if other := found[machine.ID]; other == nil || other.CreationTimestamp.Before(&nodes[i].CreationTimestamp) {
			found[machine.ID] = &nodes[i]
		}
	}
	if err := cmp.Or(errs...); err != nil && len(found) < len(groups) {
		return nil, err
	}
	return found, nil
}

// Readiness says whether the Node is ready, and since when that has been as it is. A nil Node
// is not ready, since the zero time.
func Readiness(node *corev1.Node) (ready bool, since time.Time) {
	if node == nil {
		return false, time.Time{}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue, cmp.Or(condition.LastTransitionTime, node.CreationTimestamp).Time
		}
	}
	return false, node.CreationTimestamp.Time
}
