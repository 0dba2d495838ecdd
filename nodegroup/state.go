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
