package drivertest

import (
	"errors"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// runShort asks for n more machines than there is stock for. It returns the failed
// nodes, which are none if the cloud refused at once.
func (w *world) runShort(group string, stock, n int) []nodegroup.Node {
	w.t.Helper()
	before := w.target(group)
	w.cloud.SetStock(group, stock, sim.ErrNoStock)
	resized, err := w.resize(w.patient(), group, nodegroup.By(stock+n))
	if err != nil {
		require.True(w.t, errors.Is(err, nodegroup.ErrNoCapacity) || errors.Is(err, nodegroup.ErrQuota), "%v", err)
		assert.Equal(w.t, w.cloud.Truth(group).Target, resized.To, "the part that was accepted")
		assert.LessOrEqual(w.t, resized.To, before+stock)
		w.settle()
		w.refresh()
		return nil
	}
	_, err = nodegroup.Wait(w.patient(), w.client, group)
	require.Error(w.t, err)
	require.NotErrorIs(w.t, err, nodegroup.ErrBusy, "the failure never showed")
	w.settle()
	w.refresh()
	failed := w.nodes(group, nodegroup.StateFailed)
	assert.Equal(w.t, before+stock+n, w.target(group), "failed nodes count until they are deleted")
	if w.h.Face.Behavior.ReplacesFailedAfter == 0 {
		require.GreaterOrEqual(w.t, len(failed), n)
	}
	for _, node := range failed {
		assert.NotEmpty(w.t, node.Failure.Reason)
		assert.NotEmpty(w.t, node.Failure.Code+node.Failure.Message)
	}
	return failed
}

func (w *world) running(group string) int { return len(w.nodes(group, nodegroup.StateRunning)) }

var shortageScenarios = []scenario{
	{name: "a shortage shows, and a lower target takes it back", run: func(w *world) {
		w.runShort(work, 1, 2)
		size := w.running(work)
		_, err := w.resize(w.patient(), work, nodegroup.To(size-1))
		require.ErrorIs(w.t, err, nodegroup.ErrWouldRemoveNodes)
		assert.Equal(w.t, size, w.mustResize(work, nodegroup.To(size)).To)
		w.endsWith(work, size)
	}},

	{name: "a shortage shows in a read of its own group", run: func(w *world) {
		w.refresh()
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		_, _ = w.resize(w.patient(), work, nodegroup.By(1)) // Some clouds refuse at once.
		failed := func() bool {
			return slices.ContainsFunc(w.client.Snapshot().Groups, func(g *nodegroup.GroupSnapshot) bool {
				return slices.ContainsFunc(g.Nodes, func(n nodegroup.Node) bool { return n.State == nodegroup.StateFailed })
			})
		}
		for range 3 {
			w.settle()
			require.NoError(w.t, w.client.RefreshGroup(w.patient(), work))
		}
		alone := failed()
		w.refresh()
		assert.True(w.t, alone || !failed(), "only a list shows the failure")
	}},

	{name: "a new process takes a shortage back to zero", run: func(w *world) {
		w.runShort(empty, 0, 2)
		w.restart()
		w.mustResize(empty, nodegroup.To(0))
		w.endsWith(empty, 0)
	}},

	{name: "failed nodes have stable IDs and are deleted whatever the minimum", run: func(w *world) {
		failed := w.runShort(work, 0, 2)
		if w.h.Face.Behavior.ReplacesFailedAfter == 0 {
			w.refresh()
			assert.ElementsMatch(w.t, refs(failed), refs(w.nodes(work, nodegroup.StateFailed)))
		}
		for range 10 {
			_, err := w.client.DeleteNodes(w.patient(), work, refs(failed), nodegroup.OnlyNeverBooted())
			require.NoError(w.t, err)
			if w.target(work) == workSize {
				break
			}
			require.NotZero(w.t, w.h.Face.Behavior.ReplacesFailedAfter, "only a cloud that replaces them needs a second try")
			time.Sleep(w.h.Face.Behavior.ServerTime + margin)
			w.refresh()
			failed = w.nodes(work, nodegroup.StateFailed)
		}
		w.endsWith(work, workSize)
	}},

	{name: "a failed node does not keep a running one from being deleted", run: func(w *world) {
		w.runShort(work, 0, 1)
		victim := w.nodes(work, nodegroup.StateRunning)[2]
		w.mustDelete(work, victim)
		w.settle()
		w.mustResize(work, nodegroup.To(workSize-1))
		w.endsWith(work, workSize-1, victim)
	}},

	{name: "a failure does not condemn a later scale-up", run: func(w *world) {
		failed := w.runShort(work, 0, 1)
		w.mustResize(work, nodegroup.To(workSize))
		w.settle()
		w.cloud.SetStock(work, -1, nil)
		w.mustResize(work, nodegroup.By(1))
		assert.Empty(w.t, w.nodes(work, nodegroup.StateFailed))
		for _, node := range w.nodes(work) {
			assert.NotContains(w.t, refs(failed), node.Ref(), "an ID was reused")
		}
		w.endsWith(work, workSize+1)
	}},

	{name: "a node that has come up since it was listed survives", run: func(w *world) {
		w.mustResize(work, nodegroup.By(2))
		hopeful := w.nodes(work, nodegroup.StateUnfilled, nodegroup.StateCreating)
		slots := w.nodes(work, nodegroup.StateUnfilled)
		w.settle()
		w.cloud.ClearLog()
		deletions, err := w.client.DeleteNodes(w.patient(), work, refs(slots))
		require.NoError(w.t, err)
		for _, deletion := range deletions {
			assert.Equal(w.t, nodegroup.OutcomeGone, deletion.Outcome)
		}
		if _, err := w.client.DeleteNodes(w.patient(), work, refs(hopeful), nodegroup.OnlyNeverBooted()); err != nil {
			require.ErrorIs(w.t, err, nodegroup.ErrWouldRemoveNodes)
		}
		w.wroteNothing()
		w.endsWith(work, workSize+2)
	}},
}
