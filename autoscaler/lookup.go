package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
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
	a.settleFirstLookup(ctx, node)
	behind, err := a.machineBehind(node)
	a.mu.Lock()
	defer a.mu.Unlock()
	// An error keeps every group from growing in this loop, so it is given only if no group could be served anyway.
	if err != nil && a.allFrozen() {
		return Group{}, false, err
	}
	g := a.groups[behind.group]
	if g == nil {
		return Group{}, false, a.abandonIfPartial(behind.group)
	}
	if _, is := madeUp(node); g.shapeless() || !is && a.hidesUntilLabelled(g, behind) {
		return Group{}, false, nil
	}
	return g.told, true, nil
}

// allFrozen reports whether no group can change. a.mu is held.
func (a *Adapter) allFrozen() bool {
	for _, g := range a.groups {
		if !g.frozen {
			return false
		}
	}
	return true
}

// machineBehind returns the machine or slot that the node stands for, which is zero if it has none.
func (a *Adapter) machineBehind(node *corev1.Node) (machine, error) {
	if id, is := madeUp(node); is {
		a.mu.Lock()
		m, given := a.given.get(id)
		a.mu.Unlock()
		if given {
			return m, nil
		}
	}
	found, err := a.locate(node)
	if errors.Is(err, nodegroup.ErrNotFound) {
		return machine{}, nil
	}
	return machineOf(found), err
}

// refOf returns the reference to the machine behind a Node of any kind.
func refOf(node *corev1.Node) nodegroup.NodeRef {
	if id, is := madeUp(node); is {
		return nodegroup.NodeRef{ID: id, ProviderID: id}
	}
	return kube.Ref(node)
}

// locate finds the node's machine, and remembers what that shows of a real Node. It never
// waits for the cloud, since a cluster may have many foreign Nodes. [nodegroup.ErrNotFound]
// thus means "no machine for now": the client reads the cloud soon, for the next loop.
func (a *Adapter) locate(node *corev1.Node) (nodegroup.Node, error) {
	// Each simulated Node has a new name, and looking for it would cost a refresh.
	if isModel(node) && node.Spec.ProviderID == "" {
		return nodegroup.Node{}, noMachine(node)
	}
	found, err := a.client.Locate(snapshots.NoWait, refOf(node))
	if _, is := madeUp(node); is || isModel(node) {
		if snapshots.WouldWait(err) {
			err = noMachine(node)
		}
		return found, err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	key := kubeNode{node.Name, node.Spec.ProviderID}
	earlier, known := a.lookups.get(key)
	// A cloud that cannot be read may fail with ErrInvalid too.
	ambiguous := errors.Is(err, nodegroup.ErrInvalid) && a.client.Snapshot().Err == nil
	answered := err == nil || ambiguous || errors.Is(err, nodegroup.ErrNotFound)
	if g := a.groups[earlier.group]; g != nil && !answered {
		// A lookup that fails must not take a Node's group away.
		if a.update(g); g.node(earlier.id) != nil {
			found, err = *g.node(earlier.id), nil
		}
	}
	if err == nil {
		a.noteLookup(key, machineOf(found))
		a.register(found, node)
		return found, nil
	}

	if a.noteUnmatched(key); earlier == (machine{}) {
		a.noteStranger(key)
	}
	if !answered && !known && !snapshots.WouldWait(err) {
		return nodegroup.Node{}, err
	}
	if ambiguous && !known {
		a.log.Warn("a node is left alone because its machine is in doubt", "node", node.Name, "error", err)
	}
	// A Node whose machine has gone keeps it here: that tells it from a foreign one.
	a.noteLookup(key, earlier)
	return nodegroup.Node{}, noMachine(node)
}

func noMachine(node *corev1.Node) error {
	return nodegroup.Errorf(nodegroup.ErrNotFound, "no machine is known for node %q", node.Name)
}

// register notes that a machine is this Node. a.mu is held.
func (a *Adapter) register(found nodegroup.Node, node *corev1.Node) {
	earlier, known := a.registered.get(machineOf(found))
	now := registration{kubeNode{node.Name, cmp.Or(node.Spec.ProviderID, earlier.providerID)}, a.loop, earlier.since, earlier.labelled || a.showsGPU(node)}
	if !known {
		now.since = time.Now()
	}
	a.registered.put(machineOf(found), now)
	g := a.groups[found.Group]
	if g == nil {
		return
	}
	if g.hidden[found.ID] {
		g.givingUp.stop()
		a.update(g)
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
	found, err := a.locate(node)
	if !errors.Is(err, nodegroup.ErrNotFound) {
		return err == nil && found.State != nodegroup.StateDeleting, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if m, _ := a.lookups.get(kubeNode{node.Name, node.Spec.ProviderID}); a.groups[m.group] == nil {
		return false, nodegroup.Errorf(errors.ErrUnsupported, "node %q is not of a known group", node.Name)
	}
	return false, nil
}
