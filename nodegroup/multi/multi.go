// Package multi joins the clients of several clouds into one.
//
// Group IDs stay as they are, unless a member has a prefix. An ID that two members
// both have is refused. One cloud's outage does not stop the others: its groups
// stay as they were last seen, and say that they can neither grow nor shrink.
package multi

import (
	"context"
	"errors"
	"sync"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Member is one cloud.
type Member struct {
	// Client's Price and Run methods are used if it has them.
	Client nodegroup.NodeGroupClient
	// Prefix goes before the IDs, aliases and names of its groups.
	Prefix string
}

// Client is a [nodegroup.NodeGroupClient] and [nodegroup.Pricer] over its members.
type Client struct {
	members []*member
}

var (
	_ nodegroup.NodeGroupClient = (*Client)(nil)
	_ nodegroup.Pricer          = (*Client)(nil)
)

// New joins the members. It sends nothing.
func New(members ...Member) (*Client, error) {
	if len(members) == 0 {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "there is no cloud to join")
	}
	c := &Client{}
	for _, m := range members {
		if m.Client == nil {
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "a member has no client")
		}
		c.members = append(c.members, &member{Member: m})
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

// Run runs every member that has a Run method, until ctx ends.
func (c *Client) Run(ctx context.Context) {
	c.each(func(_ int, m *member) error {
		if runner, ok := m.Client.(interface{ Run(context.Context) }); ok {
			runner.Run(ctx)
		}
		return nil
	})
}

// Refresh refreshes every member, and reports those that failed.
func (c *Client) Refresh(ctx context.Context) error {
	return errors.Join(c.each(func(_ int, m *member) error {
		err := m.Client.Refresh(ctx)
		if err == nil {
			m.list(ctx, true)
		} else if ctx.Err() == nil {
			m.fail(err)
		}
		return err
	})...)
}

// Group implements [nodegroup.NodeGroupClient].
func (c *Client) Group(ctx context.Context, group string) (nodegroup.Group, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Group{}, err
	}
	found, err := m.Client.Group(ctx, own)
	if err != nil {
		return nodegroup.Group{}, err
	}
	return m.exportGroup(found), nil
}

// Nodes implements [nodegroup.NodeGroupClient].
func (c *Client) Nodes(ctx context.Context, group string) ([]nodegroup.Node, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nil, err
	}
	nodes, err := m.Client.Nodes(ctx, own)
	for i := range nodes {
		nodes[i].Group = m.Prefix + nodes[i].Group
	}
	return nodes, err
}

// Template implements [nodegroup.NodeGroupClient].
func (c *Client) Template(ctx context.Context, group string) (nodegroup.Template, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Template{}, err
	}
	return m.Client.Template(ctx, own)
}

// Price implements [nodegroup.Pricer]. Each price is in its own cloud's currency.
func (c *Client) Price(ctx context.Context, group string) (nodegroup.Price, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Price{}, err
	}
	pricer, ok := m.Client.(nodegroup.Pricer)
	if !ok {
		return nodegroup.Price{}, nodegroup.Errorf(errors.ErrUnsupported, "the cloud of group %s has no prices", group)
	}
	return pricer.Price(ctx, own)
}

// Resize implements [nodegroup.NodeGroupClient].
func (c *Client) Resize(ctx context.Context, group string, change nodegroup.Change, opts ...nodegroup.WriteOption) (nodegroup.Resized, error) {
	m, own, err := c.route(ctx, group)
	if err != nil {
		return nodegroup.Resized{}, err
	}
	return m.Client.Resize(ctx, own, change, opts...)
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
	deletions, err := m.Client.DeleteNodes(ctx, own, nodes, opts...)
	for i := range deletions {
		if node := &deletions[i].Node; node.Group != "" {
			node.Group = m.Prefix + node.Group
		}
	}
	return deletions, err
}
