package nodegroup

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

// Resized tells how far a target moved, or would move in a dry run. Both are 0
// if the call failed before it could read the group.
type Resized struct {
	From int `json:"from"`
	To   int `json:"to"`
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
type WriteOption func(*writeOptions)

type writeOptions struct {
	dryRun, ignoreMinimum, onlyNeverBooted bool
}

// DryRun reads afresh, runs every check and reports what would change, but
// writes nothing.
func DryRun() WriteOption { return func(o *writeOptions) { o.dryRun = true } }

// IgnoreMinimum lets the target go below the group's MinSize. A limit that the
// cloud itself enforces still holds.
func IgnoreMinimum() WriteOption { return func(o *writeOptions) { o.ignoreMinimum = true } }

// OnlyNeverBooted makes DeleteNodes keep, with [ErrWouldRemoveNodes], each node
// that a fresh read shows may have booted. Use it to clear away failed nodes
// without a drain: one may have come up since it was listed. Where the cloud acts late,
// as Rancher does, one that boots after its deletion was accepted stays too.
func OnlyNeverBooted() WriteOption { return func(o *writeOptions) { o.onlyNeverBooted = true } }

func writeOptionsOf(opts []WriteOption) writeOptions {
	var all writeOptions
	for _, opt := range opts {
		if opt != nil {
			opt(&all)
		}
	}
	return all
}
