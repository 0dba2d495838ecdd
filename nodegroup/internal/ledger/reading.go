package ledger

import "time"

// Traits are the differences between clouds that the rules depend on.
type Traits struct {
	// Lag is how old a reply may be. The target and the list of machines can each be
	// that old, independently, and a later reply can be older than an earlier one.
	Lag time.Duration
	// Groupless means that the cloud keeps no target: a growth creates machines one
	// by one, and nothing replaces them.
	Groupless bool
}

// Reading is one group as the cloud showed it.
type Reading struct {
	// Began is when the first request for it was sent.
	Began    time.Time
	Target   int
	Machines []Machine
	// Pending, if not empty, names a change that the cloud is still carrying out.
	Pending string
	// CannotGrow and CannotShrink, if not empty, are why the cloud would refuse.
	CannotGrow, CannotShrink string
	// Failure, if not zero, is why the cloud cannot fill the group's slots.
	Failure Failure
	// Operation is what the cloud said, just before the reading, of an asynchronous
	// write that this process sent.
	Operation Operation
}

// Operation is the progress of a write that the cloud carries out in its own time.
type Operation struct {
	// Write is the write's ID, or empty if there is no operation.
	Write   string
	Done    bool
	Failure Failure
}

// Phase is the stage of a node's life.
type Phase string

// The phases. Only a slot is unfilled, and only what never ran is creating or failed.
const (
	PhaseUnfilled Phase = "unfilled"
	PhaseCreating Phase = "creating"
	PhaseRunning  Phase = "running"
	PhaseFailed   Phase = "failed"
	PhaseDeleting Phase = "deleting"
)

// Machine is a member of the group.
type Machine struct {
	ID, Name string
	Phase    Phase
	Created  time.Time
	// Failure is why it did not come up. It may be set on a deleting machine too.
	Failure Failure
	// Protected is why it must never be removed, and Busy why it cannot be just now.
	Protected, Busy string
	// NeverBooted means that it has no server, so that removing it loses nothing.
	NeverBooted bool

	// Listed is its place in the reading, or -1 if that does not have it. Observe sets it.
	Listed int
	// ran stays true once the machine has been seen running, whatever later lists say.
	ran bool
}

// live reports whether the machine holds a place in the target.
func (m *Machine) live() bool { return m.Phase != PhaseDeleting }

// Failure is why the cloud did not deliver.
type Failure struct {
	Reason  string `json:"reason,omitempty"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	// Time is by the cloud's clock, if the cloud gives one.
	Time time.Time `json:"time,omitzero"`
}

func (f Failure) isSet() bool { return f != Failure{} }

func (f Failure) equal(other Failure) bool {
	return f.Reason == other.Reason && f.Code == other.Code && f.Time.Equal(other.Time)
}

// ReasonOther is the reason of the failures that the ledger itself finds.
const ReasonOther = "other"

// The failures that the ledger itself finds.
var (
	failureLost     = Failure{Reason: ReasonOther, Code: "OrderLost", Message: "the request got no reply, and the cloud never showed it"}
	failureUndone   = Failure{Reason: ReasonOther, Code: "OrderUndone", Message: "the cloud or another writer lowered the target before the machine came"}
	failureVanished = Failure{Reason: ReasonOther, Code: "MachineVanished", Message: "the cloud took the order, but the machine went before it ran"}
)
