package nodegroup

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Client is a [NodeGroupClient] and [Pricer] for one cloud. Get one from that
// cloud's package.
//
// It knows no rule about sizes or slots: each group's ledger has those. Client reads
// the cloud, keeps the journal, and carries out what the ledger plans.
type Client struct {
	driver Driver
	traits Traits
	opts   options
	log    *slog.Logger
	// journal is the user's, or else one that only this client has.
	journal Journal

	// clock orders reads and writes, which may share a timestamp.
	clock atomic.Uint64
	// listTurn is held for the one list in flight.
	listTurn turn
	// listCost is how many requests the last list took.
	listCost atomic.Int64
	// wake tells Run that its next refresh may be due sooner.
	wake chan struct{}

	// mu guards what follows, and every groupState and call.
	mu     sync.RWMutex
	groups map[string]*groupState
	// sorted holds the groups that exist, by name, and named finds them by alias or name.
	sorted []*groupState
	named  map[string][]*groupState
	nodes  index
	// snapshot is nil if something has changed since it was made.
	snapshot *Snapshot
	// settingsOf holds, by a group's ID, the places in opts.groups of the settings that
	// have matched it. unmatched is the place of bounds that never have, or -1.
	settingsOf map[string][]int
	unmatched  int

	// listed is the start of the last good list, and listEnded its end.
	listed    stamp
	listEnded time.Time
	// listErr is the failure of the last list, which ended at listFailed.
	listErr    *Error
	listFailed stamp
	misses     misses
	// moving holds the groups that are in motion, and runners counts the calls of Run.
	moving    map[*groupState]bool
	runners   int
	shortages shortages
	// reports wait here to be logged and observed outside the lock.
	reports []func()
}

var (
	_ NodeGroupClient = (*Client)(nil)
	_ Pricer          = (*Client)(nil)
	_ Quoter          = (*Client)(nil)
	_ GroupRefresher  = (*Client)(nil)
	_ Snapshotter     = (*Client)(nil)
)

// stamp is a moment, and its place in the client's order of events.
type stamp struct {
	tick uint64
	time time.Time
}

func (c *Client) now() stamp { return stamp{c.clock.Add(1), time.Now()} }

// New returns a client for the driver that connect makes. Connect is given the
// user's transport settings, and adds the cloud's name, limits, signing and
// errors. New sends nothing and starts nothing.
func New(connect func(transport.Config) (Driver, error), opts ...Option) (*Client, error) {
	all := options{settledAge: time.Minute, movingAge: 5 * time.Second}
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(&all); err != nil {
			return nil, err
		}
	}
	all.transport.Logger = cmp.Or(all.transport.Logger, slog.New(slog.DiscardHandler))
	all.transport.UserAgent = cmp.Or(all.transport.UserAgent, transport.DefaultUserAgent())
	driver, err := connect(all.transport)
	if err != nil {
		return nil, err
	}
	traits := driver.Traits()
	if traits.Keys == nil {
		traits.Keys = providerIDAsKey
	}
	journal := all.journal
	if journal == nil {
		journal = new(MemoryJournal)
	}
	return &Client{
		driver:   driver,
		traits:   traits,
		opts:     all,
		log:      all.transport.Logger.With("cloud", traits.Cloud),
		listTurn: newTurn(),
		wake:     make(chan struct{}, 1),
		groups:   map[string]*groupState{},
		moving:   map[*groupState]bool{},
		nodes:    newIndex(),
		journal:  journal,

		shortages:  shortages{},
		settingsOf: map[string][]int{},
		unmatched:  -1,
	}, nil
}

// Prefix returns what [WithPrefix] has set.
func (c *Client) Prefix() string { return c.opts.prefix }

// unlock releases the write lock, then reports what has happened under it.
func (c *Client) unlock() {
	reports := c.reports
	c.reports = nil
	c.mu.Unlock()
	for _, report := range reports {
		report()
	}
}

// afterUnlock keeps the user's logger and observer from running under the write lock, which is held.
func (c *Client) afterUnlock(report func()) { c.reports = append(c.reports, report) }

// Groups implements [NodeGroupClient].
func (c *Client) Groups(ctx context.Context) ([]Group, error) {
	ctx, call := c.begin(ctx, "list groups", "")
	if err := c.ensureFresh(ctx); err != nil {
		return nil, call.end(err)
	}
	snapshot := c.Snapshot()
	groups := make([]Group, len(snapshot.Groups))
	for i, g := range snapshot.Groups {
		groups[i] = g.Group
		groups[i].Aliases = slices.Clone(g.Aliases)
	}
	return groups, call.end(nil)
}

// Group implements [NodeGroupClient].
func (c *Client) Group(ctx context.Context, group string) (found Group, err error) {
	ctx, call := c.begin(ctx, "get group", group)
	err = c.readGroup(ctx, group, func(g *groupState) { found = g.describe() })
	return found, call.end(err)
}

// Nodes implements [NodeGroupClient].
func (c *Client) Nodes(ctx context.Context, group string) ([]Node, error) {
	ctx, call := c.begin(ctx, "list nodes of", group)
	var shared []Node
	var unread *Error
	err := c.readGroup(ctx, group, func(g *groupState) {
		if shared = g.nodes; g.group.Observed.IsZero() {
			unread = g.readErr
		}
	})
	if unread != nil {
		err = unread
	}
	if err != nil {
		return nil, call.end(err)
	}
	nodes := make([]Node, len(shared))
	for i := range shared {
		nodes[i] = shared[i].clone()
	}
	return nodes, call.end(nil)
}

// readGroup calls read with the group of that name, under the read lock.
func (c *Client) readGroup(ctx context.Context, name string, read func(*groupState)) error {
	if name == "" {
		return Errorf(ErrInvalid, "no group is named")
	}
	return c.search(ctx, wanted{}, func() *Error {
		g, err := c.groupNamed(name)
		if err == nil {
			read(g)
		}
		return err
	})
}

func (c *Client) groupNamed(name string) (*groupState, *Error) {
	switch matches := c.groupsCalled(name); len(matches) {
	case 0:
		return nil, Errorf(ErrNotFound, "no such group")
	case 1:
		return matches[0], nil
	default:
		return nil, Errorf(ErrInvalid, "%d groups have this name, among them %s and %s: use an ID", len(matches), matches[0].id, matches[1].id)
	}
}

// groupsCalled returns the group with that ID, or else those with that name or alias.
func (c *Client) groupsCalled(name string) []*groupState {
	if g := c.groups[name]; g != nil && !g.gone {
		return []*groupState{g}
	}
	return c.named[name]
}

// nameGroups indexes the groups after some have come, gone or been renamed.
func (c *Client) nameGroups() {
	c.sorted, c.named, c.snapshot = nil, make(map[string][]*groupState, len(c.groups)), nil
	for _, g := range c.groups {
		if !g.gone {
			c.sorted = append(c.sorted, g)
		}
	}
	slices.SortFunc(c.sorted, func(a, b *groupState) int {
		return cmp.Or(cmp.Compare(a.group.Name, b.group.Name), cmp.Compare(a.id, b.id))
	})
	for _, g := range c.sorted {
		for _, name := range append([]string{g.group.Name}, g.group.Aliases...) {
			if !slices.Contains(c.named[name], g) {
				c.named[name] = append(c.named[name], g)
			}
		}
	}
	c.applySettings()
}
