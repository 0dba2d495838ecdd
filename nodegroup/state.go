package nodegroup

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// maxGroupSize is far above any cloud's limit. It keeps a wild number from
// becoming that many slots or requests.
const maxGroupSize = 50_000

// groupState is one group's ledger, with what it takes to feed it and to show it.
type groupState struct {
	c *Client
	// id has the client's prefix.
	id string
	// name is the group's latest, for the log.
	name atomic.Value
	// journalTurn is held from a load or save until the ledger has its result.
	journalTurn turn
	// readTurn is held for the one call of RefreshGroup that reads.
	readTurn turn
	// readCost is how many requests the last such read took.
	readCost atomic.Int64

	// Client.mu guards the rest.
	ledger ledger.Group
	// key names the group's entry in the journal, and version is the one that the ledger has.
	key, version string
	// written is the tick at which the ledger last learnt of a write.
	written uint64

	// reading is the driver's, and read the tick at which it began.
	reading Reading
	read    uint64
	// readEnded is when the last attempt to read it ended.
	readEnded time.Time
	// readErr is why the last list could not read this one group.
	readErr *Error
	gone    bool

	settings groupOptions
	// ambiguous is a name that an option uses and another group has too.
	ambiguous string

	// group and nodes are the ledger's view in public types. nodes is never changed in place.
	group    Group
	nodes    []Node
	entries  []*indexedNode
	snapshot *GroupSnapshot

	queue     queue
	operation *operation
	audit     audit
	// batchSize is the most machines in one request, or 0 for no limit.
	batchSize int
	// readTook is how long the last read before a write took, and queueing how long reads and
	// writes have lately taken with their waits. Only the executor uses them.
	readTook, queueing time.Duration
	swept              time.Time
}

// stateOf returns the state of the group that a reading is of. Client.mu is held.
func (c *Client) stateOf(reading *Reading) *groupState {
	id := c.opts.prefix + reading.ID
	g := c.groups[id]
	if g == nil {
		g = &groupState{c: c, id: id, journalTurn: newTurn(), readTurn: newTurn(), gone: true, batchSize: max(0, c.traits.BatchSize)}
		g.name.Store("")
		g.queue.arrived = make(chan struct{}, 1)
		c.groups[id] = g
	}
	// Under another key it is another group, made anew with the same ID.
	key := c.traits.Cloud + "/" + cmp.Or(reading.Key, reading.ID)
	if g.key == "" || key != g.key && reading.Err == nil {
		traits := ledger.Traits{Lag: c.traits.Lag, Groupless: c.traits.Groupless}
		g.key, g.version, g.ledger, g.audit = key, "", ledger.New(traits, c.newWriter(key)), audit{}
	}
	return g
}

// observe hands the ledger a reading that began at that moment.
func (g *groupState) observe(reading Reading, began stamp, op ledger.Operation) {
	if reading.TargetSize < 0 || reading.TargetSize > maxGroupSize {
		reading.ReadOnly = fmt.Sprintf("the cloud reports a target of %d", reading.TargetSize)
		reading.TargetSize = len(reading.Machines)
	}
	observed := ledger.Reading{
		Began: began.time, Target: reading.TargetSize, Machines: make([]ledger.Machine, len(reading.Machines)),
		Pending: reading.Pending, CannotGrow: reading.CannotGrow, CannotShrink: reading.CannotShrink,
		Failure: reading.Failure.toLedger(), Operation: op,
	}
	for i := range reading.Machines {
		m := &reading.Machines[i]
		observed.Machines[i] = ledger.Machine{
			ID: m.ID, Name: m.Name, Phase: ledger.Phase(m.State), Created: m.Created, Failure: m.Failure.toLedger(),
			Protected: m.Protected, Busy: m.Busy, NeverBooted: m.NeverBooted,
		}
		if m.ID == "" {
			// It cannot be named, but must not pass for an unfilled slot.
			observed.Machines[i] = ledger.Machine{ID: fmt.Sprintf("%s-unidentified-%d", g.id, i), Name: m.Name, Protected: "the cloud gives it no ID"}
		}
	}
	if g.written > began.tick {
		// The reading is older than the write, even if the clock is too coarse to show it.
		observed.Began = observed.Began.Add(-time.Nanosecond)
	}
	if op.Done && g.operation != nil && g.operation.write == op.Write {
		g.operation = nil
	}
	g.ledger, g.read, g.readErr = g.ledger.Observe(observed, time.Now()), began.tick, nil
	g.setReading(reading)
	g.group.Observed, g.readEnded = began.time, time.Now()
	g.publish()
}

// markUnreadable notes a group that a list has, but could not read.
func (g *groupState) markUnreadable(reading Reading) {
	g.readErr, g.readEnded = classify(reading.Err), time.Now()
	if g.gone {
		// The ledger's nodes still point into the machines that it last saw.
		reading.Machines = g.reading.Machines
		g.setReading(reading)
	}
	g.changed()
}

func (g *groupState) setReading(reading Reading) {
	prefix := g.c.opts.prefix
	g.reading, g.group, g.gone = reading, reading.Group, false
	g.group.ID, g.group.Name, g.group.Aliases = g.id, prefix+reading.Name, nil
	g.group.Cloud, g.group.Observed, g.group.Err = g.c.traits.Cloud, time.Time{}, nil
	for _, alias := range reading.Aliases {
		g.group.Aliases = append(g.group.Aliases, prefix+alias)
	}
	g.noteName()
}

// readFailure returns why the last attempt to read the group failed, or nil.
func (g *groupState) readFailure() *Error {
	if g.c.listErr != nil && g.c.listFailed.tick > g.read {
		return g.c.listErr
	}
	return g.readErr
}

// drop forgets a group that the cloud no longer has.
func (g *groupState) drop(began stamp) {
	g.gone, g.read = true, began.tick
	g.publish()
}

// publish makes the ledger's view what readers get.
func (g *groupState) publish() {
	var view ledger.View
	if !g.gone {
		view = g.ledger.View()
	}
	g.reportOthersWrites()
	var stopped []*Node
	g.group.TargetSize, g.group.CannotShrink = view.Size, view.CannotShrink
	g.nodes = make([]Node, len(view.Nodes))
	entries, earlier := make([]*indexedNode, len(view.Nodes)), earlierEntries{left: g.entries}
	for i := range view.Nodes {
		node := &g.nodes[i]
		aliases := g.fromLedger(&view.Nodes[i], node)
		e := earlier.take(i, node.ID)
		if node.State == StateFailed && (e == nil || e.node.State != StateFailed) {
			g.reportFailure(node.Failure)
			g.noteFailedNode(node)
		}
		if e == nil {
			e = &indexedNode{group: g}
		} else if e.node.State == StateRunning && node.State != StateRunning {
			stopped = append(stopped, e.node)
		}
		g.c.nodes.set(e, node, aliases)
		entries[i] = e
	}
	for _, e := range earlier.left {
		if e == nil {
			continue
		}
		if g.c.nodes.remove(e); e.node.State == StateRunning {
			stopped = append(stopped, e.node)
		}
	}
	g.entries = entries
	g.reportOutsideChange(stopped)
	g.setMoving(view.Moving)
	g.changed()
}

// fromLedger fills in node, with what only the driver knows of it, and returns its aliases.
func (g *groupState) fromLedger(from *ledger.Node, node *Node) (aliases []string) {
	*node = Node{
		ID: from.ID, Name: from.Name, ProviderID: from.Unlisted.ProviderID, Group: g.id, Order: from.Order,
		State: State(from.Phase), Failure: failureOf(from.Failure), Created: from.Created,
	}
	if from.Listed < 0 {
		return from.Unlisted.Aliases
	}
	m := &g.reading.Machines[from.Listed]
	node.Zone, node.Spot, node.Price = m.Zone, m.Spot, g.c.opts.exchange.convert(m.Price)
	if node.ProviderID, node.Addresses = m.ProviderID, m.Addresses; m.ID != node.ID {
		return append(slices.Clip(m.Aliases), m.ID)
	}
	return m.Aliases
}

func (f Failure) toLedger() ledger.Failure {
	return ledger.Failure{Reason: string(f.Reason), Code: f.Code, Message: f.Message, Time: f.Time}
}

func failureOf(f ledger.Failure) Failure {
	return Failure{Reason: Reason(f.Reason), Code: f.Code, Message: f.Message, Time: f.Time}
}

func (g *groupState) setMoving(moving bool) {
	if !moving {
		delete(g.c.moving, g)
	} else if !g.c.moving[g] {
		g.c.moving[g] = true
		g.c.nudge()
	}
}
