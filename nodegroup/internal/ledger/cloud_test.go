//go:build !race

package ledger

import (
	"slices"
	"strconv"
	"time"
)

// This file is the cloud of the exhaustive check. Time moves in ticks of a minute, and the
// cloud's lag is one tick: a reply can show any state since the tick began.

const (
	tick        = time.Minute
	maxMachines = 9
)

// kindOfCloud is a combination of the traits that the drivers have, with the worst behaviour
// that such a cloud is known or feared to show.
type kindOfCloud struct {
	name      string
	groupless bool
	// oneByOne removes each machine with a request of its own, and lowers the target a moment
	// later. Its deleting machines stay listed, and removing one again lowers the target again.
	oneByOne bool
	// operations applies a write when its operation ends, and may fail it instead.
	operations bool
	// replacesFailed makes machines that fail in a shortage, and tries again when they have gone.
	replacesFailed bool
}

var kindsOfCloud = []kindOfCloud{
	{name: "one by one", oneByOne: true},    // Scaleway, Huawei CCE
	{name: "batches", replacesFailed: true}, // Rancher, Huawei AS
	{name: "operations", operations: true},  // Exoscale
	{name: "groupless", groupless: true},    // DataCrunch
}

type stage uint8

const (
	unused stage = iota
	// ordered has no server. At the next tick it runs, or fails in a shortage.
	ordered
	running
	failed
	deleting
	gone
)

type server struct {
	stage stage
	// name is 0 if the cloud named it.
	name uint8
	// doomed fails to come up, removed was deleted by a request of ours, and justFilled came
	// within this tick for a slot that had long been empty.
	doomed, removed, justFilled bool
	// forOrder was made because of the named order.
	forOrder bool
}

func (s server) live() bool { return s.stage == ordered || s.stage == running || s.stage == failed }

type servers [maxMachines]server

func (all *servers) count(matches func(server) bool) int { return count(all[:], matches) }

func isRunning(s server) bool { return s.stage == running }

func serverID(i int) string { return "m" + strconv.Itoa(i+1) }

func serverIndex(id string) int { return int(id[1] - '1') }

// status is the part of the cloud that a request for the group shows.
type status struct {
	target              int8
	pending, outOfStock bool
}

// message is a request for the cloud.
type message struct {
	kind Kind
	// size is the new target, or on a groupless cloud the name of the one machine to create.
	size int8
	// machines has a bit for each machine to remove, and named for those that a caller named.
	machines, named uint16
	// age is the number of ticks since it was sent.
	age uint8
	// queued marks an operation that waits for minutes, while the group shows nothing of it.
	queued bool
	// forOrder marks a growth for the named order.
	forOrder bool
}

type cloud struct {
	kind    *kindOfCloud
	target  int8
	servers servers
	// soldOut means that no machine can be had.
	soldOut bool
	// retried means that it has replaced a failed machine. Once is enough to show what follows.
	retried bool
	// owed counts removals for which the target has yet to drop.
	owed int8
	// leaving counts machines that others have deleted, and for which the target will drop.
	leaving int8
	// surging means that the cloud keeps more machines than its target, as in an upgrade.
	surging bool
	// repairing and rolling are changes of the cloud's own, which the group shows as pending. It
	// orders no machine until a repair ends, and shows a target that is one higher while it rolls.
	repairing, rolling bool
	// operation is the write under way.
	operation message

	// oldStatuses and oldLists are what a stale reply can show.
	oldStatuses []status
	oldLists    []servers

	// violation is the first promise that has been broken.
	violation string
	min       int8
	// first is the number of machines that it began with.
	first int8
}

func (c *cloud) status() status {
	short := c.soldOut && !c.kind.replacesFailed && c.servers.count(server.live) < int(c.target)
	s := status{target: c.target, outOfStock: short}
	s.pending = c.operation.kind != "" && !c.operation.queued || c.repairing || c.rolling
	if c.rolling {
		s.target++
	}
	return s
}

// change makes a change, and keeps what the cloud was for stale replies.
func (c *cloud) change(apply func()) {
	status, list := c.status(), c.servers
	apply()
	c.reconcile()
	if status != c.status() && !slices.Contains(c.oldStatuses, status) && !c.kind.groupless {
		c.oldStatuses = append(slices.Clip(c.oldStatuses), status)
	}
	if list != c.servers && !slices.Contains(c.oldLists, list) {
		c.oldLists = append(slices.Clip(c.oldLists), list)
	}
}

// reconcile is the cloud's controller. Where it has to choose, it deletes a running machine.
func (c *cloud) reconcile() {
	if c.kind.groupless {
		c.target = int8(c.servers.count(server.live))
		return
	}
	missing := int(c.target-c.owed-c.leaving) - c.servers.count(server.live)
	if missing < 0 && !c.surging {
		if c.servers.count(isRunning) > 0 {
			c.violation = "the cloud deleted a running machine that nobody named"
		}
		for i := range c.servers {
			if s := &c.servers[i]; s.live() && missing < 0 {
				s.stage, missing = deleting, missing+1
			}
		}
	}
	if c.kind.replacesFailed {
		missing -= c.servers.count(func(s server) bool { return s.stage == deleting && !s.removed })
	}
	for ; missing > 0 && !c.repairing && (!c.soldOut || c.kind.replacesFailed); missing-- {
		c.order(0)
	}
}

func (c *cloud) order(name uint8) int {
	i := slices.IndexFunc(c.servers[:], func(s server) bool { return s.stage == unused })
	c.servers[i] = server{stage: ordered, name: name, doomed: c.soldOut}
	return i
}

// receive takes a request, and returns the reply that its sender would get.
func (c *cloud) receive(m message) (reply Reply) {
	for i, s := range c.servers {
		repeat := s.stage == deleting && s.removed && c.kind.oneByOne
		if m.machines&(1<<i) != 0 && !s.live() && !repeat {
			if m.machines == 1<<i {
				return AlreadyGoing
			}
			return Refused
		}
	}
	switch {
	case c.operation.kind != "":
		return Refused
	case c.kind.operations:
		c.change(func() { c.operation = m })
	default:
		c.change(func() { c.apply(m) })
	}
	return Taken
}

func (c *cloud) apply(m message) {
	c.surging = false
	before := c.servers
	switch {
	case m.kind == Remove:
		c.remove(m)
	case c.kind.groupless:
		c.order(uint8(m.size))
	default:
		c.target = m.size
	}
	if m.forOrder {
		c.reconcile()
		for i := range before {
			c.servers[i].forOrder = before[i].forOrder || before[i].stage == unused && c.servers[i].stage != unused
		}
	}
}

func (c *cloud) remove(m message) {
	before := c.servers.count(isRunning)
	for i := range c.servers {
		s := &c.servers[i]
		if m.machines&(1<<i) == 0 {
			continue
		}
		if s.stage == running && m.named&(1<<i) == 0 {
			c.violation = "a running machine was removed that nobody named"
		}
		s.stage, s.removed = deleting, true
		if c.kind.oneByOne {
			c.owed++
		} else {
			c.target--
		}
	}
	if left := c.servers.count(isRunning); left < before && left < int(c.min) {
		c.violation = "fewer machines run than the minimum"
	}
}

// racesWithFilling reports whether the request gives up a slot or an unbooted machine that the
// cloud has filled or booted too late for the sender to see.
func (c *cloud) racesWithFilling(m message) bool {
	for i, s := range c.servers {
		if m.kind == Shrink && s.justFilled || m.machines&^m.named&(1<<i) != 0 && s.stage == running && m.age > 0 {
			return true
		}
	}
	return false
}

func (c *cloud) lowerOwed() { c.change(func() { c.target, c.owed = c.target-c.owed, 0 }) }

func (c *cloud) endOperation(applies bool) {
	c.change(func() {
		m := c.operation
		if c.operation = (message{}); applies {
			c.apply(m)
		}
	})
}

func (c *cloud) restock() {
	before := c.servers
	c.change(func() { c.soldOut = false })
	for i := range c.servers {
		c.servers[i].justFilled = before[i].stage == unused && c.servers[i].stage != unused
	}
}

// passTick moves every machine on. givingUp says that a request to give up a slot is on its way.
func (c *cloud) passTick(givingUp bool) {
	for i := range c.servers {
		switch s := &c.servers[i]; {
		case s.stage == ordered && s.doomed:
			s.stage = failed
		case s.stage == ordered:
			s.stage = running
		case s.stage == failed && c.kind.replacesFailed && !c.retried:
			s.stage, c.retried = deleting, true
		case s.stage == deleting && !c.kind.oneByOne:
			*s = server{stage: gone}
		}
		c.servers[i].justFilled = c.servers[i].justFilled && givingUp
	}
	if c.operation.kind != "" {
		c.operation.age++
	}
	c.reconcile()
	c.oldStatuses, c.oldLists = nil, nil
}

func (c *cloud) reading(status status, list servers, began time.Time) Reading {
	r := Reading{Began: began, Target: int(status.target)}
	shortage := Failure{Reason: "no capacity", Code: "sold_out"}
	if status.pending {
		r.Pending = "scaling"
	}
	if status.outOfStock && !c.kind.groupless {
		r.Failure = shortage
	}
	phases := [...]Phase{ordered: PhaseCreating, running: PhaseRunning, failed: PhaseFailed, deleting: PhaseDeleting}
	for i, s := range list {
		if s.stage == unused || s.stage == gone {
			continue
		}
		m := Machine{ID: serverID(i), Phase: phases[s.stage], NeverBooted: s.stage == ordered && !c.kind.groupless}
		switch {
		case s.name != 0:
			m.Name = hostname(s.name)
		case c.kind.groupless:
			m.Created = epoch.Add(-time.Hour)
		case i >= int(c.first):
			// Only the order of these times matters. The first machines have none, which is the worst case.
			m.Created = epoch.Add(time.Hour + time.Duration(i))
		}
		if s.doomed && s.stage != ordered {
			m.Failure = shortage
		}
		r.Machines = append(r.Machines, m)
	}
	return r
}

func hostname(name uint8) string { return "host" + strconv.Itoa(int(name)) }
