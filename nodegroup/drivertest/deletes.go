package drivertest

import (
	"context"
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var deleteScenarios = []scenario{
	{name: "exactly the named nodes go, and it shows at once", run: func(w *world) {
		nodes := w.nodes(work)
		w.allow(nodes[2:]...)
		deletions, err := w.client.DeleteNodes(w.patient(), work, []nodegroup.NodeRef{
			{ProviderID: nodes[4].ProviderID}, {Name: nodes[3].Name}, nodes[2].Ref(), nodes[4].Ref(),
		})
		require.NoError(w.t, err)
		for _, deletion := range deletions {
			assert.Equal(w.t, nodegroup.OutcomeAccepted, deletion.Outcome)
		}
		assert.Equal(w.t, 2, w.target(work))
		assert.Equal(w.t, 2, w.running(work))
		w.refresh()
		assert.Equal(w.t, 2, w.target(work), "a lagging list undid the write")
		assert.Empty(w.t, w.nodes(work, nodegroup.StateUnfilled))
		w.endsWith(work, 2, nodes[2:]...)
	}},

	{name: "concurrent deletes each count", run: func(w *world) {
		nodes, ctx := w.nodes(work), w.patient()
		together(3, func(i int) {
			_, err := w.delete(ctx, work, nodes[i+2:i+3])
			assert.NoError(w.t, err)
		})
		w.endsWith(work, 2, nodes[2:]...)
	}},

	{name: "concurrent deletes stop at the minimum together", run: func(w *world) {
		nodes, ctx := w.nodes(work), w.patient()
		together(workSize, func(i int) {
			if _, err := w.delete(ctx, work, nodes[i:i+1]); err != nil {
				assert.ErrorIs(w.t, err, nodegroup.ErrOutOfBounds)
			}
		})
		w.endsWith(work, workMin)
	}},

	{name: "a stalled delete is safe to repeat, also after a restart", run: func(w *world) {
		victim := w.nodes(work)[3]
		w.cloud.Freeze(true)
		w.mustDelete(work, victim)
		assert.Contains(w.t, []nodegroup.Outcome{nodegroup.OutcomeGoing, nodegroup.OutcomeGone}, w.mustDelete(work, victim)[0].Outcome)
		time.Sleep(w.shown())
		w.restart()
		for range 2 {
			assert.NotEqual(w.t, nodegroup.OutcomeAccepted, w.mustDelete(work, victim)[0].Outcome)
			w.settle()
		}
		w.cloud.Freeze(false)
		w.endsWith(work, workSize-1, victim)
		assert.Equal(w.t, nodegroup.OutcomeGone, w.mustDelete(work, victim)[0].Outcome)
	}},

	{name: "a bad delete is refused whole and unsent", run: func(w *world) {
		nodes := w.nodes(work)
		for _, bad := range []struct {
			refs []nodegroup.NodeRef
			kind error
		}{
			{[]nodegroup.NodeRef{nodes[0].Ref(), w.nodes(other)[0].Ref()}, nodegroup.ErrInvalid},
			{[]nodegroup.NodeRef{nodes[0].Ref(), {}}, nodegroup.ErrInvalid},
			{[]nodegroup.NodeRef{{ID: nodes[0].ID, ProviderID: nodes[1].ProviderID}}, nodegroup.ErrInvalid},
			{refs(nodes), nodegroup.ErrOutOfBounds},
		} {
			deletions, err := w.client.DeleteNodes(w.patient(), work, bad.refs)
			require.ErrorIs(w.t, err, bad.kind)
			require.Len(w.t, deletions, len(bad.refs))
			assert.Equal(w.t, nodegroup.OutcomeKept, deletions[0].Outcome)
		}
		deletions, err := w.client.DeleteNodes(w.patient(), work, []nodegroup.NodeRef{{ID: "../" + nodes[0].ID}})
		require.NoError(w.t, err)
		assert.Equal(w.t, nodegroup.OutcomeGone, deletions[0].Outcome)
		w.wroteNothing()
	}},

	{name: "a node that went by itself lowers nothing again", run: func(w *world) {
		victim := w.nodes(work)[0]
		machine, _ := w.machine(work, victim)
		w.cloud.Evict(machine.ID)
		w.settle()
		size := w.cloud.Truth(work).Target
		assert.Equal(w.t, nodegroup.OutcomeGone, w.mustDelete(work, victim)[0].Outcome)
		w.endsWith(work, size, victim)
	}},

	{name: "nothing starts for a caller that has given up", run: func(w *world) {
		nodes := w.nodes(work)
		w.allow(nodes[4])
		// The one gives up while the cloud is refusing their shared write.
		impatient, giveUp := context.WithCancel(w.patient())
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Times: 2, Before: giveUp, Effect: sim.Refuse, Status: http.StatusTooManyRequests})
		contexts := []context.Context{impatient, w.patient()}
		errs := make([]error, 2)
		together(2, func(i int) { _, errs[i] = w.client.DeleteNodes(contexts[i], work, refs(nodes[3+i:4+i])) })
		require.ErrorIs(w.t, errs[0], context.Canceled)
		require.NoError(w.t, errs[1], "one caller's cancellation failed another's call")
		w.endsWith(work, workSize-1, nodes[4])
	}},

	{name: "a call that has already ended sends no write", run: func(w *world) {
		nodes := w.nodes(work)
		over, cancel := context.WithCancel(w.t.Context())
		cancel()
		deletions, err := w.client.DeleteNodes(over, work, refs(nodes[:1]))
		require.ErrorIs(w.t, err, context.Canceled)
		assert.Equal(w.t, nodegroup.OutcomeKept, deletions[0].Outcome)
		_, err = w.resize(over, work, nodegroup.By(1))
		require.ErrorIs(w.t, err, context.Canceled)
		w.settle()
		w.wroteNothing()
	}},
}
