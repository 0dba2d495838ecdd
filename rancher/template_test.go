package rancher

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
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
		assert.Equal(r, map[string]string{
			"kubernetes.io/arch": "arm64", "kubernetes.io/os": "windows", "tier": "pool", "node-role.kubernetes.io/worker": "true",
			"node.kubernetes.io/instance-type": "rke2", "beta.kubernetes.io/instance-type": "rke2",
		}, template.Labels)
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

func TestHarvesterGPUsAndReservedMemory(t *testing.T) {
	template := func(fields sim.Object) (template nodegroup.Template) {
		withPool(t, 0, func(r *rig) {
			r.annotatePool(nil)
			r.setMachineConfig(harvesterConfig, fields)
			template = r.template()
		})
		return template
	}
	usual := template(sim.Object{"cpuCount": "4", "memorySize": "16", "reservedMemorySize": "-1", "vgpuInfo": ""})
	assert.Zero(t, usual.Capacity.GPUs)
	assert.Equal(t, kubelet.MemoryCapacity(16<<30-100<<20), usual.Allocatable().Memory)

	set := template(sim.Object{
		"cpuCount": "4", "memorySize": "16", "reservedMemorySize": "2048", "vgpuInfo": `{"vGPURequests":[{"name":"gpu1","deviceName":"nvidia.com/NVIDIA_A2-4Q"}]}`,
	})
	assert.Equal(t, []any{int64(1), "NVIDIA_A2-4Q"}, []any{set.Allocatable().GPUs, set.GPUType})
	assert.Equal(t, kubelet.MemoryCapacity(14<<30), set.Allocatable().Memory)
	assert.EqualValues(t, 4<<30, set.GPUMemory)

	for second, want := range map[string]int64{"NVIDIA_A100-1-5C": 5 << 30, "GA102GL_A10": 0} {
		mixed := template(sim.Object{
			"cpuCount": "4", "memorySize": "16",
			"vgpuInfo": `{"vGPURequests":[{"deviceName":"nvidia.com/NVIDIA_A10-24Q"},{"deviceName":"nvidia.com/` + second + `"}]}`,
		})
		assert.Equal(t, want, mixed.GPUMemory, "the least of them")
	}
}

func TestSpotMachineConfigs(t *testing.T) {
	for kind, field := range map[string]string{"Amazonec2Config": "requestSpotInstance", "GoogleConfig": "preemptible"} {
		for _, spot := range []bool{true, false} {
			withPool(t, 0, func(r *rig) {
				r.setMachineConfig(kind, sim.Object{field: spot})
				assert.Equal(r, spot, r.template().Spot, kind)
			})
		}
	}
}

func TestTypeAndPlaceOfEachNodeDriver(t *testing.T) {
	for _, test := range []struct {
		kind                     string
		fields                   sim.Object
		name, region, zone, arch string
		diskGiB                  int64
	}{
		{"Amazonec2Config", sim.Object{"instanceType": "g4dn.xlarge", "region": "eu-west-1", "zone": "b", "rootSize": "40"}, "g4dn.xlarge", "eu-west-1", "eu-west-1b", "amd64", 40},
		{"Amazonec2Config", sim.Object{"instanceType": "m7gd.2xlarge", "region": "eu-west-1", "zone": "eu-west-1b"}, "m7gd.2xlarge", "eu-west-1", "eu-west-1b", "arm64", 0},
		{"AzureConfig", sim.Object{"size": "Standard_D2_v2", "location": "West US", "diskSize": "30"}, "Standard_D2_v2", "westus", "", "amd64", 30},
		{"AzureConfig", sim.Object{"size": "Standard_D4pds_v5", "location": "westus2", "availabilityZone": "2"}, "Standard_D4pds_v5", "westus2", "westus2-2", "arm64", 0},
		{"GoogleConfig", sim.Object{"machineType": "t2a-standard-4", "zone": "us-central1-a", "diskSize": "50"}, "t2a-standard-4", "us-central1", "us-central1-a", "arm64", 50},
		{"GoogleConfig", sim.Object{"machineType": "n2-standard-4"}, "n2-standard-4", "", "", "amd64", 0},
		{"DigitaloceanConfig", sim.Object{"size": "s-4vcpu-16gb-amd", "region": "sfo3"}, "s-4vcpu-16gb-amd", "sfo3", "", "amd64", 0},
		{"LinodeConfig", sim.Object{"instanceType": "g6-standard-2", "region": "us-east"}, "g6-standard-2", "us-east", "", "amd64", 0},
		{"HetznerConfig", sim.Object{"serverType": "cax21", "serverLocation": "fsn1"}, "cax21", "fsn1", "", "arm64", 0},
		{"OpenstackConfig", sim.Object{"flavorName": "m1.large", "region": "RegionOne", "availabilityZone": "nova"}, "m1.large", "RegionOne", "nova", "amd64", 0},
	} {
		withPool(t, 0, func(r *rig) {
			r.annotatePool(sim.Object{capacityPrefix + "cpu": "4", capacityPrefix + "memory": "16Gi"})
			r.setMachineConfig(test.kind, test.fields)
			template := r.template()
			assert.Equal(r, []any{test.name, test.region, test.zone, test.arch, test.diskGiB << 30},
				[]any{template.InstanceType, template.Region, template.Zone, template.Arch, template.Capacity.Disk})
			want := map[string]string{"kubernetes.io/os": "linux", "kubernetes.io/arch": test.arch, "node-role.kubernetes.io/worker": "true"}
			label := func(value string, keys ...string) {
				for _, key := range keys {
					if value != "" {
						want[key] = value
					}
				}
			}
			label("rke2", "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
			assert.Equal(r, want, template.Labels, "the cloud controller of RKE2 knows no type or place")

			label(test.name, "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
			label(test.region, "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")
			label(test.zone, "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
			r.configure(`{"machineGlobalConfig": {"cloud-provider-name": "external"}}`)
			assert.Equal(r, want, r.template().Labels)
			r.configure(`{"machineGlobalConfig": {}, "machineSelectorConfig": [
				{"machineLabelSelector": {"matchLabels": {"rke.cattle.io/control-plane-role": "true"}}, "config": {"disable-cloud-controller": true}}]}`)
			assert.Equal(r, want, r.template().Labels)
		})
	}
}

func TestRolesGiveLabelsAndTaints(t *testing.T) {
	for _, test := range []struct{ version, roles, taints string }{
		{"v1.34.3+rke2r1", "control-plane etcd worker", ""},
		{"v1.34.3+rke2r1", "control-plane etcd", "etcd:NoExecute control-plane:NoSchedule"},
		{"v1.34.3+k3s1", "control-plane etcd", "control-plane:NoSchedule"},
		{"v1.34.3+k3s1", "etcd", "etcd:NoExecute"},
	} {
		withPool(t, 0, func(r *rig) {
			r.server.EditSpec(func(spec sim.Object) { spec["kubernetesVersion"] = test.version })
			r.server.EditPool(work, func(pool sim.Object) {
				for role, field := range map[string]string{"worker": "workerRole", "etcd": "etcdRole", "control-plane": "controlPlaneRole"} {
					pool[field] = strings.Contains(test.roles, role)
				}
			})
			template := r.template()
			var roles, taints []string
			for key, value := range template.Labels {
				if role, found := strings.CutPrefix(key, "node-role.kubernetes.io/"); found && value == "true" {
					roles = append(roles, role)
				}
			}
			for _, taint := range template.Taints {
				taints = append(taints, strings.TrimPrefix(taint.Key, "node-role.kubernetes.io/")+":"+taint.Effect)
			}
			assert.ElementsMatch(r, strings.Fields(test.roles), roles)
			assert.ElementsMatch(r, strings.Fields(test.taints), taints)
			assert.Contains(r, test.version, "+"+template.Labels["node.kubernetes.io/instance-type"])
		})
	}
}

func TestAllocatableOfRealNodes(t *testing.T) {
	const hetznerArgs = `["kube-reserved=memory=512Mi", "system-reserved=memory=512Mi", "eviction-hard=memory.available<400Mi"]`
	for _, node := range []struct {
		source, kubeletArgs string
		nominalMiB          int
		allocatable         int64
	}{
		{"RKE2 in a VM (harvester/ipxe-examples pull request 72)", `[]`, 16384, 16362824 << 10},
		{"a kubelet on vSphere, with the instance type vsphere-vm.cpu-4.mem-8gb.os-ubuntu", `["eviction-hard=memory.available<100Mi"]`, 8192, 8066016 << 10},
		// These give the capacity, and 1424 MiB of reservations.
		{"K3s on Hetzner's cpx22 (paperclipinc/karpenter-provider-hetzner pull request 55)", hetznerArgs, 4096, (3814 - 1424) << 20},
		{"K3s on Hetzner's cx33 (the same)", hetznerArgs, 8192, (7751 - 1424) << 20},
	} {
		withPool(t, 0, func(r *rig) {
			r.configure(`{"machineGlobalConfig": {"kubelet-arg": ` + node.kubeletArgs + `}}`)
			r.annotatePool(nil)
			r.setMachineConfig(vsphereConfig, sim.Object{"cpuCount": "4", "memorySize": strconv.Itoa(node.nominalMiB)})
			fromConfig := r.template().Allocatable().Memory
			assert.LessOrEqual(r, fromConfig, node.allocatable, node.source)
			assert.GreaterOrEqual(r, float64(fromConfig), 0.85*float64(node.allocatable), node.source)

			r.annotatePool(sim.Object{capacityPrefix + "cpu": "4", capacityPrefix + "memory": strconv.Itoa(node.nominalMiB) + "Mi"})
			r.setMachineConfig("HetznerConfig", sim.Object{})
			assert.Equal(r, fromConfig, r.template().Allocatable().Memory, "annotations are nominal too")
		})
	}
}

// The node is that of harvester/ipxe-examples pull request 72.
func TestDefaultDiskThresholdIsThatOfARealNode(t *testing.T) {
	const capacity, allocatable = 153707984 << 10, 149527126718
	flags, err := parseKubeletArgs(nil)
	require.NoError(t, err)
	assert.InDelta(t, 100*float64(capacity-allocatable)/capacity, flags.DiskEviction.Percent, 0.001)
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
