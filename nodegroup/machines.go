package nodegroup

import (
	"cmp"
	"fmt"
	"time"
)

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
