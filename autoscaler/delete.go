package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// DeleteNodes deletes the machines behind the Nodes, and lowers the target by one
// for each. A Node that the autoscaler made up for an instance has not been drained,
// so it never costs a machine that may be a real Node. Nodes are known from
// [Adapter.GroupForNode], which must be asked about each after every [Adapter.Refresh].
//
// It succeeds if any of the nodes goes or may go, and logs the others, because an error
// makes the autoscaler put pods back on all of them.
func (a *Adapter) DeleteNodes(ctx context.Context, group string, nodes []*corev1.Node) error {
	return a.deleteNodes(ctx, group, nodes)
}

// ForceDeleteNodes is [Adapter.DeleteNodes] without regard to the group's minimum.
func (a *Adapter) ForceDeleteNodes(ctx context.Context, group string, nodes []*corev1.Node) error {
	return a.deleteNodes(ctx, group, nodes, nodegroup.IgnoreMinimum())
}

// deletion is one call's nodes, sorted by the way in which they go.
type deletion struct {
	// refs name machines to delete now, and spare holds the IDs of nodes that never ran.
	refs  []nodegroup.NodeRef
	spare []string
	// anonymous names machines that have no provider ID to compare with a Node's.
	anonymous []nodegroup.NodeRef
	// gone counts the nodes that are gone or may be going, and kept says why others are not.
	gone int
	kept []error
}

func (a *Adapter) deleteNodes(ctx context.Context, group string, nodes []*corev1.Node, opts ...nodegroup.WriteOption) error {
	g, err := a.group(ctx, group)
	if err != nil {
		return err
	}
	d, err := a.sortOut(g, nodes)
	if err != nil {
		return err
	}
	a.confirmAnonymous(ctx, g, d, opts)
	if len(d.refs) > 0 {
		gone, err := a.delete(ctx, g, d.refs, opts...)
		d.gone, d.kept = d.gone+gone, append(d.kept, err)
	}
	if len(d.spare) > 0 && ctx.Err() == nil {
		a.withdraw(g, d.spare)
		d.gone += len(d.spare)
	} else if len(d.spare) > 0 {
		d.kept = append(d.kept, nodegroup.Errorf(nodegroup.ErrUnavailable, "the caller gave up"))
	}
	if err = errors.Join(d.kept...); err != nil && d.gone > 0 {
		a.log.Warn("some nodes may not have been deleted", "group", g.id, "groupName", g.name.Load(), "deleted", d.gone, "asked", len(nodes), "error", err)
		return nil
	}
	return err
}

// sortOut decides what becomes of each node. An error refuses the whole call.
func (a *Adapter) sortOut(g *group, nodes []*corev1.Node) (*deletion, error) {
	d := &deletion{}
	var undrained []*corev1.Node
	for _, node := range nodes {
		if _, is := madeUp(node); is {
			undrained = append(undrained, node)
		} else if isModel(node) {
			// It may carry the provider ID of the live node that it was copied from.
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "node %q is simulated", node.Name)
		} else {
			d.refs = append(d.refs, kube.Ref(node))
		}
	}
	if len(undrained) == 0 {
		return d, nil
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	a.update(g)
	// The target that the autoscaler is told falls with each refused instance.
	defer a.describe(g)
	newestStranger := sync.OnceValue(func() time.Time { return a.newestStranger(a.snapshot) })
	for _, node := range undrained {
		id, _ := madeUp(node)
		m, given := a.given.get(id)
		if given && m.group != g.id {
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "instance %q belongs to group %s", id, m.group)
		}
		current := g.node(cmp.Or(m.id, id))
		failed := node.Annotations[madeUpAnnotation] == "create-error"
		switch {
		case current == nil || current.State == nodegroup.StateDeleting:
			g.dropRefused(id)
			d.gone++
		case a.expendable(*current):
			d.spare = append(d.spare, current.ID)
		case a.loop == 0:
			// The autoscaler's lookups of this loop went to an earlier process.
			d.keep(id, "it is not known yet which machines are Nodes")
		case a.mayBeNode(*current):
			d.keep(id, "it is a Node, or has the name, ID or address of one")
		case newestStranger().Add(maxSkew).After(current.Created) && !newestStranger().IsZero():
			d.keep(id, "a Node that is no older has no known machine, and may be this one")
		case failed || !given || a.instance(*current).ID != id:
			d.keep(id, "it has changed since the autoscaler was told of it")
		case current.ProviderID == "":
			d.anonymous = append(d.anonymous, current.Ref())
		default:
			d.refs = append(d.refs, current.Ref())
		}
	}
	return d, nil
}

func (d *deletion) keep(id, reason string) {
	d.kept = append(d.kept, nodegroup.Errorf(nodegroup.ErrWouldRemoveNodes, "instance %q is not deleted without a drain: %s", id, reason))
}

// confirmAnonymous reads afresh whether the machines still have no provider ID. One
// that has just got it may be a Node that the snapshot cannot tell from a foreign one.
func (a *Adapter) confirmAnonymous(ctx context.Context, g *group, d *deletion, opts []nodegroup.WriteOption) {
	if len(d.anonymous) == 0 {
		return
	}
	found, err := a.client.DeleteNodes(ctx, g.id, d.anonymous, append(slices.Clip(opts), nodegroup.DryRun())...)
	if err != nil {
		d.kept = append(d.kept, err)
		return
	}
	for _, deletion := range found {
		if deletion.Node.ProviderID == "" {
			d.refs = append(d.refs, deletion.Ref)
		} else {
			d.keep(deletion.Ref.ID, "it has just got a provider ID")
		}
	}
}

// delete is the client's DeleteNodes. It returns how many of the nodes are gone or may be going.
func (a *Adapter) delete(ctx context.Context, g *group, refs []nodegroup.NodeRef, opts ...nodegroup.WriteOption) (gone int, _ error) {
	deletions, err := a.client.DeleteNodes(ctx, g.id, refs, opts...)
	for _, deletion := range deletions {
		// If a delete in doubt came to nothing, the autoscaler asks again in a few minutes.
		if deletion.Outcome != nodegroup.OutcomeKept {
			gone++
		}
	}
	return gone, err
}
