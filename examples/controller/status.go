package main

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// report saves the pool's status. failure is why its last step failed, or nil.
func (r *reconciler) report(ctx context.Context, pool *NodePool, failure error) error {
	set := func(kind string, holds bool, reason, message string) {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: pool.Generation}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&pool.Status.Conditions, condition)
	}
	status := &pool.Status
	group, members, err := r.observe(ctx, pool.Name)
	if err == nil {
		status.Replicas, status.ReadyReplicas = group.TargetSize, 0
		for _, m := range members {
			if m.ready() {
				status.ReadyReplicas++
			}
		}
		reason, message := group.Blocked()
		set("Blocked", reason != "", cmp.Or(reason, "CanChange"), message)
	}

	count := fmt.Sprintf("%d of %d nodes are ready", status.ReadyReplicas, pool.Spec.Replicas)
	switch failure = cmp.Or(failure, err); {
	case failure != nil:
		set("Ready", false, nodegroup.ConditionReason(failure), failure.Error())
	case status.Replacing != "":
		set("Ready", false, "Replacing", count)
	case status.Replicas != pool.Spec.Replicas || status.ReadyReplicas != pool.Spec.Replicas:
		set("Ready", false, "Scaling", count)
	default:
		set("Ready", true, "AllReady", count)
	}

	// The spec may have been edited during a long step. The status is this controller's alone.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var latest NodePool
		if err := r.cluster.Get(ctx, client.ObjectKeyFromObject(pool), &latest); err != nil {
			return err
		}
		latest.Status = *status
		return r.cluster.Status().Update(ctx, &latest)
	})
}
