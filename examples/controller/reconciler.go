package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

type reconciler struct {
	cluster  client.Client
	cloud    nodegroup.NodeGroupClient
	drainer  *drain.Drainer
	interval time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var pool NodePool
	if err := r.cluster.Get(ctx, request.NamespacedName, &pool); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	group, members, err := r.observe(ctx, pool.Name)
	if err == nil {
		err = r.step(ctx, &pool, group, members)
	}
	again := r.interval
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "the pool cannot move on")
		if !nodegroup.Retryable(err) {
			again *= 6 // A shortage or a refusal lasts.
		}
	}
	return ctrl.Result{RequeueAfter: again}, r.report(ctx, &pool, err)
}

// step makes one change. It counts by the target, which has every machine that was ordered,
// whether or not the cloud lists it yet.
func (r *reconciler) step(ctx context.Context, pool *NodePool, group nodegroup.Group, members []member) error {
	failed := slices.IndexFunc(members, func(m member) bool { return m.State == nodegroup.StateFailed })
	sick := slices.IndexFunc(members, func(m member) bool { return m.unreadyFor(pool.Spec.UnreadySeconds) })
	switch {
	case pool.Status.Replacing != "":
		return r.replace(ctx, pool, group)
	case failed >= 0:
		// It may have come up since it was listed, and would then need a drain.
		_, err := r.cloud.DeleteNodes(ctx, pool.Name, []nodegroup.NodeRef{members[failed].Ref()}, nodegroup.OnlyNeverBooted())
		return cmp.Or(err, members[failed].Failure.Err())
	case group.TargetSize < pool.Spec.Replicas:
		_, err := r.cloud.Resize(ctx, pool.Name, nodegroup.To(pool.Spec.Replicas))
		return err
	case group.TargetSize > pool.Spec.Replicas && len(members) > 0:
		return r.remove(ctx, pool, slices.MinFunc(members, byUsefulness).Node)
	case sick >= 0:
		pool.Status.Replacing = members[sick].ID
		if err := r.report(ctx, pool, nil); err != nil {
			return err
		}
		return r.replace(ctx, pool, group)
	}
	return nil
}

// replace goes on where the last call was, in any process.
func (r *reconciler) replace(ctx context.Context, pool *NodePool, group nodegroup.Group) error {
	old := nodegroup.Node{ID: pool.Status.Replacing, Group: group.ID}
	_, err := nodegroup.Replace(ctx, r.cloud, group.ID, old.Ref(), r.drainer.BeforeDelete)
	if nodegroup.Retryable(err) || ctx.Err() != nil {
		return err
	}
	// If a failure leaves a machine too many, the next step removes the least useful.
	if pool.Status.Replacing = ""; err != nil {
		return errors.Join(err, r.drainer.Uncordon(ctx, old))
	}
	return nil
}

// remove deletes one machine of a pool that has too many.
func (r *reconciler) remove(ctx context.Context, pool *NodePool, machine nodegroup.Node) error {
	refs := []nodegroup.NodeRef{machine.Ref()}
	if machine.State != nodegroup.StateRunning {
		_, err := r.cloud.DeleteNodes(ctx, pool.Name, refs, nodegroup.OnlyNeverBooted())
		return err
	}
	// Nothing is drained that would then have to stay.
	if _, err := r.cloud.DeleteNodes(ctx, pool.Name, refs, nodegroup.DryRun()); err != nil {
		return err
	}
	if err := r.drainer.Drain(ctx, machine); err != nil {
		return err
	}
	// A drain can take minutes, in which the pool may be edited, or lose another machine.
	surplus, err := r.hasSurplus(ctx, pool)
	if surplus {
		_, err = r.cloud.DeleteNodes(ctx, pool.Name, refs)
	}
	if !surplus || err != nil && !errors.Is(err, nodegroup.ErrOutcomeUnknown) {
		return errors.Join(err, r.drainer.Uncordon(ctx, machine))
	}
	return err
}

func (r *reconciler) hasSurplus(ctx context.Context, pool *NodePool) (bool, error) {
	if err := cmp.Or(r.cloud.Refresh(ctx), r.cluster.Get(ctx, client.ObjectKeyFromObject(pool), pool)); err != nil {
		return false, err
	}
	group, err := r.cloud.Group(ctx, pool.Name)
	return err == nil && group.Err == nil && group.TargetSize > pool.Spec.Replicas, cmp.Or(err, group.Err)
}
