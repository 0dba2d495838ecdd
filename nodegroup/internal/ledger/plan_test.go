package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// These cases lie outside what the exhaustive check tries or notices.

func TestTwoCallsForOneSizeDoNotAddUp(t *testing.T) {
	toFive := ledger.Wish{Verb: ledger.ResizeTo, Size: 5, Deadline: noon.Add(time.Minute)}
	plan := newLedger("alice").Observe(running(noon, 3, 3), noon).Plan([]ledger.Wish{toFive, toFive}, ledger.Limits{Max: 10}, noon)
	assert.Equal(t, 5, plan.Write.To)
}

// The cloud may have made the slot's machine at the very end of its own change.
func TestASlotIsKeptForTheLagAfterTheCloudWasBusy(t *testing.T) {
	group := ledger.New(ledger.Traits{Lag: time.Minute}, ledger.Writer{ID: "alice"})
	shrinksAt := func(minute time.Duration, pending string) bool {
		now := noon.Add(minute * time.Minute)
		reading := running(now, 3, 2)
		reading.Pending = pending
		group = group.Observe(reading, now)
		wish := ledger.Wish{Verb: ledger.ResizeBy, Size: -1, Deadline: now.Add(time.Hour)}
		return len(group.Plan([]ledger.Wish{wish}, ledger.Limits{Max: 10}, now).Senders) > 0
	}
	assert.False(t, shrinksAt(0, "scaling"))
	assert.False(t, shrinksAt(5, ""))
	assert.True(t, shrinksAt(6, ""))
}

func TestGivingUpALostOrderDoesNotCountRefusedOnesAsBought(t *testing.T) {
	group := ledger.New(ledger.Traits{Lag: time.Minute, Groupless: true}, ledger.Writer{ID: "alice"}).Observe(running(noon, 2, 2), noon)
	limits, later := ledger.Limits{Max: 10}, noon.Add(10*time.Minute)
	growth := group.Plan([]ledger.Wish{{Verb: ledger.ResizeBy, Size: 3, Deadline: noon.Add(time.Hour)}}, limits, noon)
	// Two orders are refused, and the third has no reply.
	group = group.Intend(growth.Write).Record(growth.Write, ledger.Result{Reply: ledger.NoReply, Created: []ledger.Subject{{Name: "third"}}}, noon)
	group = group.Observe(running(later, 2, 2), later)

	nodes := group.View().Nodes
	require.Len(t, nodes, 3)
	dismissal := group.Plan([]ledger.Wish{{Verb: ledger.Delete, Nodes: []ledger.Deletion{{ID: nodes[2].ID}}}}, limits, later)
	require.Equal(t, ledger.Dismiss, dismissal.Write.Kind)

	again := group.Intend(dismissal.Write).Plan(growth.Wishes, limits, later)
	assert.False(t, again.Wishes[0].Done)
	assert.Equal(t, 2, again.Write.To-again.Write.From)
}
