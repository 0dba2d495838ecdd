package rancher

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Each test here replays a public report about autoscaling on Rancher.

// https://github.com/kubernetes/autoscaler/issues/7474
func TestRepeatedDeleteWhileStalledCostsOneNode(t *testing.T) {
	for name, stall := range map[string]func(*rig){
		"Rancher":     func(r *rig) { r.server.Stall(true) },
		"Cluster API": func(r *rig) { r.cloud.Freeze(true) },
	} {
		t.Run(name, func(t *testing.T) {
			withPool(t, 25, func(r *rig) {
				stall(r)
				assert.Equal(r, nodegroup.OutcomeAccepted, r.mustDelete("work-9"))
				r.cloud.ClearLog()
				for i := range 24 {
					if i%2 == 1 {
						r.restart()
					}
					assert.Equal(r, nodegroup.OutcomeGoing, r.mustDelete("work-9"))
					r.run(5 * time.Minute)
				}
				assert.Empty(r, r.cloud.Requests(sim.Writes))
				r.endsWith(24, "work-9")
			})
		})
	}
}

// https://github.com/kubernetes/autoscaler/issues/6778
func TestMachineWithoutProviderIDBlocksNothing(t *testing.T) {
	for phase, state := range map[string]nodegroup.State{
		"Pending": nodegroup.StateCreating, "Failed": nodegroup.StateFailed, "Deleting": nodegroup.StateDeleting, "": nodegroup.StateCreating,
	} {
		t.Run("phase "+phase, func(t *testing.T) {
			withPool(t, 4, func(r *rig) {
				odd := r.machine("work-4").ID
				r.server.EditMachine(odd, func(m sim.Object) {
					m["spec"], m["status"] = sim.Object{}, sim.Object{"phase": phase}
					if phase == "" {
						delete(m, "status")
					}
				})
				want := map[nodegroup.State]int{nodegroup.StateRunning: 3, state: 1}
				if phase == "Deleting" {
					r.cloud.Evict(odd)
					want[nodegroup.StateUnfilled] = 1
				}
				assert.Equal(r, want, r.states())
				assert.Equal(r, nodegroup.OutcomeAccepted, r.mustDelete("work-2"))
				r.endsWith(3, "work-2")
			})
		})
	}
}

// https://github.com/rancher/rancher/issues/53479
func TestEndlessFailureShowsAndIsTakenBack(t *testing.T) {
	b := ranchersim.Face.Behavior
	firstFailure, cycle := b.ServerTime+time.Second, b.ServerTime+b.ReplacesFailedAfter+b.DeleteTime
	for offset := time.Duration(0); offset < cycle; offset += 2500 * time.Millisecond {
		t.Run(offset.String(), func(t *testing.T) {
			withPool(t, 2, func(r *rig) {
				r.cloud.SetStock(work, 0, sim.ErrQuota)
				r.mustResize(nodegroup.To(3))
				r.run(firstFailure + 3*cycle + offset)
				_, err := nodegroup.Wait(r.within(b.DeleteTime+10*time.Second), r.client, work)
				require.ErrorIs(r, err, nodegroup.ErrQuota)
				require.ErrorContains(r, err, "CreateError")
			})
			withPool(t, 2, func(r *rig) {
				r.cloud.SetStock(work, 0, sim.ErrQuota)
				r.mustResize(nodegroup.To(3))
				time.Sleep(cycle + offset)
				r.mustResize(nodegroup.By(-1))
				r.endsWith(2)
			})
		})
	}
}

func TestFailureSeenOnlyOnDeletingMachines(t *testing.T) {
	atOnce := ranchersim.Face.Vary("deleted at once", func(b *sim.Behavior) { b.ReplacesFailedAfter = time.Millisecond })
	withRig(t, atOnce, []sim.GroupSpec{{Name: work, Size: 2, Max: 5}}, func(r *rig) {
		r.cloud.SetStock(work, 0, sim.ErrNoStock)
		r.mustResize(nodegroup.By(1))
		time.Sleep(time.Second)
		_, err := nodegroup.Wait(r.within(time.Minute), r.client, work)
		require.ErrorIs(r, err, nodegroup.ErrNoCapacity)
		r.mustResize(nodegroup.By(-1))
		r.endsWith(2)
	})
}

func TestFailureThatShowsAfterTheDeletionBegan(t *testing.T) {
	atOnce := ranchersim.Face.Vary("deleted at once", func(b *sim.Behavior) { b.ReplacesFailedAfter = time.Millisecond })
	withRig(t, atOnce, []sim.GroupSpec{{Name: work, Size: 2, Max: 5}}, func(r *rig) {
		r.server.ShowFailuresLate(2 * time.Second)
		r.cloud.SetStock(work, 0, sim.ErrNoStock)
		r.mustResize(nodegroup.By(2))
		time.Sleep(atOnce.Behavior.ServerTime + time.Second)
		assert.Equal(r, map[nodegroup.State]int{nodegroup.StateRunning: 2, nodegroup.StateDeleting: 2, nodegroup.StateUnfilled: 2}, r.states())
		time.Sleep(2 * time.Second)
		assert.Equal(r, map[nodegroup.State]int{nodegroup.StateRunning: 2, nodegroup.StateFailed: 2}, r.states())
		r.mustResize(nodegroup.By(-2))
		r.endsWith(2)
	})
}

// https://github.com/rancher/rancher/issues/52041
func TestDeleteIsRefusedDuringRollout(t *testing.T) {
	withPool(t, 4, func(r *rig) {
		r.server.Renew(r.machine("work-3").ID, r.machine("work-4").ID)
		r.server.Stall(true)
		r.server.EditPool(work, func(pool sim.Object) { pool["quantity"] = 3 })
		group := r.group(work)
		assert.Contains(r, group.CannotShrink, "rollout")
		assert.Empty(r, group.CannotGrow)
		_, err := r.client.DeleteNodes(r.Context(), work, named("work-4"))
		require.ErrorIs(r, err, nodegroup.ErrBusy)
		assert.Empty(r, r.cloud.Requests(sim.Writes))
	})
}

func TestRolloutThatBeginsAfterTheMarkCostsNothing(t *testing.T) {
	withPool(t, 4, func(r *rig) {
		r.cloud.Inject(sim.Fault{Match: machineWrites, Before: func() { r.server.Renew(r.machine("work-4").ID) }})
		_, err := r.client.DeleteNodes(r.Context(), work, named("work-4"))
		require.ErrorIs(r, err, nodegroup.ErrBusy)
		r.endsWith(4)
	})
}

// https://github.com/rancher/dashboard/issues/18981
func TestTargetReplacedAfterItsMark(t *testing.T) {
	quick := ranchersim.Face.Vary("deleted quickly", func(b *sim.Behavior) { b.DeleteTime = 0 })
	withRig(t, quick, []sim.GroupSpec{{Name: work, Size: 2, Max: 5}}, func(r *rig) {
		r.mustResize(nodegroup.By(1))
		failing := r.machine("work-3").ID
		r.cloud.Inject(sim.Fault{Match: func(q sim.Request) bool { return machineLists(q) && len(r.marked()) > 0 }, Before: func() { r.cloud.Destroy(failing) }})
		r.mustResize(nodegroup.By(-1))
		assert.Len(r, r.cloud.Requests(machineWrites), 3, "a mark, its removal, and the successor's mark")
		r.endsWith(2)
	})
}

// https://github.com/rancher/rancher/issues/52665
func TestOnlyTheQuantityIsWritten(t *testing.T) {
	for _, forbidden := range [][]string{nil, {"patch clusters", "patch machines"}} {
		withPool(t, 3, func(r *rig) {
			r.server.Forbid(forbidden...)
			r.server.EditPool("other", func(pool sim.Object) { pool["fieldOfTheFuture"] = sim.Object{"text": "<a&b>", "empty": []any{}} })
			before := r.server.Spec()
			r.mustResize(nodegroup.By(2))
			r.endsWith(5)
			r.mustDelete("work-2")
			r.endsWith(4, "work-2")
			assert.JSONEq(r, strings.Replace(before, `"quantity":3`, `"quantity":4`, 1), r.server.Spec())
			assert.Empty(r, r.cloud.Requests(func(q sim.Request) bool { return q.Write && !quantityWrites(q) && !machineWrites(q) }))
		})
	}
}

// https://github.com/kubernetes/autoscaler/issues/5140 and 8846
func TestEveryKeyOfANodeResolves(t *testing.T) {
	withPool(t, 3, func(r *rig) {
		const providerID, hostname = "aws:///eu-west-1a/i-0123456789abcdef0", "ip-10-0-0-7.eu-west-1.compute.internal"
		m := r.machine("work-2")
		r.server.EditMachine(m.ID, func(m sim.Object) {
			m["spec"], m["status"] = sim.Object{"providerID": providerID}, sim.Object{"phase": "Running", "nodeRef": sim.Object{"name": hostname}}
		})
		for _, ref := range []nodegroup.NodeRef{
			{ProviderID: providerID},
			{Name: hostname},
			{ID: m.Name},
			{Name: "localhost", Labels: ranchersim.NodeLabels(m)},
			{ProviderID: "rke2://not-copied-yet", Labels: ranchersim.NodeLabels(m)},
			{Name: "localhost", Annotations: ranchersim.NodeAnnotations(m)},
		} {
			node, err := r.client.Locate(r.Context(), ref)
			require.NoError(r, err, "%+v", ref)
			assert.Equal(r, []string{m.ID, work}, []string{node.ID, node.Group})
		}

		_, err := r.client.Locate(r.Context(), nodegroup.NodeRef{
			ProviderID: "hcloud://1", Name: hostname, Annotations: map[string]string{nodeMachineAnnotation: m.Name, clusterNameKey: "elsewhere"},
		})
		require.ErrorIs(r, err, nodegroup.ErrNotFound, "another cluster's namesake")
		_, err = r.client.Locate(r.Context(), nodegroup.NodeRef{ProviderID: "rke2://work-1", Labels: ranchersim.NodeLabels(m)})
		require.ErrorIs(r, err, nodegroup.ErrInvalid, "keys of two machines")
	})
}

// https://github.com/kubernetes/autoscaler/issues/5438
func TestPrivateCA(t *testing.T) {
	cloud := ranchersim.Face.Open(sim.GroupSpec{Name: work, Size: 1, Max: 3})
	server := httptest.NewUnstartedServer(cloud)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	config := Config{URL: server.URL + "/k8s/clusters/local/", Token: nodegroup.SecretValue(cloud.Secret()), ClusterName: ranchersim.ClusterName}

	attempts := 0
	client, err := New(config, nodegroup.WithObserver(nodegroup.Observer{Attempt: func(transport.Attempt) { attempts++ }}))
	require.NoError(t, err)
	err = client.Refresh(t.Context())
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	require.ErrorContains(t, err, "caFile")
	assert.Equal(t, 1, attempts)

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	config.CAFile = writeFile(t, "\ufeff"+strings.ReplaceAll(string(certificate), "\n", "\r\n"))
	client, err = New(config)
	require.NoError(t, err)
	require.NoError(t, client.Refresh(t.Context()))
}

// https://github.com/kubernetes/autoscaler/issues/5656
func TestRoleThatCannotListIsNeverAnEmptyPool(t *testing.T) {
	withPool(t, 3, func(r *rig) {
		r.server.Forbid("list machines")
		nodes, err := r.client.Nodes(r.Context(), work)
		require.ErrorIs(r, err, nodegroup.ErrDenied)
		assert.Regexp(r, `list resource "machines".*"fleet-default"`, err.Error())
		assert.Empty(r, nodes)
	})
}

// https://github.com/rancher/rancher/issues/52477
func TestTemplateOfAnEmptyPool(t *testing.T) {
	withPool(t, 0, func(r *rig) {
		r.annotatePool(nil)
		assert.Equal(r, nodegroup.Resources{MilliCPU: 4000, Memory: 16 << 30, Disk: 80 << 30, Pods: 110}, r.template().Capacity, "from vSphere")

		r.server.SetMachineConfig(work, sim.Object{"kind": "DigitaloceanConfig", "metadata": sim.Object{"name": "droplet"}})
		require.NoError(r, r.client.Refresh(r.Context()))
		_, err := r.client.Template(r.Context(), work)
		require.ErrorIs(r, err, errors.ErrUnsupported)
		require.ErrorContains(r, err, "cluster.provisioning.cattle.io/autoscaler-resource-cpu")

		r.annotatePool(sim.Object{capacityPrefix + "cpu": "2", capacityPrefix + "memory": "8G"})
		assert.Equal(r, nodegroup.Resources{MilliCPU: 2000, Memory: 8e9, Pods: 110}, r.template().Capacity)
	})
}

// https://github.com/rancher/terraform-provider-rancher2/issues/1257
func TestAnotherWritersChangeSurvives(t *testing.T) {
	for name, test := range map[string]struct {
		write func(*rig)
		size  int
		lost  []string
	}{
		"grow":   {func(r *rig) { r.mustResize(nodegroup.By(1)) }, 6, nil},
		"delete": {func(r *rig) { r.mustDelete("work-2") }, 4, []string{"work-2"}},
	} {
		for _, forbidden := range [][]string{nil, {"patch clusters", "patch machines"}} {
			t.Run(fmt.Sprint(name, forbidden), func(t *testing.T) {
				withPool(t, 3, func(r *rig) {
					r.server.Forbid(forbidden...)
					var theirs string
					r.cloud.Inject(sim.Fault{Match: quantityWrites, Skip: len(forbidden) / 2, Before: func() {
						r.server.EditPool(work, func(pool sim.Object) { pool["quantity"], pool["drainBeforeDelete"] = 5, false })
						r.server.EditPools(slices.Reverse)
						theirs = r.server.Spec()
					}})
					test.write(r)
					r.endsWith(test.size, test.lost...)
					assert.JSONEq(r, strings.Replace(theirs, `"quantity":5`, fmt.Sprint(`"quantity":`, test.size), 1), r.server.Spec())
				})
			})
		}
	}
}
