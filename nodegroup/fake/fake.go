// Package fake is an in-memory cloud for testing programs that use a
// [nodegroup.NodeGroupClient].
//
// Its clients are real [nodegroup.Client]s, so they refuse what a real one would.
// It starts no goroutine and opens no socket, so it works under testing/synctest.
package fake

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Config describes a cloud.
type Config struct {
	// Name is the cloud's name, and the scheme of its provider IDs. Default "fake".
	Name   string
	Groups []Group
	// BootTime is how long a new machine is creating, and DeleteTime how long a
	// deleted one is deleting.
	BootTime, DeleteTime time.Duration
	// Shortage is how the end of a group's stock shows.
	Shortage Shortage
}

// Group is a group to begin with. Its name is also its ID.
type Group struct {
	Name string
	// Size is the number of running machines.
	Size, MinSize, MaxSize int
	// Template defaults to 2 CPUs and 8 GiB. Without a Price, the price is unknown.
	Template nodegroup.Template
	Price    nodegroup.Price
}

// Shortage is a way in which a lack of stock shows.
type Shortage int

// The forms of a shortage. Real clouds have all three.
const (
	// FailedMachines accepts the resize, and then lists machines that failed.
	FailedMachines Shortage = iota
	// FailedSlots accepts the resize, and then lists failed slots with no machine.
	FailedSlots
	// RefusedResize fails the resize with [nodegroup.ErrNoCapacity].
	RefusedResize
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
	config Config
	fleet  *sim.Fleet
	lag    time.Duration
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
	shortage := map[Shortage]sim.Shortage{FailedMachines: sim.ShortageFailsMachine, FailedSlots: sim.ShortageLeavesSlots, RefusedResize: sim.ShortageRefuses}
	config.Groups = slices.Clone(config.Groups)
	c := &Cloud{config: config, fleet: sim.NewFleet(sim.Behavior{
		BootTime: config.BootTime, DeleteTime: config.DeleteTime, Shortage: shortage[config.Shortage],
	})}
	c.carry = c.receive
	for _, group := range config.Groups {
		c.fleet.AddGroup(sim.GroupSpec{Name: group.Name, Size: group.Size, Min: group.MinSize, Max: group.MaxSize})
	}
	return c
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
func (c *Cloud) SetStock(group string, n int) { c.fleet.SetStock(group, n, sim.ErrNoStock) }

// SetTarget sets a group's target as another writer would. Below the number of
// machines, running ones go first.
func (c *Cloud) SetTarget(group string, target int) error {
	_, err := c.fleet.SetTarget(group, target)
	return translate(err)
}

// Evict ends a machine from outside. The cloud replaces it.
func (c *Cloud) Evict(nodeID string) { c.fleet.Evict(nodeID) }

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
