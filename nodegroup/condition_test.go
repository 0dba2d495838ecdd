package nodegroup_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEveryErrorHasALegalConditionReasonOfItsOwn(t *testing.T) {
	retryable := map[error]bool{
		nodegroup.ErrBusy: true, nodegroup.ErrThrottled: true, nodegroup.ErrUnavailable: true, nodegroup.ErrOutcomeUnknown: true,
		nodegroup.ErrNotFound: false, nodegroup.ErrOutOfBounds: false, nodegroup.ErrWouldRemoveNodes: false, nodegroup.ErrNoCapacity: false,
		nodegroup.ErrQuota: false, nodegroup.ErrDenied: false, nodegroup.ErrInvalid: false, errors.ErrUnsupported: false,
	}
	reasons := map[string]bool{nodegroup.ConditionReason(errors.New("not ours")): true}
	for kind, want := range retryable {
		err := fmt.Errorf("reconcile: %w", nodegroup.Errorf(kind, "why"))
		assert.Equal(t, want, nodegroup.Retryable(err), kind)
		reasons[nodegroup.ConditionReason(err)] = true
	}
	assert.Len(t, reasons, len(retryable)+1)
	for _, group := range []nodegroup.Group{{ReadOnly: "x"}, {CannotGrow: "x"}, {CannotShrink: "x"}, {CannotGrow: "x", CannotShrink: "y"}} {
		reason, message := group.Blocked()
		assert.Equal(t, "x", message)
		reasons[reason] = true
	}
	for reason := range reasons {
		condition := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: reason, LastTransitionTime: metav1.Now()}
		assert.Empty(t, validation.ValidateCondition(condition, nil))
	}
	assert.False(t, nodegroup.Retryable(nil))
}

func TestAWrapperCanReadAChangeAndItsOptions(t *testing.T) {
	delta, relative := nodegroup.By(-2).Delta()
	assert.Equal(t, []any{-2, true, 3, "by -2"}, []any{delta, relative, nodegroup.By(-2).Target(5), nodegroup.By(-2).String()})
	_, relative = nodegroup.To(7).Delta()
	assert.Equal(t, []any{false, 7, "to 7"}, []any{relative, nodegroup.To(7).Target(5), nodegroup.To(7).String()})
	assert.Equal(t, nodegroup.WriteOptions{DryRun: true, Order: "job"}, nodegroup.WriteOptionsOf(nodegroup.DryRun(), nodegroup.ForOrder("job")))
}

func TestTheObserverIsAroundEachCall(t *testing.T) {
	type span struct{}
	var calls []string
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "g", MaxSize: 1}}}).Client(nodegroup.WithObserver(nodegroup.Observer{
		Call: func(ctx context.Context, call nodegroup.Call) (context.Context, func(error)) {
			return ctx, func(err error) {
				calls = append(calls, fmt.Sprint(ctx.Value(span{}), " ", call.Op, " ", call.Group, " ", nodegroup.ConditionReason(err)))
			}
		},
	}))
	require.NoError(t, err)
	ctx := context.WithValue(t.Context(), span{}, "parent")
	_, _ = client.Resize(ctx, "g", nodegroup.By(1))
	_, _ = client.Resize(ctx, "g", nodegroup.By(1))
	_, _ = client.Nodes(ctx, "typo")
	assert.Equal(t, []string{"parent resize g ", "parent resize g OutOfBounds", "parent list nodes of typo NotFound"}, calls)
}
