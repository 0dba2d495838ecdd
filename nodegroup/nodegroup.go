package nodegroup

import "context"

// NodeGroupClient reads and changes the node groups of one cluster. It is safe
// for concurrent use, and every result is the caller's own copy.
//
// A group argument is a group's ID, one of its aliases, or a name that only one
// group has. An unknown group is [ErrNotFound], an ambiguous name [ErrInvalid].
//
// Reads never change a group and can always be repeated. They come from a snapshot that
// shows this client's own writes at once.
type NodeGroupClient interface { //nolint:revive // Client is the implementation.
	// Groups returns every group in scope, ordered by name. A failure never
	// yields a shorter list.
	Groups(ctx context.Context) ([]Group, error)

	// Group returns one group.
	Group(ctx context.Context, group string) (Group, error)

	// Nodes returns a node for each slot of the group's target, filled or not,
	// and each machine that is still being deleted.
	Nodes(ctx context.Context, group string) ([]Node, error)

	// Locate finds the node that ref names, in any group. [ErrNotFound] means
	// "not ours" and is never the result of an outage. A reference that fits
	// several nodes is [ErrInvalid].
	Locate(ctx context.Context, ref NodeRef) (Node, error)

	// Template says what a new node of the group would look like, also when the
	// group is empty. If CPU or memory is unknown it fails rather than report 0.
	Template(ctx context.Context, group string) (Template, error)

	// Resize changes the group's target. After success the cloud has accepted
	// the change, once; the machines come later (see [WaitOrder]).
	//
	// It never removes a machine that may have run. With a target of 5 and three
	// running nodes, By(-2) succeeds, and By(-3) fails with
	// [ErrWouldRemoveNodes] and changes nothing.
	//
	// After a failure, the result tells how far the target did move. Only after
	// [ErrOutcomeUnknown] may it have moved further. [To] is always safe to
	// repeat; [By] is not after that error, unless it is [ForOrder].
	Resize(ctx context.Context, group string, change Change, opts ...WriteOption) (Resized, error)

	// DeleteNodes removes exactly the named nodes and lowers the target by one
	// for each. It does not drain them. After success each node is gone, or the
	// cloud has accepted its deletion. It is safe to repeat and to overlap.
	//
	// A node of another group, or leaving fewer running machines than the minimum,
	// refuses the whole call before the first write.
	//
	// The result has an entry for each reference, in order, also beside an error.
	// Once ctx ends, no further request is sent for this call.
	DeleteNodes(ctx context.Context, group string, nodes []NodeRef, opts ...WriteOption) ([]Deletion, error)

	// Refresh reads the cloud now. After success, reads are no older than the
	// start of this call, but for a group with [Group.Err] set. After a failure
	// the groups are as they were.
	Refresh(ctx context.Context) error
}

// GroupRefresher can read one group, which costs fewer requests than a refresh.
type GroupRefresher interface {
	// RefreshGroup is [NodeGroupClient.Refresh] for one group. Such reads wait rather than
	// take more than a quarter of the rate limit.
	RefreshGroup(ctx context.Context, group string) error
}
