// Package externalgrpc serves an [autoscaler.Adapter] to the stock Cluster Autoscaler,
// versions 1.32 to 1.37, run with --cloud-provider=externalgrpc.
package externalgrpc

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// ServiceName is the full name of the gRPC service.
const ServiceName = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider"

const (
	// replyTime is the most that is kept of a deadline for the answer to travel. A
	// call that times out tells the autoscaler nothing of what was done.
	replyTime = 500 * time.Millisecond
	// minWriteTime is the least in which a write is begun.
	minWriteTime = 250 * time.Millisecond
)

// Register adds the service to a gRPC server. Whoever can call it can delete machines,
// so listen on loopback or require client certificates.
func Register(registrar grpc.ServiceRegistrar, adapter *autoscaler.Adapter) {
	s := server{adapter}
	registrar.RegisterService(&grpc.ServiceDesc{
		ServiceName: ServiceName,
		Methods: []grpc.MethodDesc{
			method("Refresh", s.refresh),
			method("Cleanup", s.cleanup),
			method("NodeGroups", s.groups),
			method("NodeGroupForNode", s.groupForNode),
			method("NodeGroupTargetSize", s.targetSize),
			method("NodeGroupNodes", s.instances),
			method("NodeGroupTemplateNodeInfo", s.template),
			method("NodeGroupGetOptions", s.options),
			method("NodeGroupIncreaseSize", write(s.increase)),
			method("NodeGroupDecreaseTargetSize", write(s.decrease)),
			method("NodeGroupDeleteNodes", write(s.delete)),
			method("GPULabel", s.gpuLabel),
			method("GetAvailableGPUTypes", s.gpuTypes),
			method("PricingNodePrice", s.nodePrice),
			method("PricingPodPrice", s.podPrice),
		},
	}, nil)
}

type handler[Request, Reply any] func(context.Context, *Request) (*Reply, error)

func method[Request, Reply any](name string, handle handler[Request, Reply]) grpc.MethodDesc {
	info := &grpc.UnaryServerInfo{FullMethod: "/" + ServiceName + "/" + name}
	call := func(ctx context.Context, request any) (any, error) {
		if deadline, has := ctx.Deadline(); has {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(replyTime, time.Until(deadline)/5)))
			defer cancel()
		}
		reply, err := handle(ctx, request.(*Request))
		if err != nil {
			return nil, status.Error(codeOf(err), text(err.Error()))
		}
		return reply, nil
	}
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC fixes the order.
			request := new(Request)
			if err := decode(request); err != nil {
				return nil, err
			}
			if intercept == nil {
				return call(ctx, request)
			}
			return intercept(ctx, request, info, call)
		},
	}
}

// write refuses a call whose caller would be gone before the cloud could answer.
func write[Request, Reply any](handle handler[Request, Reply]) handler[Request, Reply] {
	return func(ctx context.Context, request *Request) (*Reply, error) {
		if deadline, has := ctx.Deadline(); has && time.Until(deadline) < minWriteTime {
			return nil, nodegroup.Errorf(nodegroup.ErrUnavailable, "not sent: the deadline is too near: raise the autoscaler's grpc_timeout")
		}
		return handle(ctx, request)
	}
}

// statusCodes is in order of precedence, for an error that joins several.
var statusCodes = []struct {
	kind error
	code codes.Code
}{
	{nodegroup.ErrOutcomeUnknown, codes.Unknown},
	{nodegroup.ErrNotFound, codes.NotFound},
	{nodegroup.ErrInvalid, codes.InvalidArgument},
	{nodegroup.ErrOutOfBounds, codes.OutOfRange},
	{nodegroup.ErrWouldRemoveNodes, codes.FailedPrecondition},
	{nodegroup.ErrNoCapacity, codes.ResourceExhausted},
	{nodegroup.ErrQuota, codes.ResourceExhausted},
	{nodegroup.ErrBusy, codes.Aborted},
	{nodegroup.ErrDenied, codes.PermissionDenied},
	{errors.ErrUnsupported, codes.Unimplemented},
}

func codeOf(err error) codes.Code {
	for _, known := range statusCodes {
		if errors.Is(err, known.kind) {
			return known.code
		}
	}
	return codes.Unavailable
}

// text makes a cloud's words fit a protobuf string. One bad byte would fail the whole reply.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
