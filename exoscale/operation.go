package exoscale

import (
	"cmp"
	"context"
	"errors"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func failed(op v3.Operation) bool {
	return op.State == v3.OperationStateFailure || op.State == v3.OperationStateTimeout
}

func failureOf(op v3.Operation) nodegroup.Failure {
	return nodegroup.Failure{Reason: reasonOf(op.Message), Code: cmp.Or(string(op.Reason), string(op.State)), Message: op.Message}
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

// write sends a change, and reads the reply. That is a 200 even if the change has failed.
func (a *api) write(ctx context.Context, name string, replay transport.Replay, call func(context.Context) (*v3.Operation, error)) (nodegroup.Receipt, error) {
	op, err := send(ctx, name, replay, call, func(op *v3.Operation) bool { return op.ID != "" })
	switch {
	case err != nil:
		return nodegroup.Receipt{}, err
	case op.State == v3.OperationStateSuccess:
		return nodegroup.Receipt{}, nil
	case failed(op):
		failure, kind := failureOf(op), nodegroup.ErrOutcomeUnknown
		if op.State == v3.OperationStateFailure && op.Reason != v3.OperationReasonPartial {
			kind = cmp.Or(shortages[failure.Reason], refusals[op.Reason], kind)
		}
		return nodegroup.Receipt{}, &nodegroup.Error{Kind: kind, Code: failure.Code, Message: failure.Message}
	}
	return nodegroup.Receipt{Operation: func(ctx context.Context) (bool, nodegroup.Failure, error) {
		now, err := get(ctx, "get-operation", a.sdk.GetOperation, op.ID, func(op *v3.Operation) v3.UUID { return op.ID })
		switch {
		case err != nil:
			return false, nodegroup.Failure{}, err
		case failed(now):
			return true, failureOf(now), nil
		}
		return now.State == v3.OperationStateSuccess, nodegroup.Failure{}, nil
	}}, nil
}
