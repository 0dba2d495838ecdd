package exoscale

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// gpuTemplate returns the template of a nodepool of two A30s with these fields.
func (b bench) gpuTemplate(fields sim.Object) nodegroup.Template {
	b.t.Helper()
	id := exoscalesim.NodepoolID(b.Truth("workers").ID)
	b.set(id, "instance-type", sim.Object{"id": "t"})
	for field, value := range fields {
		defer b.set(id, field, value)()
	}
	b.answer(under("/v2/instance-type/t"), http.StatusOK, `{"id":"t","family":"gpua30","size":"medium","cpus":16,"memory":107374182400,"gpus":2}`)
	template, err := b.connect(inCluster).Template(b.t.Context(), "workers")
	require.NoError(b.t, err)
	return template
}

func TestTheTemplateOfANodepool(t *testing.T) {
	on(t, exoscalesim.SKS, workers(0), func(t *testing.T, b bench) {
		disk := kubelet.DiskCapacity(50 << 30)
		assert.Equal(t, nodegroup.Template{
			InstanceType: "gpua30.medium", Region: "de-fra-1", Zone: "de-fra-1", OS: "linux", Arch: "amd64", GPUType: "A30", GPUMemory: 24 << 30,
			Capacity: nodegroup.Resources{MilliCPU: 16000, Memory: 100 << 30, Disk: 50 << 30, Pods: 250, GPUs: 2},
			Reserved: nodegroup.Resources{
				MilliCPU: 1100, Memory: 100<<30 - kubelet.MemoryCapacity(100<<30) + (1024+100+100)<<20, Disk: 50<<30 - disk + disk/10 + 4<<30,
			},
			Labels: map[string]string{
				"pool-of": "workers", "node.exoscale.net/nodepool-id": exoscalesim.NodepoolID(b.Truth("workers").ID),
				"node.kubernetes.io/instance-type": "gpua30.medium", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
				"topology.kubernetes.io/region": "de-fra-1", "topology.kubernetes.io/zone": "de-fra-1", "topology.csi.exoscale.com/zone": "de-fra-1",
				"beta.kubernetes.io/instance-type": "gpua30.medium", "failure-domain.beta.kubernetes.io/region": "de-fra-1", "failure-domain.beta.kubernetes.io/zone": "de-fra-1",
			},
			Taints: []nodegroup.Taint{{Key: "a", Value: "1", Effect: "NoExecute"}, {Key: "gpu", Value: "yes", Effect: "NoSchedule"}},
		}, b.gpuTemplate(sim.Object{
			"kubelet-max-pods": 250, "kube-reserved": sim.Object{"cpu": "1", "memory": "1Gi"}, "system-reserved": sim.Object{"cpu": "lots", "memory": "1e-999999999"},
			"taints": sim.Object{"gpu": sim.Object{"value": "yes", "effect": "NoSchedule"}, "a": sim.Object{"value": "1", "effect": "NoExecute"}},
		}))
		assert.Zero(t, b.gpuTemplate(sim.Object{"nvidia-dra-driver": true}).Capacity.GPUs)
		for profile, want := range map[string][2]int64{"1g.6gb": {8, 6 << 30}, "2g.12gb": {4, 12 << 30}, "1g.6gb+me": {2, 6 << 30}, "4g.24gb": {2, 24 << 30}} {
			template := b.gpuTemplate(sim.Object{"nvidia-mig-profiles": sim.Object{"a30.24gb": profile}})
			assert.Equal(t, want, [2]int64{template.Capacity.GPUs, template.GPUMemory}, profile)
		}
	})
}

// The node is from exoscale/terraform-provider-exoscale pull request 564.
func TestARealNodeHonoursItsTemplate(t *testing.T) {
	on(t, exoscalesim.SKS, workers(0), func(t *testing.T, b bench) {
		b.edit(exoscalesim.NodepoolID(b.Truth("workers").ID), func(o sim.Object) {
			o["instance-type"], o["disk-size"], o["nvidia-mig-profiles"] = sim.Object{"id": "t"}, 50, sim.Object{"a30.24gb": "2g.12gb"}
		})
		b.answer(under("/v2/instance-type/t"), http.StatusOK, `{"id":"t","family":"gpua30","size":"small","cpus":12,"memory":60129542144,"gpus":1}`)
		template, err := b.connect(inCluster).Template(t.Context(), "workers")
		require.NoError(t, err)
		promised := template.Allocatable()
		assert.Equal(t, []int64{11700, 110, 2}, []int64{promised.MilliCPU, promised.Pods, promised.GPUs})
		for estimate, actual := range map[int64]int64{promised.Memory: 57071344 << 10, promised.Disk: 42228336973} {
			assert.LessOrEqual(t, estimate, actual)
			assert.InEpsilon(t, actual, estimate, 0.15)
		}
	})
}

func TestAPlainPoolsTagsAreNotNodeLabels(t *testing.T) {
	on(t, exoscalesim.Pools, workers(0), func(t *testing.T, b bench) {
		client := b.connect(naming("workers"))
		template, err := client.Template(t.Context(), "workers")
		require.NoError(t, err)
		assert.Equal(t, nodegroup.Resources{MilliCPU: 4000, Memory: 8 << 30, Disk: 50 << 30, Pods: 110}, template.Capacity)
		assert.NotContains(t, template.Labels, "billing")
		assert.Equal(t, kubelet.Default().Unavailable(template.Capacity), template.Reserved, "SKS does not set its kubelet up")
		_, err = client.Price(t.Context(), "workers")
		require.ErrorIs(t, err, errors.ErrUnsupported)
	})
}

func TestOverridesCompleteARestrictedKeysTemplate(t *testing.T) {
	on(t, restrictedSKS, workers(0), func(t *testing.T, b bench) {
		override := nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: 2000, Memory: 4 << 30}}
		template, err := b.connect(inCluster, nodegroup.WithTemplate("workers", override)).Template(t.Context(), "workers")
		require.NoError(t, err)
		assert.EqualValues(t, 1700, template.Allocatable().MilliCPU)
		assert.Equal(t, "workers", template.Labels["pool-of"])
	})
}
