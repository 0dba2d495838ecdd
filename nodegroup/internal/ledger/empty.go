package ledger

import (
	"cmp"
	"slices"
	"time"
)

// This file has the rules for slots without a machine: how many there are, and when
// they have failed.

// excessSlots returns how many more empty slots there are than the target has room for.
// It is negative if there are too few.
func (g *Group) excessSlots() int {
	return count(g.slots, slot.empty) - max(0, g.target-g.live)
}

// fitTarget opens a slot for each free place of the target, and ends one for each machine
// that has arrived running. It returns those.
func (g *Group) fitTarget(before *Group, arrivals int, now time.Time) (filled []slot) {
	// A growth that the cloud never got has no place in the target, and no machine comes for it.
	arrived := func(s *slot) bool { w := g.write(s.Order); return w == nil || w.Failure != failureLost }
	excess := g.excessSlots() - count(g.slots, func(s slot) bool { return s.empty() && !arrived(&s) })
	if excess < 0 {
		g.openSlots(-excess, before, now)
		return nil
	}
	return g.endSlots(g.pickEmptySlots(min(excess, arrivals), slices.All(g.slots),
		func(s *slot) bool { return !s.Ordered && !s.Failure.isSet() },
		func(s *slot) bool { return !s.Failure.isSet() && arrived(s) },
		func(s *slot) bool { return !s.Ordered },
		arrived))
}

// closeUndone ends the slots that the target has no room for, although no machine came and
// we did not give them up. One that a caller still waits for stays, as failed.
func (g *Group) closeUndone(now time.Time) {
	excess := g.excessSlots()
	if g.traits.Groupless || excess <= 0 {
		return
	}
	failedOrder := func(s *slot) bool {
		w := g.write(s.Order)
		return w != nil && (w.State == Failed || w.State == Expired)
	}
	picked := g.pickEmptySlots(excess, slices.Backward(g.slots), failedOrder,
		func(s *slot) bool { return !s.Ordered || s.Failure.isSet() },
		func(*slot) bool { return true })
	// If the target is still what we set, machines that were there already have the places.
	lowered := g.lastAskedFor() - g.target
	for i := range g.slots {
		if s := &g.slots[i]; picked[s.id] && s.Ordered && !s.Failure.isSet() && lowered > 0 {
			// While a change is under way, the target may yet rise for the slot.
			if g.reading.Pending == "" {
				g.failUncounted(s, failureUndone)
			}
			delete(picked, s.id)
			lowered--
		}
	}
	var taken []slot
	for _, s := range g.endSlots(picked) {
		keepsPlace := lowered <= 0 && !failedOrder(&s)
		if s.For == "" || s.Failure.isSet() && !keepsPlace {
			continue
		}
		if g.contest(s.Order); !keepsPlace || !g.takeOverFoundSlot(s) {
			taken = append(taken, s)
		}
	}
	g.deliverUnseen(taken, now)
}

// takeOverFoundSlot makes a slot that nobody ordered the ordered one, if there is any. A
// process that has read the group without the journal has found the same place by itself.
func (g *Group) takeOverFoundSlot(ordered slot) bool {
	at := slices.IndexFunc(g.slots, func(s slot) bool { return !s.Ordered && s.For == "" })
	if at < 0 {
		return false
	}
	found := g.slots[at]
	ordered.Machine, ordered.KnownAs, ordered.Name, ordered.Failure = found.Machine, found.KnownAs, found.Name, found.Failure
	g.slots[at] = ordered
	return true
}

// lastAskedFor returns the target of the last write that was not refused, or 0.
func (g *Group) lastAskedFor() int {
	for _, w := range slices.Backward(g.writes) {
		if w.To != w.From {
			return w.To
		}
	}
	return 0
}

// endSlots ends the slots with these IDs, and returns them.
func (g *Group) endSlots(ids map[string]bool) (ended []slot) {
	g.slots = slices.DeleteFunc(g.slots, func(s slot) bool {
		if ids[s.id] {
			ended = append(ended, s)
		}
		return ids[s.id]
	})
	return ended
}

// pickEmptySlots returns the IDs of n empty slots: first those that meet the first
// preference, in the given order, and so on.
func (g *Group) pickEmptySlots(n int, order func(func(int, slot) bool), preferences ...func(*slot) bool) map[string]bool {
	picked := map[string]bool{}
	for _, preferred := range preferences {
		for _, s := range order {
			if len(picked) < n && s.empty() && preferred(&s) {
				picked[s.id] = true
			}
		}
	}
	return picked
}

// failUncounted ends an ordered slot visibly, with its growth's failure if it has one.
func (g *Group) failUncounted(s *slot, otherwise Failure) {
	if w := g.write(s.Order); w != nil && s.KnownAs == "" {
		otherwise = cmp.Or(w.Failure, otherwise)
	}
	s.Uncounted, s.Failure = true, cmp.Or(s.Failure, otherwise)
}

// failEmptySlots is for a groupless cloud, which never refills a slot. One stays unfilled
// only while its creation may yet arrive.
func (g *Group) failEmptySlots() {
	g.slots = slices.DeleteFunc(g.slots, func(s slot) bool { return s.Machine == "" && !s.Ordered })
	for i := range g.slots {
		s := &g.slots[i]
		if w := g.write(s.Order); s.empty() && (w == nil || !w.unanswered() || s.KnownAs != "") {
			g.failUncounted(s, failureVanished)
		}
	}
}

// inheritFailures fails a slot for each machine that failed and began to go between two
// readings. Otherwise a cloud that replaces failed machines for ever would only look busy.
func (g *Group) inheritFailures(before *Group, removed map[string]bool) {
	next := 0
	for i := range g.machines {
		m := &g.machines[i]
		if m.live() || !m.Failure.isSet() || removed[m.ID] || g.hasSlotKnownAs(m.ID) {
			continue
		}
		// The failure of a machine that was seen going may show only now.
		if earlier := before.machine(m.ID); earlier != nil && (earlier.live() || earlier.Failure.isSet()) {
			continue
		}
		for next < len(g.slots) && (!g.slots[next].empty() || g.slots[next].Failure.isSet()) {
			next++
		}
		if next < len(g.slots) && g.deleting[m.ID].counted {
			s := &g.slots[next]
			s.KnownAs, s.Name, s.Failure = m.ID, m.Name, m.Failure
		}
	}
}

func (g *Group) hasSlotKnownAs(id string) bool {
	return slices.ContainsFunc(g.slots, func(s slot) bool { return s.KnownAs == id })
}

// applyGroupFailure fails the empty slots that the group's failure is about.
func (g *Group) applyGroupFailure() {
	failure := g.reading.Failure
	if !failure.isSet() {
		return
	}
	failure.Reason = cmp.Or(failure.Reason, ReasonOther)
	for i := range g.slots {
		if s := &g.slots[i]; s.empty() && !s.Failure.isSet() && g.failureIsAbout(s) {
			s.Failure = failure
		}
	}
}

// failureIsAbout tells a failure to fill this slot from one left over from an earlier order.
func (g *Group) failureIsAbout(s *slot) bool {
	if w := g.write(s.Order); w != nil && !w.ended() {
		// The reading does not show the growth yet.
		return false
	}
	seenBefore := !s.Opened.Before(g.failureSince)
	hadTimeToFill := g.reading.Began.Sub(s.Opened) > g.traits.Lag
	dated := g.reading.Failure.Time
	// Clouds give whole seconds.
	if dated.IsZero() || !dated.Before(s.Opened.Truncate(time.Second)) {
		return !seenBefore || hadTimeToFill
	}
	// It is dated before the slot opened, but the cloud's clock may be behind ours.
	return !seenBefore && hadTimeToFill && s.Opened.Sub(dated) <= maxSkew
}
