package nodegroup

import (
	"context"
	"time"
)

// Driver translates one cloud's API. It has no cache, lock, bounds check or
// retry loop: [Client] has those. Only authors of drivers need this type.
//
// Errors are an [*Error] with a kind, or come from the transport package.
type Driver interface {
	// Traits says how this cloud differs from others. It is called once.
	Traits() Traits
	// List reads every group in scope, whole. A failed, cut-off or empty reply
	// is an error. An odd group is listed as read-only.
	List(ctx context.Context, hints Hints) ([]Reading, error)
}

// Traits are the differences between clouds that [Client] acts on.
type Traits struct {
	// Cloud is the cloud's name in groups, errors and metrics.
	Cloud string
	// Lag is how long reads may fail to show a write or a new machine.
	Lag time.Duration
	// BatchSize is the most machines in one call of Remove. 0 means no limit.
	BatchSize int
	// ParallelRemoves allows overlapping calls of Remove in one group. Set it
	// only if a race between them cannot cost a machine.
	ParallelRemoves bool
	// Groupless says that the cloud keeps no target: a group is just its
	// machines. Grow reports them in [Receipt.Created], and Shrink is not called.
	Groupless bool
	// SweepEvery, if not 0, is how often [Client.Run] has each [Tidier] sweep.
	SweepEvery time.Duration
	// Keys returns what the reference's provider ID, labels and annotations say
	// about its identity, each in the form of some machine's ID, provider ID or
	// alias. No keys means a node of another cloud. It runs on every lookup.
	// If nil, the provider ID is the key.
	Keys func(NodeRef) []string
}

// Hints is what a [Client] knows already. Most drivers ignore it.
type Hints struct {
	// Known holds the latest reading of each group. It must not be changed.
	Known []Reading
	// Sought holds the keys that Locate has failed to find since the last list.
	Sought []string
}

// Reading is one group as the cloud showed it at one moment.
type Reading struct {
	// Group has the cloud's own target and bounds. Client sets Cloud and Observed.
	// In a list, Err marks a group whose machines could not be read: the client keeps
	// what it last saw of that group, and goes on with the others.
	Group
	// Key tells the group from every other of this cloud, in any account, however it
	// was configured. It names the group's entry in the [Journal]. The default is the ID.
	Key string
	// Floor and Ceiling are limits that the cloud enforces, whatever bounds the
	// user gives. A Ceiling of 0 means none.
	Floor, Ceiling int
	// Machines holds every member, those being deleted too. Leaving one out
	// makes its place look unfilled.
	Machines []Machine
	// Offers are the ways in which the group buys, best first, as far as they are known without
	// a further request. Groups with the same offer share the memory of its shortages.
	Offers []Offer
	// Pending, if not empty, names a change of target that is under way. Writes
	// wait for it.
	Pending string
	// Failure, if not zero, is why the cloud cannot fill the group's slots now.
	Failure Failure
	// Misconfigured says that CannotGrow lasts until the user changes a setting, so that a
	// growth is [ErrInvalid] and not [ErrBusy].
	Misconfigured bool
	// Untidy says that the handle's [Tidier] has work to do.
	Untidy bool
	// Handle acts on the group as it was read. It is needed beside Err too.
	Handle Handle
}

// Machine is a member of a group. Client sets its Group.
type Machine struct {
	// Node is creating, running, failed or deleting. An unknown or ambiguous
	// status is running; failed means that the machine never booted. A deleting
	// machine that failed to come up keeps its Failure.
	Node
	// Aliases are further keys that find the machine; see [Traits.Keys].
	Aliases []string
	// NeverBooted marks a creating machine that has no server yet.
	NeverBooted bool
	// Protected, if not empty, is why the machine must never be removed.
	Protected string
	// Busy, if not empty, is why the machine cannot be removed just now.
	Busy string
}

// Handle acts on one group. It belongs to one [Reading] and keeps whatever a
// write needs of it, such as the target and version that were read.
//
// Client writes only through the handle of a fresh reading, with every check
// done. A write fails with [ErrBusy] to have the group read again and the write
// worked out anew, which is also how a failed precondition is reported. An
// [*Error] of any kind but [ErrOutcomeUnknown] vouches that nothing was applied.
type Handle interface {
	// Read reads the group afresh. A group that has gone is [ErrNotFound]. Under
	// [transport.IsPolling] it must show every failure that a list would.
	Read(ctx context.Context) (Reading, error)
	// Grow raises the target by n.
	Grow(ctx context.Context, n int) (Receipt, error)
	// Shrink lowers the target by n slots that are known to be unfilled.
	Shrink(ctx context.Context, n int) (Receipt, error)
	// Remove deletes the machines with these IDs, and lowers the target by one
	// for each. [ErrNotFound] means that one of them was gone or going already,
	// and that nothing changed.
	Remove(ctx context.Context, ids []string) (Receipt, error)
	// Template describes a new node, as far as the cloud knows. What it returns
	// beside an error is still used if the user's overrides complete it.
	Template(ctx context.Context) (Template, error)
}

// Receipt is what a write leaves to follow up. It is zero on most clouds.
type Receipt struct {
	// Created holds the machines that a groupless cloud accepted, also beside an
	// error. One whose reply was lost has a unique Name and no ID.
	Created []Machine
	// SoldOut holds the offers that a [NodeGrower] was refused before it went on to the next.
	SoldOut []Offer
	// BatchSize, beside [ErrBusy] from Remove, says that the cloud takes only that
	// many machines at once. It replaces [Traits.BatchSize] for the group.
	BatchSize int
	// Operation, if not nil, asks once how an asynchronous write is doing. It is
	// called before each read of the group until it says done. A Failure that is
	// not zero is the write's; the error is the request's.
	Operation func(ctx context.Context) (done bool, failure Failure, err error)
}

// Sizer is a [Handle] that can read its group's target in one quick request. When
// Read was slow, Client checks the target this way just before it overwrites it.
type Sizer interface {
	TargetSize(ctx context.Context) (int, error)
}

// UnbootedRemover is a [Handle] whose removals may take effect long after the call.
// Client calls RemoveUnbooted in place of Remove for machines that nobody has named,
// and that go only because they never booted. One that boots meanwhile must stay.
type UnbootedRemover interface {
	RemoveUnbooted(ctx context.Context, ids []string) (Receipt, error)
}

// NodeGrower is a [Handle] whose growth depends on the group's nodes. Client calls
// GrowBeside in place of Grow, with the nodes as it sees them: unlike a lagging list,
// they show the recent deletions of every writer that shares the journal. A machine
// whose deletion is unanswered is left out. It buys only from the offers, in their order.
type NodeGrower interface {
	GrowBeside(ctx context.Context, n int, nodes []Node, offers []Quote) (Receipt, error)
}

// Priced is a [Handle] that knows the price of one node of its group.
type Priced interface {
	Price(ctx context.Context) (Price, error)
}

// OfferPricer is [Priced] for a cloud whose price depends on the offer, or that has prices in
// several currencies. The currency is the user's wish, and may be empty or not to be had.
type OfferPricer interface {
	PriceOf(ctx context.Context, offer Offer, currency string) (Price, error)
}

// StockChecker is a [Handle] that can ask the cloud whether an offer is sold out. It is called
// for every group that is ranked, so keep the cloud's answer in a [Catalog] for a minute.
type StockChecker interface {
	SoldOut(ctx context.Context, offer Offer) (bool, error)
}

// Tidier is a [Handle] that cleans up after machines. No write to the group runs
// meanwhile.
type Tidier interface {
	// Tidy runs at the end of each write, and in [Client.Run] with sweep set and
	// a fresh reading. Nodes is the group as Client sees it now, with machines
	// that the cloud does not list yet.
	Tidy(ctx context.Context, nodes []Node, sweep bool) error
}
