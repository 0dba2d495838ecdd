//go:build !race

package ledger

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// This file has the writers of the exhaustive check. They do with a ledger what the client's
// executor does, one step at a time.

// request is what a caller asks for.
type request struct {
	name string
	verb Verb
	// size is for a resize: a change, or for ResizeTo a change from the first size.
	size int
	// machine is the one to delete. With none, the caller clears away a node that does not run.
	machine string
	// undoes makes a delete take a node of the named order instead.
	undoes bool
}

// namedOrder is the ID of the one order that callers name.
const namedOrder = "named"

type callStage uint8

const (
	notMade callStage = iota
	waiting
	answered
	// abandoned has lost its caller, who knows nothing of how it went.
	abandoned
)

type call struct {
	request *request
	writer  int
	stage   callStage
	wish    Wish
	// uncounted is how many of the nodes that it took away the cloud's target never counted.
	uncounted int
}

type roundStage uint8

const (
	idle roundStage = iota
	hasRead
	hasSaved
	hasSent
)

// writer is one process. Its clock may be ahead of the cloud's.
type writer struct {
	// ledger is nil until it is first used, and after a crash.
	ledger *Group
	lives  int
	ahead  time.Duration
	stage  roundStage
	// frozen lets time pass although it is in the middle of a round.
	frozen bool
	// version is the journal's that the ledger has, and operation the write that it follows.
	version   int
	operation string

	// reading was taken when the journal had readVersion.
	reading     Reading
	readVersion int
	write       Write
	senders     []int
	result      Result
}

func (w *world) clock(i int) time.Time { return w.now.Add(w.writers[i].ahead) }

func (w *world) ledgerOf(i int) Group {
	if g := w.writers[i].ledger; g != nil {
		return *g
	}
	id := string(rune('a'+i)) + strconv.Itoa(w.writers[i].lives)
	return New(Traits{Lag: tick, Groupless: w.cloud.kind.groupless}, Writer{ID: id, Name: id})
}

func (w *world) setLedger(i int, g Group) { w.writers[i].ledger, w.shown = &g, &g }

func (w *world) start(c int) {
	call := &w.calls[c]
	call.stage, call.wish = waiting, Wish{Verb: call.request.verb, Size: call.request.size, Deadline: epoch.AddDate(1, 0, 0)}
	switch request := call.request; {
	case request.undoes:
		call.wish.Nodes, call.wish.Order = make([]Deletion, 1), namedOrder
	case request.verb == Delete:
		call.wish.Nodes, call.wish.OnlyUnbooted = []Deletion{{ID: request.machine}}, request.machine == ""
	case request.verb == FillOrder:
		call.wish.Order, call.wish.Alone = namedOrder, true
	case request.verb == ResizeTo:
		call.wish.Size += w.scenario.size
		fallthrough
	default:
		call.wish.Order = "order" + strconv.Itoa(c)
	}
}

func (w *world) read(i int, status status, list servers) {
	p := &w.writers[i]
	p.stage, p.readVersion, p.reading = hasRead, w.version, w.cloud.reading(status, list, w.clock(i))
	if w.lastReading = p.reading; p.operation != "" {
		p.reading.Operation = Operation{Write: p.operation, Done: !w.followedRuns(i)}
		if w.operationFailed[i] {
			p.reading.Operation.Failure = Failure{Reason: ReasonOther, Code: "failure"}
		}
	}
}

// followedRuns reports whether the cloud's operation is the one that the writer follows.
func (w *world) followedRuns(i int) bool { return w.cloud.operation.kind != "" && w.operationOf == i }

// load brings a ledger up to the journal.
func (w *world) load(i int, g Group) Group {
	if p := &w.writers[i]; p.version != w.version {
		g, p.version = g.Load(w.entry, w.clock(i)), w.version
	}
	return g
}

func (w *world) save(i int, g Group) Group {
	w.entry = g.Entry(w.clock(i))
	w.version++
	w.writers[i].version = w.version
	return g.Saved(w.entry)
}

// plan takes in the reading, plans, and saves the write. Loading and saving are one step, since
// whatever came between them would only make the save fail.
func (w *world) plan(i int) {
	p := &w.writers[i]
	g := w.load(i, w.ledgerOf(i)).Observe(p.reading, w.clock(i))
	if p.reading.Operation.Done {
		p.operation, w.operationFailed[i] = "", false
	}
	overtaken := p.readVersion != w.version
	p.stage, p.frozen, p.reading = idle, false, Reading{}
	if w.setLedger(i, g); overtaken {
		return
	}

	var wishers []int
	var wishes []Wish
	for c := range w.calls {
		if call := &w.calls[c]; call.writer == i && call.stage == waiting {
			wishers, wishes = append(wishers, c), append(wishes, nameNode(call.wish, g))
		}
	}
	plan := g.Plan(wishes, w.scenario.limits(), w.clock(i))
	for n, c := range wishers {
		w.update(c, plan.Wishes[n])
	}
	if len(plan.Senders) == 0 {
		if g.Unsaved() {
			p.ledger = new(w.save(i, g))
		}
		return
	}
	p.stage, p.write, p.senders = hasSaved, plan.Write, nil
	for _, n := range plan.Senders {
		p.senders = append(p.senders, wishers[n])
		if call := &w.calls[wishers[n]]; plan.Write.Kind == Dismiss && (call.wish.Verb == Delete || call.wish.share.write != "") {
			call.uncounted += max(1, call.wish.share.count)
		}
	}
	w.setLedger(i, w.save(i, g.Intend(plan.Write)))
}

// nameNode has a caller pick the last node of its order, or else the last that does not run.
func nameNode(wish Wish, g Group) Wish {
	if wish.Verb != Delete || wish.Nodes[0].ID != "" {
		return wish
	}
	for _, node := range g.View().Nodes {
		if node.live() && (wish.OnlyUnbooted && node.Phase != PhaseRunning || !wish.OnlyUnbooted && node.Order == wish.Order) {
			wish.Nodes = []Deletion{{ID: node.ID}}
		}
	}
	return wish
}

func (w *world) update(c int, wish Wish) {
	call := &w.calls[c]
	if wish.Wait = (Wait{}); call.stage != waiting {
		return
	}
	if call.wish = wish; !wish.Done {
		return
	}
	call.stage = answered
	if wish.Refusal.Cause == 0 && wish.Verb != Delete && !wish.fulfilled() {
		w.violate("%s succeeded, but went from %d to %d", call.request.name, wish.From, wish.From+wish.Moved)
	}
}

// messages returns the requests of a writer's write.
func (w *world) messages(i int) (all []message) {
	p := &w.writers[i]
	var named uint16
	forOrder := false
	for _, c := range p.senders {
		request := w.calls[c].request
		if forOrder = forOrder || request.verb == FillOrder; request.machine != "" {
			named |= 1 << serverIndex(request.machine)
		}
		for n, s := range w.cloud.servers {
			// To undo an order is to name the machines that did come for it, and no others.
			if request.undoes && s.forOrder {
				named |= 1 << n
			}
		}
	}
	switch write := &p.write; {
	case write.Kind == Dismiss:
	case write.Kind == Remove:
		for _, s := range write.Machines {
			if len(all) == 0 || w.cloud.kind.oneByOne || w.cloud.kind.groupless {
				all = append(all, message{kind: Remove, named: named})
			}
			all[len(all)-1].machines |= 1 << serverIndex(s.ID)
		}
	case w.cloud.kind.groupless:
		for n := range write.To - write.From {
			all = append(all, message{kind: Grow, size: int8(4*write.Number + n), forOrder: forOrder})
		}
	default:
		// A driver adds to the target of the reading that it is given.
		all = append(all, message{kind: write.Kind, size: int8(p.ledger.reading.Target + write.To - write.From), forOrder: forOrder})
	}
	return all
}

// mishap is what happens to the last request of a write.
type mishap int

const (
	noMishap mishap = iota
	isRefused
	isDropped
	losesReply
	isDelayed
)

func (m mishap) String() string {
	return [...]string{"", "it is refused", "it is dropped", "its reply is lost", "it gets no reply, and stays on its way"}[m]
}

// send sends a writer's write, if that may still leave.
func (w *world) send(i int, mishap mishap) {
	p := &w.writers[i]
	p.stage, p.result = hasSent, Unsent(p.write)
	if !p.write.MaySend(w.clock(i)) {
		w.heldBack = w.heldBack || p.write.Kind == Grow
		return
	}
	messages := w.messages(i)
	for n, m := range messages {
		reply, id := NoReply, ""
		switch last := n == len(messages)-1; {
		case last && mishap == isRefused:
			reply = Refused
		case last && mishap == isDelayed:
			w.delayed = append(slices.Clip(w.delayed), m)
		case last && mishap == losesReply:
			w.deliver(m, noWriter)
		case !last || mishap == noMishap:
			reply = w.deliver(m, i)
			id = serverID(slices.IndexFunc(w.cloud.servers[:], func(s server) bool { return s.name == uint8(m.size) }))
		}
		// A caller tries again if the cloud is only busy, but does not resend for ever.
		for _, c := range p.senders {
			wish := &w.calls[c].wish
			wish.Stopped = wish.Stopped || reply == Refused && (mishap == isRefused || p.write.Resends > 0)
		}
		p.result.Reply, p.result.Operation = reply, w.cloud.kind.operations
		for n := range maxMachines {
			if m.machines&(1<<n) != 0 {
				p.result.Removed[serverID(n)] = reply
			}
		}
		if w.cloud.kind.groupless && m.kind == Grow && reply != Refused {
			p.result.Created = append(p.result.Created, Subject{ID: id, Name: hostname(uint8(m.size))})
		}
	}
}

const noWriter = -1

// deliver hands the cloud a request. The sender, if it gets the reply, follows any operation.
func (w *world) deliver(m message, sender int) Reply {
	if w.cloud.racesWithFilling(m) {
		w.usedWindow = slotFills
	}
	reply := w.cloud.receive(m)
	if reply == Taken && w.cloud.kind.operations {
		if w.operationOf = sender; sender != noWriter {
			w.writers[sender].operation = w.writers[sender].write.ID
		}
	}
	return reply
}

// record takes in the result, answers the callers, and saves unless that fails.
func (w *world) record(i int, saves bool) {
	p := &w.writers[i]
	g := w.ledgerOf(i).Record(p.write, p.result, w.clock(i))
	for _, c := range p.senders {
		w.update(c, g.Review(w.calls[c].wish))
	}
	if w.setLedger(i, g); saves && p.write.Kind != Dismiss {
		p.ledger = new(w.save(i, w.load(i, g)))
	}
	p.stage, p.frozen, p.write, p.senders, p.result = idle, false, Write{}, nil, Result{}
}

// crash ends a process, with its calls. Those that it has not made yet are a new one's.
func (w *world) crash(i int) {
	for c := range w.calls {
		if call := &w.calls[c]; call.writer == i && call.stage == waiting {
			call.stage, call.wish, call.uncounted = abandoned, Wish{}, 0
		}
	}
	w.exit(i)
}

func (w *world) exit(i int) {
	p := &w.writers[i]
	*p, w.operationFailed[i] = writer{ahead: p.ahead, lives: p.lives + 1}, false
	if w.operationOf == i {
		w.operationOf = noWriter
	}
}

func (w *world) violate(format string, args ...any) {
	if w.cloud.violation == "" {
		w.cloud.violation = fmt.Sprintf(format, args...)
	}
}
