package nodegroup

import (
	"cmp"
	"context"
	"time"
)

// Locate implements [NodeGroupClient].
func (c *Client) Locate(ctx context.Context, ref NodeRef) (node Node, err error) {
	ctx, call := c.begin(ctx, "locate", "")
	keys := c.traits.Keys(ref)
	if foreign(ref, keys) {
		return Node{}, call.end(Errorf(ErrNotFound, "%q is not a node of this cloud", ref.String()))
	}
	err = c.search(ctx, wanted{node: ref.String(), keys: keys}, func() *Error {
		e, err := c.findNode(ref, keys)
		if err == nil {
			node = e.node.clone()
		}
		return err
	})
	return node, call.end(err)
}

func providerIDAsKey(ref NodeRef) []string {
	if ref.ProviderID == "" {
		return nil
	}
	return []string{ref.ProviderID}
}

// foreign reports whether ref has nothing that could name a node of this cloud.
func foreign(ref NodeRef, keys []string) bool {
	return len(keys) == 0 && ref.ID == "" && (ref.ProviderID != "" || ref.Name == "")
}

func (c *Client) findNode(ref NodeRef, keys []string) (*indexedNode, *Error) {
	e, err := c.nodes.find(ref, keys)
	if e == nil && err == nil {
		err = Errorf(ErrNotFound, "no node %q", ref.String())
	}
	return e, err
}

// wanted is a node that is being looked for. For a group it is zero.
type wanted struct {
	node string
	// keys go to the driver as a hint.
	keys []string
}

// search runs find on a fresh snapshot, under the read lock. It says "not found" only on
// the evidence of a whole list that began after the question was first asked.
func (c *Client) search(ctx context.Context, want wanted, find func() *Error) error {
	arrived := c.clock.Load()
	if err := c.ensureFresh(ctx); err != nil {
		return err
	}
	c.mu.RLock()
	missing := find()
	c.mu.RUnlock()
	if missing == nil {
		return nil
	}
	if !missing.Is(ErrNotFound) {
		return missing
	}
	if err := c.listSinceAsked(ctx, arrived, want); err != nil {
		return err
	}

	c.mu.RLock()
	defer c.mu.RUnlock()
	if missing = find(); missing == nil {
		return nil
	}
	if want.node == "" {
		return cmp.Or(c.listErr, missing)
	}
	return cmp.Or(c.unreadable(), missing)
}

// unreadable returns why the snapshot may lack a node of some group, or nil. Client.mu is held.
func (c *Client) unreadable() *Error {
	failure := c.listErr
	for _, g := range c.sorted {
		failure = cmp.Or(failure, g.readErr)
	}
	return failure
}

// listSinceAsked sees to it that the last list began after each of these was first
// looked for. arrived is the tick at which this lookup began.
func (c *Client) listSinceAsked(ctx context.Context, arrived uint64, wants ...wanted) error {
	var asked uint64
	c.mu.Lock()
	for _, want := range wants {
		asked = max(asked, c.misses.note(want, arrived, c.now()))
	}
	answered := c.listed.tick > asked
	// Run is trying already, and its failure is the answer.
	outage := c.runners > 0 && c.listErr != nil
	c.unlock()
	if answered || outage {
		return nil
	}
	// A caller that does not wait has its answer once Run has listed.
	c.nudge()
	if err := sleep(ctx, gatherTime); err != nil {
		return err
	}
	return c.refresh(ctx, asked)
}

const (
	// maxMisses and missAge bound the memory of what was not found.
	maxMisses = 10_000
	missAge   = 10 * time.Minute
)

// misses remembers the nodes that were looked for in vain, so that a foreign node costs
// one list and not one for each lookup.
type misses struct {
	// asked holds the tick at which each was first looked for, and latest the last such tick.
	asked  map[string]uint64
	latest uint64
	since  time.Time
	// sought holds the keys that the driver has not been told of.
	sought []string
}

// note records a miss, and returns the tick that a list must begin after to settle it.
func (m *misses) note(want wanted, arrived uint64, now stamp) uint64 {
	if want.node == "" {
		return arrived
	}
	if len(m.asked) >= maxMisses || now.time.Sub(m.since) > missAge {
		m.asked, m.since = map[string]uint64{}, now.time
	}
	asked, known := m.asked[want.node]
	if known {
		return asked
	}
	// Only a list that is given the keys can find a group through them.
	if asked = arrived; len(want.keys) > 0 && len(m.sought) < maxMisses {
		asked, m.sought = now.tick, append(m.sought, want.keys...)
	}
	m.asked[want.node], m.latest = asked, max(m.latest, asked)
	return asked
}
