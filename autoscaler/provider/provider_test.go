package provider_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/customresources"

	"github.com/nodegroupkit/nodegroupkit/autoscaler/provider"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

type requests = map[corev1.ResourceName]string

var wholeNode = requests{"cpu": "1500m"}

func priced(name string, perHour float64, currency string) fake.Group {
	return fake.Group{Name: name, MaxSize: 10, Price: nodegroup.Price{PerHour: perHour, Currency: currency}}
}

func open(t *testing.T, config fake.Config) (*fake.Cloud, *nodegroup.Client) {
	cloud := fake.New(config)
	client, err := cloud.Client(nodegroup.WithSnapshotAge(time.Hour, time.Hour))
	require.NoError(t, err)
	return cloud, client
}

func TestCheapestGroupGrowsFromZero(t *testing.T) {
	_, client := open(t, fake.Config{Groups: []fake.Group{priced("pool", 2, "EUR"), priced("pool-1", 1, "EUR"), priced("pool-2", 3, "EUR")}})
	c := newCore(t, client)
	c.loop()
	assert.Equal(t, map[string]int{"pool-1": 3}, c.scaleUp(pods(3, wholeNode)...))
	assert.Equal(t, 3, c.target("pool-1"))

	c.loop()
	upcoming, _ := c.state.GetUpcomingNodes(t.Context())
	assert.Equal(t, map[string]int{"pool-1": 3}, upcoming)

	c.register("pool-1")
	c.loop()
	assert.Empty(t, c.state.GetUnregisteredNodes())
	assert.False(t, c.state.IsNodeGroupScalingUp(t.Context(), "pool-1"))
	assert.Equal(t, map[string]int{"pool-1": 1}, c.scaleUp(pods(1, wholeNode)...), "a copy of a live node is priced too")
}

func TestSoldOutGroupIsGivenUpForAnotherCloud(t *testing.T) {
	for name, shortage := range map[string]fake.Shortage{"failed machines": fake.FailedMachines, "failed slots": fake.FailedSlots} {
		t.Run(name, func(t *testing.T) {
			cheap := priced("cheap", 1, "EUR")
			cheap.Size = 1
			near, nearClient := open(t, fake.Config{Name: "near", Shortage: shortage, Groups: []fake.Group{cheap}})
			_, farClient := open(t, fake.Config{Name: "far", Groups: []fake.Group{priced("dear", 2, "EUR")}})
			client, err := multi.New(multi.Member{Client: nearClient}, multi.Member{Client: farClient})
			require.NoError(t, err)
			near.SetStock("cheap", 0)
			c := newCore(t, client)
			c.register("cheap")
			c.loop()
			require.Equal(t, map[string]int{"cheap": 2}, c.scaleUp(pods(2, wholeNode)...))

			c.loop()
			backoff := c.state.BackoffStatusForNodeGroup(t.Context(), c.group("cheap"), c.now)
			assert.True(t, backoff.IsBackedOff)
			assert.Equal(t, cloudprovider.OutOfResourcesErrorClass, backoff.ErrorInfo.ErrorClass)
			failed := c.state.GetCreatedNodesWithErrors()["cheap"]
			require.Len(t, failed, 2)
			require.NoError(t, c.group("cheap").DeleteNodes(t.Context(), failed))

			c.loop()
			assert.Equal(t, map[string]int{"dear": 2}, c.scaleUp(pods(2, wholeNode)...))
			c.awaitTarget("cheap", 1)
			assert.Empty(t, near.Deleted())
		})
	}
}

func TestPriceInAnotherCurrencyNeverWins(t *testing.T) {
	_, client := open(t, fake.Config{Groups: []fake.Group{priced("a", 3, "EUR"), priced("b", 2, "EUR"), priced("c", 1, "USD")}})
	c := newCore(t, client)
	c.loop()
	assert.Equal(t, map[string]int{"b": 1}, c.scaleUp(pods(1, wholeNode)...))
}

func TestTemplateDecidesWhatFits(t *testing.T) {
	plain, special := priced("plain", 1, "EUR"), priced("special", 5, "EUR")
	special.Template = nodegroup.Template{
		InstanceType: "big-gpu", Zone: "z1",
		Capacity: nodegroup.Resources{Memory: 16 << 30, Disk: 200 << 30, GPUs: 1}, Reserved: nodegroup.Resources{Memory: 1536 << 20},
		Taints: []nodegroup.Taint{{Key: "gpu", Effect: "NoSchedule"}},
	}
	bought := map[string]int{"special": 1}
	for name, test := range map[string]struct {
		requests   requests
		selector   map[string]string
		intolerant bool
		want       map[string]int
	}{
		"scratch disk":                {requests: requests{"ephemeral-storage": "100Gi"}, want: bought},
		"instance type and zone":      {selector: map[string]string{corev1.LabelInstanceTypeStable: "big-gpu", corev1.LabelTopologyZone: "z1"}, want: bought},
		"a GPU":                       {requests: requests{"nvidia.com/gpu": "1"}, want: bought},
		"allocatable memory":          {requests: requests{"memory": "14Gi"}, want: bought},
		"memory that is reserved":     {requests: requests{"memory": "15Gi"}, want: map[string]int{}},
		"a taint that it cannot bear": {requests: requests{"nvidia.com/gpu": "1"}, intolerant: true, want: map[string]int{}},
	} {
		t.Run(name, func(t *testing.T) {
			_, client := open(t, fake.Config{Groups: []fake.Group{plain, special}})
			c := newCore(t, client)
			c.loop()
			pod := pods(1, test.requests)[0]
			if pod.Spec.NodeSelector = test.selector; !test.intolerant {
				pod.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
			}
			assert.Equal(t, test.want, c.scaleUp(pod))
		})
	}
}

func TestTimedOutScaleUpIsRevertedWithoutLosingAMachine(t *testing.T) {
	cloud, client := open(t, fake.Config{Shortage: fake.FailedSlots, Groups: []fake.Group{priced("pool", 1, "EUR")}})
	cloud.SetStock("pool", 1)
	c := newCore(t, client)
	c.loop()
	require.Equal(t, map[string]int{"pool": 3}, c.scaleUp(pods(3, wholeNode)...))

	c.now = c.now.Add(2 * provisionTime)
	c.loop()
	// The core asks for all three back.
	c.awaitTarget("pool", 1)
	assert.Empty(t, cloud.Deleted())
}

func TestUnregisteredMachineGoesAndRegisteredOneStays(t *testing.T) {
	cloud, client := open(t, fake.Config{Groups: []fake.Group{{Name: "pool", Size: 2, MaxSize: 5}}})
	c := newCore(t, client)
	c.register("pool")
	c.nodes = c.nodes[:1]
	c.loop()
	unregistered := c.state.GetUnregisteredNodes()
	require.Len(t, unregistered, 1)
	group, err := c.provider.NodeGroupForNode(t.Context(), unregistered[0].Node)
	require.NoError(t, err)
	assert.Same(t, c.group("pool"), group)

	registered := clusterstate.FakeNode(cloudprovider.Instance{Id: c.nodes[0].Spec.ProviderID}, cloudprovider.FakeNodeUnregistered)
	require.ErrorIs(t, group.ForceDeleteNodes(t.Context(), []*corev1.Node{registered}), nodegroup.ErrWouldRemoveNodes)
	require.NoError(t, group.DeleteNodes(t.Context(), []*corev1.Node{unregistered[0].Node}))
	assert.Len(t, cloud.Deleted(), 1)
	has, err := c.provider.HasInstance(t.Context(), c.nodes[0])
	require.NoError(t, err)
	assert.True(t, has)
}

func TestOnlyNodesWhoseMachineWentCountAsDeleted(t *testing.T) {
	_, client := open(t, fake.Config{Groups: []fake.Group{{Name: "pool", Size: 2, MinSize: 2, MaxSize: 5}}})
	c := newCore(t, client)
	c.register("pool")
	foreign := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "pi"}, Spec: corev1.NodeSpec{ProviderID: "k3s://pi"}}
	c.nodes = append(c.nodes, foreign)
	c.loop()
	group, err := c.provider.NodeGroupForNode(t.Context(), foreign)
	require.NoError(t, err)
	assert.True(t, group == nil, "a typed nil would pass for a group")

	require.ErrorIs(t, c.group("pool").DeleteNodes(t.Context(), c.nodes[:1]), nodegroup.ErrOutOfBounds)
	require.NoError(t, c.group("pool").ForceDeleteNodes(t.Context(), c.nodes[:1]))
	c.loop()
	assert.Equal(t, []string{c.nodes[0].Name}, c.state.GetClusterReadiness().Deleted)
}

func TestGPUNodeIsAwaitedUntilItsDriverRuns(t *testing.T) {
	gpus := fake.Group{Name: "gpus", Size: 1, MaxSize: 2, Template: nodegroup.Template{
		GPUType: "L4", Capacity: nodegroup.Resources{GPUs: 1}, Labels: map[string]string{"k8s.scw.cloud/gpu": "L4"},
	}}
	_, client := open(t, fake.Config{Name: "scaleway", Groups: []fake.Group{gpus}})
	c := newCore(t, client)
	c.register("gpus")
	c.loop()
	assert.Equal(t, map[string]struct{}{"L4": {}}, c.provider.GetAvailableGPUTypes(t.Context()))
	assert.Equal(t, "L4", c.provider.GetNodeGpuConfig(t.Context(), c.nodes[0]).Type)

	delete(c.nodes[0].Status.Allocatable, "nvidia.com/gpu")
	_, ready := new(customresources.GpuCustomResourcesProcessor).FilterOutNodesWithUnreadyResources(t.Context(), c.context, c.nodes, c.nodes, nil, nil)
	assert.Empty(t, ready)
}

func TestGroupOptionsStartFromTheDefaults(t *testing.T) {
	_, client := open(t, fake.Config{Groups: []fake.Group{{Name: "gpus", MinSize: 1, MaxSize: 2}, {Name: "pool", MaxSize: 2}}})
	p := provider.New(client, provider.Options{GroupOptions: func(group string, options *config.NodeGroupAutoscalingOptions) {
		if group == "gpus" {
			options.ScaleDownUnneededTime = time.Minute
		}
	}})
	defer func() { require.NoError(t, p.Cleanup(context.Background())) }()
	defaults := config.NodeGroupAutoscalingOptions{ScaleDownUnneededTime: time.Hour, MaxNodeStartupTime: time.Hour}
	groups := p.NodeGroups(t.Context())
	require.Len(t, groups, 2)
	assert.Equal(t, []int{1, 2}, []int{groups[0].MinSize(t.Context()), groups[0].MaxSize(t.Context())})

	changed, err := groups[0].GetOptions(t.Context(), defaults)
	require.NoError(t, err)
	assert.Equal(t, config.NodeGroupAutoscalingOptions{ScaleDownUnneededTime: time.Minute, MaxNodeStartupTime: time.Hour}, *changed)
	same, err := groups[1].GetOptions(t.Context(), defaults)
	require.NoError(t, err)
	assert.Equal(t, defaults, *same)
}
