//go:build !race

package ledger

import (
	"math/bits"
	"slices"
)

// This file has the promises that the exhaustive check judges. The cloud itself says when a
// running machine goes unnamed, or leaves fewer than the minimum.

// maxWrites is more than any scenario has a use for.
const maxWrites = 12

// judge checks a state that has been reached for the first time.
func (w *world) judge() {
	c, maximum := &w.cloud, w.scenario.limits().Max
	if c.servers.count(func(s server) bool { return s.live() && !s.doomed }) > maximum || !c.kind.groupless && int(c.target-c.owed) > maximum {
		w.violate("the group is above its maximum")
	}
	if w.entry.LastWrite > maxWrites {
		w.violate("the writers keep sending")
	}
	if w.shown != nil {
		w.judgeView(w.shown)
	}
	if w.atRest() && w.allEnded() {
		w.judgeRecovery()
	}
}

func (w *world) judgeView(g *Group) {
	view := g.View()
	for n, node := range view.Nodes {
		if slices.ContainsFunc(view.Nodes[:n], func(other Node) bool { return other.ID == node.ID }) {
			w.violate("two nodes have the ID %s in %v", node.ID, g)
		}
		if node.Phase == PhaseFailed && !node.Failure.isSet() {
			w.violate("node %s has failed, and does not say why", node.ID)
		}
	}
	if count(view.Nodes, func(n Node) bool { return n.live() }) != view.Size && g.surplus() == "" {
		w.violate("the size and the nodes do not add up in %v", g)
	}
}

// atRest reports whether nothing is under way but calls that wait.
func (w *world) atRest() bool {
	busy := slices.ContainsFunc(w.writers[:], func(p writer) bool { return p.stage != idle })
	return !busy && len(w.delayed) == 0 && w.cloud.owed == 0 && w.cloud.operation.kind == ""
}

func (w *world) allEnded() bool {
	return !slices.ContainsFunc(w.calls[:], func(c call) bool { return c.request != nil && c.stage < answered })
}

// judgeAnswers holds the cloud against what the callers were told: each acknowledged change has
// happened once, and each refused one never.
func (w *world) judgeAnswers() {
	if w.inexact {
		return
	}
	low := w.scenario.firstTarget() + w.drift
	high := low
	var deleted uint
	// A failed slot that the target never counted lowers nothing when it goes. But if its
	// own caller is then told that the order succeeded, the two must cancel out.
	allSucceeded := w.drift == 0 && !w.heldBack && !slices.ContainsFunc(w.calls[:], func(c call) bool {
		return c.request != nil && c.request.size > 0 && (c.wish.Verb != ResizeBy || c.wish.Refusal.Cause != 0)
	})
	for _, call := range w.calls {
		if !allSucceeded {
			high += call.uncounted
		}
		switch wish := &call.wish; {
		case call.request == nil:
		case call.stage == abandoned || wish.Unanswered():
			lower, raise := w.reach(call.request)
			low, high = low-lower, high+raise
		case wish.Verb != Delete:
			low, high = low+wish.Moved, high+wish.Moved
		default:
			d := wish.Nodes[0]
			if id := call.request.machine; id != "" && w.cloud.servers[serverIndex(id)].live() && d.Outcome >= Deleted && d.Outcome != Kept {
				w.violate("%s was told that it is going or gone, and it is still there", call.request.name)
			}
			switch {
			case d.Outcome != Deleted:
			case d.Machine != "":
				deleted |= 1 << serverIndex(d.Machine)
			case w.sharesSlot(&call):
				low--
			default:
				low, high = low-1, high-1
			}
		}
	}
	low, high = low-bits.OnesCount(deleted), high-bits.OnesCount(deleted)
	if w.cloud.kind.groupless && w.scenario.faults > 1 {
		// If a removal's reply is lost, the machine's eviction passes for it.
		high -= w.drift
	}
	onlyGrows := w.drift == 0 && !slices.ContainsFunc(w.calls[:], func(c call) bool { return c.request != nil && c.request.size <= 0 })
	for _, call := range w.calls {
		if wish := &call.wish; onlyGrows && wish.Verb == ResizeTo && wish.Done && wish.Refusal.Cause == 0 {
			low = max(low, wish.Size)
		}
	}
	if !slices.ContainsFunc(w.calls[:], func(c call) bool { return c.request != nil && c.request.verb != FillOrder }) {
		high = min(high, w.scenario.firstTarget()+w.calls[0].request.size)
		if slices.ContainsFunc(w.calls[:], func(c call) bool { return c.wish.Done && c.wish.Refusal.Cause == 0 }) {
			low = max(low, w.scenario.firstTarget()+w.calls[0].request.size+w.drift)
		}
	}
	if target := int(w.cloud.target); target < low || target > high {
		w.violate("the target is %d, but callers were told %d to %d", target, low, high)
	}
}

// sharesSlot reports whether another call was served by the same write for the same slot.
func (w *world) sharesSlot(c *call) bool {
	return count(w.calls[:], func(other call) bool {
		return len(other.wish.Nodes) > 0 && other.wish.Nodes[0] == c.wish.Nodes[0]
	}) > 1
}

// reach returns how far a request may have lowered or raised the target if nobody knows how it went.
func (w *world) reach(r *request) (lower, raise int) {
	switch r.verb {
	case ResizeBy, FillOrder:
		return max(0, -r.size), max(0, r.size)
	case ResizeTo:
		return maxMachines, maxMachines
	default:
		return 1, 0
	}
}

// judgeRecovery lets the faults stop. Then every call must end, every order must end as a running
// or a failed node, and a new process must be able to give up whatever did not come up.
func (w *world) judgeRecovery() {
	if w.cloud.surging {
		w.endSurge()
	}
	if w.cloud.leaving > 0 {
		w.finishLeaving()
	}
	w.endOwnChange()
	w.runToEnd()
	w.judgeAnswers()
	for range 6 {
		w.passTick()
	}

	g := w.ledgerOf(0).Load(w.entry, w.clock(0))
	for range 2 {
		w.passTick()
		w.passTick()
		g = g.Observe(w.cloud.reading(w.cloud.status(), w.cloud.servers, w.clock(0)), w.clock(0))
	}
	for _, node := range g.View().Nodes {
		if node.Phase == PhaseUnfilled || node.Phase == PhaseCreating && !w.cloud.soldOut {
			w.violate("node %s never ends, in %v", node.ID, g)
		}
	}
	if size := g.size() - count(g.slots, func(s slot) bool { return s.Uncounted }); size != int(w.cloud.target) {
		w.violate("the cloud has a target of %d, but a new process sees %v", w.cloud.target, g)
	}

	if g.size() > w.scenario.limits().Max {
		w.violate("a new process counts more nodes than were ever asked for, in %v", g)
	}

	running := w.cloud.servers.count(isRunning)
	w.calls = [maxCalls]call{{request: &request{name: "giving up what did not come up", verb: ResizeTo, size: running - w.scenario.size}}}
	w.start(0)
	w.calls[0].wish.IgnoreMinimum = true
	if w.runToEnd(); int(w.cloud.target) != running {
		w.violate("the group stays at %d with %d running: %s", w.cloud.target, running, w.calls[0].wish.Refusal.Message)
	}
}

// runToEnd serves the calls that wait, with fresh readings and no fault.
func (w *world) runToEnd() {
	const minutes, roundsInAMinute = 15, 3
	for range minutes {
		for round := range roundsInAMinute * len(w.writers) {
			if i := round % len(w.writers); w.has(i, waiting) {
				w.runRound(i)
			}
		}
		if !w.has(0, waiting) && !w.has(1, waiting) {
			w.exit(0)
			w.exit(1)
			return
		}
		w.passTick()
	}
	w.violate("a call never ends, although the faults have stopped")
}

func (w *world) runRound(i int) {
	w.read(i, w.cloud.status(), w.cloud.servers)
	if w.plan(i); w.writers[i].stage == hasSaved {
		w.send(i, noMishap)
		w.record(i, true)
	}
	if w.cloud.lowerOwed(); w.cloud.operation.kind != "" {
		w.endOperation(true)
	}
}
