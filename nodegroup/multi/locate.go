package multi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Locate implements [nodegroup.NodeGroupClient]. A node that no other cloud has is
// an error, not [nodegroup.ErrNotFound], if it could be of a cloud that is down.
func (c *Client) Locate(ctx context.Context, ref nodegroup.NodeRef) (nodegroup.Node, error) {
	owner, node, err := c.locate(ctx, ref)
	if err != nil {
		return nodegroup.Node{}, err
	}
	// The node of a group that is left out must not pass for one of its namesake.
	if other, known := c.merge().owners[node.Group]; known && other != owner {
		return nodegroup.Node{}, clash(node.Group)
	}
	return node, nil
}

// answer is what one member says of a node.
type answer struct {
	node nodegroup.Node
	err  error
}

func (a answer) found() bool   { return a.err == nil }
func (a answer) missing() bool { return errors.Is(a.err, nodegroup.ErrNotFound) }
func (a answer) open() bool    { return !a.found() && !a.missing() }

func (m *member) locate(ctx context.Context, ref nodegroup.NodeRef) answer {
	node, err := m.client.Locate(ctx, ref)
	return answer{m.prefix.node(node), m.prefix.err(err)}
}

// locate returns the node, and the index of the member that has it.
func (c *Client) locate(ctx context.Context, ref nodegroup.NodeRef) (owner int, _ nodegroup.Node, _ error) {
	ended := ctx
	if ctx.Err() == nil {
		ended = snapshots.NoWait
	}
	answers := make([]answer, len(c.members))
	for i, m := range c.members {
		answers[i] = m.locate(ended, ref)
	}
	if ctx.Err() == nil && slices.ContainsFunc(answers, answer.open) {
		c.askAgain(ctx, ref, answers)
	}

	owner = nobody
	var failure error
	for i, a := range answers {
		switch {
		case a.found() && owner != nobody:
			return nobody, nodegroup.Node{}, nodegroup.Errorf(nodegroup.ErrInvalid, "%q fits nodes of several clouds", ref.String())
		case a.found():
			owner = i
		case errors.Is(a.err, nodegroup.ErrInvalid) && !c.members[i].failsAsInvalid():
			return nobody, nodegroup.Node{}, a.err
		case a.open() && (failure == nil || snapshots.WouldWait(failure)):
			failure = a.err
		}
	}
	if owner == nobody {
		return nobody, nodegroup.Node{}, cmp.Or(failure, answers[0].err)
	}
	return owner, answers[owner].node, nil
}

// askAgain settles the answers that the snapshots left open. A member waits for a new list
// before it says that a node is not its own, which is worth it only until one has the node.
func (c *Client) askAgain(ctx context.Context, ref nodegroup.NodeRef, answers []answer) {
	down := c.listAll(ctx)
	searching, stop := context.WithCancel(ctx)
	defer stop()
	if slices.ContainsFunc(answers, answer.found) {
		stop()
	}
	c.each(func(i int, m *member) error {
		switch a := &answers[i]; {
		case !a.open():
		case down[i] == nil:
			if *a = m.locate(searching, ref); a.found() {
				stop()
			}
		case snapshots.WouldWait(a.err):
			a.err = down[i]
		}
		return nil
	})
}

// failsAsInvalid reports whether the member cannot be read for a reason of the kind
// [nodegroup.ErrInvalid], such as a deleted cluster. A lookup that fails with that kind
// is then an outage, and says nothing about the reference.
func (m *member) failsAsInvalid() bool {
	own := m.client.Snapshot()
	return errors.Is(own.Err, nodegroup.ErrInvalid) ||
		slices.ContainsFunc(own.Groups, func(g *nodegroup.GroupSnapshot) bool { return errors.Is(g.Err, nodegroup.ErrInvalid) })
}

// refuseStrangers refuses a delete that names a node of another member, which the
// group's own member would call gone.
func (c *Client) refuseStrangers(ctx context.Context, m *member, refs []nodegroup.NodeRef) error {
	// Such a node is never deleted, so no cloud is worth a long wait.
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	for _, ref := range refs {
		if m.locate(snapshots.NoWait, ref).found() {
			continue
		}
		if owner, node, _ := c.locate(ctx, ref); owner != nobody && c.members[owner] != m {
			return nodegroup.Errorf(nodegroup.ErrInvalid, "node %q belongs to group %s", ref.String(), node.Group)
		}
	}
	return nil
}
