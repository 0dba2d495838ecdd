package huaweicloud

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	ccemodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestGroupsThatAreNotChanged(t *testing.T) {
	for _, test := range []struct {
		face   sim.Face
		kind   error
		reason string
	}{
		{groupWith("spec/nodeTemplate/billingMode", 1).CCE(), errors.ErrUnsupported, "prepaid"},
		{groupWith("spec/nodeTemplate/billingMode", "2").CCE(), errors.ErrUnsupported, "prepaid"},
		{groupWith("spec/extensionScaleGroups", []sim.Object{{"spec": sim.Object{"flavor": "c7.large.8"}}}).CCE(), errors.ErrUnsupported, "scale groups"},
		{groupWith("spec/nodeTemplate/flavor", "").CCE(), errors.ErrUnsupported, "scale groups"},
		{groupWith("spec/initialNodeCount", nil).CCE(), errors.ErrUnsupported, "does not report its size"},
		{groupWith("spec/initialNodeCount", "three").CCE(), errors.ErrUnsupported, "target"},
		{groupWith("spec/autoscaling/minNodeCount", true).CCE(), errors.ErrUnsupported, "bounds"},
		{groupWith("status/phase", "Deleting").CCE(), errors.ErrUnsupported, "being deleted"},
		{groupWith("status/conditions", []sim.Object{{"type": "LockedByOrder", "status": "True"}}).CCE(), errors.ErrUnsupported, "order"},
		{groupWith("desire_instance_number", nil).AS(), errors.ErrUnsupported, "target"},
		{groupWith("min_instance_number", nil).AS(), errors.ErrUnsupported, "bounds"},
		{groupWith("scaling_group_status", "FREEZED").AS(), errors.ErrUnsupported, "frozen"},
		{groupWith("scaling_group_status", "DELETING").AS(), errors.ErrUnsupported, "being deleted"},
		{groupWith("scaling_group_status", "PAUSED").AS(), nodegroup.ErrBusy, "PAUSED"},
	} {
		t.Run(test.face.Name+" "+test.reason, func(t *testing.T) {
			simulate(t, test.face, sized(3), func(w *world) {
				assert.Equal(w, 3, w.group().TargetSize)
				assert.Contains(w, w.group().CannotShrink, test.reason)
				for _, err := range []error{w.resize(1), w.delete(w.nodes()[0])} {
					require.ErrorIs(w, err, test.kind)
					require.ErrorContains(w, err, test.reason)
				}
				assert.Empty(w, w.writes())
			})
		})
	}
}

func TestNodesThatAreNotDeleted(t *testing.T) {
	for reason, face := range map[string]sim.Face{
		"prepaid":             firstNodeWith("spec/billingMode", 1).CCE(),
		"instance protection": firstNodeWith("protect_from_scaling_down", true).AS(),
		"added by hand":       firstNodeWith("scaling_configuration_name", "MANNUAL_ADD").AS(),
		"only detach it":      firstNodeWith("scaling_configuration_id", nil).AS(),
		"leave it running":    firstNodeWith("scaling_configuration_id", "").AS(),
		"standby":             firstNodeWith("life_cycle_state", "STANDBY").AS(),
		"an ID yet": quirks{EditNode: func(m sim.Machine, instance sim.Object) {
			if m.Serial == 1 {
				instance["instance_id"], instance["instance_name"] = nil, nil
			}
		}}.AS(),
	} {
		t.Run(reason, func(t *testing.T) {
			simulate(t, face, sized(3), func(w *world) {
				nodes := w.nodes()
				err := w.delete(nodes[1], nodes[0])
				require.ErrorIs(w, err, errors.ErrUnsupported)
				require.ErrorContains(w, err, reason)
				require.ErrorIs(w, w.resize(-1), nodegroup.ErrWouldRemoveNodes)
				assert.Empty(w, w.writes())
				require.NoError(w, w.delete(nodes[1]))
				w.endsWith(2, 1)
			})
		})
	}
}

func TestStatesOfCCENodes(t *testing.T) {
	for _, test := range []struct {
		phase, server string
		state         nodegroup.State
		neverBooted   bool
	}{
		{"Build", "", nodegroup.StateCreating, true},
		{"Build", "s", nodegroup.StateCreating, false},
		{"Installing", "", nodegroup.StateCreating, false},
		{"Error", "", nodegroup.StateFailed, false},
		{"Error", "s", nodegroup.StateRunning, false},
		{"Abnormal", "s", nodegroup.StateRunning, false},
		{"RepairFailed", "s", nodegroup.StateRunning, false},
		{"Hibernating", "", nodegroup.StateRunning, false},
		{"Deleting", "s", nodegroup.StateDeleting, false},
	} {
		m := machineOfNode(decoded[ccemodel.Node](fmt.Sprintf(`{"status":{"phase":%q,"serverId":%q}}`, test.phase, test.server)))
		assert.Equal(t, test.state, m.State, "%+v", test)
		assert.Equal(t, test.neverBooted, m.NeverBooted, "%+v", test)
	}
}

func TestAnOlderCCENamesThePoolInAnAnnotation(t *testing.T) {
	simulate(t, firstNodeWith("metadata/ownerReferences", nil).CCE(), sized(2), func(w *world) {
		assert.Equal(w, nodegroup.StateRunning, w.nodes()[0].State)
		assert.Equal(w, nodegroup.StateRunning, w.nodes()[1].State)
	})
}

func TestANodeThatNamesNoPoolIsNotAnUnfilledSlot(t *testing.T) {
	simulate(t, firstNodeWith("metadata", sim.Object{"uid": "u", "name": "stray"}).CCE(), sized(3), func(w *world) {
		require.ErrorContains(w, w.resize(-1), "do not say which pool")
		w.endsWith(3, 0)
	})
}

func TestFailedNodesShownAsDeletingCostNoRunningNode(t *testing.T) {
	face := quirks{MasksErrors: true}.CCE().Vary("", func(b *sim.Behavior) { b.Shortage = sim.ShortageFailsMachine })
	simulate(t, face, sized(2), func(w *world) {
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		require.NoError(w, w.resize(1))
		time.Sleep(5 * time.Minute)
		w.connect(func(*Config) {})
		ctx, cancel := context.WithTimeout(w.ctx, 3*time.Minute)
		defer cancel()
		_, err := w.client.Resize(ctx, work, nodegroup.By(-1))
		require.Error(w, err)
		w.endsWith(3, 0)
	})
}

func TestAnEmptyPoolMayLeaveOutItsSize(t *testing.T) {
	omitsZero := quirks{EditGroup: func(g sim.Group, pool sim.Object) {
		if g.Target == 0 {
			set(pool, "spec/initialNodeCount", nil)
		}
	}}
	simulate(t, omitsZero.CCE(), sized(0), func(w *world) {
		require.NoError(w, w.resize(2))
		w.endsWith(2, 0)
	})
}

func TestAPoolWithoutAutoscalingNeedsBounds(t *testing.T) {
	simulate(t, groupWith("spec/autoscaling", sim.Object{}).CCE(), sized(3), func(w *world) {
		assert.False(w, w.group().Autoscaled)
		require.ErrorIs(w, w.resize(1), nodegroup.ErrOutOfBounds)
		w.connect(func(*Config) {}, nodegroup.WithBounds(work, 0, 9))
		require.NoError(w, w.resize(1))
		w.endsWith(4, 0)
	})
}

func TestAClusterWithoutPoolsOrThatDoesNotExist(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, nil, func(w *world) {
		groups, err := w.client.Groups(w.ctx)
		require.NoError(w, err)
		assert.Empty(w, groups)

		w.connect(func(c *Config) { c.ClusterID = sim.NewID() })
		_, err = w.client.Locate(w.ctx, nodegroup.NodeRef{ProviderID: sim.NewID()})
		require.ErrorIs(w, err, nodegroup.ErrInvalid)
		require.NotErrorIs(w, err, nodegroup.ErrNotFound)
	})
}

func TestCCETemplate(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(0), func(w *world) {
		template := w.template()
		assert.Equal(w, nodegroup.Resources{MilliCPU: 3920, Memory: 6792 * mib, Disk: 9 * gib, Pods: 110}, template.Allocatable())
		assert.Equal(w, map[string]string{
			"cce.cloud.com/cce-nodepool": work, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "node.kubernetes.io/instance-type": "s7.xlarge.2",
			"topology.kubernetes.io/region": "cn-north-4", "topology.kubernetes.io/zone": "cn-north-4a",
		}, template.Labels)
	})

	type allocatable = nodegroup.Resources
	for _, test := range []struct {
		path   string
		value  any
		want   allocatable
		labels map[string]string
	}{
		{"runtime/name", "docker", allocatable{MilliCPU: 3920, Memory: 6192 * mib, Disk: 9 * gib, Pods: 110}, nil},
		{"extendParam", nil, allocatable{MilliCPU: 3920, Memory: 6792 * mib, Disk: 9 * gib, Pods: 40}, nil},
		{
			"extendParam", sim.Object{"maxPods": "64", "kubeReservedMem": 1000, "systemReservedMem": 92, "kubeReservedCpu": 200, "systemReservedCpu": 100, "kubeReservedStorage": 2},
			allocatable{MilliCPU: 3700, Memory: 7000 * mib, Disk: 7 * gib, Pods: 64}, nil,
		},
		{"dataVolumes", nil, allocatable{MilliCPU: 3920, Memory: 6792 * mib, Disk: 36 * gib, Pods: 110}, nil},
		{"storage", sim.Object{
			"storageSelectors": []sim.Object{{"name": "a", "matchLabels": sim.Object{"size": "100", "count": "2"}}, {"name": "b", "storageType": "system"}},
			"storageGroups":    []sim.Object{{"selectorNames": []string{"a"}, "virtualSpaces": []sim.Object{{"name": "share", "size": "100%"}}}},
		}, allocatable{MilliCPU: 3920, Memory: 6792 * mib, Disk: 180 * gib, Pods: 110}, nil},
		{"az", "random", allocatable{MilliCPU: 3920, Memory: 6792 * mib, Disk: 9 * gib, Pods: 110}, map[string]string{"topology.kubernetes.io/zone": ""}},
		{"flavor", "kc1.xlarge.2", allocatable{MilliCPU: 3920, Memory: 6792 * mib, Disk: 9 * gib, Pods: 110}, map[string]string{"kubernetes.io/arch": "arm64"}},
		{"flavor", "pi2.2xlarge.4", allocatable{MilliCPU: 7910, Memory: 30568 * mib, Disk: 9 * gib, Pods: 110, GPUs: 1}, map[string]string{"accelerator": "nvidia-t4"}},
		{"flavor", "p2s.4xlarge.8", allocatable{MilliCPU: 15890, Memory: 126322 * mib, Disk: 9 * gib, Pods: 110, GPUs: 2}, map[string]string{"accelerator": "nvidia-v100"}},
		{"flavor", "ai1s.large.4", allocatable{MilliCPU: 1930, Memory: 6792 * mib, Disk: 9 * gib, Pods: 110, Extended: map[string]int64{"huawei.com/ascend-310": 1}}, nil},
	} {
		t.Run(fmt.Sprintf("%s %.20s", test.path, fmt.Sprint(test.value)), func(t *testing.T) {
			simulate(t, groupWith("spec/nodeTemplate/"+test.path, test.value).CCE(), sized(0), func(w *world) {
				template := w.template()
				assert.Equal(w, test.want, template.Allocatable())
				for key, value := range test.labels {
					assert.Equal(w, value, template.Labels[key])
				}
			})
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

func TestASlowReadIsNotBuiltOn(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(2), func(w *world) {
		w.group()
		// The pool is read at once, and its nodes only after another writer has grown it.
		w.cloud.Inject(sim.Fault{Match: func(r sim.Request) bool { return strings.HasSuffix(r.Path, "/nodes") }, Delay: 20 * time.Second, Before: func() {
			_, _ = w.cloud.SetTarget(work, 5)
		}})
		require.NoError(w, w.resize(1))
		w.endsWith(6, 0)
	})
}
