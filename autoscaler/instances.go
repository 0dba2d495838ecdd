package autoscaler

import (
	"cmp"
	"context"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Instance is a machine, or a slot that waits for one.
type Instance struct {
	// ID is the spec.providerID of its Node, or another stable ID until that is known.
	ID    string
	State InstanceState
	// Error, if not nil, makes the autoscaler delete the instance at once, without
	// a drain, and try another group.
	Error *InstanceError
}

// InstanceState is the stage of an instance's life, numbered as in the autoscaler.
type InstanceState int

// The states of an instance.
const (
	InstanceRunning  InstanceState = 1
	InstanceCreating InstanceState = 2
	InstanceDeleting InstanceState = 3
)

// InstanceError is why an instance did not come up.
type InstanceError struct {
	Class ErrorClass
	// Code is never empty.
	Code, Message string
}

// ErrorClass is the class of an [InstanceError], numbered as in the autoscaler.
type ErrorClass int

// The classes of error.
const (
	// ClassOutOfResources is a lack of stock or of quota.
	ClassOutOfResources ErrorClass = 1
	ClassOther          ErrorClass = 99
)

// Instances returns an instance for each slot of the group's target, and for each
// machine that is still being deleted.
func (a *Adapter) Instances(ctx context.Context, group string) ([]Instance, error) {
	g, err := a.group(ctx, group)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.update(g)
	nodes := g.seen.Nodes
	uses := make(map[string]int, len(nodes))
	for i := range nodes {
		uses[nodes[i].ProviderID]++
	}
	instances := make([]Instance, 0, len(nodes))
	for _, node := range nodes {
		if g.hidden[node.ID] {
			continue
		}
		instance := a.instance(node)
		// The Node of a shared provider ID has no group. Its machine must count as
		// unregistered, or every loop would end in an attempt to lower the target.
		if node.ProviderID != "" && uses[node.ProviderID] > 1 {
			instance.ID = node.ID
		}
		a.given.put(instance.ID, machineOf(node))
		instances = append(instances, instance)
	}
	return append(instances, g.refused...), nil
}

// instance translates a node. a.mu is held.
func (a *Adapter) instance(node nodegroup.Node) Instance {
	seen, registered := a.registered.get(machineOf(node))
	instance := Instance{ID: cmp.Or(seen.providerID, node.ProviderID, node.ID), State: InstanceCreating}
	switch {
	case node.State == nodegroup.StateDeleting:
		instance.State = InstanceDeleting
	case node.State == nodegroup.StateRunning || registered:
		instance.State = InstanceRunning
	case node.State == nodegroup.StateFailed && !a.mayBeNode(node):
		instance.Error = instanceError(node.Failure)
	}
	return instance
}

func instanceError(failure nodegroup.Failure) *InstanceError {
	class, code := ClassOther, "CREATION_FAILED"
	switch failure.Reason {
	case nodegroup.ReasonNoCapacity:
		class, code = ClassOutOfResources, "NO_CAPACITY"
	case nodegroup.ReasonQuota:
		class, code = ClassOutOfResources, "QUOTA_EXCEEDED"
	}
	// The autoscaler makes a metric's label of the code, so the cloud's own goes in the message.
	message := cmp.Or(failure.Message, string(failure.Reason))
	if failure.Code != "" {
		message = failure.Code + ": " + message
	}
	return &InstanceError{Class: class, Code: code, Message: message}
}
