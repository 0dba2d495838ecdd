package provider

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
)

// group is a [cloudprovider.NodeGroup].
type group struct {
	provider    *provider
	id          string
	description autoscaler.Group
}

func (g *group) described() autoscaler.Group {
	g.provider.mu.Lock()
	defer g.provider.mu.Unlock()
	return g.description
}

func (g *group) Id() string                   { return g.id } //nolint:revive // The interface spells it so.
func (g *group) MinSize(context.Context) int  { return g.described().MinSize }
func (g *group) MaxSize(context.Context) int  { return g.described().MaxSize }
func (g *group) Debug(context.Context) string { return g.described().Debug }

func (g *group) TargetSize(ctx context.Context) (int, error) {
	return g.provider.adapter.TargetSize(ctx, g.id)
}

func (g *group) IncreaseSize(ctx context.Context, delta int) error {
	return g.provider.adapter.IncreaseSize(ctx, g.id, delta)
}

// AtomicIncreaseSize is not offered: none of the clouds grants all or nothing.
func (*group) AtomicIncreaseSize(context.Context, int) error { return cloudprovider.ErrNotImplemented }

func (g *group) DecreaseTargetSize(ctx context.Context, delta int) error {
	return g.provider.adapter.DecreaseTargetSize(ctx, g.id, delta)
}

func (g *group) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.provider.adapter.DeleteNodes(ctx, g.id, nodes)
}

func (g *group) ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.provider.adapter.ForceDeleteNodes(ctx, g.id, nodes)
}

func (g *group) Nodes(ctx context.Context) ([]cloudprovider.Instance, error) {
	instances, err := g.provider.adapter.Instances(ctx, g.id)
	if err != nil {
		return nil, err
	}
	nodes := make([]cloudprovider.Instance, len(instances))
	for i, instance := range instances {
		status := &cloudprovider.InstanceStatus{State: cloudprovider.InstanceState(instance.State)}
		if failure := instance.Error; failure != nil {
			status.ErrorInfo = &cloudprovider.InstanceErrorInfo{
				ErrorClass: cloudprovider.InstanceErrorClass(failure.Class), ErrorCode: failure.Code, ErrorMessage: failure.Message,
			}
		}
		nodes[i] = cloudprovider.Instance{Id: instance.ID, Status: status}
	}
	return nodes, nil
}

func (g *group) TemplateNodeInfo(ctx context.Context) (*framework.NodeInfo, error) {
	node, err := g.provider.adapter.TemplateNode(ctx, g.id)
	if err != nil {
		return nil, optional(err)
	}
	return framework.NewNodeInfo(node, nil), nil
}

func (g *group) GetOptions(ctx context.Context, defaults config.NodeGroupAutoscalingOptions) (*config.NodeGroupAutoscalingOptions, error) {
	// No option is lost in process, so a group's own always hold. One that has gone has none.
	own, _, _ := g.provider.adapter.GroupOptions(ctx, g.id, autoscaler.GroupOptions{
		ScaleDownUtilizationThreshold: defaults.ScaleDownUtilizationThreshold, ScaleDownGPUUtilizationThreshold: defaults.ScaleDownGpuUtilizationThreshold,
		ScaleDownUnneededTime: defaults.ScaleDownUnneededTime, ScaleDownUnreadyTime: defaults.ScaleDownUnreadyTime,
		MaxNodeProvisionTime: defaults.MaxNodeProvisionTime, IgnoreDaemonSetsUtilization: defaults.IgnoreDaemonSetsUtilization,
	})
	defaults.ScaleDownUtilizationThreshold, defaults.ScaleDownGpuUtilizationThreshold = own.ScaleDownUtilizationThreshold, own.ScaleDownGPUUtilizationThreshold
	defaults.ScaleDownUnneededTime, defaults.ScaleDownUnreadyTime = own.ScaleDownUnneededTime, own.ScaleDownUnreadyTime
	defaults.MaxNodeProvisionTime, defaults.IgnoreDaemonSetsUtilization = own.MaxNodeProvisionTime, own.IgnoreDaemonSetsUtilization
	if change := g.provider.opts.GroupOptions; change != nil {
		change(g.id, &defaults)
	}
	return &defaults, nil
}

func (*group) Exist(context.Context) bool           { return true }
func (*group) Autoprovisioned(context.Context) bool { return false }
func (*group) Delete(context.Context) error         { return cloudprovider.ErrNotImplemented }

func (*group) Create(context.Context) (cloudprovider.NodeGroup, error) {
	return nil, cloudprovider.ErrAlreadyExist
}
