package ledger

import (
	"cmp"
	"slices"
	"time"
)

// This file says which order each node came for.
//
// An order is a caller's ID on the slots of a growth. When a slot's machine runs, the slot
// becomes a delivery, so that the machine still has the ID. Most clouds do not say which
// growth a machine came for, so that pairing is a guess whenever something else could have
// brought the machine. The growth is then contested for good, and a booted machine of it is
// never taken back on the strength of its order.

const (
	// maxNamedNodes is the most nodes that a group's named orders can have, and maxSavedDeliveries
	// the most machines of other orders that are saved. They keep a journal's entry small.
	maxNamedNodes      = 1000
	maxSavedDeliveries = 500
)

// portion is one order's part of a growth that is being planned.
type portion struct {
	order string
	named bool
	count int
}

// openOrderedSlots opens a slot for each machine of a growth.
func (g *Group) openOrderedSlots(w *Write) {
	var newest time.Time
	for i := range g.machines {
		if m := &g.machines[i]; m.Created.After(newest) && m.Listed >= 0 {
			newest = m.Created
		}
	}
	number := 0
	for _, part := range w.portions {
		for range part.count {
			s := newSlot(w.ID, number, true, w.At)
			s.For, s.Named, s.After = part.order, part.named, newest
			g.slots, number = append(g.slots, s), number+1
		}
	}
	if len(w.portions) > 1 {
		g.contest(w.ID)
	}
}

func (g *Group) contest(write string) {
	if !slices.Contains(g.contested, write) {
		g.contested = append(slices.Clip(g.contested), write)
	}
}

// followDeliveries ends the deliveries whose machines have gone, or whose orders are forgotten.
func (g *Group) followDeliveries(before *Group, now time.Time) {
	earlier := g.deliveries
	if g.deliveries, g.delivered = nil, nil; len(earlier) > 0 {
		g.deliveries, g.delivered = make([]slot, 0, len(earlier)), make(map[string]int, len(earlier))
	}
	for _, d := range earlier {
		_, taken := g.delivered[d.Machine]
		switch {
		case g.willBeRefilled(&d, before):
			// The order keeps the place, or asking for it again would buy a second machine. Nobody
			// has ordered the refill, so the slot just ends if the target turns out to lack it.
			s := d.emptied()
			s.Ordered, s.Opened, s.After = false, before.reading.Began, d.Opened.Add(-maxSkew)
			g.slots, g.lastChange = append(g.slots, s), now
			g.contest(d.Order)
		case g.hasGone(&d, before), !d.Named && now.Sub(d.Opened) > maxOrderAge:
		case taken:
			// Another writer has given the machine to another slot, and saved that first.
			g.slots = append(g.slots, d.emptied())
			g.contest(d.Order)
		default:
			g.addDelivery(d)
		}
	}
}

// willBeRefilled reports whether a named order's machine is going without our asking, on a cloud
// that then makes another.
func (g *Group) willBeRefilled(d *slot, before *Group) bool {
	m := g.machine(d.Machine)
	removes := func(w Write) bool {
		s, included := w.subject(d.Machine)
		return w.Kind == Remove && (s.Done || included && w.unanswered())
	}
	return d.Named && !g.traits.Groupless && (m != nil && !m.live() || g.hasGone(d, before)) && !slices.ContainsFunc(g.writes, removes)
}

// hasGone tells a machine that has gone from one that is newer than the list.
func (g *Group) hasGone(d *slot, before *Group) bool {
	if g.machine(d.Machine) != nil {
		return false
	}
	was := before.machine(d.Machine)
	return was != nil && !was.live() || g.tookOffTarget(d.Machine) || g.reading.Began.Sub(d.Opened) > g.traits.Lag+maxSkew
}

func (g *Group) addDelivery(d slot) {
	if g.delivered == nil {
		g.delivered = map[string]int{}
	}
	g.delivered[d.Machine], g.deliveries = len(g.deliveries), append(g.deliveries, d)
}

// deliver notes that a slot has ended with this running machine.
func (g *Group) deliver(s *slot, m *Machine, now time.Time) {
	if s.For == "" {
		return
	}
	g.contestIfOld(s, m)
	d := newSlot(s.Order, s.Number, true, now)
	d.For, d.Named, d.Machine = s.For, s.Named, m.ID
	g.addDelivery(d)
}

func (g *Group) contestIfOld(s *slot, m *Machine) {
	if !g.traits.Groupless && !m.Created.After(s.After) {
		g.contest(s.Order)
	}
}

// deliverUnseen finds the machines for empty slots that have ended because machines turned
// up already running. The newest are the likeliest.
func (g *Group) deliverUnseen(ended []slot, now time.Time) {
	if !slices.ContainsFunc(ended, func(s slot) bool { return s.For != "" }) {
		return
	}
	growths := g.ordersOfCreated()
	free := map[string][]*Machine{}
	for i := range g.machines {
		m := &g.machines[i]
		if _, taken := g.delivered[m.ID]; m.Phase == PhaseRunning && !taken {
			free[growths[m.ID]] = append(free[growths[m.ID]], m)
		}
	}
	for _, machines := range free {
		slices.SortStableFunc(machines, func(a, b *Machine) int { return a.Created.Compare(b.Created) })
	}
	for i := range ended {
		s, growth := &ended[i], ""
		if g.traits.Groupless {
			growth = s.Order
		}
		if n := len(free[growth]); s.For != "" && n > 0 && (g.traits.Groupless || !free[growth][n-1].Created.Before(s.After)) {
			g.deliver(s, free[growth][n-1], now)
			free[growth] = free[growth][:n-1]
		}
	}
}

// contestRivals is for a cloud that does not say which slot a machine is for. waiting are the
// slots that had no machine, and unexpected means that there was more to come than they account for.
func (g *Group) contestRivals(waiting []slot, unexpected bool) {
	rivals := unexpected || slices.ContainsFunc(waiting, func(s slot) bool { return s.For != waiting[0].For })
	for i := range waiting {
		if s := &waiting[i]; rivals && s.For != "" {
			g.contest(s.Order)
		}
	}
	for i := range g.slots {
		if s := &g.slots[i]; s.For != "" && s.Machine != "" {
			g.contestIfOld(s, g.machine(s.Machine))
		}
	}
}

// contestedInUse returns the contested growths that still have a node.
func (g *Group) contestedInUse() []string {
	if len(g.contested) == 0 {
		return nil
	}
	inUse := map[string]bool{}
	for _, slots := range [...][]slot{g.slots, g.deliveries} {
		for i := range slots {
			inUse[slots[i].Order] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(g.contested), func(write string) bool { return !inUse[write] })
}

// nodesOf counts the nodes of the orders that match, with those that the list does not show yet.
func (g *Group) nodesOf(matches func(slot) bool) int {
	return count(g.slots, matches) + count(g.deliveries, func(d slot) bool {
		m := g.machine(d.Machine)
		return matches(d) && (m == nil || m.live())
	})
}

// surelyCameFor reports whether nothing but its order can have brought the node.
func (g *Group) surelyCameFor(node *Node) bool { return !slices.Contains(g.contested, node.growth) }

// mergeDeliveries puts the saved deliveries before ours, so that they win a machine that both have.
func (g *Group) mergeDeliveries(entry *Entry) (merged []slot) {
	known := map[string]bool{}
	for _, d := range slices.Concat(entry.Named, entry.Delivered, g.deliveries) {
		if d.id = cmp.Or(d.id, slotID(d.Order, d.Number)); !known[d.id] {
			merged, known[d.id] = append(merged, d), true
		}
	}
	return merged
}
