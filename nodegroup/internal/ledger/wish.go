package ledger

import (
	"fmt"
	"slices"
	"time"
)

// Verb is what a caller asks for.
type Verb int

// The verbs.
const (
	ResizeBy Verb = iota + 1
	ResizeTo
	// FillOrder grows until a named order has as many nodes as the wish's Size.
	FillOrder
	Delete
)

// Wish is one caller's request, and how far it has come. It may take several writes, and
// one write may serve several wishes.
type Wish struct {
	Verb Verb
	// Size is the change of ResizeBy, or the size of ResizeTo.
	Size int
	// Order is the ID that a growth's nodes get. With it, Delete takes only that order's nodes.
	Order string
	// Nodes are what Delete names.
	Nodes []Deletion

	DryRun, IgnoreMinimum, OnlyUnbooted bool
	// Deadline is when the caller will stop waiting.
	Deadline time.Time
	// Alone keeps the wish from sharing a write. Set it when the cloud has refused one that it
	// shared, since the cloud may take a part.
	Alone bool
	// Stopped means that nothing more may be sent for the wish. It ends with [Stop]
	// once it would need that.
	Stopped bool

	// From is the size that a resize began with, and Moved what it is known to have changed.
	// If others resize meanwhile, ResizeTo moves From, so that the two add up to its size.
	From, Moved int
	// Held is how many nodes FillOrder's order has beside those in Moved.
	Held int
	// Done means that the wish has ended: with Refusal if that is set, and otherwise well.
	Done    bool
	Refusal Refusal
	// Wait is why the last plan could do nothing, or not all, for the wish.
	Wait Wait

	// share is a resize's part in a write that is unanswered.
	share share
	// lost is its part in the last growth that never arrived. Those slots are ordered again.
	lost share
}

// share is count machines of a write, from the first on.
type share struct {
	write        string
	first, count int
	grows        bool
	// credited is how many of them are in Moved already.
	credited int
}

// Deletion is one node that a caller wants deleted.
type Deletion struct {
	// ID is the node's. It is empty if the caller gave a name that no node has.
	ID      string
	Outcome Outcome
	// Refusal is why it is Kept.
	Refusal Refusal
	// Write and Machine say what it waits for while it is Sent. A slot has no Machine.
	Write, Machine string

	// found means that the node has been in the group during the wish.
	found bool
}

// Outcome is how far a deletion has come.
type Outcome int

// The outcomes. Open and Sent are not final.
const (
	Open Outcome = iota
	// Sent is part of a write that is unanswered.
	Sent
	// Deleted means that the cloud took it.
	Deleted
	// Going and Gone mean that the node needed no write.
	Going
	Gone
	// Kept will not be deleted for this wish.
	Kept
)

// Refusal is why a wish, or one of its nodes, ends unfulfilled.
type Refusal struct {
	Cause   Cause
	Message string
	// RetryAt is when a busy group is expected to be free, if that is known.
	RetryAt time.Time
}

// Cause is the kind of a refusal.
type Cause int

// The causes.
const (
	OutOfBounds Cause = iota + 1
	WouldRemoveNodes
	Busy
	// CannotGrow is Busy, or a shortage if the reading has one.
	CannotGrow
	Protected
	UnknownSlot
	// Unclear means that another writer has made it impossible to tell what a write did.
	Unclear
	// Stop is the end of a wish that is Stopped.
	Stop
)

// Wait says when a wish should be planned again.
type Wait struct {
	// Reason is empty if there is no need to wait.
	Reason string
	// Until is when the obstacle will be gone at the latest, if that is known.
	Until time.Time
	// Poll means that a reading before then may find it gone.
	Poll bool
}

func (w Wait) isSet() bool { return w.Reason != "" }

// poll is a wait of unknown length, or none if there is no reason.
func poll(reason string) Wait { return Wait{Reason: reason, Poll: reason != ""} }

// Unanswered reports whether a write for the wish may have done more than the wish says.
func (w *Wish) Unanswered() bool {
	return w.share.write != "" || w.Refusal.Cause == Unclear || slices.ContainsFunc(w.Nodes, func(d Deletion) bool { return d.Outcome == Sent })
}

// Awaited returns how many machines an unanswered growth may add to Moved.
func (w *Wish) Awaited() int {
	if w.share.write == "" || !w.share.grows {
		return 0
	}
	return w.share.count - w.share.credited
}

func (w *Wish) refuse(cause Cause, format string, args ...any) {
	w.Done, w.Refusal = true, Refusal{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// wait lets the wish wait, or ends it at once if the wait is sure to outlast its caller.
func (w *Wish) wait(wait Wait) {
	if w.Wait = wait; !wait.Poll && wait.Until.After(w.Deadline) {
		w.Done, w.Refusal = true, Refusal{Cause: Busy, Message: wait.Reason, RetryAt: wait.Until}
	}
}

// Review credits a wish with what its writes have done. Plan does so too: call Review
// after Record, to answer a caller without another reading.
func (g Group) Review(wish Wish) Wish {
	switch {
	case wish.Done:
	case wish.Verb == Delete:
		g.reviewDeletions(&wish)
	case wish.share.write != "":
		g.reviewResize(&wish)
	}
	return wish
}

func (g *Group) reviewResize(wish *Wish) {
	share := &wish.share
	w := g.write(share.write)
	if w == nil {
		wish.refuse(Unclear, "the journal no longer has the write")
		return
	}
	done := 0
	switch {
	case w.Kind == Remove:
		done = w.done()
	case w.Kind == Grow && g.traits.Groupless:
		own := w.Machines[min(share.first, len(w.Machines)):min(share.first+share.count, len(w.Machines))]
		done = count(own, func(s Subject) bool { return s.Done })
	case w.State == Accepted || w.State == Seen:
		done = share.count
	}
	if w.Kind == Grow {
		wish.Moved += done - share.credited
	} else {
		wish.Moved -= done - share.credited
	}
	share.credited = done
	complete := done > 0 && done == share.count
	if w.unanswered() && !complete {
		return
	}

	if w.State == Expired && !complete && wish.Verb == ResizeBy {
		wish.refuse(Unclear, "another writer changed the target while a reply was lost")
	}
	if w.Failure == failureLost {
		// Machines that a groupless cloud refused have left the write, and were not lost.
		ordered := min(share.count, max(0, w.To-w.From-share.first))
		wish.lost.write, wish.lost.count = w.ID, ordered-done
	}
	wish.Done = wish.Done || complete && wish.fulfilled()
	wish.share.write = ""
}

func (w *Wish) fulfilled() bool {
	switch w.Verb {
	case ResizeTo:
		return w.From+w.Moved == w.Size
	case FillOrder:
		return w.Held+w.Moved >= w.Size
	default:
		return w.Moved == w.Size
	}
}

func (g *Group) reviewDeletions(wish *Wish) {
	wish.Nodes = slices.Clone(wish.Nodes)
	for i := range wish.Nodes {
		if d := &wish.Nodes[i]; d.Outcome == Sent {
			d.Outcome = outcomeOf(g.write(d.Write), d.Machine)
		}
	}
	wish.Done = !slices.ContainsFunc(wish.Nodes, func(d Deletion) bool { return d.Outcome == Open || d.Outcome == Sent })
}

// outcomeOf returns what the write did for a machine, or with "" for its slots. If it has
// ended without a sure effect, the deletion is open again, and the next plan judges the
// node as it finds it.
func outcomeOf(w *Write, machine string) Outcome {
	if w == nil {
		return Open
	}
	s, included := w.subject(machine)
	switch {
	case s.Done, machine == "" && (w.State == Accepted || w.State == Seen):
		return Deleted
	case s.WentByItself:
		return Going
	case w.unanswered() && (included || machine == ""):
		return Sent
	}
	return Open
}
