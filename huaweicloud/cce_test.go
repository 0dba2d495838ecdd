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
