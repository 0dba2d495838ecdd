// Package multi joins the clients of several clouds into one.
//
// One cloud's outage does not stop the others: its groups stay as they were last seen,
// and say that they can neither grow nor shrink.
//
// Group IDs stay as they are, unless a member has a prefix. A new group with an ID that
// another member already has is left out, and so are two that had one ID from the start.
// [Client.Refresh] reports them.
package multi

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Member is one cloud.
type Member struct {
	// Client's Price, Quotes, History, RefreshGroup, Run and Snapshot methods are used if it has them.
	Client nodegroup.NodeGroupClient
	// Prefix goes before the IDs, aliases and names of its groups, in results and errors.
	// [nodegroup.WithPrefix] does the same, and also reaches the client's log and observer.
	Prefix string
}

// Client is a [nodegroup.NodeGroupClient] over its members, with all the optional methods.
type Client struct {
	members []*member

	mu sync.Mutex
	// last is the latest merge of the members' snapshots.
	last *merged
}

var (
	_ nodegroup.NodeGroupClient = (*Client)(nil)
	_ nodegroup.Pricer          = (*Client)(nil)
	_ nodegroup.Quoter          = (*Client)(nil)
	_ nodegroup.Historian       = (*Client)(nil)
	_ nodegroup.GroupRefresher  = (*Client)(nil)
	_ nodegroup.Snapshotter     = (*Client)(nil)
)

// New joins the members. It sends nothing.
func New(members ...Member) (*Client, error) {
	if len(members) == 0 {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "there is no cloud to join")
	}
	c := &Client{last: &merged{parts: make([]part, len(members))}}
	for _, m := range members {
		if m.Client == nil {
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "a member has no client")
		}
		c.members = append(c.members, newMember(m))
	}
	return c, nil
}

// each runs do for all members at once, and returns their errors in order.
func (c *Client) each(do func(i int, m *member) error) []error {
	errs := make([]error, len(c.members))
	var all sync.WaitGroup
	for i, m := range c.members {
		all.Go(func() { errs[i] = do(i, m) })
	}
	all.Wait()
	return errs
}

// firstOf returns an error that tells of all the failures, but has only the kind of the
// first: a caller picks its next move by the kind.
func firstOf(errs ...error) (first error) {
	for _, err := range errs {
		if first == nil {
			first = err
		} else if err != nil {
			first = fmt.Errorf("%w\n%s", first, err.Error())
		}
	}
	return first
}

// Run keeps every member's snapshot fresh, until ctx ends.
func (c *Client) Run(ctx context.Context) {
	c.each(func(_ int, m *member) error {
		snapshots.Run(ctx, m.client)
		return nil
	})
}

// Refresh refreshes every member. It reports those that failed, with the kind of the
// first, and the IDs that several have.
func (c *Client) Refresh(ctx context.Context) error {
	errs := c.each(func(_ int, m *member) error { return m.prefix.err(m.client.Refresh(ctx)) })
	return firstOf(append(errs, c.merge().clashes)...)
}

// Group implements [nodegroup.NodeGroupClient].
func (c *Client) Group(ctx context.Context, group string) (nodegroup.Group, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Group{}, err
	}
	found, err := m.client.Group(ctx, own)
	if err != nil {
		return nodegroup.Group{}, m.prefix.err(err)
	}
	return m.prefix.group(found), nil
}

// Nodes implements [nodegroup.NodeGroupClient].
func (c *Client) Nodes(ctx context.Context, group string) ([]nodegroup.Node, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nil, err
	}
	nodes, err := m.client.Nodes(ctx, own)
	return m.prefix.nodes(nodes), m.prefix.err(err)
}

// Template implements [nodegroup.NodeGroupClient].
func (c *Client) Template(ctx context.Context, group string) (nodegroup.Template, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Template{}, err
	}
	template, err := m.client.Template(ctx, own)
	return template, m.prefix.err(err)
}

// Price implements [nodegroup.Pricer]. Each price is as its member gives it: see [nodegroup.WithCurrency].
func (c *Client) Price(ctx context.Context, group string) (nodegroup.Price, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Price{}, err
	}
	pricer, can := m.given.(nodegroup.Pricer)
	if !can {
		return nodegroup.Price{}, nodegroup.Errorf(errors.ErrUnsupported, "the cloud of group %s has no prices", group)
	}
	price, err := pricer.Price(ctx, own)
	return price, m.prefix.err(err)
}

// Quotes implements [nodegroup.Quoter].
func (c *Client) Quotes(ctx context.Context, group string) ([]nodegroup.Quote, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nil, err
	}
	quotes, err := nodegroup.QuotesOf(ctx, m.given, own)
	return quotes, m.prefix.err(err)
}

// History implements [nodegroup.Historian].
func (c *Client) History(ctx context.Context, group string) ([]nodegroup.Write, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nil, err
	}
	historian, can := m.given.(nodegroup.Historian)
	if !can {
		return nil, nodegroup.Errorf(errors.ErrUnsupported, "the cloud of group %s has no history", group)
	}
	writes, err := historian.History(ctx, own)
	return writes, m.prefix.err(err)
}

// RefreshGroup implements [nodegroup.GroupRefresher].
func (c *Client) RefreshGroup(ctx context.Context, group string) error {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return err
	}
	if refresher, can := m.client.(nodegroup.GroupRefresher); can {
		return m.prefix.err(refresher.RefreshGroup(ctx, own))
	}
	return m.prefix.err(m.client.Refresh(ctx))
}

// Resize implements [nodegroup.NodeGroupClient].
func (c *Client) Resize(ctx context.Context, group string, change nodegroup.Change, opts ...nodegroup.WriteOption) (nodegroup.Resized, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Resized{}, err
	}
	resized, err := m.client.Resize(ctx, own, change, opts...)
	if resized.Order.Group != "" {
		resized.Order.Group = string(m.prefix) + resized.Order.Group
	}
	return resized, m.prefix.err(err)
}

// DeleteNodes implements [nodegroup.NodeGroupClient].
func (c *Client) DeleteNodes(ctx context.Context, group string, nodes []nodegroup.NodeRef, opts ...nodegroup.WriteOption) ([]nodegroup.Deletion, error) {
	m, own, err := c.route(ctx, group)
	if err == nil {
		err = c.refuseStrangers(ctx, m, nodes)
	}
	if err != nil {
		kept := make([]nodegroup.Deletion, len(nodes))
		for i, ref := range nodes {
			kept[i] = nodegroup.Deletion{Ref: ref, Outcome: nodegroup.OutcomeKept, Err: err}
		}
		return kept, err
	}
	deletions, err := m.client.DeleteNodes(ctx, own, nodes, opts...)
	for i, deletion := range deletions {
		deletions[i].Node, deletions[i].Err = m.prefix.node(deletion.Node), m.prefix.err(deletion.Err)
	}
	return deletions, m.prefix.err(err)
}
