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

// grownByOne returns a group of 3 whose growth to 4 has had this result at noon.
func grownByOne(result ledger.Result) (ledger.Group, ledger.Plan) {
	group := newLedger("alice").Observe(running(noon, 3, 3), noon)
	plan := growBy(group, 1, noon)
	return group.Intend(plan.Write).Record(plan.Write, result, noon), plan
}

// A driver adds to the target of the reading that it is given.
func TestAStaleTargetIsNotBuiltOn(t *testing.T) {
	group, _ := grownByOne(ledger.Result{Reply: ledger.Taken})
	now := noon.Add(time.Second)
	group = group.Observe(running(now, 4, 3), now)
	assert.NotEmpty(t, growBy(group, 1, now).Senders)
	assert.Empty(t, growBy(group.Observe(running(now, 3, 3), now), 1, now).Senders)
}

func TestNothingIsSentDuringTheCloudsOwnChange(t *testing.T) {
	reading := running(noon, 3, 3)
	reading.Pending = "upgrading"
	assert.Empty(t, growBy(newLedger("alice").Observe(reading, noon), 1, noon).Senders)
}

func TestATargetFromDuringAChangeDoesNotProveALostWrite(t *testing.T) {
	group, plan := grownByOne(ledger.Result{Reply: ledger.NoReply})
	now := noon.Add(time.Second)
	reading := running(now, 4, 3)
	assert.True(t, group.Observe(reading, now).Review(plan.Wishes[0]).Done)
	reading.Pending = "upgrading"
	assert.False(t, group.Observe(reading, now).Review(plan.Wishes[0]).Done)
}

func TestALongOperationHasItsLagToo(t *testing.T) {
	group, plan := grownByOne(ledger.Result{Reply: ledger.Taken, Operation: true})
	now := noon.Add(10 * time.Minute)
	reading := running(now, 3, 3)
	reading.Operation = ledger.Operation{Write: plan.Write.ID}
	group = group.Observe(reading, now)
	reading.Operation.Done = true
	assert.Empty(t, growBy(group.Observe(reading, now), 1, now).Senders)
}

func TestAFailedRemovalHoldsWritesUpForTheLag(t *testing.T) {
	group := newLedger("alice").Observe(running(noon, 3, 3), noon)
	write := group.Plan([]ledger.Wish{{Verb: ledger.Delete, Nodes: []ledger.Deletion{{ID: "m3"}}}}, ledger.Limits{}, noon).Write
	group = group.Intend(write).Record(write, ledger.Result{Operation: true, Removed: map[string]ledger.Reply{"m3": ledger.Taken}}, noon)

	now := noon.Add(time.Second)
	reading := running(now, 3, 3)
	reading.Operation = ledger.Operation{Write: write.ID, Done: true, Failure: ledger.Failure{Code: "Failed", Message: "it failed"}}
	group = group.Observe(reading, now)
	assert.Empty(t, growBy(group, 1, now).Senders)

	now = now.Add(time.Minute)
	assert.NotEmpty(t, growBy(group.Observe(running(now, 3, 3), now), 1, now).Senders)
}
