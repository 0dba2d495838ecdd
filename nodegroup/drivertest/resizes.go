package drivertest

import (
	"math"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var resizeScenarios = []scenario{
	{name: "growth returns on acceptance and shows at once", run: func(w *world) {
		w.mustGrow(5, 7)
		assert.Equal(w.t, 7, w.target(work))
		assert.Len(w.t, w.nodes(work), 7)
		w.refresh()
		assert.Equal(w.t, 7, w.target(work), "a lagging list undid the write")
		assert.Len(w.t, w.nodes(work), 7)

		nodes, err := nodegroup.Wait(w.patient(), w.client, work)
		require.NoError(w.t, err)
		assert.Len(w.t, nodes, 7)
		w.endsWith(work, 7)
	}},

	{name: "a group grows from zero and goes back to it", run: func(w *world) {
		w.mustResize(empty, nodegroup.To(2))
		w.endsWith(empty, 2)
		w.mustDelete(empty, w.nodes(empty)...)
		w.endsWith(empty, 0)
	}},

	{name: "To is safe to repeat", run: func(w *world) {
		w.mustResize(work, nodegroup.To(8))
		w.cloud.ClearLog()
		assert.Equal(w.t, nodegroup.Resized{From: 8, To: 8}, w.mustResize(work, nodegroup.To(8)))
		w.wroteNothing()
		w.endsWith(work, 8)
	}},

	{name: "concurrent growth adds up", run: func(w *world) {
		ctx := w.patient()
		together(4, func(int) {
			_, err := w.resize(ctx, work, nodegroup.By(1))
			assert.NoError(w.t, err)
		})
		w.endsWith(work, workSize+4)
	}},

	{name: "growth builds on another writer's change", run: func(w *world) {
		w.refresh()
		w.otherWriter(work, 8)
		w.mustGrow(8, 9)
		w.endsWith(work, 9)
	}},

	{name: "growth straight after a delete counts both", run: func(w *world) {
		victim := w.nodes(work)[4]
		w.mustDelete(work, victim)
		w.mustGrow(4, 6)
		w.endsWith(work, 6, victim)
	}},

	{name: "a bad resize is refused unsent", run: func(w *world) {
		for _, bad := range []struct {
			group  string
			change nodegroup.Change
			kind   error
		}{
			{work, nodegroup.By(0), nodegroup.ErrInvalid},
			{work, nodegroup.Change{}, nodegroup.ErrInvalid},
			{work, nodegroup.To(workMax + 1), nodegroup.ErrOutOfBounds},
			{work, nodegroup.To(workMin - 1), nodegroup.ErrOutOfBounds},
			{work, nodegroup.To(-1), nodegroup.ErrOutOfBounds},
			{work, nodegroup.By(math.MaxInt), nodegroup.ErrOutOfBounds},
			{work, nodegroup.By(math.MinInt), nodegroup.ErrOutOfBounds},
			{work, nodegroup.By(-1), nodegroup.ErrWouldRemoveNodes},
			{work, nodegroup.To(2), nodegroup.ErrWouldRemoveNodes},
			{"", nodegroup.By(1), nodegroup.ErrInvalid},
			{work + "/../" + other, nodegroup.By(1), nodegroup.ErrNotFound},
		} {
			resized, err := w.resize(w.patient(), bad.group, bad.change)
			require.ErrorIs(w.t, err, bad.kind, "%q %+v", bad.group, bad.change)
			assert.Equal(w.t, resized.From, resized.To)
		}
		w.wroteNothing()
	}},

	{name: "a dry run reports and writes nothing", run: func(w *world) {
		resized, err := w.resize(w.patient(), work, nodegroup.By(3), nodegroup.DryRun())
		require.NoError(w.t, err)
		assert.Equal(w.t, nodegroup.Resized{From: 5, To: 8}, resized)
		deletions, err := w.client.DeleteNodes(w.patient(), work, refs(w.nodes(work)[:2]), nodegroup.DryRun())
		require.NoError(w.t, err)
		assert.Equal(w.t, nodegroup.OutcomeAccepted, deletions[1].Outcome)
		assert.Len(w.t, w.nodes(work, nodegroup.StateRunning), workSize)
		w.wroteNothing()
	}},

	{name: "a machine that is not listed yet is not an unfilled slot", run: func(w *world) {
		_, err := w.cloud.SetTarget(work, 7)
		require.NoError(w.t, err)
		// The new machines may be taken back by name, but no running one may go.
		resized, _ := w.resize(w.patient(), work, nodegroup.To(5))
		w.endsWith(work, 7+resized.To-resized.From)
	}},

	{name: "machines that came since the last read are not given up", run: func(w *world) {
		w.mustResize(work, nodegroup.By(2))
		w.settle()
		w.cloud.ClearLog()
		_, err := w.resize(w.patient(), work, nodegroup.By(-2))
		require.ErrorIs(w.t, err, nodegroup.ErrWouldRemoveNodes)
		w.wroteNothing()
	}},

	{name: "a deleting machine's place is not an unfilled slot", run: func(w *world) {
		w.cloud.Freeze(true)
		victim := w.nodes(work)[4]
		w.mustDelete(work, victim)
		time.Sleep(w.h.Face.Behavior.ListLag)
		w.restart()
		_, err := w.resize(w.within(2*w.h.Lag+3*time.Second), work, nodegroup.By(-1))
		require.Error(w.t, err)
		w.cloud.Freeze(false)
		w.endsWith(work, workSize-1, victim)
	}},
}
