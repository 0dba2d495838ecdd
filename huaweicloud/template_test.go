package huaweicloud

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const kib = 1 << 10

// poolWith changes paths of the pool's node template.
func poolWith(changes sim.Object) sim.Face {
	return quirks{EditGroup: func(_ sim.Group, pool sim.Object) {
		for path, value := range changes {
			set(pool, "spec/nodeTemplate/"+path, value)
		}
	}}.CCE()
}

func disks(gibs ...int) (volumes []sim.Object) {
	for _, size := range gibs {
		volumes = append(volumes, sim.Object{"volumetype": "SAS", "size": size})
	}
	return volumes
}

// storage gives the kubelet a space on the disks of the last selector.
func storage(space, share string, selectors ...sim.Object) sim.Object {
	for i, selector := range selectors {
		selector["name"] = fmt.Sprint("s", i)
	}
	return sim.Object{"storageSelectors": selectors, "storageGroups": []sim.Object{{
		"selectorNames": []any{selectors[len(selectors)-1]["name"]}, "virtualSpaces": []sim.Object{{"name": "user", "size": "1%"}, {"name": space, "size": share}},
	}}}
}

func evs(match sim.Object) sim.Object { return sim.Object{"storageType": "evs", "matchLabels": match} }

func (w *world) flavorHas(cpus, gibs int) {
	w.answer("/flavors", fmt.Sprintf(`{"flavors":[{"id":%q,"vcpus":"%d","ram":%d}]}`, huaweicloudsim.Flavor, cpus, gibs<<10))
}

func assertHonoured(t assert.TestingT, promised, actual int64, what string) {
	assert.LessOrEqual(t, promised, actual, "the node has less %s than is promised", what)
	assert.GreaterOrEqual(t, float64(promised), 0.85*float64(actual), "the node has over 15%% more %s", what)
}

// The sources show what `kubectl describe node` printed. The nominal sizes are the ones that it implies.
func TestTemplatesOfRealCCENodes(t *testing.T) {
	for source, node := range map[string]struct {
		cpus, memoryGiB, diskGiB int
		allocatable              nodegroup.Resources
	}{
		"CCE's FAQ, how_can_i_locate_a_fault_that_occurs_with_a_node":  {2, 4, 100, nodegroup.Resources{MilliCPU: 1930, Memory: 2511096 * kib, Disk: 94576560382, Pods: 20}},
		"CCE's FAQ, what_should_i_do_if_the_scheduling_of_a_pod_fails": {4, 8, 60, nodegroup.Resources{MilliCPU: 3920, Memory: 6180752 * kib, Disk: 56777726268, Pods: 40}},
		"CCE's manual, dynamic_resource_oversubscription":              {4, 8, 0, nodegroup.Resources{MilliCPU: 3920, Memory: 6263988 * kib, Pods: 40}},
		"CCE 1.34's report of Kubernetes AI conformance":               {96, 768, 1024, nodegroup.Resources{MilliCPU: 95690, Memory: 771057148 * kib, Disk: 972987282665, Pods: 110}},
	} {
		t.Run(source, func(t *testing.T) {
			face := poolWith(sim.Object{"extendParam": nil, "dataVolumes": disks(node.diskGiB), "storage": storage("share", "100%", evs(nil))})
			simulate(t, face, sized(0), func(w *world) {
				w.flavorHas(node.cpus, node.memoryGiB)
				got, want := w.template().Allocatable(), node.allocatable
				w.Logf("%d MiB of %d, and %d bytes of %d", got.Memory/mib, want.Memory/mib, got.Disk, want.Disk)
				assert.Equal(w, []int64{want.MilliCPU, want.Pods}, []int64{got.MilliCPU, got.Pods})
				assertHonoured(w, got.Memory, want.Memory, "memory")
				assertHonoured(w, got.Disk, want.Disk, "disk")
			})
		})
	}
}

// The figures are those that huaweicloud-samples/karpenter-provider-huawei works out, from ext4's layout.
func TestTheDefaultShareOfADataDisk(t *testing.T) {
	for diskGiB, allocatable := range map[int]int64{100: 9413845387, 120: 11312477780, 190: 17906717462, 320: 30268602728, 450: 42509636743} {
		simulate(t, poolWith(sim.Object{"dataVolumes": disks(diskGiB)}), sized(0), func(w *world) {
			assertHonoured(w, w.template().Allocatable().Disk, allocatable, "disk")
		})
	}
}

func TestTemplatesOfRealServersInAS(t *testing.T) {
	// These are the capacities of the CCE nodes above, less what a kubelet keeps by default.
	for memoryGiB, capacity := range map[int]int64{8: 7614352 * kib, 768: 792305148 * kib} {
		simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
			w.flavorHas(4, memoryGiB)
			assertHonoured(w, w.template().Allocatable().Memory, capacity-100*mib, "memory")
		})
	}
}

func TestWhatCCEReserves(t *testing.T) {
	override := func(name string, value any) sim.Object { return sim.Object{"name": name, "value": value} }
	for _, test := range []struct {
		changes                   sim.Object
		milliCPU, memoryMiB, pods int64
	}{
		{nil, 80, 1300, 110},
		{sim.Object{"runtime/name": "docker"}, 80, 1900, 110},
		{sim.Object{"runtime": nil, "os": "EulerOS 2.5"}, 80, 1900, 110},
		{sim.Object{"extendParam": nil}, 80, 1300, 40},
		{sim.Object{"extendParam": sim.Object{"maxPods": "64", "kubeReservedMem": 1000, "systemReservedMem": 92, "kubeReservedCpu": 200, "systemReservedCpu": 100}}, 300, 1092, 64},
		{sim.Object{"configurationsOverride": []sim.Object{
			{"name": "kube-proxy", "configurations": []sim.Object{override("max-pods", 1)}},
			{"name": "kubelet", "configurations": []sim.Object{override("max-pods", "50"), override("kube-reserved-mem", 2000)}},
		}}, 80, 2600, 50},
		{sim.Object{"flavor": "pi2.2xlarge.4"}, 90, 2100, 110},
		{sim.Object{"flavor": "p2s.4xlarge.8"}, 110, 4650, 110},
	} {
		simulate(t, poolWith(test.changes), sized(0), func(w *world) {
			got := w.template()
			assert.Equal(w, test.milliCPU, got.Reserved.MilliCPU, test.changes)
			assert.Equal(w, kubelet.MemoryCapacity(got.Capacity.Memory)-(test.memoryMiB+100)*mib, got.Allocatable().Memory, test.changes)
			assert.Equal(w, test.pods, got.Capacity.Pods, test.changes)
		})
	}
}

func TestWhichDisksHoldEphemeralStorage(t *testing.T) {
	three := disks(100, 200, 200)
	for name, test := range map[string]struct {
		changes sim.Object
		gibs    int64
	}{
		"a tenth of the first":  {sim.Object{"dataVolumes": three}, 10},
		"the old setting":       {sim.Object{"extendParam/DockerLVMConfigOverride": "dockerThinpool=vgpaas/60%VG;kubernetesLV=vgpaas/5%VG;diskType=evs"}, 5},
		"no data disk":          {sim.Object{"dataVolumes": nil}, 40},
		"the system disk":       {sim.Object{"storage": storage("share", "100%", sim.Object{"storageType": "system"})}, 40},
		"local disks":           {sim.Object{"storage": storage("share", "100%", sim.Object{"storageType": "local"})}, 0},
		"no count means all":    {sim.Object{"dataVolumes": three, "storage": storage("kubernetes", "20%", evs(sim.Object{"size": "200"}))}, 80},
		"a count":               {sim.Object{"dataVolumes": three, "storage": storage("kubernetes", "20%", evs(sim.Object{"size": "200", "count": "1"}))}, 40},
		"another type":          {sim.Object{"dataVolumes": three, "storage": storage("share", "100%", evs(sim.Object{"volumeType": "SSD"}))}, 0},
		"what another has left": {sim.Object{"dataVolumes": three, "storage": storage("share", "100%", evs(sim.Object{"count": "2"}), evs(nil))}, 200},
	} {
		simulate(t, poolWith(test.changes), sized(0), func(w *world) {
			assert.Equal(w, test.gibs*gib, w.template().Capacity.Disk, name)
		})
	}
	simulate(t, poolWith(sim.Object{"extendParam/kubeReservedStorage": 2, "extendParam/systemReservedStorage": 1}), sized(0), func(w *world) {
		assertHonoured(w, w.template().Allocatable().Disk, 9413845387-3*gib, "disk")
	})
}

// The keys are those of managing_node_labels.rst in CCE's manual, and of real nodes. The
// host name and the kernel's version cannot be known.
func TestAnEmptyPoolHasCCEsLabels(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(0), func(w *world) {
		assert.Equal(w, map[string]string{
			"cce.cloud.com/cce-nodepool": work, "cce.cloud.com/cce-nodepool-id": w.group().ID,
			"kubernetes.io/arch": "amd64", "os.architecture": "amd64", "kubernetes.io/os": "linux", "os.name": "Huawei_Cloud_EulerOS_2.0_x86_64",
			"node.kubernetes.io/instance-type": "s7.xlarge.2", "beta.kubernetes.io/instance-type": "s7.xlarge.2",
			"topology.kubernetes.io/region": "cn-north-4", "failure-domain.beta.kubernetes.io/region": "cn-north-4",
			"topology.kubernetes.io/zone": "cn-north-4a", "failure-domain.beta.kubernetes.io/zone": "cn-north-4a",
			"node.kubernetes.io/baremetal": "false", "node.kubernetes.io/container-engine": "containerd", "node.kubernetes.io/subnetid": huaweicloudsim.Subnet,
		}, w.template().Labels)
	})

	nic := func(subnets ...string) sim.Object {
		return sim.Object{"nodeNicSpec": sim.Object{"primaryNic": sim.Object{"subnetId": "own", "subnetList": subnets}}}
	}
	for _, test := range []struct {
		changes sim.Object
		// An empty value is a label that must be absent.
		labels map[string]string
	}{
		{sim.Object{"az": "random"}, map[string]string{"topology.kubernetes.io/zone": "", "failure-domain.beta.kubernetes.io/zone": ""}},
		{sim.Object{"flavor": "kc1.xlarge.2"}, map[string]string{"kubernetes.io/arch": "arm64", "os.architecture": "arm64", "os.name": ""}},
		{sim.Object{"flavor": "pi2.2xlarge.4"}, map[string]string{"accelerator": "nvidia-t4"}},
		{sim.Object{"flavor": "p2s.4xlarge.8"}, map[string]string{"accelerator": "nvidia-v100"}},
		{sim.Object{"os": "Ubuntu 22.04"}, map[string]string{"os.name": ""}},
		{nic(), map[string]string{"node.kubernetes.io/subnetid": "own"}},
		{nic("a"), map[string]string{"node.kubernetes.io/subnetid": "a"}},
		{nic("a", "b"), map[string]string{"node.kubernetes.io/subnetid": ""}},
	} {
		simulate(t, poolWith(test.changes), sized(0), func(w *world) {
			for key, want := range test.labels {
				value, present := w.template().Labels[key]
				assert.Equal(w, []any{want, want != ""}, []any{value, present}, key)
			}
		})
	}
}

func TestAccelerators(t *testing.T) {
	for id, want := range map[string]nodegroup.Resources{
		"pi2.2xlarge.4": {GPUs: 1}, "p2s.4xlarge.8": {GPUs: 2}, "ai1s.large.4": {Extended: map[string]int64{"huawei.com/ascend-310": 1}},
	} {
		simulate(t, poolWith(sim.Object{"flavor": id}), sized(0), func(w *world) {
			got := w.template().Allocatable()
			assert.Equal(w, want, nodegroup.Resources{GPUs: got.GPUs, Extended: got.Extended})
		})
	}
}

func TestTheClustersNetworkLimitsPods(t *testing.T) {
	for spec, pods := range map[string]int64{
		`{"containerNetwork":{"mode":"eni"}}`:                                                     32,
		`{"containerNetwork":{"mode":"vpc-router"},"extendParam":{"alpha.cce/fixPoolMask":"26"}}`: 61,
		`{"containerNetwork":{"mode":"vpc-router"},"extendParam":{"alpha.cce/fixPoolMask":"24"}}`: 110,
	} {
		simulate(t, huaweicloudsim.CCE, sized(0), func(w *world) {
			w.group()
			w.answer("/clusters/", `{"spec":`+spec+`}`)
			assert.Equal(w, pods, w.template().Capacity.Pods, spec)
		})
	}
}

func TestAnUnlistedFlavorNeedsAnOverride(t *testing.T) {
	simulate(t, groupWith("spec/nodeTemplate/flavor", "xlarge.2").CCE(), sized(0), func(w *world) {
		_, err := w.client.Template(w.ctx, work)
		require.ErrorIs(w, err, errors.ErrUnsupported)
		w.connect(func(*Config) {}, nodegroup.WithTemplate(work, nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: 1000, Memory: gib}}))
		assert.Equal(w, work, w.template().Labels["cce.cloud.com/cce-nodepool"])
	})
}
