package nodegroup

import (
	"cmp"
	"fmt"
	"time"
)

// maxGroupSize is far above any cloud's limit. It keeps a wild number from
// becoming that many slots or requests.
const maxGroupSize = 50_000

// groupState is what a Client knows of a group: the last reading, and what its
// own writes have promised since.
type groupState struct {
	c  *Client
	id string
	// turn is held for the whole of a write, reads and waits included.
	turn turn

	// Client.mu guards the rest.
	reading Reading
	// readAt is when the reading began, and readBefore when the one before did.
	readAt, readBefore time.Time
	// readTook is how long the last read before a write took.
	readTook time.Duration
	// updated is the start of the reading or the end of a later write. Readings
	// that began earlier are old news.
	updated stamp
	// pinned keeps lists from replacing the reading that a write is acting on.
	pinned bool
	gone   bool

	settings groupOptions
	// ambiguous is a name that an option uses and another group has too.
	ambiguous string
	promised  promises

	// machines and slots are the group's nodes, and byID holds both.
	machines, slots []*entry
	byID            map[string]*entry
	// target is the cloud's target with our own writes counted.
	target int
	// live counts the machines that are not being deleted.
	live int
	vacancies
	moving bool

	writers int
	deletes deleteQueue
	// batchSize is what a refused removal said of the cloud's limit, or 0.
	batchSize int
	tidied    time.Time
}

// entry is a node with what the client remembers of it.
type entry struct {
	Machine
	group *groupState
	slot  bool

	// ran is set for good once the machine has been seen running.
	ran bool
	// deletingSince is when the machine was first seen deleting.
	deletingSince time.Time
	// released says that the target no longer counts this deleting machine.
	released bool
	// inherited is the failure of the machine whose place this node took.
	inherited Failure
	// removals counts the writes that may have removed the node.
	removals int
	// survived is why an accepted deletion of this machine failed.
	survived Failure

	// phantom marks a failed slot that the cloud's target never counted.
	phantom bool
	// leaving marks a slot that a write has given up, or may have.
	leaving bool
	// filled marks a slot that ended because a machine came.
	filled bool
}

func newGroupState(c *Client, id string) *groupState {
	return &groupState{c: c, id: id, turn: newTurn(), byID: map[string]*entry{}, deletes: deleteQueue{arrived: make(chan struct{}, 1)}}
}

func (g *groupState) accepts(began stamp) bool { return !g.pinned && began.tick > g.updated.tick }

// observe takes in a reading, unless there is newer news.
func (g *groupState) observe(reading Reading, began stamp) {
	if !g.accepts(began) {
		return
	}
	if reading.TargetSize < 0 || reading.TargetSize > maxGroupSize {
		reading.ReadOnly = fmt.Sprintf("the cloud reports a target of %d", reading.TargetSize)
		reading.TargetSize = len(reading.Machines)
	}
	g.readBefore, g.readAt = g.readAt, began.time
	g.reading, g.updated, g.gone = reading, began, false
	g.reviewPromises()
	g.rebuild()
}

// drop forgets a group that the cloud no longer has.
func (g *groupState) drop(began stamp) {
	for _, e := range g.byID {
		g.forget(e)
	}
	g.machines, g.slots, g.gone, g.updated = nil, nil, true, began
	g.setMoving(false)
}

func (g *groupState) forget(e *entry) {
	g.c.nodes.remove(e)
	delete(g.byID, e.ID)
}

// rebuild derives the group's nodes from the reading and the promises.
func (g *groupState) rebuild() {
	newcomers := g.rebuildMachines()
	g.target = g.promisedTarget()
	g.rebuildSlots(newcomers)

	moving := g.reading.Pending != "" || g.behind() != ""
	for _, e := range g.byID {
		moving = moving || e.State.inMotion()
	}
	g.setMoving(moving)
}

func (g *groupState) setMoving(moving bool) {
	if moving == g.moving {
		return
	}
	if g.moving = moving; moving {
		g.c.moving++
		g.c.nudge()
	} else {
		g.c.moving--
	}
}

// rebuildMachines returns the live machines that were not there before.
func (g *groupState) rebuildMachines() (newcomers []*entry) {
	previous := g.machines
	g.machines, g.live = make([]*entry, 0, len(g.reading.Machines)), 0
	listed := make(map[*entry]bool, len(g.reading.Machines))
	take := func(m Machine) {
		e, known := g.byID[m.ID]
		if !known {
			e = &entry{group: g}
			g.byID[m.ID] = e
		}
		if listed[e] {
			return
		}
		listed[e] = true
		g.machines = append(g.machines, e)
		g.updateMachine(e, m)
		if e.State != StateDeleting {
			g.live++
			if !known {
				newcomers = append(newcomers, e)
			}
		}
	}
	for i, m := range g.reading.Machines {
		if m.ID == "" {
			// It cannot be named, but must not pass for an unfilled slot.
			m.ID, m.State, m.Protected = fmt.Sprintf("%s-unidentified-%d", g.id, i), StateRunning, "the cloud gives it no ID"
		}
		take(m)
	}
	for _, created := range g.promised.created {
		if !created.listed {
			take(created.Machine)
		}
	}
	for _, e := range previous {
		if !listed[e] {
			g.bequeath(e)
			g.forget(e)
		}
	}
	return newcomers
}

// updateMachine lays what the client remembers over what the cloud says.
func (g *groupState) updateMachine(e *entry, m Machine) {
	m.Group = g.id
	removal, removed := g.promised.removed[m.ID]
	switch {
	case m.State == StateDeleting || removed && removal.sure:
		// A cloud may delete a failed machine before any reading shows it failed.
		if m.Failure != (Failure{}) && !e.ran && e.State != StateDeleting {
			e.State, e.Failure, e.NeverBooted = StateFailed, m.Failure, true
		}
		g.bequeath(e)
		m.State, m.Failure, m.NeverBooted = StateDeleting, Failure{}, e.NeverBooted
		if e.State != StateDeleting {
			e.deletingSince, e.released = g.readAt, false
		}
	case e.ran || m.State != StateCreating && m.State != StateFailed && m.State != StateUnfilled:
		e.ran, m.State, m.NeverBooted, m.Failure = true, StateRunning, false, e.survived
	case m.State == StateFailed:
		m.NeverBooted, m.Failure.Reason = true, cmp.Or(m.Failure.Reason, ReasonOther)
	case m.NeverBooted && e.inherited != Failure{}:
		m.State, m.Failure = StateFailed, e.inherited
	default:
		e.inherited, m.Failure = Failure{}, e.survived
	}
	if m.State == StateFailed && e.State != StateFailed {
		g.c.failures = append(g.c.failures, m.Node)
	}
	g.c.nodes.set(e, &m)
}

// size is the target as callers see it.
func (g *groupState) size() int { return g.target + g.phantoms() }

func (g *groupState) bounds() bounds {
	b := bounds{g.reading.MinSize, g.reading.MaxSize}
	if g.settings.bounds != nil {
		b = *g.settings.bounds
	}
	if g.reading.Ceiling > 0 {
		b = bounds{min(b.min, g.reading.Ceiling), min(b.max, g.reading.Ceiling)}
	}
	return bounds{max(b.min, g.reading.Floor), max(b.max, g.reading.Floor)}
}

func (g *groupState) readOnly() string {
	if g.ambiguous != "" {
		return fmt.Sprintf("its settings are for %q, which names several groups: use an ID", g.ambiguous)
	}
	return g.reading.ReadOnly
}

// surplus says why a lower target would let the cloud choose a further victim.
func (g *groupState) surplus() string {
	if g.live <= g.target {
		return ""
	}
	return fmt.Sprintf("the cloud lists %d machines for a target of %d", g.live, g.target)
}

func (g *groupState) view() Group {
	group, bounds := g.reading.Group, g.bounds()
	group.Aliases = append([]string(nil), group.Aliases...)
	group.Cloud, group.Observed = g.c.traits.Cloud, g.readAt
	group.MinSize, group.MaxSize, group.TargetSize = bounds.min, bounds.max, g.size()
	group.Autoscaled = group.Autoscaled || g.settings.bounds != nil
	group.ReadOnly = g.readOnly()
	outage := ""
	if g.c.listErr != nil && g.c.listFailed.tick > g.updated.tick {
		outage = "the last refresh failed: " + g.c.listErr.Error()
	}
	group.CannotGrow = cmp.Or(group.ReadOnly, group.CannotGrow, outage)
	group.CannotShrink = cmp.Or(group.ReadOnly, group.CannotShrink, g.surplus(), outage)
	return group
}

func (g *groupState) nodes() []Node {
	nodes := make([]Node, 0, len(g.byID))
	for _, entries := range [][]*entry{g.machines, g.slots} {
		for _, e := range entries {
			nodes = append(nodes, e.clone())
		}
	}
	return nodes
}
