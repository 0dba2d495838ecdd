package nodegroup

import (
	"fmt"
	"slices"
	"strings"
)

// Change is a change of a group's target. Make one with [By] or [To].
type Change struct {
	size     int
	absolute bool
}

// By moves the target by delta from what the cloud says it is. A delta of 0 is
// invalid.
func By(delta int) Change { return Change{size: delta} }

// To sets the target. It is safe to repeat.
func To(size int) Change { return Change{size: size, absolute: true} }

// Delta returns the argument of [By]. It is not ok for a change that was made with [To].
func (c Change) Delta() (delta int, ok bool) {
	if c.absolute {
		return 0, false
	}
	return c.size, true
}

// Target returns the target that the change leads to from this one.
func (c Change) Target(from int) int {
	if c.absolute {
		return c.size
	}
	return from + c.size
}

// String returns "by +2" or "to 5".
func (c Change) String() string {
	if c.absolute {
		return fmt.Sprintf("to %d", c.size)
	}
	return fmt.Sprintf("by %+d", c.size)
}

// Resized tells how far a target moved, or would move in a dry run. Both are 0
// if the call failed before it could read the group.
type Resized struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Order is for [WaitOrder] and [UndoOrder]. It is zero unless nodes have been ordered, or may
	// have been.
	Order Order `json:"order,omitzero"`
}

// Deletion is what became of one reference given to DeleteNodes.
type Deletion struct {
	Ref NodeRef `json:"ref"`
	// Node is the node as it was found, or zero if there was none.
	Node    Node    `json:"node,omitzero"`
	Outcome Outcome `json:"outcome"`
	// Err is set when the outcome is [OutcomeKept] or [OutcomeUnknown].
	Err error `json:"-"`
}

// Outcome is the fate of one node in a call of DeleteNodes.
type Outcome string

// The outcomes of a deletion.
const (
	// OutcomeAccepted means that the cloud took the deletion, or in a dry run
	// that it would be asked to.
	OutcomeAccepted Outcome = "accepted"
	// OutcomeGoing means that the node was already being deleted.
	OutcomeGoing Outcome = "already deleting"
	// OutcomeGone means that there is no such node.
	OutcomeGone Outcome = "gone"
	// OutcomeKept means that this call did not and will not delete the node.
	OutcomeKept Outcome = "kept"
	// OutcomeUnknown means that a request went out and may have been applied.
	OutcomeUnknown Outcome = "unknown"
)

// WriteOption changes one call of Resize or DeleteNodes.
type WriteOption func(*WriteOptions)

// WriteOptions is what a call's options come to, for a wrapper or a mock to read.
type WriteOptions struct {
	DryRun, IgnoreMinimum, OnlyNeverBooted bool
	// Order is the argument of [ForOrder], and Offers those of [FromOffers].
	Order  string
	Offers []Offer
}

// DryRun reads afresh, runs every check and reports what would change, but
// writes nothing.
func DryRun() WriteOption { return func(o *WriteOptions) { o.DryRun = true } }

// IgnoreMinimum lets the target go below the group's MinSize. A limit that the
// cloud itself enforces still holds.
func IgnoreMinimum() WriteOption { return func(o *WriteOptions) { o.IgnoreMinimum = true } }

// OnlyNeverBooted makes DeleteNodes keep, with [ErrWouldRemoveNodes], each node
// that a fresh read shows may have booted. Use it to clear away failed nodes
// without a drain: one may have come up since it was listed. Where the cloud acts late,
// as Rancher does, one that boots after its deletion was accepted stays too.
func OnlyNeverBooted() WriteOption { return func(o *WriteOptions) { o.OnlyNeverBooted = true } }

// ForOrder names the order that a call is for, with an ID of your choice of up to 100 characters.
//
// Resize with [By](n) then grows until the group has n nodes of that order, failed ones
// included. So it is safe to repeat, after a lost reply or a crash too. A machine keeps a named
// order for as long as it lives and the [Journal] has the group.
//
// DeleteNodes then keeps, with [ErrWouldRemoveNodes], each node that is not of the order, and
// each booted one that something else may have brought.
func ForOrder(id string) WriteOption { return func(o *WriteOptions) { o.Order = id } }

// FromOffers makes a growth buy only in these ways, which are tried in order. See [Quoter].
func FromOffers(offers ...Offer) WriteOption {
	offers = append([]Offer{}, offers...)
	return func(o *WriteOptions) { o.Offers = slices.Clone(offers) }
}

// WriteOptionsOf returns what the options come to.
func WriteOptionsOf(opts ...WriteOption) WriteOptions {
	var all WriteOptions
	for _, opt := range opts {
		if opt != nil {
			opt(&all)
		}
	}
	return all
}

// String lists the options that are set, such as "dry run, for order job-7".
func (o WriteOptions) String() string {
	var set []string
	add := func(holds bool, text string) {
		if holds {
			set = append(set, text)
		}
	}
	add(o.DryRun, "dry run")
	add(o.IgnoreMinimum, "ignore minimum")
	add(o.OnlyNeverBooted, "only never booted")
	add(o.Order != "", "for order "+o.Order)
	add(o.Offers != nil, fmt.Sprint("from offers ", o.Offers))
	return strings.Join(set, ", ")
}

// String says what the option sets.
func (opt WriteOption) String() string { return WriteOptionsOf(opt).String() }
