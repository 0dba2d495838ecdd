// Package fake is an in-memory cloud for testing programs that use a
// [nodegroup.NodeGroupClient].
//
// Its clients are real [nodegroup.Client]s, so they refuse what a real one would.
// It starts no goroutine and opens no socket, so it works under testing/synctest.
//
// A mistake in the set-up, such as a group that does not exist, is a panic.
//
// Package cloudsim comes closer to each real cloud, and links their SDKs.
package fake

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Op is a kind of request to the cloud.
type Op string

// The requests that a client makes.
const (
	OpList   Op = "list"
	OpRead   Op = "read"
	OpGrow   Op = "grow"
	OpShrink Op = "shrink"
	OpRemove Op = "remove"
)

// Call is one request that the cloud received.
type Call struct {
	Op    Op
	Group string
	// Count is the number of slots or machines of a write.
	Count int
	// Nodes holds the IDs of a removal.
	Nodes []string
}

// Cloud is an in-memory cloud. It is safe for concurrent use.
type Cloud struct {
	cloudName string
	groups    map[string]Group
	fleet     *sim.Fleet
	lag       time.Duration
	// carry takes a request to the fleet.
	carry func(ctx context.Context, call Call, apply func() error) error

	mu      sync.Mutex
	calls   []Call
	faults  []fault
	deleted []string
}

type fault struct {
	op      Op
	err     error
	applied bool
}

// New returns a cloud with the configured groups.
func New(config Config) *Cloud {
	behavior, err := config.behavior()
	must(err)
	c := &Cloud{cloudName: config.Name, groups: map[string]Group{}, fleet: sim.NewFleet(behavior), lag: behavior.ListLag}
	c.carry = c.receive
	specs := make([]sim.GroupSpec, len(config.Groups))
	for i, group := range config.Groups {
		specs[i] = sim.GroupSpec{Name: group.Name, Size: group.Size, Min: group.MinSize, Max: group.MaxSize}
		c.groups[group.Name] = group
	}
	must(sim.CheckGroups(specs))
	for _, spec := range specs {
		c.fleet.AddGroup(spec)
	}
	return c
}

func must(err error) {
	if err != nil {
		panic("fake: " + err.Error())
	}
}

// snapshotAge lets a test see the cloud's changes without waiting long.
const snapshotAge = 10 * time.Millisecond

// Client returns a new client, as after a restart of the program. Its snapshot is
// at most 10 ms old unless an option says otherwise.
func (c *Cloud) Client(opts ...nodegroup.Option) (*nodegroup.Client, error) {
	connect := func(transport.Config) (nodegroup.Driver, error) { return driver{c}, nil }
	return nodegroup.New(connect, append([]nodegroup.Option{nodegroup.WithSnapshotAge(snapshotAge, snapshotAge)}, opts...)...)
}

// SetStock sets how many more machines a group can get. A negative n lifts the limit.
func (c *Cloud) SetStock(group string, n int) {
	must(c.fleet.CheckGroup(group))
	c.fleet.SetStock(group, n, sim.ErrNoStock)
}

// SetTarget sets a group's target as another writer would. Below the number of
// machines, running ones go first.
func (c *Cloud) SetTarget(group string, target int) error {
	must(c.fleet.CheckGroup(group))
	_, err := c.fleet.SetTarget(group, target)
	return translate(err)
}

// Evict ends a machine from outside. The cloud replaces it, unless it is [Groupless].
func (c *Cloud) Evict(nodeID string) {
	if _, exists := c.fleet.Machine(nodeID); !exists {
		must(fmt.Errorf("no machine has the ID %q", nodeID))
	}
	c.fleet.Evict(nodeID)
}

// FailNext makes the next request of that kind fail, unapplied, with an error of
// the given kind, such as [nodegroup.ErrDenied]. Calls queue up. The client waits
// out a write that is busy or throttled.
func (c *Cloud) FailNext(op Op, kind error) {
	c.plan(fault{op: op, err: nodegroup.Errorf(kind, "injected")})
}

// LoseNextReply applies the next write of that kind, and loses its reply.
func (c *Cloud) LoseNextReply(op Op) {
	c.plan(fault{op: op, err: nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "the reply was lost"), applied: true})
}

func (c *Cloud) plan(f fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, f)
}

// Calls returns the requests so far, in order. With ops, only those kinds.
func (c *Cloud) Calls(ops ...Op) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.calls), func(call Call) bool { return len(ops) > 0 && !slices.Contains(ops, call.Op) })
}

// Deleted returns the IDs of all machines that had run and were then deleted,
// evictions aside. Check it to see that no busy machine was lost.
func (c *Cloud) Deleted() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.fleet.Casualties() {
		c.deleted = append(c.deleted, m.ID)
	}
	return slices.Clone(c.deleted)
}

func (c *Cloud) receive(ctx context.Context, call Call, apply func() error) error {
	if err := ctx.Err(); err != nil {
		return &nodegroup.Error{Kind: nodegroup.ErrUnavailable, Err: err}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
	at := slices.IndexFunc(c.faults, func(f fault) bool { return f.op == call.Op })
	if at < 0 {
		return apply()
	}
	planned := c.faults[at]
	c.faults = slices.Delete(c.faults, at, at+1)
	if planned.applied {
		_ = apply() // Its result is what gets lost.
	}
	return planned.err
}
