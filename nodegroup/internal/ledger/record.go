package ledger

import (
	"slices"
	"time"
)

// Reply is what became of one request.
type Reply int

// The replies.
const (
	// Awaited means that the request is still being sent.
	Awaited Reply = iota
	// Refused means that it was not applied and never will be. That includes one that
	// was not sent.
	Refused
	// Taken means that the cloud accepted it.
	Taken
	// NoReply means that it may have been applied, or may be yet.
	NoReply
	// AlreadyGoing means that the machine to remove was gone or being deleted.
	AlreadyGoing
)

// Result is what the cloud has answered to a write.
type Result struct {
	// Reply is for a growth or a shrink.
	Reply Reply
	// Operation means that the cloud carries the write out in its own time.
	Operation bool
	// Created holds what a groupless cloud was asked for, whatever the Reply. A machine
	// whose own reply was lost has only a Name.
	Created []Subject
	// Removed has a reply for each machine of a removal. While some are missing, the
	// write stays intended, and Record is called again with more.
	Removed map[string]Reply
}

// Unsent returns the result of a write of which no request has left.
func Unsent(w Write) Result {
	result := Result{Reply: Refused, Removed: map[string]Reply{}}
	for _, s := range w.Machines {
		result.Removed[s.ID] = Refused
	}
	return result
}

// Intend adds a write from [Group.Plan], with a slot for each machine that it orders. Save
// the result's entry, and send the write only if that succeeds.
func (g Group) Intend(w Write) Group {
	g.writes, g.lastWrite = slices.Clone(g.writes), max(g.lastWrite, w.Number)
	if resent := g.write(w.ID); resent != nil {
		*resent = w
		resent.earlier = nil
		return g
	}
	before := g
	g.writes, g.slots = append(g.writes, w), slices.Clone(g.slots)
	if w.Kind == Grow {
		g.openOrderedSlots(&w)
	}
	g.settle(&before, w.At)
	return g
}

// Record takes in the cloud's answer to a write that this process has sent, or has not
// sent after all.
func (g Group) Record(sent Write, result Result, now time.Time) Group {
	before := g
	g.writes = slices.Clone(g.writes)
	w := g.write(sent.ID)
	if w == nil {
		return g
	}
	if !g.reading.Began.Before(now) {
		// The reading is from before the write, even if the clock is too coarse to show it.
		g.reading.Began = now.Add(-time.Nanosecond)
	}
	reply := result.Reply
	switch {
	case w.Kind == Remove:
		reply = recordRemoved(w, result.Removed)
	case g.traits.Groupless:
		reply = recordCreated(w, result)
	}

	switch {
	case !w.unanswered():
		// A reading has got there first.
	case reply == Taken && result.Operation:
		// Other writers cannot ask after the operation, so they allow it as long as a late request.
		w.Operation = true
		w.becomeAccepted(now.Add(maxDelay), now, g.traits.Lag)
	case reply == Taken:
		w.becomeAccepted(now, now, g.traits.Lag)
	case reply == NoReply:
		w.becomeUnknown(now, g.traits.Lag)
	case reply == Refused && sent.earlier != nil:
		// Only the earlier copy can still arrive, and no later than it could before.
		*w = *sent.earlier
		w.Resends = sent.Resends
	case reply == Refused:
		w.To = w.From
		w.end(Failed, now)
	}
	g.settle(&before, now)
	return g
}

// recordRemoved notes each machine's reply, and sums them up. The sum is Awaited until all are in.
func recordRemoved(w *Write, replies map[string]Reply) Reply {
	w.Machines = slices.DeleteFunc(slices.Clone(w.Machines), func(s Subject) bool { return replies[s.ID] == Refused })
	for i := range w.Machines {
		switch s := &w.Machines[i]; replies[s.ID] {
		case Taken:
			s.Done = true
		case AlreadyGoing:
			s.Done, s.WentByItself = false, true
		default:
		}
	}
	w.To = w.From - count(w.Machines, func(s Subject) bool { return !s.WentByItself })
	if slices.ContainsFunc(w.Machines, func(s Subject) bool { return replies[s.ID] == Awaited }) {
		return Awaited
	}
	return sumUp(w.Machines)
}

// recordCreated notes the machines that a groupless cloud was asked for, and sums them up.
func recordCreated(w *Write, result Result) Reply {
	found := map[string]bool{}
	for _, s := range w.Machines {
		found[s.ID], found[s.Name] = true, s.Name != ""
	}
	// Those that a reading has found keep their places, since callers own them by place.
	w.Machines = slices.Clone(w.Machines)
	for _, s := range result.Created {
		if s.Done = s.ID != ""; !found[s.ID] && !found[s.Name] {
			w.Machines = append(w.Machines, s)
		}
	}
	unreported := result.Reply == Taken && len(result.Created) < w.To-w.From
	if unreported || result.Reply == NoReply && !slices.ContainsFunc(result.Created, func(s Subject) bool { return s.ID == "" }) {
		// A machine may have been created, and we do not even have its name.
		return NoReply
	}
	w.To, w.Existing = w.From+len(w.Machines), nil
	return sumUp(w.Machines)
}

func sumUp(machines []Subject) Reply {
	switch {
	case len(machines) == 0:
		return Refused
	case count(machines, Subject.answered) < len(machines):
		return NoReply
	}
	return Taken
}
