package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// maxDelay is how late a request may arrive at the cloud after it was sent.
	maxDelay = 2 * time.Minute
	// maxSkew is how far apart the clocks of two writers, or ours and the cloud's, may be.
	maxSkew = time.Minute
)

// Kind is what a write does.
type Kind string

// The kinds of write.
const (
	// Grow raises the target, or on a groupless cloud creates machines.
	Grow Kind = "grow"
	// Shrink lowers the target by slots that have no machine.
	Shrink Kind = "shrink"
	// Remove deletes machines by ID, which lowers the target by one for each.
	Remove Kind = "remove"
	// Dismiss drops failed slots that the cloud's target does not count. It is only
	// saved, and nothing is sent.
	Dismiss Kind = "dismiss"
)

// State is the stage of a write's life. docs/architecture.md has the transitions as a diagram.
type State string

// The states of a write.
const (
	// Intended is saved and may have been sent. Its writer may be dead.
	Intended State = "intended"
	// Unknown was sent and got no reply. It may be applied yet.
	Unknown State = "unknown"
	// Accepted is known to have reached the cloud, but readings may not show it.
	Accepted State = "accepted"
	// Seen has shown in a reading.
	Seen State = "seen"
	// Failed was refused, never arrived, or was given up by the cloud.
	Failed State = "failed"
	// Expired can no longer arrive, and the readings show neither it nor its absence:
	// somebody else has changed the group.
	Expired State = "expired"
)

// Write is the one record of a change, from before it is sent until it is history.
type Write struct {
	ID string `json:"id"`
	// Number counts the group's writes from 1.
	Number int `json:"number"`
	// By names the writer, and Made is when it planned the write. Both are for people.
	By    string    `json:"by,omitempty"`
	Made  time.Time `json:"made,omitzero"`
	Kind  Kind      `json:"kind"`
	State State     `json:"state"`
	// Resends counts the times that the same size was sent again after a lost reply.
	Resends int `json:"resends,omitempty"`

	// From is the cloud's target before the write, and To after all of it.
	From int `json:"from"`
	To   int `json:"to"`
	// Machines are those that it removes, ordered by ID, or those that it has created
	// on a groupless cloud.
	Machines []Subject `json:"machines,omitempty"`
	// Unbooted marks a removal that is allowed only because the machines never booted.
	Unbooted bool `json:"unbooted,omitempty"`
	// Slots are the IDs of the slots that it takes away.
	Slots []string `json:"slots,omitempty"`
	// Reorders marks slots that are dismissed only to be ordered again.
	Reorders bool `json:"reorders,omitempty"`
	// Existing holds a groupless cloud's machines from before a growth. Until the cloud
	// has named the new ones, any machine that is not among these is taken for one.
	Existing []string `json:"existing,omitempty"`
	// Operation means that the cloud carries it out in its own time, and is not known to have finished.
	Operation bool `json:"operation,omitempty"`
	// Failure is why the write has failed, if the cloud said.
	Failure Failure `json:"failure,omitzero"`

	// At is when its times were last set. Load takes it for the moment of the write, to allow
	// for the writer's clock.
	At time.Time `json:"at"`
	// SendBy is the time from which no request of the write may leave.
	SendBy time.Time `json:"sendBy,omitzero"`
	// Until is the time from which every reading tells the truth about the write: it can
	// no longer arrive, and has had the lag to show. It is zero if nothing was applied.
	Until time.Time `json:"until,omitzero"`
	// shift is what Load added to these times to put them on this process's clock.
	shift time.Duration
	// earlier is the write as it was before a resend. Only the one in a [Plan] has it.
	earlier *Write
	// portions say whose the machines of a growth are. Its slots keep that.
	portions []portion
}

// Subject is a machine that a write removes or has created.
type Subject struct {
	// ID is empty for a created machine whose reply was lost. Its Name is then unique.
	ID         string   `json:"id,omitempty"`
	Name       string   `json:"name,omitempty"`
	ProviderID string   `json:"providerID,omitempty"`
	Aliases    []string `json:"aliases,omitempty"`
	// Slot is the slot that goes with a removed machine that never ran.
	Slot string `json:"slot,omitempty"`
	// Done means that the cloud is known to have taken this machine's request.
	Done bool `json:"done,omitempty"`
	// WentByItself means that the machine failed or went without our asking: before its
	// removal could lower the target, or since its creation.
	WentByItself bool `json:"wentByItself,omitempty"`
}

func (s Subject) answered() bool { return s.Done || s.WentByItself }

// unanswered reports whether a request of the write may be applied yet, or has been
// without our knowing.
func (w *Write) unanswered() bool { return w.State == Intended || w.State == Unknown }

func (w *Write) ended() bool { return !w.unanswered() && w.State != Accepted }

// done counts the machines that the cloud is known to have created or removed.
func (w *Write) done() int { return count(w.Machines, func(s Subject) bool { return s.Done }) }

// nameless reports whether a groupless growth may have machines of which we know nothing.
func (w *Write) nameless() bool {
	return w.Kind == Grow && w.unanswered() && len(w.Machines) < w.To-w.From
}

// awaited returns the machines of a growth that the cloud is not known to have created. Those
// whose names are not known are zero.
func (w *Write) awaited() []Subject {
	unnamed := make([]Subject, max(0, w.To-w.From-len(w.Machines)))
	return slices.DeleteFunc(slices.Concat(w.Machines, unnamed), Subject.answered)
}

// expected is the target to count on. A growth counts from the start, so that nobody
// buys it again. Whatever lowers the target counts only once it is certain.
func (w *Write) expected() int {
	switch {
	case w.Kind == Remove:
		return w.From - w.done()
	case w.Kind == Shrink && w.unanswered():
		return w.From
	}
	return w.To
}

// passedThrough reports whether the target had this value at some moment of the write.
func (w *Write) passedThrough(target int) bool {
	return min(w.From, w.To) <= target && target <= max(w.From, w.To)
}

// subject finds a machine of a removal.
func (w *Write) subject(id string) (Subject, bool) {
	at, found := slices.BinarySearchFunc(w.Machines, id, func(s Subject, id string) int { return strings.Compare(s.ID, id) })
	if !found {
		return Subject{}, false
	}
	return w.Machines[at], true
}

func (w *Write) setUntil(until, now time.Time) { w.At, w.Until, w.shift = now, until, 0 }

// becomeIntended lets requests leave until sendBy. Others must assume that the last one did.
func (w *Write) becomeIntended(sendBy, now time.Time, lag time.Duration) {
	w.State, w.SendBy = Intended, sendBy
	w.setUntil(sendBy.Add(maxDelay+lag), now)
}

func (w *Write) becomeUnknown(now time.Time, lag time.Duration) {
	w.State, w.SendBy = Unknown, time.Time{}
	w.setUntil(now.Add(maxDelay+lag), now)
}

// becomeAccepted notes that the write has reached the cloud, and takes effect by that time.
func (w *Write) becomeAccepted(effective, now time.Time, lag time.Duration) {
	w.State, w.SendBy, w.Existing = Accepted, time.Time{}, nil
	w.tookEffectBy(effective, now, lag)
}

func (w *Write) becomeSeen(now time.Time, lag time.Duration) {
	w.State = Seen
	w.tookEffectBy(now, now, lag)
}

// tookEffectBy brings Until forward. After a resend it stays, since another copy may still
// be on its way.
func (w *Write) tookEffectBy(effective, now time.Time, lag time.Duration) {
	if shown := effective.Add(lag); w.Resends == 0 && shown.Before(w.Until) {
		w.setUntil(shown, now)
	}
}

// end makes the write history: readings are believed over it.
func (w *Write) end(state State, now time.Time) {
	w.State, w.SendBy, w.Existing = state, time.Time{}, nil
	w.setUntil(time.Time{}, now)
}

// MaySend reports whether a request of the write may still leave. Ask just before each.
func (w *Write) MaySend(now time.Time) bool { return now.Before(w.SendBy) }

func (w *Write) String() string {
	return fmt.Sprintf("%s %s from %d to %d (%s)", w.ID, w.Kind, w.From, w.To, w.State)
}

func count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
