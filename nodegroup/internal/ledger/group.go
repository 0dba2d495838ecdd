package ledger

import (
	"maps"
	"slices"
	"time"
)

// Writer is the process that a ledger belongs to.
type Writer struct {
	// ID begins the IDs of its writes, so no other ledger may have it. It has no hyphen.
	ID string
	// Name is for people.
	Name string
	// Seed names the slots that nobody ordered. Processes with the same seed and the
	// same view of a group give them the same IDs.
	Seed string
}

// Group is what one process knows of one group. Its slices and maps are shared between
// copies, so a method clones whatever it changes.
type Group struct {
	traits Traits
	writer Writer

	// writes are in the order in which they were saved, and lastWrite is the highest Number.
	writes    []Write
	lastWrite int
	// slots has one slot for each node that is wanted and does not run yet.
	slots []slot
	// deliveries are the slots of orders whose machines run, and contested the IDs of the
	// growths whose machines may have come for something else.
	deliveries []slot
	contested  []string
	// saved is the journal's entry as it was last loaded or saved.
	saved Entry

	// reading is the last one, and listed finds its machines by ID.
	reading Reading
	listed  map[string]int
	// failureSince is when the reading's Failure was first seen.
	failureSince time.Time
	// lastChange is when a slot last opened, a machine came or went, or a change was under way.
	// Each of those can make the cloud order a machine.
	lastChange time.Time
	// deleting holds what is known of each machine that is being deleted.
	deleting map[string]deletion
	// unordered is the first part of the IDs of slots that nobody ordered, and
	// nextUnordered the number of the next.
	unordered     string
	nextUnordered int

	// The rest follows from the above, and is worked out by settle.

	// machines are the reading's, with the recent writes laid over them. index finds them.
	machines []Machine
	index    map[string]int
	// slotIndex finds a slot by its node's ID or its machine's.
	slotIndex map[string]int
	// delivered finds a delivery by its machine.
	delivered map[string]int
	// target is the cloud's target once it shows the recent writes.
	target int
	// live counts the machines that are not being deleted, and running those that run.
	live, running int
}

// deletion is a machine that is being deleted.
type deletion struct {
	since time.Time
	// counted means that the target may still count the machine. Its place then looks
	// like an unfilled slot, but the cloud may lower the target or refill it at any moment.
	counted bool
}

// New returns the ledger of a group that has not been read yet.
func New(traits Traits, writer Writer) Group { return Group{traits: traits, writer: writer} }

func (g *Group) observed() bool { return !g.reading.Began.IsZero() }

// recent reports whether the reading may be too old to show the write.
func (g *Group) recent(w *Write) bool { return g.reading.Began.Before(w.Until) }

func (g *Group) write(id string) *Write {
	for i := len(g.writes) - 1; i >= 0; i-- {
		if g.writes[i].ID == id {
			return &g.writes[i]
		}
	}
	return nil
}

func (g *Group) machine(id string) *Machine {
	if at, found := g.index[id]; found {
		return &g.machines[at]
	}
	return nil
}

// settle works out the machines, the target and the slots, after a change from before.
func (g *Group) settle(before *Group, now time.Time) {
	if !g.observed() {
		return
	}
	g.machines, g.index = g.reading.Machines, g.listed
	g.addCreated(before)
	removed := g.markRemoved()
	g.live, g.running = 0, 0
	for i := range g.machines {
		if m := &g.machines[i]; m.live() {
			g.live++
			if m.Phase == PhaseRunning {
				g.running++
			}
		}
	}
	g.target = g.expectedTarget()
	g.trackDeleting(now)
	g.settleSlots(before, removed, now)
}

// addCreated adds the machines that a groupless cloud has accepted and may not list yet.
func (g *Group) addCreated(before *Group) {
	var unlisted []Machine
	for i := range g.writes {
		w := &g.writes[i]
		if w.Kind != Grow || !g.recent(w) {
			continue
		}
		for _, s := range w.Machines {
			if !s.Done || s.WentByItself || g.machine(s.ID) != nil || g.tookOffTarget(s.ID) {
				continue
			}
			m := Machine{ID: s.ID, Name: s.Name, Phase: PhaseCreating, Created: w.At, Listed: -1, Busy: "the cloud does not list it yet"}
			if earlier := before.machine(s.ID); earlier != nil && earlier.ran {
				m.Phase, m.ran = PhaseRunning, true
			}
			unlisted = append(unlisted, m)
		}
	}
	if len(unlisted) == 0 {
		return
	}
	g.index = maps.Clone(g.index)
	for i, m := range unlisted {
		g.index[m.ID] = len(g.machines) + i
	}
	g.machines = slices.Concat(g.machines, unlisted)
}

// markRemoved shows the machines of recent removals as deleting, whatever the list says.
// It returns the IDs of those that the removals took off the target.
func (g *Group) markRemoved() (removed map[string]bool) {
	for i := range g.writes {
		w := &g.writes[i]
		if w.Kind != Remove || !g.recent(w) {
			continue
		}
		if removed == nil {
			g.machines, removed = slices.Clone(g.machines), map[string]bool{}
		}
		for _, s := range w.Machines {
			if m := g.machine(s.ID); m != nil && s.answered() {
				m.Phase = PhaseDeleting
			}
			removed[s.ID] = removed[s.ID] || s.Done
		}
	}
	return removed
}

// lastRecent returns the last write that moved the target, if the reading may not show it.
func (g *Group) lastRecent() *Write {
	for i := len(g.writes) - 1; i >= 0; i-- {
		if w := &g.writes[i]; w.Kind != Dismiss && w.State != Failed {
			if g.recent(w) {
				return w
			}
			return nil
		}
	}
	return nil
}

// raisedByOthers reports whether the reading's target is above all that the recent writes
// started from or asked for. Then it is no stale reply, and is safe to build on.
func (g *Group) raisedByOthers() bool {
	return !slices.ContainsFunc(g.writes, func(w Write) bool { return g.recent(&w) && g.reading.Target <= max(w.From, w.To) })
}

// decidingWrite returns the write that is believed over the reading's target, or nil.
func (g *Group) decidingWrite() *Write {
	if last := g.lastRecent(); last != nil && !g.raisedByOthers() {
		return last
	}
	return nil
}

func (g *Group) expectedTarget() int {
	if g.traits.Groupless {
		return g.live
	}
	if last := g.decidingWrite(); last != nil {
		return last.expected()
	}
	return g.reading.Target
}

// trackDeleting finds out which deleting machines the target may still count.
func (g *Group) trackDeleting(now time.Time) {
	earlier := g.deleting
	g.deleting = nil
	if g.live < len(g.machines) {
		g.deleting = make(map[string]deletion, len(g.machines)-g.live)
	}
	// A target with no room beyond the live machines counts none of the others.
	full := g.target <= g.live
	for i := range g.machines {
		if m := &g.machines[i]; !m.live() {
			d, known := earlier[m.ID]
			if !known {
				d = deletion{since: now, counted: true}
			}
			d.counted = d.counted && !full && !g.tookOffTarget(m.ID)
			g.deleting[m.ID] = d
		}
	}
	for id, d := range earlier {
		if _, still := g.deleting[id]; d.counted && !still {
			g.lastChange = now
		}
	}
}

// tookOffTarget reports whether a removal has lowered the target for the machine.
func (g *Group) tookOffTarget(id string) bool {
	return slices.ContainsFunc(g.writes, func(w Write) bool {
		s, _ := w.subject(id)
		return w.Kind == Remove && s.Done && w.State != Expired
	})
}
