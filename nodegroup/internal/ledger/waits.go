package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file has the reasons why a write must wait. Each returns the zero Wait if it does
// not apply.

// readBackTime is how long a caller is kept waiting for its own lost write to show, when
// its deadline cannot outlast the cloud's lag anyway.
const readBackTime = 15 * time.Second

// waitForEarlierWrites keeps sizes and deletes apart where the cloud has a target. A size
// overwrites whatever came before it, so it must be worked out from all of that, and
// nothing earlier may arrive after it.
func (p *planner) waitForEarlierWrites(wish *Wish) Wait {
	if p.traits.Groupless {
		// Creating and removing single machines builds on no earlier number.
		return Wait{}
	}
	if p.unansweredWrite != nil {
		return p.waitForAnswer(p.unansweredWrite, wish, false)
	}
	const notShown = "the cloud does not show the last change yet"
	for i := range p.writes {
		switch w := &p.writes[i]; {
		case !p.recent(w):
		case w.Resends > 0:
			return Wait{Reason: "an earlier copy of the last change got no reply, and may still arrive", Until: w.Until}
		case w.State == Failed:
			return Wait{Reason: "the last change failed, and a part of it may not show yet", Until: w.Until}
		case w.State == Accepted:
			return Wait{Reason: cmp.Or(p.reading.Pending, notShown), Until: w.Until, Poll: true}
		}
	}
	if p.reading.Target != p.target {
		// The write has been seen, but this reply is an older one.
		return Wait{Reason: notShown, Until: p.lastRecent().Until, Poll: true}
	}
	return poll(p.reading.Pending)
}

// waitForAnswer waits for a write that may yet be applied. That can take minutes, so a caller
// with less time is kept only while an answer is likely.
func (p *planner) waitForAnswer(w *Write, wish *Wish, own bool) Wait {
	wouldShow := w.At.Add(p.traits.Lag)
	beingSent := w.MaySend(p.now)
	mayShowInTime := p.now.Before(wouldShow) && (wouldShow.Before(wish.Deadline) || own && p.now.Sub(w.At) < readBackTime)
	return Wait{
		Reason: fmt.Sprintf("a write by %s (%s, from %d to %d) has had no reply, and may still arrive", w.By, w.Kind, w.From, w.To),
		Until:  w.Until,
		Poll:   w.Until.Before(wish.Deadline) || beingSent || mayShowInTime,
	}
}

// waitForEmptySlots keeps a slot from being given up while it may be a machine that is not
// listed yet. All slots wait for the youngest, since the cloud does not tell them apart.
func (g *Group) waitForEmptySlots() Wait {
	proven := g.lastChange.Add(g.traits.Lag)
	for i := range g.writes {
		if w := &g.writes[i]; w.Kind == Grow && w.Until.After(proven) {
			proven = w.Until
		}
	}
	if g.traits.Lag == 0 || !g.reading.Began.Before(proven) || !slices.ContainsFunc(g.slots, slot.empty) {
		return Wait{}
	}
	return Wait{Reason: "an unfilled slot may be a machine that is not listed yet", Until: proven}
}

// heldPlaces counts the deleting machines that the target may still count. That many empty
// slots cannot be given up: if the cloud lowers the target for the machine as well, it
// deletes a running one to make up for it.
func (g *Group) heldPlaces() (held int) {
	for _, d := range g.deleting {
		if d.counted {
			held++
		}
	}
	return held
}

const readingIsOld = "the cloud takes too long to list the group"

// waitToGrow keeps a growth to the given target from building on a number that is about to change.
func (p *planner) waitToGrow(target int) Wait {
	if target < p.live {
		// The target may have been read just before another writer raised it.
		return poll(p.surplus())
	}
	for _, d := range p.deleting {
		if d.counted && p.reading.Began.Sub(d.since) < p.traits.Lag {
			return poll("the cloud may be about to lower the target for a deleted machine")
		}
	}
	return Wait{}
}

// waitToTakeAway says why this node cannot go on this reading. earlier is waitForEarlierWrites.
func (p *planner) waitToTakeAway(node Node, wish *Wish, earlier Wait) Wait {
	kind := kindFor(node)
	switch {
	case kind == Dismiss && p.inDoubt[node.ID] != nil:
		// Its machine may have gone by that removal, which then takes the slot too.
		return p.waitForAnswer(p.inDoubt[node.ID], wish, false)
	case kind == Dismiss:
		return Wait{}
	case earlier.isSet():
		return earlier
	case p.inDoubt[node.machineID] != nil:
		return p.waitForAnswer(p.inDoubt[node.machineID], wish, false)
	case node.Busy != "":
		return poll(fmt.Sprintf("node %s cannot be deleted yet: %s", node.ID, node.Busy))
	case node.NeverBooted && p.now.Sub(p.reading.Began) > maxUnbootedAge:
		return poll(readingIsOld)
	case kind == Remove:
		return poll(p.surplus())
	case p.traits.Groupless:
		// Such a slot is empty only while its creation is unanswered.
		return p.waitForAnswer(p.write(node.slot.Order), wish, false)
	case p.spareSlots == 0:
		return poll("a deleting machine still holds its place")
	}
	return p.emptyUnproven
}
