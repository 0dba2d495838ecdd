package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// The exhaustive check does not miss the guards of these two cases, so they have tests of their own.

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
