// Package provider is a Cluster Autoscaler cloud provider over any
// [nodegroup.NodeGroupClient], for a build of the autoscaler of your own. The stock
// autoscaler needs none of it: see package externalgrpc.
//
// It is a module of its own because the autoscaler's brings in most of Kubernetes.
package provider

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	autoscalererrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/gpu"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// cleanupTimeout is how long Cleanup waits for slots that are being given up.
const cleanupTimeout = 20 * time.Second

// Options configure a provider. The zero value is ready to use.
type Options struct {
	// Name is the provider's name. The default is "nodegroupkit".
	Name string
	// GPULabel is [autoscaler.Options.GPULabel].
	GPULabel string
	// Logger defaults to klog, the autoscaler's own log.
	Logger *slog.Logger
	// Limits are the cluster's limits on cores, memory and GPUs, which the autoscaler
	// hands to a provider's builder. The default is none.
	Limits *cloudprovider.ResourceLimiter
	// GroupOptions, if not nil, may change the options of the group with this ID. They
	// start as the autoscaler's defaults. It is called often, and concurrently.
	GroupOptions func(group string, options *config.NodeGroupAutoscalingOptions)
}

type provider struct {
	adapter *autoscaler.Adapter
	opts    Options

	// mu guards groups, and the description in each.
	mu sync.Mutex
	// groups holds one value for each group, because the autoscaler keys maps by them.
	groups map[string]*group
}

// New returns a provider of the client's autoscaled groups. It sends nothing. It polls
// the cloud while the autoscaler calls it, until Cleanup.
func New(client nodegroup.NodeGroupClient, opts Options) cloudprovider.CloudProvider {
	if opts.Logger == nil {
		opts.Logger = slog.New(logr.ToSlogHandler(klog.Background()))
	}
	opts.Name = cmp.Or(opts.Name, "nodegroupkit")
	opts.Limits = cmp.Or(opts.Limits, cloudprovider.NewResourceLimiter(nil, nil))
	adapter := autoscaler.New(client, autoscaler.Options{GPULabel: opts.GPULabel, Logger: opts.Logger})
	return &provider{adapter: adapter, opts: opts, groups: map[string]*group{}}
}

func (p *provider) Name() string { return p.opts.Name }

func (p *provider) Refresh(ctx context.Context) error { return p.adapter.Refresh(ctx) }

func (p *provider) Cleanup(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	p.adapter.Close(ctx)
	return nil
}

func (p *provider) NodeGroups(ctx context.Context) []cloudprovider.NodeGroup {
	// This fails only if no cloud has ever answered, and then Refresh has ended the loop.
	described, _ := p.adapter.Groups(ctx)
	groups, kept := make([]cloudprovider.NodeGroup, len(described)), make(map[string]*group, len(described))
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, description := range described {
		g := p.group(description)
		groups[i], kept[g.id] = g, g
	}
	p.groups = kept
	return groups
}

func (p *provider) NodeGroupForNode(ctx context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	description, found, err := p.adapter.GroupForNode(ctx, node)
	if !found {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.group(description), nil
}

// group returns the one value for the group, brought up to date. p.mu is held.
func (p *provider) group(description autoscaler.Group) *group {
	g := p.groups[description.ID]
	if g == nil {
		g = &group{provider: p, id: description.ID}
		p.groups[g.id] = g
	}
	g.description = description
	return g
}

func (p *provider) HasInstance(ctx context.Context, node *corev1.Node) (bool, error) {
	has, err := p.adapter.HasInstance(ctx, node)
	return has || err != nil, optional(err)
}

// optional returns the very error that the autoscaler compares with for "cannot tell".
func optional(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return cloudprovider.ErrNotImplemented
	}
	return err
}

func (p *provider) GetResourceLimiter(context.Context) (*cloudprovider.ResourceLimiter, error) {
	return p.opts.Limits, nil
}

func (p *provider) GPULabel(ctx context.Context) string { return p.adapter.GPULabel(ctx) }

func (p *provider) GetAvailableGPUTypes(ctx context.Context) map[string]struct{} {
	// It fails only as NodeGroups does.
	names, _ := p.adapter.GPUTypes(ctx)
	types := make(map[string]struct{}, len(names))
	for _, name := range names {
		types[name] = struct{}{}
	}
	return types
}

func (p *provider) GetNodeGpuConfig(ctx context.Context, node *corev1.Node) *cloudprovider.GpuConfig {
	return gpu.GetNodeGPUFromCloudProvider(ctx, p, node)
}

// Pricing never fails, because the price expander goes on to use the model regardless.
func (p *provider) Pricing(context.Context) (cloudprovider.PricingModel, autoscalererrors.AutoscalerError) {
	return pricing{p.adapter}, nil
}

type pricing struct{ adapter *autoscaler.Adapter }

func (p pricing) NodePrice(ctx context.Context, node *corev1.Node, start, end time.Time) (float64, error) {
	return p.adapter.NodePrice(ctx, node, start, end)
}

func (p pricing) PodPrice(ctx context.Context, pod *corev1.Pod, start, end time.Time) (float64, error) {
	return p.adapter.PodPrice(ctx, pod, start, end), nil
}

// Groups are never made or deleted, only resized.

func (*provider) GetAvailableMachineTypes(context.Context) ([]string, error) {
	return nil, cloudprovider.ErrNotImplemented
}

func (*provider) NewNodeGroup(context.Context, string, map[string]string, map[string]string, []corev1.Taint, map[string]resource.Quantity) (cloudprovider.NodeGroup, error) {
	return nil, cloudprovider.ErrNotImplemented
}
