package ledger

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"
)

// slotPrefix begins every slot's own ID.
const slotPrefix = "slot-"

// maxOrderAge is how old an order can be for a new process to take it up. The machines of
// an older one may have come and gone while nobody looked.
const maxOrderAge = time.Hour

// slot is a node that is wanted and does not run yet. It ends when its machine runs, or
// when a write takes it away. So the running machines and the slots add up to the size.
// A delivery is a slot too, which was Opened when its Machine was first seen running.
type slot struct {
	// Order and Number make up its ID. Order is the ID of a growth if Ordered is set.
	// Otherwise the slot was found: the cloud's target had room for it.
	Order   string `json:"order"`
	Number  int    `json:"number,omitempty"`
	Ordered bool   `json:"ordered,omitempty"`
	// Opened is zero for a slot that was found in the first reading.
	Opened time.Time `json:"opened,omitzero"`

	// For is the ID of the caller's order, and Named says that the caller chose it.
	For   string `json:"for,omitempty"`
	Named bool   `json:"named,omitempty"`
	// After is when the newest machine from before the order was created, by the cloud's clock.
	After time.Time `json:"after,omitzero"`

	// Machine is the live machine that the cloud is filling it with, if there is one.
	Machine string `json:"machine,omitempty"`
	// KnownAs and Name are those of the machine that callers know the slot by. A failed
	// slot keeps them while the cloud tries one new machine after another.
	KnownAs string `json:"knownAs,omitempty"`
	Name    string `json:"name,omitempty"`
	// Failure stays until a machine for the slot gets a server.
	Failure Failure `json:"failure,omitzero"`
	// Uncounted marks a failed slot that is no part of the cloud's target. It is there so
	// that the caller who ordered it learns how it ended.
	Uncounted bool `json:"uncounted,omitempty"`

	id string
}

func newSlot(order string, number int, ordered bool, opened time.Time) slot {
	return slot{Order: order, Number: number, Ordered: ordered, Opened: opened, id: slotID(order, number)}
}

func slotID(order string, number int) string { return slotPrefix + order + "-" + strconv.Itoa(number) }

func orderOf(slotID string) string {
	order, _, _ := strings.Cut(strings.TrimPrefix(slotID, slotPrefix), "-")
	return order
}

// emptied returns the slot as it was before any machine came for it.
func (s slot) emptied() slot {
	s.Machine, s.KnownAs, s.Name, s.Failure, s.Uncounted = "", "", "", Failure{}, false
	return s
}

func (s *slot) nodeID() string { return cmp.Or(s.KnownAs, s.id) }

// empty reports whether the cloud's target has a place for the slot, and no machine in it.
func (s slot) empty() bool { return s.Machine == "" && !s.Uncounted }

func (s slot) neverFilled() bool { return s.Machine == "" && s.KnownAs == "" }

// settleSlots makes the slots fit the machines and the target. removed holds the machines
// that recent removals took off the target.
func (g *Group) settleSlots(before *Group, removed map[string]bool, now time.Time) {
	g.slots = slices.Clone(g.slots)
	if !before.observed() {
		g.startSlots(now)
	}
	g.followDeliveries(before, now)
	g.dropTakenSlots(removed)
	held := g.followMachines(now)
	waiting, unordered := slices.DeleteFunc(slices.Clone(g.slots), func(s slot) bool { return !s.empty() }), g.nextUnordered
	arrivals := g.placeNewMachines(before, held, now)
	spare := g.dropSpareSlots()
	if g.traits.Groupless {
		g.deliverUnseen(spare, now)
		g.failEmptySlots()
	} else {
		filled := g.fitTarget(before, arrivals, now)
		g.deliverUnseen(filled, now)
		g.contestRivals(waiting, arrivals > len(filled) || g.nextUnordered > unordered)
		g.inheritFailures(before, removed)
		g.applyGroupFailure()
	}
	g.indexSlots()
}

// startSlots prepares for the first reading.
func (g *Group) startSlots(now time.Time) {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(g.writer.Seed + " " + strconv.Itoa(g.lastWrite) + " " + strconv.Itoa(g.target))) // A hash does not fail.
	g.unordered, g.lastChange = strconv.FormatUint(hash.Sum64(), 36), now
	for i := range g.slots {
		if s := &g.slots[i]; now.Sub(s.Opened) > maxOrderAge && !s.Failure.isSet() && !s.Named {
			s.Ordered = false
		}
	}
}

func (g *Group) indexSlots() {
	g.slotIndex = nil
	if len(g.slots) > 0 {
		g.slotIndex = make(map[string]int, len(g.slots))
	}
	for i := range g.slots {
		s := &g.slots[i]
		if g.slotIndex[s.nodeID()] = i; s.Machine != "" {
			g.slotIndex[s.Machine] = i
		}
	}
}

// dropTakenSlots ends the slots that writes have taken away.
func (g *Group) dropTakenSlots(removed map[string]bool) {
	if len(g.slots) == 0 {
		return
	}
	taken := map[string]bool{}
	for i := range g.writes {
		w := &g.writes[i]
		if w.State == Accepted || w.State == Seen {
			for _, id := range w.Slots {
				taken[id] = true
			}
		}
		for _, s := range w.Machines {
			taken[s.Slot] = taken[s.Slot] || s.Done
		}
	}
	g.slots = slices.DeleteFunc(g.slots, func(s slot) bool { return taken[s.id] || removed[s.Machine] })
}

// followMachines brings each slot up to date with its machine, and ends it if that runs.
// It returns the machines that have a slot, or have just ended one.
func (g *Group) followMachines(now time.Time) (held map[string]bool) {
	held = map[string]bool{}
	for id := range g.delivered {
		m := g.machine(id)
		held[id] = m != nil && m.Phase == PhaseRunning
	}
	open := g.slots[:0]
	for _, s := range g.slots {
		if held[s.Machine] || held[s.KnownAs] {
			// Another writer has paired the same machine with another slot.
			s = s.emptied()
		}
		if m := g.machine(s.KnownAs); m != nil && m.live() {
			s.Machine = s.KnownAs
		}
		m := g.machine(s.Machine)
		if m != nil && m.live() {
			s.take(m)
		} else if s.Machine != "" {
			s.vacate(m, g.traits)
			g.lastChange = now
		}
		for _, id := range [...]string{s.Machine, s.KnownAs} {
			held[id] = id != ""
		}
		if m == nil || m.Phase != PhaseRunning {
			open = append(open, s)
		} else {
			g.deliver(&s, m, now)
		}
	}
	g.slots = open
	return held
}

// take makes a live machine the slot's.
func (s *slot) take(m *Machine) {
	s.Machine, s.Uncounted = m.ID, false
	replacesFailed := s.KnownAs != "" && s.KnownAs != m.ID && s.Failure.isSet()
	if replacesFailed && m.NeverBooted {
		s.Failure = cmp.Or(m.Failure, s.Failure)
		return
	}
	s.KnownAs, s.Name, s.Failure = m.ID, m.Name, Failure{}
	if m.Phase == PhaseFailed {
		s.Failure = m.Failure
	}
}

// vacate notes that the slot's machine is going, or with nil has gone, without our asking.
func (s *slot) vacate(m *Machine, traits Traits) {
	if s.Machine = ""; m != nil {
		s.Failure = cmp.Or(m.Failure, s.Failure)
	}
	if !s.Failure.isSet() && !traits.Groupless {
		s.KnownAs, s.Name = "", ""
	}
}

// placeNewMachines gives a slot to each live machine that does not run and has none. It
// returns how many machines have turned up already running.
func (g *Group) placeNewMachines(before *Group, held map[string]bool, now time.Time) (arrivals int) {
	if g.live == g.running && len(g.slots) == 0 {
		return 0
	}
	empty, orders := g.emptySlotsByOrder(), g.ordersOfCreated()
	ordersBegan := now
	for _, s := range g.slots {
		if s.Ordered && s.Opened.Before(ordersBegan) {
			ordersBegan = s.Opened
		}
	}
	for i := range g.machines {
		m := &g.machines[i]
		earlier := before.machine(m.ID)
		if !m.live() || held[m.ID] || m.Phase == PhaseRunning && earlier != nil && earlier.Phase == PhaseRunning {
			continue
		}
		g.lastChange = now
		// A slot with only a name waits for the machine of that name, whose reply was lost.
		queue := empty[orders[m.ID]]
		first := slices.IndexFunc(queue, func(at int) bool { s := &g.slots[at]; return s.Name == m.Name || !g.waitsForName(s) })
		switch {
		case m.Phase == PhaseRunning:
			// In a first reading every machine is new, but the old ones came for no open order.
			if before.observed() || m.Created.IsZero() || m.Created.After(ordersBegan.Add(-maxSkew)) {
				arrivals++
			}
		case first >= 0:
			queue[0], queue[first] = queue[first], queue[0]
			g.slots[queue[0]].take(m)
			empty[orders[m.ID]] = queue[1:]
		default:
			g.openSlots(1, before, now)
			g.slots[len(g.slots)-1].take(m)
		}
	}
	return arrivals
}

// waitsForName reports whether the slot has only the name of a creation that may yet arrive.
func (g *Group) waitsForName(s *slot) bool {
	w := g.write(s.Order)
	return s.KnownAs == "" && s.Name != "" && (w == nil || slices.ContainsFunc(w.awaited(), func(m Subject) bool { return m.Name == s.Name }))
}

// emptySlotsByOrder queues the empty slots for new machines, the likeliest first. Only a
// groupless cloud says which order a machine came for: elsewhere there is one queue, "".
func (g *Group) emptySlotsByOrder() map[string][]int {
	queues := map[string][]int{}
	// A cloud may try again for a failed slot, and may never have heard of an unanswered or refused growth.
	turn := func(s *slot) int {
		switch w := g.write(s.Order); {
		case w != nil && (w.unanswered() || w.Failure == failureLost || w.To == w.From):
			return 2
		case s.Failure.isSet():
			return 1
		}
		return 0
	}
	for now := range 3 {
		for i, s := range g.slots {
			switch {
			case !s.empty() || turn(&s) != now:
			case !g.traits.Groupless:
				queues[""] = append(queues[""], i)
			case s.KnownAs == "":
				queues[s.Order] = append(queues[s.Order], i)
			}
		}
	}
	return queues
}

func (g *Group) ordersOfCreated() map[string]string {
	orders := map[string]string{}
	for _, w := range g.writes {
		for _, s := range w.Machines {
			if w.Kind == Grow {
				orders[s.ID] = w.ID
			}
		}
	}
	return orders
}

// openSlots adds slots that nobody ordered.
func (g *Group) openSlots(n int, before *Group, now time.Time) {
	// Another process may have saved slots under the same first part.
	for _, run := range g.saved.Slots {
		if run.Order == g.unordered {
			g.nextUnordered = max(g.nextUnordered, run.Number+run.More+1)
		}
	}
	for range n {
		// It opened some time after the reading before.
		g.slots = append(g.slots, newSlot(g.unordered, g.nextUnordered, false, before.reading.Began))
		g.nextUnordered, g.lastChange = g.nextUnordered+1, now
	}
}

// dropSpareSlots leaves a growth at most one slot for each request that awaits its machine, and
// gives it that machine's name. So it ends the slots of refused requests, and on a groupless
// cloud those whose machines run. It returns them.
func (g *Group) dropSpareSlots() (ended []slot) {
	awaited := map[string][]Subject{}
	for i := range g.writes {
		if w := &g.writes[i]; w.Kind == Grow && (g.traits.Groupless || w.To == w.From) {
			awaited[w.ID] = w.awaited()
		}
	}
	open := g.slots[:0]
	for _, s := range g.slots {
		if machines, limited := awaited[s.Order]; limited && s.neverFilled() {
			if len(machines) == 0 {
				ended = append(ended, s)
				continue
			}
			s.Name, awaited[s.Order] = machines[0].Name, machines[1:]
		}
		open = append(open, s)
	}
	g.slots = open
	return ended
}

// awaitedWithoutSlot counts the creations that may yet arrive and have no slot. That happens when
// two writers have each ended another slot for the same machine.
func (g *Group) awaitedWithoutSlot() (n int) {
	for i := range g.writes {
		if w := &g.writes[i]; w.Kind == Grow && g.traits.Groupless && w.unanswered() {
			n += max(0, len(w.awaited())-count(g.slots, func(s slot) bool { return s.Order == w.ID && s.neverFilled() }))
		}
	}
	return n
}
