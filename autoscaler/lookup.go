package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

const (
	// madeUpAnnotation marks a Node that the autoscaler made up for an instance.
	madeUpAnnotation = "k8s.io/cluster-autoscaler/fake-node-reason"
	// modelPrefix and a group's ID begin the name of a Node that it simulates.
	modelPrefix = "template-node-for-"
)

// madeUp returns the instance ID that the node stands for, if it is not a real Node.
func madeUp(node *corev1.Node) (instanceID string, is bool) {
	_, is = node.Annotations[madeUpAnnotation]
	return cmp.Or(node.Spec.ProviderID, node.Name), is
}

func isModel(node *corev1.Node) bool { return strings.HasPrefix(node.Name, modelPrefix) }

// GroupForNode returns the group of a Node, real or made up for an instance. A Node
// that is foreign, gone, or of a group that is not offered has none, which is no error.
//
// It also learns that the machine has registered, and how its provider ID is spelt.
func (a *Adapter) GroupForNode(ctx context.Context, node *corev1.Node) (group Group, found bool, err error) {
	if err := a.ensureListed(ctx); err != nil {
		return Group{}, false, err
	}
	id, err := a.groupID(ctx, node)
	a.mu.Lock()
	defer a.mu.Unlock()
	// An error abandons the loop, so it is given only if no group could be served anyway.
	if err != nil && a.allFrozen() {
		return Group{}, false, err
	}
	g := a.groups[id]
	if g == nil || g.shapeless() {
		return Group{}, false, nil
	}
	return a.describe(g), true, nil
}

// allFrozen reports whether no group can change. a.mu is held.
func (a *Adapter) allFrozen() bool {
	for _, g := range a.groups {
		if cannotGrow, cannotShrink := a.obstacles(g); cannotGrow == "" || cannotShrink == "" {
			return false
		}
	}
	return true
}

// groupID returns the ID of the node's group, or "" if it has none.
func (a *Adapter) groupID(ctx context.Context, node *corev1.Node) (string, error) {
	if id, is := madeUp(node); is {
		a.mu.Lock()
		m, given := a.given.get(id)
		a.mu.Unlock()
		if given {
			return m.group, nil
		}
	}
	found, err := a.locate(ctx, node)
	if err == nil || answered(err) {
		return found.Group, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if id, known := a.lookups.get(kubeNode{node.Name, node.Spec.ProviderID}); known {
		return id, nil
	}
	return "", err
}

// refOf returns the reference to the machine behind a Node of any kind.
func refOf(node *corev1.Node) nodegroup.NodeRef {
	if id, is := madeUp(node); is {
		return nodegroup.NodeRef{ID: id, ProviderID: id}
	}
	return kube.Ref(node)
}

// locate finds the node's machine, and remembers what that shows of a real Node.
func (a *Adapter) locate(ctx context.Context, node *corev1.Node) (nodegroup.Node, error) {
	// Each simulated Node has a new name, and looking for it would cost a refresh.
	if isModel(node) && node.Spec.ProviderID == "" {
		return nodegroup.Node{}, nodegroup.Errorf(nodegroup.ErrNotFound, "node %q is simulated", node.Name)
	}
	found, err := read(ctx, a, func(ctx context.Context) (nodegroup.Node, error) { return a.client.Locate(ctx, refOf(node)) })
	if _, is := madeUp(node); is || isModel(node) {
		return found, err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	key := kubeNode{node.Name, node.Spec.ProviderID}
	if err != nil {
		if a.noteUnmatched(key); !answered(err) {
			return found, err
		}
	}
	if len(a.lookups.young) >= maxLookups {
		a.lookups.age()
	}
	earlier, known := a.lookups.get(key)
	if err == nil {
		a.register(found, node)
	} else if !known && errors.Is(err, nodegroup.ErrInvalid) {
		a.log.Warn("a node is left alone because its machine is in doubt", "node", node.Name, "error", err)
	}
	// A Node whose machine has gone keeps its group here: that tells it from a foreign one.
	if !known || err == nil && earlier != found.Group {
		a.lookups.put(key, found.Group)
	}
	return found, err
}

// register notes that a machine is this Node. a.mu is held.
func (a *Adapter) register(found nodegroup.Node, node *corev1.Node) {
	earlier, known := a.registered.get(machineOf(found))
	a.registered.put(machineOf(found), registration{kubeNode{node.Name, cmp.Or(node.Spec.ProviderID, earlier.providerID)}, a.loop})
	g := a.groups[found.Group]
	if g == nil {
		return
	}
	if g.hidden[found.ID] != "" {
		g.givingUp.stop()
		a.settle(g)
	}
	if !known {
		a.checkGPULabel(g, node)
	}
}

// HasInstance reports whether a Node's machine still exists and is not being
// deleted. Of a Node that was never seen to be ours it cannot tell, and fails with
// [errors.ErrUnsupported]: false would have the autoscaler count it as deleted.
func (a *Adapter) HasInstance(ctx context.Context, node *corev1.Node) (bool, error) {
	if err := a.ensureListed(ctx); err != nil {
		return false, err
	}
	found, err := a.locate(ctx, node)
	if !errors.Is(err, nodegroup.ErrNotFound) {
		return err == nil && found.State != nodegroup.StateDeleting, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if id, _ := a.lookups.get(kubeNode{node.Name, node.Spec.ProviderID}); a.groups[id] == nil {
		return false, nodegroup.Errorf(errors.ErrUnsupported, "node %q is not of a known group", node.Name)
	}
	return false, nil
}
