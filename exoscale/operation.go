package exoscale

import (
	"cmp"
	"context"
	"errors"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type operation struct {
	ref
	State   v3.OperationState  `json:"state"`
	Reason  v3.OperationReason `json:"reason"`
	Message string             `json:"message"`
}

func (o *operation) failed() bool {
	return o.State == v3.OperationStateFailure || o.State == v3.OperationStateTimeout
}

func (o *operation) failure() nodegroup.Failure {
	return nodegroup.Failure{Reason: reasonOf(o.Message), Code: cmp.Or(string(o.Reason), string(o.State)), Message: o.Message}
}

// refusals are the reasons of an operation that failed before it changed anything.
var refusals = map[v3.OperationReason]error{
	v3.OperationReasonBusy:        nodegroup.ErrBusy,
	v3.OperationReasonConflict:    nodegroup.ErrBusy,
	v3.OperationReasonForbidden:   nodegroup.ErrDenied,
	v3.OperationReasonIncorrect:   nodegroup.ErrInvalid,
	v3.OperationReasonNotFound:    nodegroup.ErrNotFound,
	v3.OperationReasonUnavailable: nodegroup.ErrUnavailable,
	v3.OperationReasonUnsupported: errors.ErrUnsupported,
}

// receipt reads the reply to a write. That is a 200 even if the write has failed.
func (a *api) receipt(reply []byte) (nodegroup.Receipt, error) {
	var op operation
	switch {
	case lenient.Unmarshal(reply, &op) != nil || op.ID == "":
		return nodegroup.Receipt{}, nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "the reply is not an operation")
	case op.State == v3.OperationStateSuccess:
		return nodegroup.Receipt{}, nil
	case op.failed():
		failure, kind := op.failure(), nodegroup.ErrOutcomeUnknown
		if op.State == v3.OperationStateFailure && op.Reason != v3.OperationReasonPartial {
			kind = cmp.Or(shortages[failure.Reason], refusals[op.Reason], kind)
		}
		return nodegroup.Receipt{}, &nodegroup.Error{Kind: kind, Code: failure.Code, Message: failure.Message}
	}
	return nodegroup.Receipt{Operation: func(ctx context.Context) (bool, nodegroup.Failure, error) {
		now, err := get[operation](ctx, a, "operation", op.ID)
		switch {
		case err != nil:
			return false, nodegroup.Failure{}, err
		case now.failed():
			return true, now.failure(), nil
		}
		return now.State == v3.OperationStateSuccess, nodegroup.Failure{}, nil
	}}, nil
}
