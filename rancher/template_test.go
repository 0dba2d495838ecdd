package rancher

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestTemplateMergesFieldByField(t *testing.T) {
	withPool(t, 0, func(r *rig) {
		r.annotatePool(sim.Object{
			providerPrefix + "resource-cpu": " 3500m ", capacityPrefix + "cpu": "64", capacityPrefix + "maxPods": "250",
			capacityPrefix + "gpu-count": "2", capacityPrefix + "gpu-type": "amd.com/gpu",
			capacityPrefix + "labels": "kubernetes.io/arch=arm64, tier=annotated,", capacityPrefix + "taints": "gpu=yes:NoSchedule, spot:NoExecute",
		})
		r.server.EditPool(work, func(pool sim.Object) {
			pool["labels"], pool["machineDeploymentLabels"], pool["machineOS"] = sim.Object{"tier": "pool"}, sim.Object{"not": "on nodes"}, "windows"
			pool["taints"] = []sim.Object{{"key": "team", "value": "a", "effect": "NoSchedule"}}
		})
		r.restart(nodegroup.WithTemplate(work, nodegroup.Template{Capacity: nodegroup.Resources{Disk: 50 << 30}}))
		template := r.template()
		assert.Equal(r, nodegroup.Resources{MilliCPU: 3500, Memory: 16 << 30, Disk: 50 << 30, Pods: 250, Extended: map[string]int64{"amd.com/gpu": 2}}, template.Capacity)
		assert.Equal(r, map[string]string{"kubernetes.io/arch": "arm64", "kubernetes.io/os": "windows", "tier": "pool"}, template.Labels)
		assert.Equal(r, []string{"windows", "arm64"}, []string{template.OS, template.Arch})
		assert.Equal(r, []nodegroup.Taint{
			{Key: "gpu", Value: "yes", Effect: "NoSchedule"}, {Key: "spot", Effect: "NoExecute"}, {Key: "team", Value: "a", Effect: "NoSchedule"},
		}, template.Taints)
	})
}

func TestHarvesterTemplate(t *testing.T) {
	for diskInfo, disk := range map[string]int64{
		"": 20, `{"disks":[{"size":40}]}`: 40, `{"disks":[{"size":500},{"size":9,"bootOrder":2},{"size":60,"bootOrder":1}]}`: 60,
	} {
		withPool(t, 0, func(r *rig) {
			r.annotatePool(nil)
			r.server.SetMachineConfig(work, sim.Object{
				"kind": "HarvesterConfig", "metadata": sim.Object{"name": "vm"}, "cpuCount": "2", "memorySize": "4", "diskSize": "20", "diskInfo": diskInfo,
			})
			assert.Equal(r, nodegroup.Resources{MilliCPU: 2000, Memory: 4 << 30, Disk: disk << 30, Pods: 110}, r.template().Capacity)
		})
	}
}

func TestMachineConfigThatCannotBeRead(t *testing.T) {
	withPool(t, 0, func(r *rig) {
		r.server.Forbid("get vmwarevsphereconfigs")
		assert.EqualValues(r, 4000, r.template().Capacity.MilliCPU, "the annotations are enough")
		r.restart()
		r.answer(func(q sim.Request) bool { return strings.Contains(q.Path, "configs/") }, http.StatusNotFound, "404 page not found")
		assert.EqualValues(r, 4000, r.template().Capacity.MilliCPU)
		r.cloud.Heal()

		r.annotatePool(nil)
		r.restart()
		_, err := r.client.Template(r.Context(), work)
		require.ErrorIs(r, err, errors.ErrUnsupported)
		require.ErrorContains(r, err, `cannot get resource "vmwarevsphereconfigs"`)

		r.restart(nodegroup.WithTemplate(work, nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: 1000, Memory: 1 << 30}}))
		assert.EqualValues(r, 1000, r.template().Capacity.MilliCPU)

		r.restart(nodegroup.WithTemplate(work, nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: 1000, Memory: 1 << 30}}))
		r.answer(func(q sim.Request) bool { return strings.Contains(q.Path, "configs/") }, http.StatusServiceUnavailable, "")
		_, err = r.client.Template(r.Context(), work)
		require.ErrorIs(r, err, nodegroup.ErrUnavailable, "an outage is not a smaller node")
	})
}

func TestBadAnnotationFailsOnlyTheTemplate(t *testing.T) {
	for key, values := range map[string][]string{
		providerPrefix + "resource-memory": {"16 GB", "16384", "-1Gi", "1e999999999", "9Ei"},
		capacityPrefix + "labels":          {"lonely"},
		capacityPrefix + "taints":          {"a=b:Never"},
	} {
		for _, value := range values {
			withPool(t, 1, func(r *rig) {
				r.annotatePool(sim.Object{key: value})
				assert.Empty(r, r.group(work).ReadOnly)
				_, err := r.client.Template(r.Context(), work)
				require.ErrorIs(r, err, nodegroup.ErrInvalid, value)
				require.ErrorContains(r, err, key)
			})
		}
	}
}

func TestPriceComesFromConfiguration(t *testing.T) {
	withPool(t, 1, func(r *rig) {
		want := nodegroup.Price{PerHour: 0.2, Currency: "EUR"}
		r.restart(nodegroup.WithPrice(work, want))
		price, err := r.client.Price(r.Context(), work)
		require.NoError(r, err)
		assert.Equal(r, want, price)
		_, err = r.client.Price(r.Context(), "other")
		require.ErrorIs(r, err, errors.ErrUnsupported)
	})
}

func FuzzAnnotatedTemplate(f *testing.F) {
	f.Add("1.5Gi", "a=b,c=", "a=b:NoSchedule")
	f.Fuzz(func(t *testing.T, quantity, labels, taints string) {
		template, _ := annotatedTemplate(map[string]string{
			capacityPrefix + "cpu": quantity, capacityPrefix + "memory": quantity, capacityPrefix + "labels": labels, capacityPrefix + "taints": taints,
		})
		assert.GreaterOrEqual(t, min(template.Capacity.MilliCPU, template.Capacity.Memory), int64(0))
		assert.NotContains(t, template.Labels, "")
	})
}
