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
type Client struct {
	driver Driver
	traits Traits
	opts   options
	log    *slog.Logger

	// clock orders reads and writes, which may share a timestamp.
	clock atomic.Uint64
	// listTurn is held for the one list in flight.
	listTurn turn
	// wake tells Run that its next refresh may be due sooner.
	wake chan struct{}

	// mu guards what follows, and every groupState and entry.
	mu     sync.RWMutex
	groups map[string]*groupState
	// named finds groups by alias or name.
	named map[string][]*groupState
	nodes index
	// unbuilt holds the groups whose nodes do not show their latest write yet.
	unbuilt map[*groupState]bool
	// listed is the start of the last good list.
	listed stamp
	// listErr is the failure of the last list, which ended at listFailed.
	listErr    *Error
	listFailed stamp
	misses     misses
	// moving counts the groups that are in motion, and runners the calls of Run.
	moving, runners int
	// failures wait here to be observed outside the lock.
	failures []Node
}

var (
	_ NodeGroupClient = (*Client)(nil)
	_ Pricer          = (*Client)(nil)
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
	return &Client{
		driver:   driver,
		traits:   traits,
		opts:     all,
		log:      all.transport.Logger.With("cloud", traits.Cloud),
		listTurn: newTurn(),
		wake:     make(chan struct{}, 1),
		groups:   map[string]*groupState{},
		nodes:    newIndex(),
		unbuilt:  map[*groupState]bool{},
	}, nil
}

// unlock releases the write lock, then reports the nodes that failed under it.
func (c *Client) unlock() {
	failures := c.failures
	c.failures = nil
	c.mu.Unlock()
	for _, node := range failures {
		c.observeFailure(node.Group, node.Failure)
	}
}

func (c *Client) observeFailure(group string, failure Failure) {
	c.log.Warn("failed to get a machine", "group", group, "reason", failure.Reason, "code", failure.Code, "message", failure.Message)
	if c.opts.onFailure != nil {
		c.opts.onFailure(c.traits.Cloud, group, failure)
	}
}

// Groups implements [NodeGroupClient].
func (c *Client) Groups(ctx context.Context) ([]Group, error) {
	if err := c.ensureFresh(ctx); err != nil {
		return nil, c.report("list groups", "", err)
	}
	c.mu.RLock()
	groups := make([]Group, 0, len(c.groups))
	for _, g := range c.groups {
		if !g.gone {
			groups = append(groups, g.view())
		}
	}
	c.mu.RUnlock()
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return groups, nil
}

// Group implements [NodeGroupClient].
func (c *Client) Group(ctx context.Context, group string) (found Group, err error) {
	err = c.readGroup(ctx, group, func(g *groupState) { found = g.view() })
	return found, c.report("get group", group, err)
}

// Nodes implements [NodeGroupClient].
func (c *Client) Nodes(ctx context.Context, group string) (nodes []Node, err error) {
	err = c.readGroup(ctx, group, func(g *groupState) { nodes = g.nodes() })
	return nodes, c.report("list nodes of", group, err)
}

// readGroup calls read with the group of that name, under the read lock.
func (c *Client) readGroup(ctx context.Context, name string, read func(*groupState)) error {
	if name == "" {
		return Errorf(ErrInvalid, "no group is named")
	}
	return c.search(ctx, wanted{group: name}, func() *Error {
		g, err := c.groupNamed(name)
		if err == nil {
			read(g)
		}
		return err
	})
}

func (c *Client) groupNamed(name string) (*groupState, *Error) {
	if g := c.groups[name]; g != nil && !g.gone {
		return g, nil
	}
	switch matches := c.named[name]; len(matches) {
	case 0:
		return nil, Errorf(ErrNotFound, "no such group")
	case 1:
		return matches[0], nil
	default:
		return nil, Errorf(ErrInvalid, "%d groups have this name, among them %s and %s: use an ID", len(matches), matches[0].id, matches[1].id)
	}
}
