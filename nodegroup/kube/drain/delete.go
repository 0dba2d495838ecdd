package drain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Delete drains the group's machines side by side, and then deletes them as
// [nodegroup.NodeGroupClient.DeleteNodes] does. Nothing is evicted if the deletion or one of the
// drains would be refused, and nothing is deleted unless every drain succeeds: there are then no
// results. A machine that stays is uncordoned. A dry run makes only the checks.
func (d *Drainer) Delete(ctx context.Context, group string, machines []nodegroup.Node, opts ...nodegroup.WriteOption) ([]nodegroup.Deletion, error) {
	refs := make([]nodegroup.NodeRef, len(machines))
	for i, machine := range machines {
		refs[i] = machine.Ref()
	}
	deletions, err := d.client.DeleteNodes(ctx, group, refs, append(slices.Clone(opts), nodegroup.DryRun())...)
	if err != nil {
		return nil, err
	}
	// The others are going anyway.
	var staying []nodegroup.Node
	for i, machine := range machines {
		if deletions[i].Outcome == nodegroup.OutcomeAccepted {
			staying = append(staying, machine)
		}
	}
	nodes, _, err := d.inspectAll(ctx, staying)
	if err != nil {
		return nil, err
	}
	if nodegroup.WriteOptionsOf(opts...).DryRun {
		return deletions, nil
	}

	if deletions, err = nil, d.drainAll(ctx, staying, nodes); err == nil {
		deletions, err = d.client.DeleteNodes(ctx, group, refs, opts...)
	}
	for i, machine := range machines {
		if node := nodes[machine.ID]; node != nil && err != nil && (deletions == nil || deletions[i].Outcome == nodegroup.OutcomeKept) {
			err = d.giveUp(ctx, node, err)
		}
	}
	return deletions, err
}

// drainAll drains the machines' Nodes, and adds those that register meanwhile to nodes.
func (d *Drainer) drainAll(ctx context.Context, machines []nodegroup.Node, nodes map[string]*corev1.Node) error {
	ctx, cancel := context.WithTimeout(ctx, d.options.Timeout)
	defer cancel()
	for todo := maps.Clone(nodes); len(todo) > 0; {
		if err := d.emptyAll(ctx, machines, todo); err != nil || len(machines) == 1 {
			return err
		}
		// While the slowest drain lasted, the evicted pods may have moved to one of the other
		// machines: one that has joined since, or that someone has uncordoned.
		if err := poll(ctx, findEvery, func() (err error) { todo, err = d.findAll(ctx, machines); return err }); err != nil {
			return err
		}
		for id, node := range todo {
			switch drained := nodes[id]; {
			case drained == nil || drained.UID != node.UID:
				nodes[id] = node
			case !node.Spec.Unschedulable:
				return uncordoned(node)
			default:
				delete(todo, id)
			}
		}
	}
	return nil
}

// emptyAll stops all the drains once one has failed.
func (d *Drainer) emptyAll(ctx context.Context, machines []nodegroup.Node, nodes map[string]*corev1.Node) (first error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Otherwise a pod could move to a Node that is about to go too.
	for _, node := range nodes {
		if err := poll(ctx, lookEvery, func() error { return d.cordon(ctx, node) }); err != nil {
			return err
		}
	}
	var drains sync.WaitGroup
	var failed sync.Once
	for _, machine := range machines {
		if node := nodes[machine.ID]; node != nil {
			drains.Go(func() {
				if err := d.empty(ctx, machine, node); err != nil {
					failed.Do(func() { first = err; cancel() })
				}
			})
		}
	}
	drains.Wait()
	return first
}

// Replace is [nodegroup.Replace] with [Drainer.BeforeDelete]. It buys nothing if the drain would
// be refused, returns once the new machine is ready, and uncordons an old one that stays.
func (d *Drainer) Replace(ctx context.Context, old nodegroup.Node, opts ...nodegroup.ReplaceOption) (nodegroup.Node, error) {
	if old.State != nodegroup.StateDeleting {
		if _, err := d.Pods(ctx, old); err != nil {
			return nodegroup.Node{}, err
		}
	}
	waited := false
	fresh, err := nodegroup.Replace(ctx, d.client, old.Group, old.Ref(), func(ctx context.Context, old, fresh nodegroup.Node) error {
		waited = fresh.ID != ""
		return d.BeforeDelete(ctx, old, fresh)
	}, opts...)
	if err == nil && waited {
		return fresh, nil
	} else if err == nil {
		// The old one went first.
		return fresh, d.WaitReady(ctx, fresh)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonTimeout)
	defer cancel()
	now, lookup := d.client.Locate(ctx, old.Ref())
	if now.State == nodegroup.StateDeleting || errors.Is(lookup, nodegroup.ErrNotFound) {
		return fresh, err
	}
	return fresh, withCordon(err, cmp.Or(old.Name, old.ID), d.Uncordon(ctx, old))
}
