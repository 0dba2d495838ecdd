package drain

import (
	"cmp"
	"context"
	"errors"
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
	nodes, err := d.findAll(ctx, machines)
	if err != nil {
		return nil, err
	}
	for i, machine := range machines {
		if deletions[i].Outcome != nodegroup.OutcomeAccepted {
			// It is going anyway.
			delete(nodes, machine.ID)
		} else if node := nodes[machine.ID]; node != nil {
			pods, err := d.podsOn(ctx, node)
			if err = cmp.Or(err, d.refusal(node, pods)); err != nil {
				return nil, err
			}
		}
	}
	if nodegroup.WriteOptionsOf(opts...).DryRun {
		return deletions, nil
	}

	if deletions, err = nil, d.emptyAll(ctx, machines, nodes); err == nil {
		deletions, err = d.client.DeleteNodes(ctx, group, refs, opts...)
	}
	for i, machine := range machines {
		if node := nodes[machine.ID]; node != nil && err != nil && (deletions == nil || deletions[i].Outcome == nodegroup.OutcomeKept) {
			err = d.giveUp(ctx, node, err)
		}
	}
	return deletions, err
}

// emptyAll stops all the drains once one has failed.
func (d *Drainer) emptyAll(ctx context.Context, machines []nodegroup.Node, nodes map[string]*corev1.Node) (first error) {
	ctx, cancel := context.WithTimeout(ctx, d.options.Timeout)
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
	fresh, err := nodegroup.Replace(ctx, d.client, old.Group, old.Ref(), d.BeforeDelete, opts...)
	if err == nil {
		// If the old one went first, nothing has waited yet.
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
