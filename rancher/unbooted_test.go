package rancher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// takeBack grows a pool by n and lowers its target again while Rancher is stalled, so
// that the new Machines are marked and not yet deleted. meanwhile runs in between.
func (r *rig) takeBack(n int, meanwhile func()) {
	r.Helper()
	r.mustResize(nodegroup.By(n))
	time.Sleep(2 * lag)
	r.server.Stall(true)
	meanwhile()
	r.mustResize(nodegroup.By(-n))
	require.Len(r, r.marked(), n)
	r.restart()
}

func TestAnUnbootedMachineThatSurvivesItsRemovalStays(t *testing.T) {
	// The lower quantity goes to the place of a Machine that is being replaced.
	survive := func(t *testing.T, test func(*rig)) {
		withPool(t, 3, func(r *rig) {
			r.takeBack(1, func() { r.cloud.Evict(r.machine("work-1").ID) })
			r.server.Stall(false)
			time.Sleep(10 * time.Minute)
			require.Equal(r, map[nodegroup.State]int{nodegroup.StateRunning: 3}, r.states())
			test(r)
		})
	}
	t.Run("through a grow", func(t *testing.T) {
		survive(t, func(r *rig) {
			r.mustResize(nodegroup.By(1))
			r.endsWith(4)
		})
	})
	t.Run("through the delete of another", func(t *testing.T) {
		survive(t, func(r *rig) {
			r.mustDelete("work-3")
			r.endsWith(2, "work-3")
		})
	})
	t.Run("and Run clears its mark", func(t *testing.T) {
		survive(t, func(r *rig) {
			r.run(time.Minute)
			r.endsWith(3)
		})
	})
	t.Run("until it is named", func(t *testing.T) {
		survive(t, func(r *rig) {
			name := r.marked()[0]
			assert.Equal(r, nodegroup.OutcomeAccepted, r.mustDelete(name))
			r.endsWith(2, name)
		})
	})
}

func TestARemovalIsCalledOffIfAMachineBootsBeforeRancherActs(t *testing.T) {
	t.Run("by Run", func(t *testing.T) {
		withPool(t, 3, func(r *rig) {
			r.takeBack(2, func() {})
			r.run(5 * time.Minute)
			r.endsWith(5)
		})
	})
	t.Run("though another of its machines has not", func(t *testing.T) {
		withPool(t, 3, func(r *rig) {
			r.takeBack(2, func() {
				r.server.EditMachine(r.cloud.Truth(work).Machines[4].ID, func(m sim.Object) {
					m["spec"], m["status"] = sim.Object{}, sim.Object{"phase": "Provisioning"}
				})
			})
			r.run(5 * time.Minute)
			r.endsWith(5)
		})
	})
	t.Run("but an earlier delete by name is not", func(t *testing.T) {
		withPool(t, 3, func(r *rig) {
			r.mustResize(nodegroup.By(1))
			time.Sleep(2 * lag)
			r.server.Stall(true)
			r.mustDelete("work-2")
			r.mustResize(nodegroup.By(-1))
			r.run(5 * time.Minute)
			r.endsWith(3, "work-2")
		})
	})
	t.Run("and not while it has no server", func(t *testing.T) {
		withPool(t, 3, func(r *rig) {
			r.takeBack(1, func() {})
			r.run(ranchersim.Face.Behavior.ServerTime / 4)
			r.endsWith(3)
		})
	})
}
