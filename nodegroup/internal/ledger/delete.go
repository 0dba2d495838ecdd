package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// planDelete checks all of a wish's nodes together, and adds those that are ready to the write.
func (p *planner) planDelete(wish *Wish) {
	nodes, wait := p.lookUp(wish)
	if wish.Done || p.refusesDelete(wish, nodes) {
		return
	}
	if wish.DryRun {
		p.finishDryRun(wish, nodes, wait)
		return
	}

	earlier := cmp.Or(p.waitForEarlierWrites(wish), p.claimOrWait(wish, nodes))
	for i := range wish.Nodes {
		d := &wish.Nodes[i]
		node, found := nodes[d.ID]
		if d.Outcome == Sent {
			wait = sooner(wait, p.waitForAnswer(p.write(d.Write), wish, true))
		}
		if d.Outcome != Open || !found {
			continue
		}
		// A machine that has replaced the named one goes only because it never booted.
		kind := kindFor(node)
		unbooted := kind == Remove && (wish.OnlyUnbooted || wish.Order != "" && node.NeverBooted || node.machineID != d.ID)
		switch obstacle := p.waitToTakeAway(node, wish, earlier); {
		case obstacle.isSet():
			wait = sooner(wait, obstacle)
		case p.plan.Write.Kind == kind && p.full() && !p.inWrite[node.ID], !p.join(wish, kind, unbooted):
			wait = p.nextPlan()
		default:
			p.takeAway(node)
			d.Outcome, d.Write, d.Machine = Sent, p.plan.Write.ID, node.machineID
		}
	}
	switch senders := p.plan.Senders; {
	case wish.Done:
	case len(senders) > 0 && senders[len(senders)-1] == p.current:
		wish.Wait = Wait{}
	case wait.isSet():
		wish.wait(wait)
	default:
		wish.Done = true
	}
}

// sooner returns the wait that may end first.
func sooner(a, b Wait) Wait {
	if !a.isSet() || !a.Poll && (b.Poll || b.Until.Before(a.Until)) {
		return b
	}
	return a
}

// lookUp closes the deletions that need no write, and returns the nodes of the others by the
// IDs that the wish has for them. The wait is for those that cannot be found yet.
func (p *planner) lookUp(wish *Wish) (nodes map[string]Node, wait Wait) {
	nodes = map[string]Node{}
	for i := range wish.Nodes {
		d := &wish.Nodes[i]
		if d.Outcome != Open {
			continue
		}
		node, found := p.node(d.ID)
		d.found = d.found || found
		isSlot := strings.HasPrefix(d.ID, slotPrefix)
		switch {
		case !found && isSlot && !d.found && p.mayBeOpenSlot(d.ID):
			wish.refuse(UnknownSlot, "slot %s is not known to this client or its journal: list the nodes again", d.ID)
		case !found && !isSlot && p.mayLackMachine:
			wait = Wait{Reason: p.emptyUnproven.Reason, Until: p.emptyUnproven.Until, Poll: true}
		case !found:
			d.Outcome = Gone
		case !node.live():
			d.Outcome = Going
		case wish.OnlyUnbooted && !node.NeverBooted:
			d.Outcome, d.Refusal = Kept, Refusal{Cause: WouldRemoveNodes, Message: fmt.Sprintf("node %s may have booted", node.ID)}
		case wish.Order != "" && (node.Order != wish.Order || !node.NeverBooted && !p.surelyCameFor(&node)):
			d.Outcome, d.Refusal = Kept, Refusal{Cause: WouldRemoveNodes, Message: fmt.Sprintf("node %s may not have come for the order %s", node.ID, wish.Order)}
		default:
			nodes[d.ID] = node
		}
	}
	return nodes, wait
}

// mayBeOpenSlot reports whether an ID that no node has could be another process's for a slot
// that is still open. It could not if we have followed that slot to its end.
func (p *planner) mayBeOpenSlot(id string) bool {
	order := orderOf(id)
	followed := order == p.unordered || strings.HasPrefix(order, p.writer.ID) || p.write(order) != nil
	takenAway := slices.ContainsFunc(p.writes, func(w Write) bool { return slices.Contains(w.Slots, id) })
	return !followed && !takenAway && slices.ContainsFunc(p.slots, slot.empty)
}

// refusesDelete ends the wish, and says so, if it cannot have all of these nodes deleted.
func (p *planner) refusesDelete(wish *Wish, nodes map[string]Node) bool {
	for _, d := range wish.Nodes {
		if node := nodes[d.ID]; node.Protected != "" {
			wish.refuse(Protected, "node %s cannot be deleted: %s", node.ID, node.Protected)
			return true
		}
	}
	running, counted := tally(nodes, map[string]bool{})
	// While the cloud lists too many machines, the wish waits and is judged later.
	if left := p.running - running; running > 0 && left < p.limits.Min && !wish.IgnoreMinimum && p.surplus() == "" {
		wish.refuse(OutOfBounds, "%d would be left running, below the minimum of %d", left, p.limits.Min)
		return true
	}
	return p.refusesLowerTarget(wish, counted)
}

// tally counts the nodes that run and those that the cloud's target counts. It leaves out
// those in seen, and adds the others to it.
func tally(nodes map[string]Node, seen map[string]bool) (running, counted int) {
	for _, node := range nodes {
		if seen[node.ID] {
			continue
		}
		if seen[node.ID] = true; node.Phase == PhaseRunning {
			running++
		}
		if kindFor(node) != Dismiss {
			counted++
		}
	}
	return running, counted
}

// claimOrWait counts a wish's nodes against the minimum for the wishes after it. If it keeps to
// the minimum by itself, but not with the deletes before it, it waits until those have ended.
func (p *planner) claimOrWait(wish *Wish, nodes map[string]Node) Wait {
	unclaimed := map[string]Node{}
	deletesRunning := false
	for id, node := range nodes {
		deletesRunning = deletesRunning || node.Phase == PhaseRunning
		if !p.claimed[node.ID] {
			unclaimed[id] = node
		}
	}
	running, counted := tally(unclaimed, map[string]bool{})
	belowMinimum := deletesRunning && !wish.IgnoreMinimum && p.running-p.claimedRunning-running < p.limits.Min
	belowFloor := p.limits.Floor > 0 && p.target-p.claimedCounted-counted < p.limits.Floor
	if !belowMinimum && !belowFloor {
		p.claim(unclaimed)
		return Wait{}
	}
	if p.unansweredWrite != nil {
		return p.waitForAnswer(p.unansweredWrite, wish, false)
	}
	return poll("with the deletes before it, this could go below the minimum")
}

func (p *planner) claim(nodes map[string]Node) {
	running, counted := tally(nodes, p.claimed)
	p.claimedRunning, p.claimedCounted = p.claimedRunning+running, p.claimedCounted+counted
}

func (p *planner) finishDryRun(wish *Wish, nodes map[string]Node, wait Wait) {
	for _, node := range nodes {
		// Only the list can tell a new machine from one that has gone again.
		if m := p.machine(node.machineID); m != nil && m.Listed < 0 {
			wait = sooner(wait, poll(m.Busy))
		}
	}
	switch {
	case len(nodes) > 0 && p.surplus() != "":
		wish.refuse(Busy, "%s", p.surplus())
	case wait.isSet():
		wish.wait(wait)
	default:
		for i := range wish.Nodes {
			if d := &wish.Nodes[i]; d.Outcome == Open {
				d.Outcome = Deleted
			}
		}
		wish.Done = true
	}
}
