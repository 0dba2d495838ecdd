package multi

import (
	"cmp"
	"context"
	"errors"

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

func (c *Client) locate(ctx context.Context, ref nodegroup.NodeRef) (owner *member, found nodegroup.Node, _ error) {
	var failure, missing error
	for _, m := range c.members {
		asking, down := ctx, m.down()
		if down != nil {
			asking = unwaited
		}
		node, err := m.Client.Locate(asking, ref)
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
