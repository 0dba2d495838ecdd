package nodegroup

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"
)

// vacancies is the history that tells an unfilled slot from a machine that is
// not listed yet, and a failed slot from a new one.
type vacancies struct {
	// stirred is when a slot last opened or a machine last arrived.
	stirred time.Time
	// held counts deleting machines that the target may still count, and
	// heldUnbooted those of them that never booted. heldSince is when the latest
	// was first seen.
	held, heldUnbooted int
	heldSince          time.Time
	// orphaned holds the failures of machines that the cloud is replacing.
	orphaned []Failure
	// failure is the group's current failure, first seen at failureSeen.
	failure     Failure
	failureSeen time.Time
	// growing is when the write that is being recorded was sent.
	growing time.Time
}

func newSlotID() string { return "slot-" + strings.ToLower(rand.Text()[:16]) }

// bequeath keeps the failure of a machine that is going without our asking, so
// that a cloud that replaces failed machines for ever does not look busy for ever.
func (g *groupState) bequeath(e *entry) {
	if _, ours := g.promised.removed[e.ID]; e.State == StateFailed && !ours {
		g.orphaned = append(g.orphaned, e.Failure)
	}
}

func (g *groupState) inherit(e *entry) {
	if len(g.orphaned) > 0 {
		e.inherited, g.orphaned = g.orphaned[0], g.orphaned[1:]
		g.condemn(e, e.inherited)
	}
}

func (g *groupState) condemn(e *entry, failure Failure) {
	failure.Reason = cmp.Or(failure.Reason, ReasonOther)
	e.State, e.Failure = StateFailed, failure
	g.c.failures = append(g.c.failures, e.Node)
}

// rebuildSlots keeps one slot for each place of the target that has no machine.
func (g *groupState) rebuildSlots(newcomers []*entry) {
	filled := g.closeSlots(len(newcomers), fillable)
	for i, e := range newcomers {
		g.stirred = time.Now()
		if i < len(filled) {
			slot := filled[i]
			if slot.filled = true; slot.inherited != (Failure{}) {
				g.orphaned = append(g.orphaned, slot.inherited)
			}
		}
		if e.State == StateCreating && e.NeverBooted {
			g.inherit(e)
		}
	}
	g.countHeld()
	room := max(0, g.target-g.live-g.held)
	open := len(g.slots) - g.phantoms()
	g.closeSlots(open-room, func(slot *entry) bool { return slot.leaving })
	for range room - open {
		g.inherit(g.openSlot())
	}
	g.orphaned = g.orphaned[:min(len(g.orphaned), g.held)]
	g.condemnSlots()
}

// countHeld counts the deleting machines whose places may still be part of the
// target. Such a place is not unfilled: the cloud may yet take it off by itself.
func (g *groupState) countHeld() {
	g.held, g.heldUnbooted, g.heldSince = 0, 0, time.Time{}
	shown := g.behind() == ""
	for _, e := range g.machines {
		if e.State != StateDeleting {
			continue
		}
		removal, ours := g.promised.removed[e.ID]
		ours = ours && !removal.uncounted && g.promised.target != nil
		e.released = e.released || shown && (ours || g.target <= g.live)
		if !e.released && !ours {
			g.held++
			if e.NeverBooted {
				g.heldUnbooted++
			}
			if e.deletingSince.After(g.heldSince) {
				g.heldSince = e.deletingSince
			}
		}
	}
}

func (g *groupState) openSlot() *entry {
	// A slot that we did not ask for opened some time after the reading before.
	opened := cmp.Or(g.growing, g.readBefore)
	slot := &entry{group: g, slot: true}
	g.c.nodes.set(slot, &Machine{Node: Node{ID: newSlotID(), Group: g.id, State: StateUnfilled, Created: opened}, NeverBooted: true})
	g.slots, g.byID[slot.ID], g.stirred = append(g.slots, slot), slot, time.Now()
	return slot
}

// closeSlots removes up to n of the cloud's slots: the preferred first, old before new.
func (g *groupState) closeSlots(n int, preferred func(*entry) bool) (closed []*entry) {
	for _, want := range []bool{true, false} {
		for _, slot := range g.slots {
			if len(closed) < n && !slot.phantom && preferred(slot) == want {
				closed = append(closed, slot)
			}
		}
	}
	g.dropSlots(closed)
	return closed
}

func (g *groupState) dropSlots(slots []*entry) {
	if len(slots) == 0 {
		return
	}
	for _, slot := range slots {
		g.forget(slot)
	}
	g.slots = slices.DeleteFunc(g.slots, func(slot *entry) bool { return g.byID[slot.ID] != slot })
}

// fillable reports whether a new machine is likely to be this slot's.
func fillable(slot *entry) bool {
	return !slot.leaving && (slot.State != StateFailed || slot.inherited != Failure{})
}

func (g *groupState) phantoms() (n int) {
	for _, slot := range g.slots {
		if slot.phantom {
			n++
		}
	}
	return n
}

// condemnSlots fails the unfilled slots that are older than the group's failure.
func (g *groupState) condemnSlots() {
	failure := g.reading.Failure
	if failure.Code != g.failure.Code || failure.Reason != g.failure.Reason {
		g.failureSeen = g.readAt
	}
	if g.failure = failure; failure == (Failure{}) {
		return
	}
	for _, slot := range g.slots {
		// Clouds give whole seconds.
		older := !slot.Created.Truncate(time.Second).After(failure.Time)
		if failure.Time.IsZero() {
			// An undated failure may be left over. It counts once a machine would have shown.
			older = slot.Created.Before(g.failureSeen) || g.readAt.Sub(slot.Created) > g.c.traits.Lag
		}
		// Only a reading taken since the slot opened can speak of it.
		if slot.State == StateUnfilled && older && g.growing.IsZero() && g.promised.operation == nil {
			g.condemn(slot, failure)
		}
	}
}

// unproven returns how much longer the slots must be seen empty before any may
// be given up. All wait for the youngest, since the cloud does not tell them apart.
func (g *groupState) unproven() *Error {
	proven := g.stirred.Add(g.c.traits.Lag)
	if g.c.traits.Lag == 0 || !g.readAt.Before(proven) {
		return nil
	}
	wait := Errorf(ErrBusy, "an unfilled slot may be a machine that is not listed yet")
	wait.RetryAfter = max(time.Until(proven), time.Nanosecond)
	return wait
}
