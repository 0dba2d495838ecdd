package huaweicloud

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// These tests replay failures that users of other clients have reported.

func TestGrowthBuildsOnAFreshReadAndSendsOnlyTheSize(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(2), func(w *world) {
		require.Equal(w, 2, w.group().TargetSize)
		_, err := w.cloud.SetTarget(work, 5)
		require.NoError(w, err)
		require.NoError(w, w.resize(1))
		require.Len(w, w.writes(), 1)
		assert.JSONEq(w, `{"kind":"NodePool","apiVersion":"v3","spec":{"desiredNodeCount":6,"scaleGroups":["default"]}}`, w.writes()[0].Body)
		w.endsWith(6, 0)
	})
}

func TestListsAreLongerThanTheDefaultPage(t *testing.T) {
	simulate(t, huaweicloudsim.AS, append(manyGroups(24, 1), sized(120)...), func(w *world) {
		groups, err := w.client.Groups(w.ctx)
		require.NoError(w, err)
		assert.Len(w, groups, 25)
		assert.Len(w, w.nodes(), 120)
		began := time.Now()
		require.NoError(w, w.resize(1))
		assert.Zero(w, time.Since(began), "it waited")
		assert.Equal(w, 121, w.group().TargetSize)
	})
}

func TestAnEmptyASGroupHasAFullTemplate(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.launches("pi2.2xlarge.4")
		w.answer("/tags", `{"tags":[{"key":"team","value":"ml"},{"key":"no label","value":"x"},{"key":"owner","value":"a@b.c"},
			{"key":"`+taintTag+`gpu","value":"yes:NoSchedule"},{"key":"`+taintTag+`odd","value":"yes:Never"},{"key":"`+taintTag+`","value":":NoExecute"}]}`)
		long := nodegroup.Taint{Key: "example.com/too-long-for-a-tag", Effect: "NoExecute"}
		w.connect(func(*Config) {}, nodegroup.WithTemplate(work, nodegroup.Template{Taints: []nodegroup.Taint{long}}))
		template := w.template()
		assert.Equal(w, map[string]string{
			"team": "ml", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "node.kubernetes.io/instance-type": "pi2.2xlarge.4",
			"topology.kubernetes.io/region": "cn-north-4", "topology.kubernetes.io/zone": "cn-north-4a",
		}, template.Labels)
		assert.Equal(w, []nodegroup.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}, long}, template.Taints)
		assert.Equal(w, "nvidia-t4", template.GPUType)
		assert.Equal(w, nodegroup.Resources{MilliCPU: 8000, Memory: 32 * gib, Disk: 40 * gib, Pods: 110, GPUs: 1}, template.Capacity)
		assert.Equal(w, kubelet.Default().Unavailable(template.Capacity), template.Reserved)
	})
}

func TestADeletedNodeIsNotReplaced(t *testing.T) {
	simulateBoth(t, quirks{}, sized(3), func(w *world) {
		victim := w.nodes()[1]
		require.NoError(w, w.delete(victim))
		require.Len(w, w.writes(), 1)
		assert.Empty(w, w.writes()[0].Query)
		if w.face.Name == huaweicloudsim.AS.Name {
			assert.JSONEq(w, `{"action":"REMOVE","instances_id":["`+victim.ID+`"],"instance_delete":"yes"}`, w.writes()[0].Body)
		}
		w.endsWith(2, 1)
		machine, _ := w.cloud.Machine(victim.ID)
		assert.Equal(w, sim.Gone, machine.Phase)
	})
}

func TestALateShortageIsNamedAndCanBeTakenBack(t *testing.T) {
	for _, test := range []struct {
		lack, kind error
		condition  string
	}{
		{sim.ErrQuota, nodegroup.ErrQuota, "QuotaInsufficient"},
		{sim.ErrNoStock, nodegroup.ErrNoCapacity, "ResourceInsufficient"},
	} {
		simulateBoth(t, quirks{}, sized(2), func(w *world) {
			w.cloud.SetStock(work, 0, test.lack)
			require.NoError(w, w.resize(3))
			_, err := nodegroup.Wait(w.ctx, w.client, work)
			require.ErrorIs(w, err, test.kind)
			if w.face.Name == huaweicloudsim.CCE.Name {
				require.ErrorContains(w, err, test.condition)
				assert.Contains(w, w.group().CannotGrow, "halted")
			}
			require.NoError(w, w.resize(-3))
			w.endsWith(2, 0)
		})
	}
}

func TestAPoolsPhaseNeverFailsAListing(t *testing.T) {
	for _, phase := range []any{"Synchronizing", "Synchronized", "Hibernating", "", 7} {
		simulate(t, groupWith("status/phase", phase).CCE(), sized(1), func(w *world) {
			require.NoError(w, w.resize(1))
			nodes, err := nodegroup.Wait(w.ctx, w.client, work)
			require.NoError(w, err, "%v", phase)
			assert.Len(w, nodes, 2)
		})
	}
}

func TestDeletesOutlastAWriteLimitByTheMinute(t *testing.T) {
	face := quirks{WritesPerMinute: 10}.CCE()
	simulate(t, face, sized(20), func(w *world) {
		began := time.Now()
		require.NoError(w, w.delete(w.nodes()[:15]...))
		w.Logf("%s, %d writes", time.Since(began), len(w.writes()))
		assert.Len(w, w.cloud.Requests(func(r sim.Request) bool { return r.Write && r.Status == 200 }), 15)
		w.endsWith(5, 15)
	})
	simulate(t, face, sized(20), func(w *world) {
		ctx, cancel := context.WithTimeout(w.ctx, 30*time.Second)
		defer cancel()
		deletions, err := w.client.DeleteNodes(ctx, work, refs(w.nodes()[:15]))
		require.ErrorIs(w, err, nodegroup.ErrThrottled)
		for _, deletion := range deletions {
			machine, _ := w.cloud.Machine(deletion.Ref.ID)
			assert.Equal(w, machine.Phase.Live(), deletion.Outcome == nodegroup.OutcomeKept)
		}
		w.endsWith(10, 10)
	})
}

func TestASizeOfZeroIsSentAndNothingElse(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		_, err := w.cloud.SetTarget(work, 1)
		require.NoError(w, err)
		require.NoError(w, w.resize(-1))
		require.Len(w, w.writes(), 1)
		assert.JSONEq(w, `{"desire_instance_number":0}`, w.writes()[0].Body)
	})
}

func TestAnOddFieldFailsNoListing(t *testing.T) {
	odd := quirks{EditGroup: func(g sim.Group, pool sim.Object) {
		if g.Name == "group-1" {
			set(pool, "spec/nodeTemplate/extendParam", sim.Object{"isAutoPay": "true", "maxPods": []int{1}})
			set(pool, "spec/nodeTemplate/taints", "none")
			set(pool, "spec/nodeTemplate/dataVolumes", sim.Object{})
		}
	}}
	simulate(t, odd.CCE(), manyGroups(3, 2), func(w *world) {
		groups, err := w.client.Groups(w.ctx)
		require.NoError(w, err)
		require.Len(w, groups, 3)
		for _, group := range groups {
			assert.Equal(w, 2, group.TargetSize)
			assert.Empty(w, group.ReadOnly)
		}
	})
}

func TestAnUnknownRegionOrEmptyKeyDoesNotPanic(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(1), func(w *world) {
		w.connect(func(c *Config) { c.Region, c.CCEEndpoint, c.ASEndpoint, c.ECSEndpoint = "xx-nowhere-9", "", "", "" })
		_, err := New(configFor(w.face, w.cloud, nodegroup.SecretValue("")))
		require.ErrorIs(w, err, nodegroup.ErrInvalid)
		w.connect(func(c *Config) {
			c.SecretKey = nodegroup.SecretFunc(func(context.Context) (string, error) { return "", nil })
		})
		require.ErrorIs(w, w.client.Refresh(w.ctx), nodegroup.ErrInvalid)
		assert.Empty(w, w.cloud.Requests(nil))
	})
}
