package nodegroup

import (
	"context"
	"time"
)

// Locate implements [NodeGroupClient].
func (c *Client) Locate(ctx context.Context, ref NodeRef) (node Node, err error) {
	keys := c.traits.Keys(ref)
	if foreign(ref, keys) {
		return Node{}, c.report("locate", "", Errorf(ErrNotFound, "%q is not a node of this cloud", ref.String()))
	}
	err = c.search(ctx, wanted{node: ref.String(), keys: keys}, func() *Error {
		e, err := c.findNode(ref, keys)
		if err == nil {
			node = e.clone()
		}
		return err
	})
	return node, c.report("locate", "", err)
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

func (c *Client) findNode(ref NodeRef, keys []string) (*entry, *Error) {
	e, err := c.nodes.find(ref, keys)
	if e == nil && err == nil {
		err = Errorf(ErrNotFound, "no node %q", ref.String())
	}
	return e, err
}

// wanted is a group or node that is being looked for.
type wanted struct {
	group, node string
	// keys go to the driver as a hint.
	keys []string
}

// search runs find on a fresh snapshot, under the read lock. If the thing is not
// there it may be new, so the snapshot is refreshed, but once, not for each lookup.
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

	c.mu.Lock()
	after, again := c.misses.note(want, c.listed.tick > arrived, c.now(), c.opts.movingAge)
	polling, outage := c.runners > 0, c.listErr
	c.unlock()
	switch {
	case again && !polling:
		return c.searchAgain(ctx, after, find)
	case again:
		c.nudge()
	}
	if outage != nil {
		return outage
	}
	return missing
}

func (c *Client) searchAgain(ctx context.Context, after uint64, find func() *Error) error {
	if err := c.refresh(ctx, after); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.unlock()
	if err := find(); err != nil {
		return err
	}
	// That refresh was worth it, so the next unknown node may have one too.
	c.misses.last.time = time.Time{}
	return nil
}

const (
	// maxMisses and missAge bound the memory of what was not found.
	maxMisses = 10_000
	missAge   = 10 * time.Minute
)

// misses remembers what was looked for in vain.
type misses struct {
	seen  map[[2]string]bool
	since time.Time
	// last is when a miss last asked for a refresh.
	last stamp
	// sought holds the keys that the driver has not been told of.
	sought []string
}

// note records a miss, and says whether to look again in a list that began after
// the returned tick. justListed says that the snapshot is newer than the lookup.
func (m *misses) note(want wanted, justListed bool, now stamp, gap time.Duration) (after uint64, again bool) {
	if len(m.seen) >= maxMisses || now.time.Sub(m.since) > missAge {
		m.seen, m.since = map[[2]string]bool{}, now.time
	}
	key := [2]string{want.group, want.node}
	if !m.seen[key] {
		m.seen[key] = true
		if len(m.sought) < maxMisses {
			m.sought = append(m.sought, want.keys...)
		}
		// A new list can tell more only if it has new hints to go on.
		if justListed && len(want.keys) == 0 {
			return 0, false
		}
		if now.time.Sub(m.last.time) >= gap {
			m.last = now
		}
	}
	// Later misses share the refresh that the first one asked for.
	return m.last.tick, true
}
