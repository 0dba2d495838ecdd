package sim

import "time"

// Behavior is how a fleet acts. The zero value does everything at once.
type Behavior struct {
	// Groupless means that there is no target: machines are made one by one, with
	// [Fleet.Create], and are never replaced.
	Groupless bool
	// IDSeed, if not 0, sets the fleet's groups and machines apart from those that other
	// processes simulate, so that a journal or a cluster does not take them for the same.
	IDSeed uint32
	// SeedsNames puts the seed in the machines' names too. On some clouds the provider ID is
	// made of the name, and "workers-1" could pass for a real Node.
	SeedsNames bool
	// RepeatsIDs gives the fleet the same IDs in every run, whatever other fleets do.
	// Two such fleets then have the same IDs.
	RepeatsIDs bool

	// A new machine gets its server after ServerTime and runs after BootTime, both
	// counted from its order. A deleted one is gone after DeleteTime.
	ServerTime, BootTime, DeleteTime time.Duration
	// ListLag is how old the lists of machines are.
	ListLag time.Duration

	// OperationTime, if not 0, makes writes asynchronous operations.
	OperationTime time.Duration
	// AppliesLate changes the target when the operation ends, not when it begins.
	AppliesLate bool
	// BusyWhileChanging refuses writes while an operation runs.
	BusyWhileChanging bool

	// DecrementDelay is how long after a removal the target drops.
	DecrementDelay time.Duration
	// LosesDecrements lets removals that overlap lower the target only once.
	LosesDecrements bool
	// RepeatedDelete is the answer to removing a machine that is going.
	RepeatedDelete RepeatedDelete
	// EnforcesBounds refuses a target outside the group's minimum and maximum.
	EnforcesBounds bool

	// Shortage is how a lack of stock or quota shows.
	Shortage Shortage
	// ReplacesFailedAfter, if not 0, is when a failed machine is deleted and tried again.
	ReplacesFailedAfter time.Duration
	// CountsDeleting keeps a deleting machine's place until it is gone.
	CountsDeleting bool
}

// RepeatedDelete is a way to answer the removal of a machine that is going.
type RepeatedDelete int

// The answers to a repeated removal.
const (
	RepeatSucceeds RepeatedDelete = iota
	RepeatNotFound
	RepeatBusy
	// RepeatDecrements lowers the target again, which costs another machine.
	RepeatDecrements
)

// Shortage is a way in which a lack of stock or quota shows.
type Shortage int

// The forms of a shortage.
const (
	// ShortageRefuses refuses the write.
	ShortageRefuses Shortage = iota
	// ShortageFailsMachine accepts it, and the machine fails after ServerTime.
	ShortageFailsMachine
	// ShortageLeavesSlots accepts it, makes no machine and sets the group's Failure.
	ShortageLeavesSlots
	// ShortageFailsOperation accepts it, fails the operation and keeps the old target.
	ShortageFailsOperation
)
