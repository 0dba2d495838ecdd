package rancher

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	running  = nodegroup.StateRunning
	creating = nodegroup.StateCreating
	failed   = nodegroup.StateFailed
	deleting = nodegroup.StateDeleting
	unfilled = nodegroup.StateUnfilled
)

type states = map[nodegroup.State]int

type scenario struct {
	name string
	run  func(*world)
	// role defaults to the documented one.
	role func(*testing.T) *rbacv1.Role
	// eachVersion is for what reads a status, which differs between the versions of the API.
	eachVersion bool
}

var scenarios = []scenario{
	{name: "deletes during a drain", run: deletesDuringADrain},
	{name: "a slot beside a drain", run: slotBesideADrain, eachVersion: true},
	{name: "a rollout", run: rollout},
	{name: "a rollout that begins after a delete", run: rolloutAfterADelete},
	{name: "paused pools", run: pausedPools, eachVersion: true},
	{name: "a scale-up that fails without end", run: failingScaleUp(false), eachVersion: true},
	{name: "a scale-up whose failed Machines stay", run: failingScaleUp(true), eachVersion: true},
	{name: "a delete beside a failing scale-up", run: deleteBesideAFailingScaleUp},
	{name: "a paused MachineDeployment", run: laggingMachineSet((*world).pauseDeployment)},
	{name: "a paused MachineDeployment, older role", run: laggingMachineSet((*world).pauseDeployment), role: olderRole},
	{name: "a stalled MachineDeployment controller", run: laggingMachineSet((*world).stallDeployments)},
	{name: "a stalled MachineDeployment controller, older role", run: laggingMachineSet((*world).stallDeployments), role: olderRole},
	{name: "an absorbed delete", run: absorbedDelete, eachVersion: true},
	{name: "an absorbed delete, older role", run: absorbedDeleteUnderAnOlderRole, role: olderRole},
	{name: "named deletes, to zero and back", run: namedDeletes, eachVersion: true},
	{name: "repeats while Rancher is stalled", run: repeats},
	{name: "a delete beside an unhealthy Machine", run: deleteBesideAnUnhealthyMachine},
	{name: "a scale-up that is taken back", run: scaleUpTakenBack, eachVersion: true},
	{name: "lost replies", run: lostReplies},
	{name: "a second writer", run: secondWriter(http.MethodPatch)},
	{name: "a second writer, update in place of patch", run: secondWriter(http.MethodPut), role: updateOnlyRole},
	{name: "every documented verb is used", run: everyVerbIsUsed},
	{name: "private CA and token file", run: direct},
	{name: "pages", run: pages},
}

func TestClusterAPI(t *testing.T) {
	s := start(t)
	for _, scenario := range scenarios {
		for i, version := range versions {
			if i > 0 && !scenario.eachVersion {
				break
			}
			t.Run(scenario.name+"/"+version, func(t *testing.T) {
				t.Parallel()
				role := documentedRole
				if scenario.role != nil {
					role = scenario.role
				}
				scenario.run(s.newWorld(t, version, role(t)))
			})
		}
	}
}

func namedDeletes(w *world) {
	var callers sync.WaitGroup
	for _, name := range []string{w.middle, w.newest} {
		callers.Go(func() {
			_, err := w.delete(name)
			assert.NoError(w, err)
		})
	}
	callers.Wait()
	w.endsWith(1, w.middle, w.newest)
	assert.Equal(w, nodegroup.OutcomeGone, w.mustDelete(w.newest))

	w.mustDelete(w.oldest)
	require.NoError(w, w.resize(1))
	w.endsWith(1, w.oldest, w.middle, w.newest)
}

func repeats(w *world) {
	w.set(switches{rancherStalled: true})
	assert.Equal(w, nodegroup.OutcomeAccepted, w.mustDelete(w.newest))
	w.wire.ClearLog()
	for range 3 {
		assert.Equal(w, nodegroup.OutcomeGoing, w.mustDelete(w.newest))
		w.restart()
	}
	w.set(switches{slowToDelete: true})
	w.awaitCondition(w.newest, "Deleting", "True")
	assert.Equal(w, nodegroup.OutcomeGoing, w.mustDelete(w.newest))
	assert.Empty(w, w.wire.Requests(sim.Writes))
	w.endsWith(2, w.newest)
}

// drain deletes a node whose drain lasts until end is called.
func (w *world) drain(name string) (end func()) {
	w.Helper()
	end = w.blockDrain(name)
	w.mustDelete(name)
	w.awaitCondition(name, "DrainingSucceeded", "False")
	return end
}

func deletesDuringADrain(w *world) {
	endDrain := w.drain(w.newest)
	assert.Equal(w, nodegroup.OutcomeGoing, w.mustDelete(w.newest))
	assert.Equal(w, nodegroup.OutcomeAccepted, w.mustDelete(w.middle))
	w.awaitNodes(states{running: 1, deleting: 1})
	endDrain()
	w.endsWith(1, w.middle, w.newest)
}

func slotBesideADrain(w *world) {
	endDrain := w.drain(w.newest)
	require.NoError(w, w.resize(1))
	time.Sleep(reaction)
	w.awaitNodes(states{running: 2, deleting: 1, unfilled: 1})

	err := w.resize(-1)
	require.ErrorIs(w, err, nodegroup.ErrBusy)
	require.ErrorContains(w, err, w.newest+" is being drained")
	require.NotErrorIs(w, err, context.DeadlineExceeded)
	endDrain()
	w.endsWith(3, w.newest)
}

// Without a mark, Cluster API would take the unhealthy one.
func deleteBesideAnUnhealthyMachine(w *world) {
	notReady := sim.Object{"status": sim.Object{"conditions": nodeConditions(corev1.ConditionFalse)}}
	patch, err := json.Marshal(notReady)
	require.NoError(w, err)
	_, err = w.Client.CoreV1().Nodes().PatchStatus(w.Context(), w.middle, patch)
	require.NoError(w, err)
	w.awaitCondition(w.middle, "NodeHealthy", "False")
	w.mustDelete(w.newest)
	w.endsWith(2, w.newest)
}

func scaleUpTakenBack(w *world) {
	w.set(switches{slowToCreate: true})
	require.NoError(w, w.resize(2))
	w.awaitNodes(states{running: 3, creating: 2})
	require.NoError(w, w.resize(-1))
	nodes := w.awaitNodes(states{running: 3, creating: 1})

	// Once it has a VM, its Node may join at any moment.
	w.set(switches{slowToJoin: true})
	w.awaitCondition(nodes[slices.IndexFunc(nodes, func(node nodegroup.Node) bool { return node.State == creating })].Name, "InfrastructureReady", "True")
	require.ErrorIs(w, w.resize(-1), nodegroup.ErrWouldRemoveNodes)
	w.endsWith(4)
}

func failingScaleUp(keepsFailed bool) func(*world) {
	return func(w *world) {
		w.set(switches{failure: ranchersim.CreateError(sim.ErrQuota), keepsFailed: keepsFailed, slowToDelete: !keepsFailed})
		w.serve()
		require.NoError(w, w.resize(2))
		ctx, cancel := context.WithTimeout(w.Context(), patience)
		defer cancel()
		_, err := nodegroup.Wait(ctx, w.client, work)
		require.ErrorIs(w, err, nodegroup.ErrQuota)
		w.awaitNodes(states{running: 3, failed: 2})

		// Unless it keeps them, Rancher now gets through one Machine after another.
		w.set(switches{failure: ranchersim.CreateError(sim.ErrQuota), keepsFailed: keepsFailed})
		time.Sleep(reaction)
		require.NoError(w, w.resize(-2))
		w.awaitNodes(states{running: 3})
		w.endsWith(3)
	}
}

func deleteBesideAFailingScaleUp(w *world) {
	w.set(switches{failure: ranchersim.CreateError(sim.ErrNoStock)})
	w.serve()
	require.NoError(w, w.resize(1))
	w.awaitNodes(states{running: 3, failed: 1})
	w.mustDelete(w.newest)
	w.endsWith(3, w.newest)
}

// The lower quantity goes to the place of the Machine that is being replaced.
func absorbedDelete(w *world) {
	w.beginReplacing(w.middle)
	w.serve()
	w.mustDelete(w.newest)
	w.awaitCondition(w.newest, "Deleting", "True")
	w.endsWith(2, w.middle, w.newest)
}

func absorbedDeleteUnderAnOlderRole(w *world) {
	w.beginReplacing(w.middle)
	w.serve()
	w.mustDelete(w.newest)
	time.Sleep(reaction)
	w.endsWith(2, w.middle)
	require.NoError(w, w.resize(1), "the mark that is left holds up growth")
	w.endsWith(3, w.middle)
}

// This looks like an absorbed delete, and the MachineDeployment has the lower quantity. But its
// MachineSet has not, so it replaces whatever goes. Later it takes a marked Machine, or the oldest.
func laggingMachineSet(hold func(*world, bool)) func(*world) {
	return func(w *world) {
		w.beginReplacing(w.middle)
		w.serve()
		// A pause that came any earlier could have the delete refused.
		w.wire.Inject(sim.Fault{Match: quantityWrites, Before: func() { hold(w, true) }})
		w.mustDelete(w.newest)
		time.Sleep(reaction)
		w.set(switches{})
		w.settle(3)
		time.Sleep(reaction)
		hold(w, false)
		w.endsWith(2, w.middle, w.newest)
	}
}

func (w *world) beginRollout() {
	w.editPool("machineConfigRef/name", "larger")
}

func rollout(w *world) {
	w.set(switches{slowToCreate: true})
	w.beginRollout()
	w.await("the rollout shows", func(t *assert.CollectT) { assert.Contains(t, w.group(t).CannotShrink, "rollout") })
	for _, machine := range w.machines(w) {
		_, err := w.delete(machine.GetName())
		require.ErrorIs(w, err, nodegroup.ErrBusy)
	}
	assert.Empty(w, w.wire.Requests(sim.Writes))

	w.set(switches{})
	renewed := w.awaitRollout(3)
	w.mustDelete(renewed[2])
	w.endsWith(2, w.oldest, w.middle, w.newest, renewed[2])
}

// awaitRollout waits until the first Machines are gone, and returns their successors.
func (w *world) awaitRollout(size int) []string {
	w.Helper()
	w.await("the rollout ends", func(t *assert.CollectT) {
		for _, machine := range w.machines(t) {
			assert.NotContains(t, []string{w.oldest, w.middle, w.newest}, machine.GetName())
		}
	})
	return w.settle(size)
}

// Cluster API gets the lower quantity and the new template together, and the new Machines do not come up.
func rolloutAfterADelete(w *world) {
	w.set(switches{rancherStalled: true})
	w.serve()
	w.mustDelete(w.newest)
	w.beginRollout()
	time.Sleep(reaction)
	w.set(switches{slowToCreate: true})
	w.awaitNodes(states{running: 2, creating: 1})
	time.Sleep(reaction)
	var names []string
	for _, machine := range w.machines(w) {
		if machine.GetDeletionTimestamp() == nil {
			names = append(names, machine.GetName())
		}
	}
	assert.Subset(w, names, []string{w.oldest, w.middle})
	assert.False(w, slices.Contains(names, w.newest), "the named Machine stays")

	w.set(switches{})
	w.awaitRollout(2)
	w.endsWith(2, w.oldest, w.middle, w.newest)
}

func pausedPools(w *world) {
	annotations := sim.Object{"cluster.provisioning.cattle.io/autoscaler-min-size": "0", "cluster.provisioning.cattle.io/autoscaler-max-size": "9"}
	for why, pause := range map[string]func(paused bool){
		"paused: true": func(paused bool) { w.editPool("paused", paused) },
		"machineDeploymentAnnotations have": func(paused bool) {
			if annotations[ranchersim.PausedKey] = ""; !paused {
				delete(annotations, ranchersim.PausedKey)
			}
			w.editPool("machineDeploymentAnnotations", annotations)
		},
		"has the annotation": w.pauseDeployment,
		// Rancher does this while it rotates certificates.
		"Cluster spec.paused": func(paused bool) {
			cluster := w.object(clusterAPIKind("Cluster"), ranchersim.ClusterName, nil)
			require.NoError(w, w.patch(w.Context(), cluster, types.MergePatchType, sim.Object{"spec": sim.Object{"paused": paused}}))
		},
	} {
		pause(true)
		w.await(why, func(t *assert.CollectT) {
			w.restart()
			assert.Contains(t, w.group(t).CannotShrink, why)
		})
		_, err := w.delete(w.newest)
		require.ErrorContains(w, err, why)
		require.ErrorContains(w, w.resize(1), why)
		time.Sleep(reaction / 2)
		pause(false)
		w.await("the pause ends", func(t *assert.CollectT) {
			w.restart()
			assert.Empty(t, w.group(t).CannotGrow)
		})
	}
	assert.Empty(w, w.wire.Requests(sim.Writes))
	w.mustDelete(w.newest)
	w.endsWith(2, w.newest)
}

func lostReplies(w *world) {
	w.wire.Inject(sim.Fault{Match: machineWrites, Effect: sim.LoseReply})
	w.wire.Inject(sim.Fault{Match: quantityWrites, Effect: sim.LoseReply, Times: sim.Always})
	assert.Equal(w, nodegroup.OutcomeAccepted, w.mustDelete(w.newest))
	require.NoError(w, w.resize(2))
	assert.Len(w, w.wire.Requests(quantityWrites), 2)
	w.endsWith(4, w.newest)
}
