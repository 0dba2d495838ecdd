package externalgrpc

import (
	"cmp"
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc/internal/wire"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// server translates between the wire and the adapter. A reply beside an error is dropped.
type server struct{ adapter *autoscaler.Adapter }

func (s server) refresh(ctx context.Context, _ *wire.Empty) (*wire.Empty, error) {
	return &wire.Empty{}, s.adapter.Refresh(ctx)
}

// cleanup leaves the adapter open, since the server outlives an autoscaler that restarts.
func (server) cleanup(context.Context, *wire.Empty) (*wire.Empty, error) { return &wire.Empty{}, nil }

func (s server) groups(ctx context.Context, _ *wire.Empty) (*wire.GroupsReply, error) {
	groups, err := s.adapter.Groups(ctx)
	reply := &wire.GroupsReply{}
	for _, group := range groups {
		reply.Groups = append(reply.Groups, wireGroup(group))
	}
	return reply, err
}

func (s server) groupForNode(ctx context.Context, request *wire.NodeRequest) (*wire.GroupReply, error) {
	group, _, err := s.adapter.GroupForNode(ctx, kubeNode(request.GetNode()))
	return &wire.GroupReply{Group: wireGroup(group)}, err
}

func (s server) targetSize(ctx context.Context, request *wire.GroupRequest) (*wire.TargetSizeReply, error) {
	size, err := s.adapter.TargetSize(ctx, request.GetId())
	return &wire.TargetSizeReply{TargetSize: wireSize(size)}, err
}

func (s server) instances(ctx context.Context, request *wire.GroupRequest) (*wire.InstancesReply, error) {
	instances, err := s.adapter.Instances(ctx, request.GetId())
	reply := &wire.InstancesReply{Instances: make([]*wire.Instance, len(instances))}
	for i, instance := range instances {
		status := &wire.Instance_Status{State: wire.Instance_State(instance.State)}
		if failure := instance.Error; failure != nil {
			status.Error = &wire.Instance_Error{Code: failure.Code, Message: text(failure.Message), Class: int32(failure.Class)}
		}
		reply.Instances[i] = &wire.Instance{Id: instance.ID, Status: status}
	}
	return reply, err
}

func (s server) template(ctx context.Context, request *wire.GroupRequest) (*wire.TemplateReply, error) {
	node, err := s.adapter.TemplateNode(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	encoded, err := node.Marshal()
	return &wire.TemplateReply{Node: encoded, LegacyNode: encoded}, err
}

func (s server) increase(ctx context.Context, request *wire.ResizeRequest) (*wire.Empty, error) {
	return &wire.Empty{}, s.adapter.IncreaseSize(ctx, request.GetId(), int(request.GetDelta()))
}

func (s server) decrease(ctx context.Context, request *wire.ResizeRequest) (*wire.Empty, error) {
	return &wire.Empty{}, s.adapter.DecreaseTargetSize(ctx, request.GetId(), int(request.GetDelta()))
}

func (s server) delete(ctx context.Context, request *wire.DeleteRequest) (*wire.Empty, error) {
	var nodes []*corev1.Node
	for _, node := range request.GetNodes() {
		nodes = append(nodes, kubeNode(node))
	}
	return &wire.Empty{}, s.adapter.DeleteNodes(ctx, request.GetId(), nodes)
}

// gpuLabel is asked once by each autoscaler process, in its first loop.
func (s server) gpuLabel(ctx context.Context, _ *wire.Empty) (*wire.GPULabelReply, error) {
	s.adapter.Restarted()
	return &wire.GPULabelReply{Label: s.adapter.GPULabel(ctx)}, nil
}

func (s server) gpuTypes(ctx context.Context, _ *wire.Empty) (*wire.GPUTypesReply, error) {
	types, err := s.adapter.GPUTypes(ctx)
	reply := &wire.GPUTypesReply{Types: map[string]*anypb.Any{}}
	for _, name := range types {
		reply.Types[name] = &anypb.Any{}
	}
	return reply, err
}

func (s server) nodePrice(ctx context.Context, request *wire.NodePriceRequest) (*wire.PriceReply, error) {
	start, end, err := period(request)
	if err != nil {
		return nil, err
	}
	price, err := s.adapter.NodePrice(ctx, kubeNode(request.GetNode()), start, end)
	return &wire.PriceReply{Price: price}, err
}

func (s server) podPrice(ctx context.Context, request *wire.PodPriceRequest) (*wire.PriceReply, error) {
	start, end, err := period(request)
	if err != nil {
		return nil, err
	}
	encoded := request.GetPod()
	if len(encoded) == 0 {
		encoded = request.GetLegacyPod()
	}
	var pod corev1.Pod
	if err := pod.Unmarshal(encoded); err != nil {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "the pod cannot be decoded: %v", err)
	}
	return &wire.PriceReply{Price: s.adapter.PodPrice(ctx, &pod, start, end)}, nil
}

type priceRequest interface {
	GetStart() *timestamppb.Timestamp
	GetEnd() *timestamppb.Timestamp
	GetLegacyStart() *timestamppb.Timestamp
	GetLegacyEnd() *timestamppb.Timestamp
}

func period(request priceRequest) (start, end time.Time, err error) {
	from, to := cmp.Or(request.GetStart(), request.GetLegacyStart()), cmp.Or(request.GetEnd(), request.GetLegacyEnd())
	if !from.IsValid() || !to.IsValid() {
		err = nodegroup.Errorf(nodegroup.ErrInvalid, "a price needs a start and an end")
	}
	return from.AsTime(), to.AsTime(), err
}

func wireGroup(group autoscaler.Group) *wire.Group {
	return &wire.Group{Id: group.ID, MinSize: wireSize(group.MinSize), MaxSize: wireSize(group.MaxSize), Debug: text(group.Debug)}
}

// wireSize keeps a maximum that stands for "no limit" from wrapping round.
func wireSize(size int) int32 { return int32(min(size, math.MaxInt32)) }

func kubeNode(node *wire.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.GetName(), Labels: node.GetLabels(), Annotations: node.GetAnnotations()},
		Spec:       corev1.NodeSpec{ProviderID: node.GetProviderId()},
	}
}
