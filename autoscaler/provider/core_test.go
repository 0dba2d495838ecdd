package provider_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	autoscalingcontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	coretest "sigs.k8s.io/cluster-autoscaler/pkg/core/test"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/price"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	processorstest "sigs.k8s.io/cluster-autoscaler/pkg/processors/test"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/nodegroupkit/nodegroupkit/autoscaler/provider"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

const provisionTime = 15 * time.Minute

// core is the autoscaler's own cluster state, orchestrator and price expander over a provider.
type core struct {
	t        *testing.T
	client   nodegroup.NodeGroupClient
	provider cloudprovider.CloudProvider

	context      *autoscalingcontext.AutoscalingContext
	state        *clusterstate.ClusterStateRegistry
	orchestrator *orchestrator.ScaleUpOrchestrator
	// nodes are the cluster's, and now is the autoscaler's clock.
	nodes []*corev1.Node
	now   time.Time
}

func newCore(t *testing.T, client nodegroup.NodeGroupClient) *core {
	p := provider.New(client, provider.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { require.NoError(t, p.Cleanup(context.Background())) })
	options := config.AutoscalingOptions{
		EstimatorName: estimator.BinpackingEstimatorName, MaxNodeGroupBinpackingDuration: time.Minute, MaxBinpackingTime: time.Minute,
		NodeGroupDefaults: config.NodeGroupAutoscalingOptions{MaxNodeProvisionTime: provisionTime, MaxNodeStartupTime: provisionTime},
	}
	processors, templates := processorstest.NewTestProcessors(options)
	listers := kubeutil.NewListerRegistry(nil, nil, kubeutil.NewTestPodLister(nil), nil, nil, nil, nil, nil, nil)
	autoscaling, err := coretest.NewScaleTestAutoscalingContext(options, kubefake.NewClientset(), listers, p, nil, nil, templates)
	require.NoError(t, err)
	autoscaling.ExpanderStrategy = first{price.NewFilter(p, price.NewSimplePreferredNodeProvider(kubeutil.NewTestNodeLister(nil)), price.SimpleNodeUnfitness)}

	c := &core{t: t, client: client, provider: p, context: &autoscaling, orchestrator: orchestrator.New(), now: time.Now()}
	c.state = clusterstate.NewNotifiedClusterStateRegistry(p, autoscaling.LogRecorder, coretest.NewBackoff(), processors.NodeGroupConfigProcessor, templates,
		clusterstate.WithScaleStateNotifier(processors.ScaleStateNotifier),
		clusterstate.WithConfig(clusterstate.ClusterStateRegistryConfig{OkTotalUnreadyCount: 10}))
	estimators, err := estimator.NewEstimatorBuilder(options.EstimatorName, estimator.NewThresholdBasedEstimationLimiter(nil), estimator.NewDecreasingPodOrderer(), nil, false)
	require.NoError(t, err)
	quotas := resourcequotas.NewTrackerFactory(resourcequotas.TrackerOptions{
		QuotaProvider: resourcequotas.NewCloudQuotasProvider(p), CustomResourcesProcessor: processors.CustomResourcesProcessor,
	})
	c.orchestrator.Initialize(c.context, processors, c.state, estimators, taints.TaintConfig{}, quotas)
	return c
}

// first is the strategy of taking the first option that a filter leaves.
type first struct{ expander.Filter }

func (f first) BestOption(ctx context.Context, options []expander.Option, infos map[string]*framework.NodeInfo) *expander.Option {
	if best := f.BestOptions(ctx, options, infos); len(best) > 0 {
		return &best[0]
	}
	return nil
}

// loop is the start of one of the autoscaler's loops, on the cloud as it is now.
func (c *core) loop() {
	ctx := c.t.Context()
	require.NoError(c.t, c.client.Refresh(ctx))
	require.NoError(c.t, c.provider.Refresh(ctx))
	require.NoError(c.t, c.context.ClusterSnapshot.SetClusterState(ctx, c.nodes, nil, nil, nil))
	require.NoError(c.t, c.context.TemplateNodeInfoRegistry.Recompute(ctx, c.context, c.nodes, nil, taints.TaintConfig{}, c.now))
	for _, group := range c.provider.NodeGroups(ctx) {
		c.state.InvalidateNodeInstancesCacheEntry(ctx, group)
	}
	require.NoError(c.t, c.state.UpdateNodes(ctx, c.nodes, c.now))
}

// scaleUp returns by how much each group was raised for the pods.
func (c *core) scaleUp(pods ...*corev1.Pod) map[string]int {
	result, err := c.orchestrator.ScaleUp(c.t.Context(), pods, c.nodes, nil, c.context.TemplateNodeInfoRegistry.GetNodeInfos(), false)
	require.NoError(c.t, err)
	raised := map[string]int{}
	if result.Result == status.ScaleUpSuccessful {
		for _, info := range result.ScaleUpInfos {
			raised[info.Group.Id()] = info.NewSize - info.CurrentSize
		}
	}
	return raised
}

// register makes a Node of each of the group's running machines.
func (c *core) register(group string) {
	machines, err := c.client.Nodes(c.t.Context(), group)
	require.NoError(c.t, err)
	template, err := c.client.Template(c.t.Context(), group)
	require.NoError(c.t, err)
	for _, machine := range machines {
		node := kube.Node(machine.Name, template)
		node.Spec.ProviderID = machine.ProviderID
		c.nodes = append(c.nodes, node)
	}
}

func (c *core) group(id string) cloudprovider.NodeGroup {
	group := cloudprovider.NodeGroupListToMapById(c.provider.NodeGroups(c.t.Context()))[id]
	require.NotNil(c.t, group)
	return group
}

// target is the group's target at the cloud.
func (c *core) target(group string) int {
	require.NoError(c.t, c.client.Refresh(c.t.Context()))
	found, err := c.client.Group(c.t.Context(), group)
	require.NoError(c.t, err)
	return found.TargetSize
}

// awaitTarget waits for slots to be given up, which is done in the background.
func (c *core) awaitTarget(group string, want int) {
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		assert.Equal(t, want, c.target(group))
	}, 30*time.Second, 10*time.Millisecond)
}

// pods returns n pods that each ask for these resources, as names and quantities.
func pods(n int, requests map[corev1.ResourceName]string) []*corev1.Pod {
	list := corev1.ResourceList{}
	for name, amount := range requests {
		list[name] = resource.MustParse(amount)
	}
	var all []*corev1.Pod
	for i := range n {
		name := fmt.Sprint("pod-", i)
		all = append(all, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default", UID: types.UID(name)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list}}}},
		})
	}
	return all
}
