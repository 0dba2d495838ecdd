package drivertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// writerScenarios have several writers, most of them two clients on one journal.
func writerScenarios() []scenario {
	scenarios := []scenario{
		{name: "overlapping grows of two clients add up", run: overlappingGrows},
		{name: "the same lower size from two clients in a row is taken once", run: twoShrinks},
		{name: "a client that is killed once its write is taken does not buy twice", run: killedAfterWrite},
		{name: "a slot's ID outlives a restart with a journal", run: func(w *world) { slotAfterRestart(w, true) }},
		{name: "a slot's ID is an error after a restart without a journal", run: func(w *world) { slotAfterRestart(w, false) }},
		{name: "100 concurrent grows are at most 3 writes", run: mergedGrows, extra: []sim.GroupSpec{{Name: large, Max: 100}}},
		{name: "a journal costs a write no request and at most two saves", run: journalCost},
	}
	for _, late := range []time.Duration{25 * time.Second, 110 * time.Second} {
		scenarios = append(scenarios, scenario{
			name: fmt.Sprintf("a grow that is applied %s late undoes nothing", late),
			run:  func(w *world) { lateWrite(w, late) },
		})
	}
	return scenarios
}

// shareJournal gives the world a new client, and returns a second one on the same journal.
// Both have listed the groups.
func (w *world) shareJournal() *nodegroup.Client {
	w.t.Helper()
	shared := nodegroup.WithJournal(new(nodegroup.MemoryJournal))
	w.restart(shared)
	w.refresh()
	second := w.connect(shared)
	require.NoError(w.t, second.Refresh(w.patient()))
	return second
}

func overlappingGrows(w *world) {
	const roundTrip = 200 * time.Millisecond
	second := w.shareJournal()
	clients, ctx := []*nodegroup.Client{w.client, second}, w.patient()
	w.cloud.SetLatency(roundTrip)
	together(2, func(i int) {
		time.Sleep(time.Duration(i) * roundTrip / 2)
		_, err := clients[i].Resize(ctx, work, nodegroup.By([]int{4, 1}[i]))
		assert.NoError(w.t, err)
	})
	w.endsWith(work, workSize+5)
}

// twoShrinks has the second client find a target that the cloud may not have lowered yet.
func twoShrinks(w *world) {
	second := w.shareJournal()
	w.runShort(work, 0, 2)
	w.mustResize(work, nodegroup.To(workSize))
	time.Sleep(time.Second)
	resized, err := second.Resize(w.patient(), work, nodegroup.To(workSize))
	require.NoError(w.t, err)
	assert.Equal(w.t, nodegroup.Resized{From: workSize, To: workSize}, resized)
	w.endsWith(work, workSize)
}

// watchedJournal counts saves, and takes none once it is cut off.
type watchedJournal struct {
	*nodegroup.MemoryJournal
	cutOff func() bool
	saves  atomic.Int64
}

func (j *watchedJournal) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	if j.cutOff != nil && j.cutOff() {
		return "", errors.New("the process is dead")
	}
	j.saves.Add(1)
	return j.MemoryJournal.Save(ctx, key, data, version)
}

func killedAfterWrite(w *world) {
	journal := new(nodegroup.MemoryJournal)
	w.restart(nodegroup.WithJournal(&watchedJournal{MemoryJournal: journal, cutOff: w.changed(work)}))
	w.refresh()
	restore := w.loseChange(work)
	_, err := w.resize(w.within(time.Second), work, nodegroup.To(workSize+1))
	require.ErrorIs(w.t, err, nodegroup.ErrOutcomeUnknown)
	restore()

	w.restart(nodegroup.WithJournal(journal))
	assert.Equal(w.t, nodegroup.Resized{From: workSize + 1, To: workSize + 1}, w.mustResize(work, nodegroup.To(workSize+1)))
	w.endsWith(work, workSize+1)
}

// openSlot leaves the group with one slot that gets no machine while the cloud is frozen.
func (w *world) openSlot() []nodegroup.Node {
	w.t.Helper()
	if w.h.Face.Behavior.Groupless {
		// Only a create that never arrives leaves one.
		w.warmUp()
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Drop})
		_, err := w.resize(w.brief(), work, nodegroup.By(1))
		require.ErrorIs(w.t, err, nodegroup.ErrOutcomeUnknown)
	} else {
		w.cloud.Freeze(true)
		w.mustResize(work, nodegroup.By(1))
	}
	time.Sleep(w.shown() + margin)
	w.refresh()
	slots := w.nodes(work, nodegroup.StateUnfilled)
	require.Len(w.t, slots, 1)
	return slots
}

// warmUp replaces a machine, so that a cloud has all that a first growth sets up, and the
// next growth is a single write.
func (w *world) warmUp() {
	w.t.Helper()
	victim := w.nodes(work)[0]
	w.mustResize(work, nodegroup.By(1))
	w.mustDelete(work, victim)
	w.endsWith(work, workSize, victim)
}

func slotAfterRestart(w *world, withJournal bool) {
	var opts []nodegroup.Option
	if withJournal {
		opts = append(opts, nodegroup.WithJournal(new(nodegroup.MemoryJournal)))
	}
	w.restart(opts...)
	slots := w.openSlot()

	w.restart(opts...)
	deletions, err := w.client.DeleteNodes(w.patient(), work, refs(slots))
	size := workSize
	switch {
	case withJournal:
		require.NoError(w.t, err)
		assert.Equal(w.t, nodegroup.OutcomeAccepted, deletions[0].Outcome)
		assert.Equal(w.t, slots[0].ID, deletions[0].Node.ID)
		time.Sleep(w.shown())
	case w.h.Face.Behavior.Groupless:
		// The cloud knows nothing of such a slot, so it has ended with its process.
		require.NoError(w.t, err)
		assert.Equal(w.t, nodegroup.OutcomeGone, deletions[0].Outcome)
	default:
		require.ErrorIs(w.t, err, nodegroup.ErrInvalid)
		assert.Equal(w.t, nodegroup.OutcomeKept, deletions[0].Outcome)
		size++
	}
	w.cloud.Freeze(false)
	w.endsWith(work, size)
}

func lateWrite(w *world, late time.Duration) {
	if w.h.RealTime {
		w.t.Skip("it takes minutes")
	}
	second := w.shareJournal()
	w.warmUp()

	w.cloud.ClearLog()
	w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Refuse, Status: http.StatusGatewayTimeout, Late: late})
	w.mustResize(work, nodegroup.By(1))
	if !w.h.Face.Behavior.Groupless {
		assert.Len(w.t, w.cloud.Requests(sim.Writes), 2, "the growth and its resend")
	}
	_, err := second.Resize(w.patient(), work, nodegroup.By(3))
	require.NoError(w.t, err)
	w.cloud.Drain()
	w.endsWith(work, workSize+4)
}

func mergedGrows(w *world) {
	if w.h.Face.Behavior.Groupless {
		w.t.Skip("each machine is a request of its own")
	}
	w.shareJournal()
	ctx := w.patient()
	w.cloud.SetLatency(modelLatency)
	together(100, func(int) {
		_, err := w.resize(ctx, large, nodegroup.By(1))
		assert.NoError(w.t, err)
	})
	assert.LessOrEqual(w.t, len(w.cloud.Requests(sim.Writes)), 3)
	w.endsWith(large, 100)
}

func journalCost(w *world) {
	journal := &watchedJournal{MemoryJournal: new(nodegroup.MemoryJournal)}
	cost := func(write func()) int {
		w.cloud.ClearLog()
		journal.saves.Store(0)
		write()
		assert.LessOrEqual(w.t, journal.saves.Load(), int64(2), "saves")
		return len(w.cloud.Requests(nil))
	}
	requests := func(opts ...nodegroup.Option) (grow, remove int) {
		w.restart(opts...)
		w.refresh()
		grow = cost(func() { w.mustResize(work, nodegroup.By(1)) })
		w.endsWith(work, workSize+1)
		victim := w.nodes(work)[0]
		remove = cost(func() { w.mustDelete(work, victim) })
		w.endsWith(work, workSize, victim)
		return grow, remove
	}
	grow, remove := requests()
	sharedGrow, sharedRemove := requests(nodegroup.WithJournal(journal))
	assert.Positive(w.t, journal.saves.Load(), "the journal was not used")
	assert.LessOrEqual(w.t, sharedGrow, grow, "requests of a growth")
	assert.LessOrEqual(w.t, sharedRemove, remove, "requests of a deletion")
}
