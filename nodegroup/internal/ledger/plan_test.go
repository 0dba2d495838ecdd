package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// These cases need a larger world than the exhaustive check has by default.

func TestTwoCallsForOneSizeDoNotAddUp(t *testing.T) {
	toFive := ledger.Wish{Verb: ledger.ResizeTo, Size: 5, Deadline: noon.Add(time.Minute)}
	plan := newLedger("alice").Observe(running(noon, 3, 3), noon).Plan([]ledger.Wish{toFive, toFive}, ledger.Limits{Max: 10}, noon)
	assert.Equal(t, 5, plan.Write.To)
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

func TestATargetFromDuringAChangeDoesNotProveALostWrite(t *testing.T) {
	group := newLedger("alice").Observe(running(noon, 3, 3), noon)
	plan := growBy(group, 1, noon)
	group = group.Intend(plan.Write).Record(plan.Write, ledger.Result{Reply: ledger.NoReply}, noon)
	now := noon.Add(time.Second)
	reading := running(now, 4, 3)
	assert.True(t, group.Observe(reading, now).Review(plan.Wishes[0]).Done)
	reading.Pending = "upgrading"
	assert.False(t, group.Observe(reading, now).Review(plan.Wishes[0]).Done)
}

func TestAnOrderKeepsItsMachinesInAProcessThatFirstSawThemWithoutTheJournal(t *testing.T) {
	order := ledger.Wish{Verb: ledger.FillOrder, Order: "job", Size: 2, Deadline: noon.Add(time.Hour)}
	alice := newLedger("alice").Observe(running(noon, 3, 3), noon)
	growth := alice.Plan([]ledger.Wish{order}, ledger.Limits{Max: 10}, noon)
	alice = alice.Intend(growth.Write).Record(growth.Write, ledger.Result{Reply: ledger.Taken}, noon)

	booting := func(at time.Time) ledger.Reading {
		reading := running(at, 5, 5)
		reading.Machines[3].Phase, reading.Machines[4].Phase = ledger.PhaseCreating, ledger.PhaseCreating
		return reading
	}
	first, second := noon.Add(10*time.Minute), noon.Add(11*time.Minute)
	bob := newLedger("bob").Observe(booting(first), first).Load(alice.Entry(noon), second).Observe(booting(second), second)

	again := bob.Plan([]ledger.Wish{order}, ledger.Limits{Max: 10}, second)
	assert.True(t, again.Wishes[0].Done)
	assert.Empty(t, again.Senders)
	assert.Len(t, bob.View().Nodes, 5)
}

func TestAMachineThatAnotherWriterHasSeenRunningTakesNoSecondSlot(t *testing.T) {
	order := ledger.Wish{Verb: ledger.FillOrder, Order: "job", Size: 2, Deadline: noon.Add(time.Hour)}
	alice := newLedger("alice").Observe(running(noon, 3, 3), noon)
	growth := alice.Plan([]ledger.Wish{order}, ledger.Limits{Max: 10}, noon)
	now := noon.Add(10 * time.Minute)
	fresh, stale := running(now, 5, 4), running(now, 5, 4)
	fresh.Machines[3].Created, stale.Machines[3].Phase = now, ledger.PhaseCreating
	alice = alice.Intend(growth.Write).Record(growth.Write, ledger.Result{Reply: ledger.Taken}, noon).Observe(fresh, now)

	var orders []string
	for _, node := range newLedger("bob").Load(alice.Entry(now), now).Observe(stale, now).View().Nodes {
		orders = append(orders, node.Order)
	}
	assert.Equal(t, []string{"", "", "", "job", "job"}, orders)
}

// In the check's world a boot takes as long as the lag, so no list lacks a machine that has run.
func TestAnOrderCountsAMachineThatIsNewerThanTheList(t *testing.T) {
	order := ledger.Wish{Verb: ledger.FillOrder, Order: "job", Size: 1, Deadline: noon.Add(time.Hour)}
	alice := newLedger("alice").Observe(running(noon, 3, 3), noon)
	growth := alice.Plan([]ledger.Wish{order}, ledger.Limits{Max: 10}, noon)
	now := noon.Add(10 * time.Minute)
	alice = alice.Intend(growth.Write).Record(growth.Write, ledger.Result{Reply: ledger.Taken}, noon).Observe(running(now, 4, 4), now)

	again := newLedger("bob").Load(alice.Entry(now), now).Observe(running(now, 4, 3), now).Plan([]ledger.Wish{order}, ledger.Limits{Max: 10}, now)
	assert.True(t, again.Wishes[0].Done)
	assert.Empty(t, again.Senders)
}

func TestAnOrderKeepsAMachineThatBootedWhileTheJournalWasOutOfReach(t *testing.T) {
	order := ledger.Wish{Verb: ledger.FillOrder, Order: "job", Size: 2, Deadline: noon.Add(time.Hour)}
	alice := newLedger("alice").Observe(running(noon, 3, 3), noon)
	growth := alice.Plan([]ledger.Wish{order}, ledger.Limits{Max: 10}, noon)
	alice = alice.Intend(growth.Write).Record(growth.Write, ledger.Result{Reply: ledger.Taken}, noon)

	first, second := noon.Add(10*time.Minute), noon.Add(11*time.Minute)
	booting, soldOut := running(first, 5, 4), running(second, 5, 4)
	booting.Machines[3].Phase, soldOut.Machines[3].Created = ledger.PhaseCreating, first
	soldOut.Failure = ledger.Failure{Code: "sold out"}
	bob := newLedger("bob").Observe(booting, first).Load(alice.Entry(noon), second).Observe(soldOut, second)

	var orders []string
	for _, node := range bob.View().Nodes {
		orders = append(orders, node.Order)
	}
	assert.Equal(t, []string{"", "", "", "job", "job"}, orders)
}

func TestAGrowthWithoutAReplyDoesNotTakeTheMachineOfAnEarlierOne(t *testing.T) {
	group := newLedger("alice").Observe(running(noon, 3, 3), noon)
	first := growBy(group, 1, noon)
	now := noon.Add(10 * time.Minute)
	soldOut, retried := running(now, 4, 3), running(now, 4, 4)
	soldOut.Failure, retried.Machines[3].Phase = ledger.Failure{Code: "sold out"}, ledger.PhaseCreating
	group = group.Intend(first.Write).Record(first.Write, ledger.Result{Reply: ledger.Taken}, noon).Observe(soldOut, now)

	second := group.Plan([]ledger.Wish{{Verb: ledger.FillOrder, Order: "job", Size: 1, Deadline: now.Add(time.Hour)}}, ledger.Limits{Max: 10}, now)
	group = group.Intend(second.Write).Record(second.Write, ledger.Result{Reply: ledger.NoReply}, now).Observe(retried, now)
	nodes := group.View().Nodes
	require.Len(t, nodes, 5)
	for _, node := range nodes {
		assert.False(t, node.Order == "job" && node.Phase == ledger.PhaseCreating)
	}
}

func groupless(writer string) ledger.Group {
	return ledger.New(ledger.Traits{Lag: time.Minute, Groupless: true}, ledger.Writer{ID: writer})
}

func withBooting(r ledger.Reading, id, name string) ledger.Reading {
	r.Machines = append(r.Machines, ledger.Machine{ID: id, Name: name, Phase: ledger.PhaseCreating})
	return r
}

func TestAMachineThatAnotherWriterHasFoundOutlastsAnOlderList(t *testing.T) {
	alice := groupless("alice").Observe(running(noon, 2, 2), noon)
	write := growBy(alice, 1, noon).Write
	alice = alice.Intend(write)
	entry := alice.Entry(noon)
	alice = alice.Saved(entry).Record(write, ledger.Result{Reply: ledger.NoReply, Created: []ledger.Subject{{Name: "new"}}}, noon)

	now := noon.Add(time.Second)
	bob := groupless("bob").Load(entry, now).Observe(withBooting(running(now, 3, 2), "m3", "new"), now)
	nodes := alice.Load(bob.Entry(now), now).Observe(running(now, 2, 2), now).View().Nodes
	require.Len(t, nodes, 3)
	assert.Equal(t, "m3", nodes[2].ID)
	assert.Equal(t, ledger.PhaseCreating, nodes[2].Phase)
}

func TestARefusedGrowthDoesNotTakeTheMachineOfAnother(t *testing.T) {
	group := newLedger("alice").Observe(running(noon, 3, 3), noon)
	fill := func(order string, now time.Time) ledger.Write {
		return group.Plan([]ledger.Wish{{Verb: ledger.FillOrder, Order: order, Size: 1, Deadline: now.Add(time.Hour)}}, ledger.Limits{Max: 10}, now).Write
	}
	refused := fill("refused", noon)
	group = group.Intend(refused)
	bob := newLedger("bob").Load(group.Entry(noon), noon).Observe(running(noon, 3, 3), noon)
	now := noon.Add(time.Second)
	group = group.Record(refused, ledger.Unsent(refused), noon).Observe(running(now, 3, 3), now)
	accepted := fill("accepted", now)
	group = group.Intend(accepted).Record(accepted, ledger.Result{Reply: ledger.Taken}, now)

	later := noon.Add(2 * time.Second)
	nodes := bob.Load(group.Entry(now), later).Observe(withBooting(running(later, 4, 3), "m4", ""), later).View().Nodes
	require.Len(t, nodes, 4)
	assert.Equal(t, []string{"m4", "accepted"}, []string{nodes[3].ID, nodes[3].Order})
}
