package multi

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Locate implements [nodegroup.NodeGroupClient]. A node that no other cloud has is
// an error, not [nodegroup.ErrNotFound], if it could be of a cloud that is down.
func (c *Client) Locate(ctx context.Context, ref nodegroup.NodeRef) (nodegroup.Node, error) {
	_, node, err := c.locate(ctx, ref)
	return node, err
}

// unwaited has ended, so that a member answers from its snapshot or not at all.
var unwaited = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// answer is what a member says of a node, and why it was not waited for.
type answer struct {
	node      nodegroup.Node
	err, down error
}

// ask asks the members' snapshots, and then those clouds that must be read. Once one
// has the node, the others get only the grace.
func (c *Client) ask(ctx context.Context, ref nodegroup.NodeRef) []answer {
	answers, unread := make([]answer, len(c.members)), false
	for i, m := range c.members {
		a := &answers[i]
		if a.down = m.down(); a.down != nil {
			// Only a list finds out that the cloud is back.
			m.begin(ctx, false)
		}
		a.node, a.err = m.Client.Locate(unwaited, ref)
		unread = unread || a.unread()
	}
	if !unread {
		return answers
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := sync.OnceValue(func() *time.Timer { return time.AfterFunc(grace, cancel) })
	defer func() { found().Stop() }()
	c.each(func(i int, m *member) error {
		a := &answers[i]
		if a.unread() {
			if a.node, a.err = m.Client.Locate(ctx, ref); ctx.Err() != nil {
				m.begin(ctx, false)
			}
		}
		if a.err == nil {
			found()
		}
		return nil
	})
	return answers
}

func (a *answer) unread() bool { return a.down == nil && errors.Is(a.err, context.Canceled) }

func (c *Client) locate(ctx context.Context, ref nodegroup.NodeRef) (owner *member, found nodegroup.Node, _ error) {
	var failure, missing error
	for i, answer := range c.ask(ctx, ref) {
		m, node, err, down := c.members[i], answer.node, answer.err, answer.down
		switch {
		case errors.Is(err, nodegroup.ErrNotFound):
			missing = err
		case errors.Is(err, nodegroup.ErrInvalid) && down == nil:
			return nil, nodegroup.Node{}, err
		case err != nil:
			failure = cmp.Or(down, err)
		case owner != nil:
			return nil, nodegroup.Node{}, nodegroup.Errorf(nodegroup.ErrInvalid, "%q fits nodes of several clouds", ref.String())
		default:
			owner, found = m, node
			found.Group = m.Prefix + node.Group
		}
	}
	if owner != nil {
		return owner, found, nil
	}
	return nil, nodegroup.Node{}, cmp.Or(failure, missing)
}

// refuseStrangers refuses a delete that names a node of another member, which the
// group's own member would call gone.
func (c *Client) refuseStrangers(ctx context.Context, m *member, refs []nodegroup.NodeRef) error {
	// Such a node is never deleted, so no cloud is worth a long wait.
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	for _, ref := range refs {
		if _, err := m.Client.Locate(unwaited, ref); err == nil {
			continue
		}
		if owner, node, _ := c.locate(ctx, ref); owner != nil && owner != m {
			return nodegroup.Errorf(nodegroup.ErrInvalid, "node %q belongs to group %s", ref.String(), node.Group)
		}
	}
	return nil
}
