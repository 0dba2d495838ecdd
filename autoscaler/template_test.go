package autoscaler_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func TestTemplateNode(t *testing.T) {
	bubble(t, "of an empty group has what pods select on", func(t *testing.T) {
		_, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Max: 3})
		node, err := adapt(t, client, autoscaler.Options{}).TemplateNode(t.Context(), pool)
		require.NoError(t, err)
		assert.Subset(t, node.Labels, map[string]string{
			corev1.LabelInstanceTypeStable: "PRO2-XXS", corev1.LabelTopologyZone: scalewaysim.Zone, "topology.csi.scaleway.com/zone": scalewaysim.Zone,
			corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		})
		assert.NotContains(t, node.Labels, "k8s.scw.cloud/gpu", "the autoscaler would wait for a GPU")
		assert.Positive(t, node.Status.Allocatable.StorageEphemeral().Cmp(resource.MustParse("10Gi")))
		assert.Negative(t, node.Status.Allocatable.Memory().Cmp(*node.Status.Capacity.Memory()))
		assert.EqualValues(t, 110, node.Status.Allocatable.Pods().Value())
	})
	bubble(t, "is never empty, and an empty group without one is left out", func(t *testing.T) {
		cloud, client := newOddCloud(t)
		cloud.set(func(c *oddCloud) { c.template.Capacity.Memory = 0 })
		c := start(t, client)
		_, err := c.TemplateNode(t.Context(), "pool")
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Empty(t, c.bounds())

		cloud.set(func(c *oddCloud) { c.template.Capacity.Memory = 1 << 30 })
		c.run(time.Minute)
		assert.Contains(t, c.bounds(), "pool")
	})
	bubble(t, "that cannot be had is asked for ever less often", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "a", nodegroup.StateRunning))
		cloud.set(func(c *oddCloud) { c.template = nodegroup.Template{} })
		start(t, client).run(time.Hour)
		cloud.set(func(c *oddCloud) { assert.Equal(t, 7, c.templateCalls) })
	})
	bubble(t, "is not needed by a group with a live node", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "a", nodegroup.StateRunning))
		cloud.set(func(c *oddCloud) { c.template = nodegroup.Template{} })
		assert.Contains(t, start(t, client).bounds(), "pool")
	})
}

func gpuCloud(t *testing.T, cloud, gpuType string) *nodegroup.Client {
	_, client := fakeCloud(t, fake.Config{Name: cloud, Groups: []fake.Group{
		{Name: cloud + "-gpus", Size: 2, MaxSize: 3, Template: nodegroup.Template{GPUType: gpuType, Capacity: nodegroup.Resources{GPUs: 1}}},
		{Name: cloud + "-cpus", Size: 1, MaxSize: 3},
	}})
	return client
}

func TestGPULabel(t *testing.T) {
	for name, test := range map[string]struct {
		clouds                        []string
		option, gpuType, label, value string
	}{
		"one cloud's own":         {[]string{"scaleway"}, "", "L4", "k8s.scw.cloud/gpu", "L4"},
		"a cloud without one":     {[]string{"exoscale"}, "", "A40", "nvidia.com/gpu.present", "true"},
		"shared by several":       {[]string{"scaleway", "huaweicloud"}, "", "L4", "nvidia.com/gpu.present", "true"},
		"configured":              {[]string{"scaleway", "huaweicloud"}, "example.com/gpu", "L4", "example.com/gpu", "L4"},
		"a type that is no value": {[]string{"huaweicloud"}, "", "Tesla T4", "accelerator", "true"},
	} {
		bubble(t, name, func(t *testing.T) {
			var clients []nodegroup.NodeGroupClient
			for _, cloud := range test.clouds {
				clients = append(clients, gpuCloud(t, cloud, test.gpuType))
			}
			c := adapt(t, join(t, clients...), autoscaler.Options{GPULabel: test.option})
			assert.Equal(t, test.label, c.GPULabel(t.Context()))
			for _, cloud := range test.clouds {
				node, err := c.TemplateNode(t.Context(), cloud+"-gpus")
				require.NoError(t, err)
				assert.Equal(t, test.value, node.Labels[test.label])
			}
			types, err := c.GPUTypes(t.Context())
			require.NoError(t, err)
			assert.Equal(t, []string{test.value}, types)
		})
	}
	bubble(t, "its absence from a GPU node is logged once", func(t *testing.T) {
		var log bytes.Buffer
		c := adapt(t, gpuCloud(t, "exoscale", "A40"), autoscaler.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		c.refresh()
		for _, instance := range append(c.instances("exoscale-cpus"), c.instances("exoscale-gpus")...) {
			c.groupOf(nodeOf(instance))
		}
		assert.Equal(t, 1, strings.Count(log.String(), "lacks the GPU label"))
		assert.Contains(t, log.String(), "group=exoscale-gpus")
	})
}
