package multi

import (
	"maps"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Snapshot implements [nodegroup.Snapshotter]. It is as old as the oldest of the clouds
// that have answered. Its Err is what [Client.Refresh] would report, so it may be about
// one cloud alone: each group has its own.
func (c *Client) Snapshot() *nodegroup.Snapshot { return &c.merge().Snapshot }

// merged is the members' snapshots as one. It never changes.
type merged struct {
	nodegroup.Snapshot
	// parts are in the order of the members.
	parts []part
	// owners holds the index of the member that each group ID stands for, or nobody.
	owners map[string]int
	// clashes tells of the IDs that several members have.
	clashes error
}

const nobody = -1

// part is one member's snapshot.
type part struct {
	own *nodegroup.Snapshot
	// prefixed holds each of its groups as callers see it.
	prefixed map[*nodegroup.GroupSnapshot]*nodegroup.GroupSnapshot
}

func (p part) listed() bool { return p.own != nil && !p.own.Observed.IsZero() }

// next returns the part for a newer snapshot. It copies only the groups that changed.
func (p part) next(own *nodegroup.Snapshot, prefix prefix) part {
	next := part{own, make(map[*nodegroup.GroupSnapshot]*nodegroup.GroupSnapshot, len(own.Groups))}
	for _, g := range own.Groups {
		if next.prefixed[g] = p.prefixed[g]; next.prefixed[g] == nil {
			next.prefixed[g] = prefix.snapshot(g)
		}
	}
	return next
}

// merge returns the members' current snapshots as one.
func (c *Client) merge() *merged {
	c.mu.Lock()
	defer c.mu.Unlock()
	var parts []part
	for i, m := range c.members {
		if own, last := m.client.Snapshot(), c.last.parts[i]; own != last.own {
			if parts == nil {
				parts = slices.Clone(c.last.parts)
			}
			parts[i] = last.next(own, m.prefix)
		}
	}
	if parts != nil {
		c.last = c.last.next(parts)
	}
	return c.last
}

func (m *merged) next(parts []part) *merged {
	next := &merged{parts: parts, owners: map[string]int{}}
	claims := map[string][]int{}
	var errs []error
	for i, part := range parts {
		for _, g := range part.prefixed {
			claims[g.ID] = append(claims[g.ID], i)
		}
		if part.listed() && (next.Observed.IsZero() || part.own.Observed.Before(next.Observed)) {
			next.Observed = part.own.Observed
		}
		errs = append(errs, part.own.Err)
	}
	for _, id := range slices.Sorted(maps.Keys(claims)) {
		if next.owners[id] = m.choose(id, claims[id]); len(claims[id]) > 1 {
			next.clashes = firstOf(next.clashes, clash(id))
		}
	}
	for i, part := range parts {
		for _, g := range part.prefixed {
			if next.owners[g.ID] == i {
				next.Groups = append(next.Groups, g)
			}
		}
	}
	slices.SortFunc(next.Groups, snapshots.Compare)
	next.Partial = !next.Observed.IsZero() && slices.ContainsFunc(parts, func(p part) bool { return !p.listed() || p.own.Partial })
	next.Err = firstOf(append(errs, next.clashes)...)
	return next
}

// choose returns which of the members that have an ID it stands for. The one that had it
// before keeps it. But a group in a member's first list may be just as old, and which
// cloud happens to answer first must not decide whose machines are changed.
func (m *merged) choose(id string, claims []int) int {
	if len(claims) == 1 {
		return claims[0]
	}
	owner, known := m.owners[id]
	if !known || !slices.Contains(claims, owner) || slices.ContainsFunc(claims, func(i int) bool { return !m.parts[i].listed() }) {
		return nobody
	}
	return owner
}

func clash(name string) error {
	return nodegroup.Errorf(nodegroup.ErrInvalid, "groups of several clouds are called %q: give one of the clouds a prefix", name)
}
