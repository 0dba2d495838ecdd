package nodegroup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// namedNode is one reference of a call of DeleteNodes.
type namedNode struct {
	ref  NodeRef
	keys []string
	// node is what it was found to be, or zero.
	node Node
	// unsearched is why it may be a node of another group that the snapshot lacks.
	unsearched *Error
	// refused is why it is kept, if that was not the ledger's choice.
	refused *Error
}

// DeleteNodes implements [NodeGroupClient]. It waits for a busy group until
// ctx's deadline, or for two minutes if there is none.
func (c *Client) DeleteNodes(ctx context.Context, group string, nodes []NodeRef, opts ...WriteOption) ([]Deletion, error) {
	ctx, call := c.begin(ctx, "delete nodes of", group)
	deletions, err := c.deleteNodes(ctx, group, nodes, WriteOptionsOf(opts...))
	return deletions, call.end(err)
}

func (c *Client) deleteNodes(ctx context.Context, group string, nodes []NodeRef, opts WriteOptions) ([]Deletion, error) {
	ctx, cancel := withWriteTimeout(ctx)
	defer cancel()
	call := newCall(ctx, group, ledger.Delete, opts)
	call.wish.Nodes = make([]ledger.Deletion, len(nodes))
	for _, ref := range nodes {
		call.named = append(call.named, namedNode{ref: ref, keys: c.traits.Keys(ref)})
	}
	g, err := c.groupToDeleteFrom(call)
	switch {
	case err != nil:
		call.end(classify(err))
	case len(nodes) > 0:
		c.submit(g, call)
	default:
		call.wish.Done = true
	}

	c.mu.RLock()
	defer c.mu.RUnlock()
	deletions, callFailure := make([]Deletion, len(nodes)), call.failure(g)
	for i := range deletions {
		outcome, failure := call.outcome(g, i, callFailure)
		deletions[i] = Deletion{Ref: nodes[i], Node: call.named[i].node.clone(), Outcome: outcome}
		if failure == nil {
			continue
		}
		deletions[i].Err = c.report("delete nodes of", group, failure)
		// Doubt is the one thing that a caller must not overlook.
		if err == nil || outcome == OutcomeUnknown {
			err = failure
		}
	}
	return deletions, err
}

func (c *Client) groupToDeleteFrom(call *call) (*groupState, error) {
	for _, named := range call.named {
		if foreign(named.ref, named.keys) {
			return nil, Errorf(ErrInvalid, "%q is not a node of this cloud", named.ref.String())
		}
	}
	arrived := c.clock.Load()
	g, err := c.groupToWrite(call.ctx, call.group)
	if err != nil {
		return nil, err
	}
	c.lookInOtherGroups(call, arrived)
	return g, nil
}

// lookInOtherGroups lists the groups if the call names a node that the snapshot lacks. A new
// node of another group must be refused, and not called gone.
func (c *Client) lookInOtherGroups(call *call, arrived uint64) {
	var unknown []*namedNode
	var wants []wanted
	c.mu.RLock()
	for i := range call.named {
		named := &call.named[i]
		if e, err := c.nodes.find(named.ref, named.keys); e == nil && err == nil {
			unknown, wants = append(unknown, named), append(wants, wanted{node: named.ref.String()})
		}
	}
	c.mu.RUnlock()
	if len(unknown) == 0 {
		return
	}
	// The call's other nodes need no list, so it leaves them half of the time.
	ctx, cancel := context.WithTimeout(call.ctx, time.Until(call.wish.Deadline)/2)
	defer cancel()
	err := c.listSinceAsked(ctx, arrived, wants...)
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, named := range unknown {
		if named.unsearched = c.unreadable(); err != nil {
			named.unsearched = classify(err)
		}
	}
}

// outcome returns what became of the call's ith node. failure is that of the whole call.
func (call *call) outcome(g *groupState, i int, failure *Error) (Outcome, *Error) {
	switch d := call.wish.Nodes[i]; {
	case d.Outcome == ledger.Deleted:
		return OutcomeAccepted, nil
	case d.Outcome == ledger.Going:
		return OutcomeGoing, nil
	case d.Outcome == ledger.Gone:
		return OutcomeGone, nil
	case call.named[i].refused != nil:
		return OutcomeKept, call.named[i].refused
	case d.Outcome == ledger.Kept:
		return OutcomeKept, g.refusalError(d.Refusal)
	case d.Outcome == ledger.Sent && !call.sentNothing(d.Machine):
		return OutcomeUnknown, call.unknown(failure)
	}
	return OutcomeKept, failure.settled()
}

// keep ends the deletions that the cloud has refused for good in this request of a write.
func (call *call) keep(req *request, write string, failure *Error) {
	call.wish.Nodes = slices.Clone(call.wish.Nodes)
	for i := range call.wish.Nodes {
		if d := &call.wish.Nodes[i]; d.Write == write && req.covers(d.Machine) {
			d.Outcome, call.named[i].refused = ledger.Kept, failure
		}
	}
}

// resolve gives the wish the IDs of the nodes that the call names, and reports whether it
// can be planned on the round's reading. Client.mu is held.
func (r *round) resolve(call *call) bool {
	for i := range call.named {
		named, d := &call.named[i], &call.wish.Nodes[i]
		if d.Outcome != ledger.Open {
			continue
		}
		e, err := r.find(named)
		switch {
		case err != nil:
			call.stop(err)
		case e != nil && e.group != r.groupState:
			named.node = *e.node
			call.stop(Errorf(ErrInvalid, "node %q belongs to group %s", named.ref.String(), e.group.id))
		case e != nil:
			named.node, d.ID = *e.node, e.node.ID
		case call.arrived > r.began.tick:
			// Only a reading that began after the question can say that a node is gone.
			return false
		case named.unsearched != nil && named.node.ID == "":
			d.Outcome, named.refused = ledger.Kept, named.unsearched
		default:
			d.ID = cmp.Or(d.ID, named.ref.ID, named.ref.ProviderID)
		}
	}
	return !call.finished()
}

// find looks a reference up until it is found, and then follows that node, so that a name
// that is reused while the call waits cannot point it at another machine.
func (r *round) find(named *namedNode) (*indexedNode, *Error) {
	found := named.node
	if found.ID == "" {
		return r.c.nodes.find(named.ref, named.keys)
	}
	// A machine may trade its ID for another, and keep the old one as an alias.
	e, _ := r.c.nodes.find(NodeRef{ID: found.ID}, nil)
	if e == nil && found.State == StateUnfilled && named.ref.ID == "" {
		// It was named by the unique name of a machine whose creation got no reply.
		e, _ = r.c.nodes.find(NodeRef{Name: found.Name}, nil)
	}
	if e != nil && e.group != r.groupState {
		return nil, nil
	}
	return e, nil
}
