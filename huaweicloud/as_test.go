package huaweicloud

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	asmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func (w *world) launches(flavors string) {
	w.answer("/scaling_configuration/", fmt.Sprintf(`{"scaling_configuration":{"instance_config":{"flavorRef":%q,"disk":[{"size":40,"disk_type":"SYS"}]}}}`, flavors))
}

func TestASEnforcesItsOwnBounds(t *testing.T) {
	simulate(t, huaweicloudsim.AS, []sim.GroupSpec{{Name: work, Size: 2, Min: 2, Max: 4}}, func(w *world) {
		w.connect(func(*Config) {}, nodegroup.WithBounds(work, 0, 100))
		assert.Equal(w, []int{2, 4}, []int{w.group().MinSize, w.group().MaxSize})
		require.ErrorIs(w, w.resize(3), nodegroup.ErrOutOfBounds)
		_, err := w.client.DeleteNodes(w.ctx, work, refs(w.nodes()[:1]), nodegroup.IgnoreMinimum())
		require.ErrorIs(w, err, nodegroup.ErrOutOfBounds)
		assert.Empty(w, w.writes())
	})
}

func TestANameThatTwoGroupsShareChangesNeither(t *testing.T) {
	simulate(t, huaweicloudsim.AS, append(sized(1), sized(2)...), func(w *world) {
		ours := w.cloud.Groups()[0].ID
		_, err := w.client.Resize(w.ctx, ours, nodegroup.By(1))
		require.ErrorContains(w, err, "same name")
		assert.Empty(w, w.writes())

		w.connect(func(c *Config) { c.Groups = []string{ours} })
		require.NoError(w, w.resize(1))
		w.endsWith(2, 0)
	})
}

func TestARenamedGroupLeavesTheScope(t *testing.T) {
	name := work
	simulate(t, quirks{EditGroup: func(_ sim.Group, g sim.Object) { g["scaling_group_name"] = name }}.AS(), sized(1), func(w *world) {
		id := w.group().ID
		name = "someone else's"
		_, err := w.client.Resize(w.ctx, id, nodegroup.By(1))
		require.ErrorIs(w, err, nodegroup.ErrNotFound)
		assert.Empty(w, w.writes())
	})
}

func TestAGroupThatGoesWhileItIsListedFailsNoOther(t *testing.T) {
	simulate(t, huaweicloudsim.AS, append(manyGroups(1, 1), sized(1)...), func(w *world) {
		doomed := w.cloud.Truth("group-0").ID
		w.cloud.Inject(sim.Fault{Match: func(r sim.Request) bool { return strings.Contains(r.Path, doomed) }, Before: func() { w.cloud.DropGroup(doomed) }})
		groups, err := w.client.Groups(w.ctx)
		require.NoError(w, err)
		require.Len(w, groups, 1)
		assert.Equal(w, work, groups[0].Name)
	})
}

func TestAJoiningInstanceIsFoundOnceItHasAnID(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		_, err := w.cloud.SetTarget(work, 1)
		require.NoError(w, err)
		joining := w.nodes()[0]
		assert.Equal(w, nodegroup.StateCreating, joining.State)
		assert.Empty(w, joining.ProviderID)
		require.NoError(w, w.delete(joining))
		w.endsWith(0, 1)
	})
}

func TestJoiningNamesakesAreAllCounted(t *testing.T) {
	machines := machinesOf("g", []instance{
		decoded[instance](`{"instance_name":"web"}`), decoded[instance](`{"instance_name":"web"}`), decoded[instance](`{"instance_id":"old","instance_name":"web"}`), {}, {},
	})
	ids := map[string]bool{}
	for _, m := range machines {
		ids[m.ID] = true
		assert.Empty(t, m.Aliases, "it could find the wrong machine")
	}
	assert.Len(t, ids, 5)
}

func TestOnlyTheLatestActivityExplainsAShortfall(t *testing.T) {
	const failed = `{"type":"NORMAL","status":"FAIL","description":"image is gone"}`
	for log, want := range map[string]string{
		`{"type":"NORMAL","status":"DOING"},{"type":"MODIFY_ELB","status":"SUCCESS"},` + failed:    "image is gone",
		`{"type":"NORMAL","status":"SUCCESS"},` + failed:                                           "",
		`{"type":"NORMAL","status":"SUCCESS","instance_failed_list":[{"failed_reason":"no IPs"}]}`: "no IPs",
	} {
		assert.Equal(t, want, lastFailure(decoded[[]asmodel.ScalingActivityLogV2](`[`+log+`]`)).Message)
	}
}

func TestAKeyThatCannotReadTheActivityLogStillWorks(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(1), func(w *world) {
		w.cloud.Inject(sim.Reply(http.StatusForbidden, func(r sim.Request) bool { return strings.Contains(r.Path, "activity") }, sim.Always))
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		require.NoError(w, w.resize(1))
		require.NoError(w, w.resize(-1))
		w.endsWith(1, 0)
	})
}

func TestNothingComesBetweenAReadAndItsWrite(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(1), func(w *world) {
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		require.NoError(w, w.resize(1))
		w.cloud.ClearLog()
		require.NoError(w, w.resize(1))
		assert.Len(w, w.cloud.Requests(nil), 3, "the group, its instances and the write")
	})
}

func TestTemplateOfSeveralFlavors(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.launches("s7.xlarge.2, c7.large.8")
		template := w.template()
		assert.Equal(w, nodegroup.Resources{MilliCPU: 2000, Memory: 8 * gib, Disk: 40 * gib, Pods: 110}, template.Capacity)
		assert.NotContains(w, template.Labels, "node.kubernetes.io/instance-type")
	})
	for _, flavors := range []string{"s7.xlarge.2,kc1.xlarge.2", "pi2.2xlarge.4,s7.xlarge.2"} {
		simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
			w.launches(flavors)
			_, err := w.client.Template(w.ctx, work)
			require.ErrorIs(w, err, errors.ErrUnsupported)
			require.ErrorContains(w, err, "differ")
		})
	}
}

func TestANamesakeNeitherDisplacesAGroupNorInheritsItsName(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(1), func(w *world) {
		ours := w.group().ID
		w.cloud.AddGroup(sim.GroupSpec{Name: work, Size: 2, Max: 5, Foreign: true})
		theirs := w.cloud.Groups()[1].ID
		require.NoError(w, w.client.Refresh(w.ctx))
		_, err := w.client.Resize(w.ctx, ours, nodegroup.By(1))
		require.NoError(w, err)

		w.cloud.DropGroup(ours)
		w.cloud.ClearLog()
		require.NoError(w, w.client.Refresh(w.ctx))
		require.Equal(w, theirs, w.group().ID)
		assert.False(w, w.group().Autoscaled)
		require.ErrorContains(w, w.delete(w.nodes()[0]), "same name")
		assert.Empty(w, w.writes())
	})
}

func TestNamesThatMatchNoGroupSaySo(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(1), func(w *world) {
		w.connect(func(c *Config) { c.Groups = []string{"absent"} })
		err := w.client.Refresh(w.ctx)
		require.ErrorIs(w, err, nodegroup.ErrInvalid)
		require.ErrorContains(w, err, `none of the AS groups ["absent"]`)
	})
}
