//go:build !race

package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file has the world of the exhaustive check: its state, and every step that can follow.

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const maxCalls = 3

// window is one of the races that no client can close. Each is a step that is off by default.
type window string

const (
	foreignWriter window = "a writer that does not share the journal"
	slotFills     window = "a slot that fills just as it is given up"
	veryLate      window = "a request that arrives over 2 minutes late"
	journalLost   window = "a journal that is lost while a write is pending"
)

type world struct {
	scenario *scenario
	now      time.Time
	cloud    cloud
	// delayed holds the requests that are on their way although their senders have given up.
	delayed []message
	// operationOf is the writer that follows the cloud's operation.
	operationOf     int
	operationFailed [2]bool

	entry   Entry
	version int

	writers [2]writer
	calls   [maxCalls]call
	faults  int

	// drift is how far the cloud has moved the target by itself. inexact means that it has
	// done so at a time that no writer could allow for.
	drift   int
	inexact bool
	// heldBack means that a growth was saved and then not sent, so that its caller orders anew.
	heldBack bool
	// usedWindow is set by a step that turns out to be one of the windows.
	usedWindow window
	// shown is the ledger that the step has changed, as callers would see it.
	shown *Group
	// lastReading is for the trace.
	lastReading Reading
}

// step is one thing that can happen next.
type step struct {
	// who is a writer, or noWriter. what is formatted with the writer's round for a trace.
	who   int
	what  string
	fault bool
	apply func(*world)
}

// steps returns everything that can happen next.
func (w *world) steps() (steps []step) {
	add := func(s step) {
		if !s.fault || w.faults > 0 {
			steps = append(steps, s)
		}
	}
	for i := range w.writers {
		w.writerSteps(i, add)
	}
	w.cloudSteps(func(what string, fault bool, apply func(*world)) { add(step{noWriter, what, fault, apply}) })
	if w.canTick() {
		add(step{noWriter, "a minute passes", false, (*world).passTick})
	}
	return steps
}

// take takes a step.
func (w *world) take(s step) {
	if w.usedWindow, w.shown = "", nil; s.fault {
		w.faults--
	}
	s.apply(w)
	// A process that has nothing more to do ends.
	for i := range w.writers {
		if p := &w.writers[i]; p.ledger != nil && p.stage == idle && !w.has(i, notMade) && !w.has(i, waiting) {
			w.exit(i)
		}
	}
	if w.allEnded() {
		// Nobody will read again, or be hit by a fault.
		w.cloud.oldStatuses, w.cloud.oldLists, w.faults = nil, nil, 0
	}
}

func (w *world) has(writer int, stage callStage) bool {
	return slices.ContainsFunc(w.calls[:], func(c call) bool { return c.request != nil && c.writer == writer && c.stage == stage })
}

func (w *world) writerSteps(i int, add func(step)) {
	p := &w.writers[i]
	if p.stage == idle {
		w.readSteps(i, add)
		return
	}
	switch p.stage {
	case hasRead:
		add(step{i, "plans", false, func(w *world) { w.plan(i) }})
	case hasSaved:
		add(step{i, "sends", false, func(w *world) { w.send(i, noMishap) }})
		if p.write.Kind != Dismiss && p.write.MaySend(w.clock(i)) {
			for _, mishap := range []mishap{isRefused, isDropped, losesReply, isDelayed} {
				add(step{i, "sends, but " + mishap.String(), true, func(w *world) { w.send(i, mishap) }})
			}
			add(step{i, "sends and crashes, with the request on its way", true, func(w *world) { w.send(i, isDelayed); w.crash(i) }})
		}
	default:
		add(step{i, "records", false, func(w *world) { w.record(i, true) }})
		add(step{i, "records, but cannot save", true, func(w *world) { w.record(i, false) }})
	}
	// A crash before the intent is saved leaves nothing behind.
	if p.stage != hasRead {
		add(step{i, "crashes", true, func(w *world) { w.crash(i) }})
	}
	frozen := *w
	if frozen.writers[i].frozen = true; !p.frozen && frozen.canTick() {
		add(step{i, "freezes, and a minute passes", true, func(w *world) { w.writers[i].frozen = true; w.passTick() }})
	}
}

// readSteps begins a round with each reading that the cloud can give. The writer's next call
// may be made just before.
func (w *world) readSteps(i int, add func(step)) {
	next := slices.IndexFunc(w.calls[:], func(c call) bool { return c.request != nil && c.writer == i && c.stage == notMade })
	if next >= 0 && w.has(i, waiting) {
		add(step{i, "is also asked: " + w.calls[next].request.name, false, func(w *world) { w.start(next) }})
	}
	starts := !w.has(i, waiting)
	if starts && next < 0 {
		return
	}
	for _, status := range append(slices.Clip(w.cloud.oldStatuses), w.cloud.status()) {
		for _, list := range append(slices.Clip(w.cloud.oldLists), w.cloud.servers) {
			read := func(w *world) {
				if starts {
					w.start(next)
				}
				w.read(i, status, list)
			}
			// What happens between a reading and the plan, within a tick, is the same as if it
			// had happened first and the reading were stale. So they are one step.
			add(step{i, "reads", false, func(w *world) { read(w); w.plan(i) }})
			if w.canTick() {
				add(step{i, "reads and freezes, and a minute passes", true, func(w *world) { read(w); w.writers[i].frozen = true; w.passTick() }})
			}
		}
	}
	if starts && slices.ContainsFunc(w.calls[next+1:], func(c call) bool { return c.request != nil && c.writer == i }) {
		add(step{i, "is asked: " + w.calls[next].request.name, false, func(w *world) { w.start(next) }})
	}
}

func (w *world) cloudSteps(add func(what string, fault bool, apply func(*world))) {
	c := &w.cloud
	if c.owed > 0 {
		add("the target drops for the removed machines", false, func(w *world) { w.cloud.lowerOwed() })
	}
	if c.operation.kind != "" {
		w.operationSteps(add)
	}
	for n, m := range w.delayed {
		arrive := func(w *world) { w.delayed = slices.Delete(slices.Clone(w.delayed), n, n+1); w.deliver(m, noWriter) }
		if time.Duration(m.age)*tick <= maxDelay {
			add("the delayed request arrives", false, arrive)
		} else {
			add(string(veryLate), false, arrive)
		}
	}
	if c.soldOut {
		add("the cloud has stock again", true, func(w *world) { w.cloud.restock() })
	}
	if last := w.scenario.size - 1; c.servers[last].live() && !c.surging && c.operation.kind == "" {
		add("the cloud evicts "+serverID(last), true, func(w *world) { w.evict(last) })
	}
	if c.surging {
		add("the upgrade ends", false, (*world).endSurge)
	}
	if c.repairing || c.rolling {
		add("the cloud's own change ends", false, (*world).endOwnChange)
	} else if c.kind.oneByOne && w.scenario.start == allRunning {
		add("the cloud begins to roll the group", true, func(w *world) { w.cloud.change(func() { w.cloud.rolling = true }) })
	}
	if c.leaving > 0 {
		add("the target drops for the machine that is leaving", false, (*world).finishLeaving)
	}

	switch w.scenario.window {
	case foreignWriter:
		if int(c.target) < w.scenario.limits().Max {
			add(string(foreignWriter)+" adds a machine", true, func(w *world) {
				w.cloud.change(func() { w.cloud.target, w.drift = w.cloud.target+1, w.drift+1 })
			})
		}
	case journalLost:
		add(string(journalLost), true, func(w *world) { w.entry = Entry{}; w.version++ })
	default:
	}
}

func (w *world) operationSteps(add func(what string, fault bool, apply func(*world))) {
	operation := w.cloud.operation
	add("the operation ends", false, func(w *world) { w.endOperation(true) })
	add("the operation fails", true, func(w *world) { w.failOperation(false) })
	if operation.kind == Remove && w.operationOf != noWriter {
		add("the operation removes the machine, and then fails", true, func(w *world) { w.failOperation(true) })
	}
	// To any writer but the one that follows it, a queued operation is a very late request.
	other := 1 - w.operationOf
	alone := w.operationOf != noWriter && w.faults == 1 && !w.has(other, notMade) && !w.has(other, waiting)
	if alone && operation.age == 0 && !operation.queued {
		add("the operation is queued", true, func(w *world) { w.cloud.change(func() { w.cloud.operation.queued = true }) })
	}
}

func (w *world) endOperation(applies bool) {
	if m := w.cloud.operation; applies && m.kind != Grow && w.cloud.racesWithFilling(m) {
		w.usedWindow = slotFills
	}
	w.operationOf = noWriter
	w.cloud.endOperation(applies)
}

func (w *world) failOperation(applies bool) {
	if w.operationOf != noWriter {
		w.operationFailed[w.operationOf] = true
	}
	// Callers were told that it was accepted, and learn from the nodes what came of it.
	w.inexact = true
	w.endOperation(applies)
}

func (w *world) endOwnChange() {
	w.cloud.change(func() { w.cloud.repairing, w.cloud.rolling = false, false })
}

func (w *world) evict(i int) {
	// Nobody can tell it from a machine that was running until a moment ago.
	w.cloud.min = 0
	w.cloud.change(func() { w.cloud.servers[i].stage = deleting })
	if w.cloud.kind.groupless {
		w.drift--
	}
}

func (w *world) endSurge() {
	w.cloud.min = 0
	w.cloud.change(func() {
		for i := int(w.cloud.target); i < w.scenario.size; i++ {
			w.cloud.servers[i].stage = gone
		}
		w.cloud.surging = false
	})
}

// finishLeaving lowers the target for the machine that is leaving: within the lag, or when the
// machine has gone. Then the cloud is one more writer that may undo a growth.
func (w *world) finishLeaving() {
	late := w.now.After(epoch)
	w.inexact, w.drift = w.inexact || late, w.drift-1
	w.cloud.change(func() {
		if w.cloud.target, w.cloud.leaving = w.cloud.target-1, 0; late {
			w.cloud.servers[w.scenario.size-1].stage = gone
		}
	})
	if !late {
		// With stale replies on top, it could not be told from any other foreign writer.
		w.cloud.oldStatuses = nil
	}
}

// canTick reports whether a minute may pass. A round takes a moment unless its writer is frozen,
// and the cloud does not put things off for longer than it may.
func (w *world) canTick() bool {
	busy := slices.ContainsFunc(w.writers[:], func(p writer) bool { return p.stage != idle && !p.frozen })
	longest := maxDelay
	if w.scenario.window == veryLate {
		longest += 3 * tick
	}
	overdue := slices.ContainsFunc(w.delayed, func(m message) bool { return time.Duration(m.age)*tick >= longest })
	operation := w.cloud.operation
	mayGoOn := operation.age == 0 || operation.queued && time.Duration(operation.age)*tick < maxDelay+2*tick
	return !busy && !overdue && w.cloud.owed == 0 && mayGoOn
}

func (w *world) passTick() {
	w.now, w.delayed = w.now.Add(tick), slices.Clone(w.delayed)
	givingUp := w.cloud.operation.kind == Shrink
	for n := range w.delayed {
		w.delayed[n].age++
		givingUp = givingUp || w.delayed[n].kind == Shrink
	}
	w.cloud.passTick(givingUp)
}

// describe returns a line of a trace, for a step that has led from w to next.
func (w *world) describe(s step, next *world) string {
	line := s.what
	if s.who != noWriter {
		line = string(rune('A'+s.who)) + " " + s.what
		p := &next.writers[s.who]
		if strings.HasPrefix(s.what, "reads") {
			r := &next.lastReading
			line += fmt.Sprintf(": a target of %d and%s %s", r.Target, describeMachines(*r), r.Pending)
		}
		if p.stage == hasSaved && w.writers[s.who].stage != hasSaved {
			line += fmt.Sprintf("\n      and saves %v", &p.write)
		}
	}
	for c, call := range next.calls {
		switch {
		case call.stage == waiting && w.calls[c].stage == notMade && strings.HasPrefix(s.what, "reads"):
			line += "\n      for " + call.request.name
		case call.stage == answered && w.calls[c].stage != answered:
			line += fmt.Sprintf("\n      %s ends: %s %s", call.request.name, describeResult(&call.wish), call.wish.Refusal.Message)
		}
	}
	if next.usedWindow != "" {
		line += " (" + string(next.usedWindow) + ")"
	}
	if c := &next.cloud; c.status() != w.cloud.status() || c.servers != w.cloud.servers {
		line += fmt.Sprintf("\n      the cloud has a target of %d and%s", c.target, describeMachines(c.reading(c.status(), c.servers, w.now)))
	}
	return line
}

func describeMachines(r Reading) (text string) {
	for _, m := range r.Machines {
		text += " " + m.ID + ":" + string(m.Phase)
	}
	return text
}

func describeResult(wish *Wish) string {
	if wish.Verb != Delete {
		return fmt.Sprintf("from %d to %d", wish.From, wish.From+wish.Moved)
	}
	return wish.Nodes[0].ID + " is " + [...]string{"kept", "unknown", "deleted", "going", "gone", "kept"}[wish.Nodes[0].Outcome]
}
