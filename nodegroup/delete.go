package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// DeleteNodes implements [NodeGroupClient]. It waits for a busy group until
// ctx's deadline, or for two minutes if there is none.
func (c *Client) DeleteNodes(ctx context.Context, group string, nodes []NodeRef, opts ...WriteOption) ([]Deletion, error) {
	ctx, cancel := withWriteTimeout(ctx)
	defer cancel()
	call := &deleteCall{
		ctx: ctx, group: group, opts: writeOptionsOf(opts), done: make(chan struct{}),
		patience: patience{policy: c.opts.transport.Retry},
	}
	for _, ref := range nodes {
		call.items = append(call.items, &deleteItem{Deletion: Deletion{Ref: ref, Outcome: OutcomeKept}, open: true, call: call})
	}
	err := c.awaitDelete(call)

	c.mu.Lock()
	defer c.unlock()
	if err != nil {
		call.fail(classify(err))
	}
	deletions, firstFailed := make([]Deletion, len(call.items)), slices.IndexFunc(call.items, (*deleteItem).failed)
	for i, item := range call.items {
		deletions[i] = item.Deletion
		if item.failure == nil {
			continue
		}
		deletions[i].Err = c.report("delete nodes of", group, item.failure)
		// Doubt is the one thing that a caller must not overlook.
		if i == firstFailed || item.Outcome == OutcomeUnknown {
			err = item.failure
		}
	}
	return deletions, c.report("delete nodes of", group, err)
}

// awaitDelete queues the call, and returns when it is answered or its context ends.
func (c *Client) awaitDelete(call *deleteCall) error {
	for _, item := range call.items {
		if item.keys = c.traits.Keys(item.Ref); foreign(item.Ref, item.keys) {
			return Errorf(ErrInvalid, "%q is not a node of this cloud", item.Ref.String())
		}
	}
	arrived := c.clock.Load()
	g, leave, err := c.enter(call.ctx, call.group)
	if err != nil {
		return err
	}
	defer leave()
	if len(call.items) == 0 {
		return nil
	}
	c.lookElsewhere(call, arrived)
	c.enqueue(g, call)
	select {
	case <-call.done:
		return nil
	case <-call.ctx.Done():
		c.mu.RLock()
		defer c.mu.RUnlock()
		if call.answered() {
			return nil
		}
		return cmp.Or(call.setback, Errorf(ErrUnavailable, "the caller gave up")).because(call.ctx.Err())
	}
}

// lookElsewhere refreshes if the call names a node that the snapshot lacks, so
// that a new node of another group is refused and not called gone.
func (c *Client) lookElsewhere(call *deleteCall, arrived uint64) {
	var after uint64
	c.mu.Lock()
	for _, item := range call.items {
		if e, err := c.nodes.find(item.Ref, item.keys); e == nil && err == nil {
			tick, _ := c.misses.note(wanted{node: item.Ref.String()}, c.listed.tick > arrived, c.now(), c.opts.movingAge)
			after = max(after, tick)
		}
	}
	c.unlock()
	if after > 0 {
		// The group's own read decides what is deleted, so this may fail.
		_ = c.refresh(call.ctx, after)
	}
}

// deleteCall is one call of DeleteNodes. Client.mu guards it once it is queued.
type deleteCall struct {
	ctx   context.Context
	group string
	opts  writeOptions
	items []*deleteItem
	done  chan struct{}

	resolved bool
	patience patience
	// setback is why the call is still waiting.
	setback *Error
	// resting is until when the call sends nothing, after the cloud has put it off.
	resting time.Time
}

// deleteItem is one reference of a call. While a request for it is out, or its
// reply is lost, it is open with an unknown outcome.
type deleteItem struct {
	Deletion
	call    *deleteCall
	keys    []string
	entry   *entry
	open    bool
	failure *Error
	// removals is the entry's count after this item's last write.
	removals int
}

func (item *deleteItem) failed() bool { return item.failure != nil }

func (item *deleteItem) close(outcome Outcome) {
	if item.open {
		item.open, item.Outcome = false, outcome
	}
}

func (item *deleteItem) fail(failure *Error) {
	if !item.open {
		return
	}
	item.open, item.failure = false, failure
	if item.Outcome == OutcomeUnknown {
		item.failure = failure.inDoubt()
	} else if failure.Is(ErrOutcomeUnknown) {
		// The doubt is about another node: this one is known to be kept.
		item.failure = &Error{Kind: ErrUnavailable, Code: failure.Code, Message: failure.Message, Err: failure.Err, classified: true}
	}
}

func (call *deleteCall) fail(failure *Error) {
	for _, item := range call.items {
		item.fail(failure)
	}
}

// answered looks from the end, since items are mostly closed in order.
func (call *deleteCall) answered() bool {
	for _, item := range slices.Backward(call.items) {
		if item.open {
			return false
		}
	}
	return true
}

func (call *deleteCall) open() []*deleteItem {
	return slices.DeleteFunc(slices.Clone(call.items), func(item *deleteItem) bool { return !item.open })
}

// resolve binds each reference to a node, once, so that a name that is reused
// while the call waits cannot point it at another machine.
func (call *deleteCall) resolve(g *groupState) *Error {
	if call.resolved {
		return nil
	}
	call.resolved = true
	for _, item := range call.items {
		e, err := g.c.nodes.find(item.Ref, item.keys)
		if err != nil {
			return err
		}
		if e == nil {
			continue
		}
		item.entry, item.Node = e, e.clone()
		if e.group != g {
			return Errorf(ErrInvalid, "node %q belongs to group %s", item.Ref.String(), e.group.id)
		}
	}
	return nil
}

// follow keeps the item on a machine that has traded its ID for another, and kept
// the old one as an alias, or that was named by the unique name of its lost create.
func (item *deleteItem) follow(g *groupState) {
	if item.entry == nil || g.byID[item.entry.ID] == item.entry {
		return
	}
	ref := NodeRef{ID: item.entry.ID}
	if item.entry.State == StateUnfilled && item.Ref.ID == "" {
		ref = NodeRef{Name: item.entry.Name}
	}
	if e, _ := g.c.nodes.find(ref, nil); e != nil && e.group == g {
		item.entry, item.Node = e, e.clone()
	}
}

// review closes the items that need no write, given a fresh reading.
func (call *deleteCall) review(g *groupState) {
	for _, item := range call.open() {
		item.follow(g)
		e := item.entry
		gone := e == nil || g.byID[e.ID] != e
		switch {
		case item.Outcome == OutcomeUnknown && (gone || e.State == StateDeleting) && !e.filled && e.removals == item.removals:
			item.close(OutcomeAccepted)
		case gone:
			item.close(OutcomeGone)
		case e.State == StateDeleting:
			item.close(OutcomeGoing)
		case !g.inDoubt(e):
			item.Outcome = OutcomeKept
			if call.opts.onlyNeverBooted && !e.NeverBooted && e.State != StateUnfilled {
				item.fail(Errorf(ErrWouldRemoveNodes, "node %s may have booted", e.ID))
			}
		}
	}
}

// refusal says why the call's open items must all be kept. taken holds the nodes
// of the calls that came first.
func (call *deleteCall) refusal(g *groupState, taken map[*entry]bool) *Error {
	nodes, counted, running := len(taken), 0, false
	for e := range taken {
		if !e.phantom {
			counted++
		}
	}
	mine, writes := map[*entry]bool{}, false
	for _, item := range call.open() {
		e := item.entry
		if e.Protected != "" {
			return Errorf(errors.ErrUnsupported, "node %s cannot be deleted: %s", e.ID, e.Protected)
		}
		writes = writes || !e.phantom && item.Outcome != OutcomeUnknown
		if taken[e] || mine[e] {
			continue
		}
		mine[e], running = true, running || e.State == StateRunning
		if nodes++; !e.phantom {
			counted++
		}
	}
	if !writes {
		return nil
	}
	// While the cloud lists too many machines, the call waits and is judged later.
	if left, minimum := g.size()-nodes, g.bounds().min; running && left < minimum && !call.opts.ignoreMinimum && g.surplus() == "" {
		return Errorf(ErrOutOfBounds, "%d would be left, below the minimum of %d", left, minimum)
	}
	// Elsewhere no write is sent until such doubts are settled.
	if g.c.traits.Groupless && running && !call.opts.ignoreMinimum {
		for _, e := range g.machines {
			if g.inDoubt(e) && !taken[e] && !mine[e] {
				nodes++
			}
		}
		if g.size()-nodes < g.bounds().min {
			return Errorf(ErrBusy, "with an earlier deletion whose reply was lost, this could go below the minimum")
		}
	}
	return g.shrinkRefusal(counted)
}
