package rancher

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestKubeletArgumentsReachTheTemplate(t *testing.T) {
	withPool(t, 0, func(r *rig) {
		plain := r.template().Allocatable()
		assert.Equal(r, nodegroup.Resources{MilliCPU: 4000, Memory: kubelet.MemoryCapacity(16 << 30), Disk: plain.Disk, Pods: 110}, plain)
		assert.InDelta(r, 0.95*float64(kubelet.DiskCapacity(80<<30)), plain.Disk, 1)

		r.configure(`{"machineSelectorConfig": [
			{"config": {"kubelet-arg": ["max-pods=57", "--kube-reserved=cpu=500m,memory=2Gi", "node-labels=a=b", "register-with-taints=c=d:NoSchedule"]}},
			{"machineLabelSelector": {"matchLabels": {"dense": "yes"}}, "config": {"kubelet-arg": ["max-pods=200"]}}]}`)
		template := r.template()
		assert.Equal(r, nodegroup.Resources{MilliCPU: 3500, Memory: plain.Memory - 2<<30, Disk: plain.Disk, Pods: 57}, template.Allocatable())
		assert.Equal(r, "b", template.Labels["a"])
		assert.Equal(r, []nodegroup.Taint{{Key: "c", Value: "d", Effect: "NoSchedule"}}, template.Taints)

		r.server.EditPool(work, func(pool sim.Object) { pool["labels"] = sim.Object{"dense": "yes"} })
		plain.Pods = 200
		assert.Equal(r, plain, r.template().Allocatable(), "the later list replaces the earlier one")
	})
}

func TestWhichConfigIsForAPool(t *testing.T) {
	selecting := func(selector string) string {
		return `{"machineLabelSelector": ` + selector + `, "config": {"kubelet-arg": ["max-pods=20"]}}`
	}
	for entry, pods := range map[string]int64{
		`{"config": {"protect-kernel-defaults": false}}`: 10,
		`{"config": {"kubelet-arg": "--max-pods=20"}}`:   20,
		`{"config": {"kubelet-arg": []}}`:                110,
		`{"config": {"kubelet-arg": null}}`:              110,
		`{"config": {"kubelet-arg": 7}}`:                 110,
		selecting(`null`):                                20,
		selecting(`{}`):                                  20,

		selecting(`{"matchLabels": {"rke.cattle.io/worker-role": "true", "cattle.io/os": "linux"}}`):                                     20,
		selecting(`{"matchLabels": {"rke.cattle.io/control-plane-role": "true"}}`):                                                       10,
		selecting(`{"matchLabels": {"cluster.x-k8s.io/deployment-name": "demo-work"}}`):                                                  20,
		selecting(`{"matchExpressions": [{"key": "rke.cattle.io/rke-machine-pool-name", "operator": "In", "values": ["gpu", "work"]}]}`): 20,
		selecting(`{"matchExpressions": [{"key": "rke.cattle.io/rke-machine-pool-name", "operator": "NotIn", "values": ["work"]}]}`):     10,
		selecting(`{"matchExpressions": [{"key": "rke.cattle.io/etcd-role", "operator": "DoesNotExist"}]}`):                              20,
	} {
		withPool(t, 0, func(r *rig) {
			r.configure(`{"machineGlobalConfig": {"kubelet-arg": ["max-pods=10"]}, "machineSelectorConfig": [` + entry + `]}`)
			assert.Equal(r, pods, r.template().Capacity.Pods, entry)
		})
	}
}

func TestKubeletArguments(t *testing.T) {
	fivePercent := kubelet.Threshold{Percent: 5}
	for args, want := range map[string]kubelet.Config{
		"v=2 fail-swap-on": {DiskEviction: fivePercent},
		"kube-reserved=cpu=1,memory=1Gi,pid=1000 --system-reserved=cpu=250m,ephemeral-storage=1G": {
			Reserved: nodegroup.Resources{MilliCPU: 1250, Memory: 1 << 30, Disk: 1e9}, DiskEviction: fivePercent,
		},
		"kube-reserved=cpu=1,memory=1Gi kube-reserved=cpu=2":      {Reserved: nodegroup.Resources{MilliCPU: 2000, Memory: 1 << 30}, DiskEviction: fivePercent},
		"kube-reserved=cpu=1 reserved-cpus=0-1,4":                 {Reserved: nodegroup.Resources{MilliCPU: 3000}, DiskEviction: fivePercent},
		"eviction-hard=memory.available<500Mi":                    {MemoryEviction: kubelet.Threshold{Bytes: 500 << 20}},
		"eviction-hard+=memory.available<7.5%":                    {MemoryEviction: kubelet.Threshold{Percent: 7.5}, DiskEviction: fivePercent},
		"eviction-hard-=nodefs.available<20%":                     {DiskEviction: fivePercent},
		"eviction-hard=nodefs.available<2Gi,imagefs.available<9%": {DiskEviction: kubelet.Threshold{Bytes: 2 << 30}},
		"eviction-hard=nodefs.available<100%":                     {},
	} {
		flags, err := parseKubeletArgs(strings.Fields(args))
		require.NoError(t, err, args)
		assert.Equal(t, want, flags.Config, args)
	}
}

func TestTheLeastLimitOnPodsCounts(t *testing.T) {
	for _, test := range []struct {
		args            string
		annotated, want int64
	}{
		{"", 250, 250}, {"max-pods=57", 250, 57}, {"max-pods=250", 57, 57}, {"max-pods=1 max-pods=250", 0, 250}, {"pods-per-core=10", 0, 40}, {"pods-per-core=50", 0, 110},
	} {
		flags, err := parseKubeletArgs(strings.Fields(test.args))
		require.NoError(t, err)
		assert.Equal(t, test.want, flags.pods(nodegroup.Resources{MilliCPU: 4000, Pods: test.annotated}), "%+v", test)
	}
}

func TestBadKubeletConfigFailsOnlyTheTemplate(t *testing.T) {
	for entry, named := range map[string]string{
		`{"config": {"kubelet-arg": ["max-pods=many"]}}`:                              "max-pods",
		`{"config": {"kubelet-arg": ["kube-reserved=memory=2 GB"]}}`:                  "kube-reserved",
		`{"config": {"kubelet-arg": ["system-reserved=cpu=1e-999999999"]}}`:           "system-reserved",
		`{"config": {"kubelet-arg": ["eviction-hard=memory.available<NaN%"]}}`:        "eviction-hard",
		`{"config": {"kubelet-arg": ["reserved-cpus=3-1"]}}`:                          "reserved-cpus",
		`{"config": {"kubelet-arg": ["register-with-taints=a=b"]}}`:                   "register-with-taints",
		`{"machineLabelSelector": {"matchExpressions": [{"operator": "Resembles"}]}}`: "machineSelectorConfig[0]",
	} {
		withPool(t, 1, func(r *rig) {
			r.configure(`{"machineSelectorConfig": [` + entry + `]}`)
			assert.Empty(r, r.group(work).ReadOnly)
			_, err := r.client.Template(r.Context(), work)
			require.ErrorIs(r, err, nodegroup.ErrInvalid, entry)
			require.ErrorContains(r, err, named)
		})
	}
}

func FuzzKubeletArguments(f *testing.F) {
	f.Add("--kube-reserved=cpu=1,memory=1Gi", "eviction-hard+=memory.available<5%")
	f.Add("reserved-cpus=0-3", "pods-per-core=10")
	f.Fuzz(func(t *testing.T, first, second string) {
		flags, _ := parseKubeletArgs(arguments{first, second})
		nominal := nodegroup.Resources{MilliCPU: 4000, Memory: 16 << 30, Disk: 80 << 30}
		unavailable := flags.Unavailable(nominal)
		assert.GreaterOrEqual(t, min(unavailable.MilliCPU, unavailable.Memory, unavailable.Disk), int64(0))
		assert.Positive(t, flags.pods(nominal))
	})
}
