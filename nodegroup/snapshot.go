package nodegroup

import (
	"cmp"
	"slices"
	"time"
)

// Snapshot is every group with its nodes, at one moment. It never changes, and is
// shared like an informer's cache: copy what you want to modify.
type Snapshot struct {
	// Groups are ordered by name. A group that has not changed is the same pointer
	// in the next snapshot.
	Groups []*GroupSnapshot
	// Observed is when the last good list began. It is zero before the first.
	Observed time.Time
	// Err is the failure of the last list, or nil.
	Err error
	// Partial says that some clouds have answered, and one never has. Its groups are missing.
	Partial bool
}

// GroupSnapshot is a group and its nodes, which add up to its target.
type GroupSnapshot struct {
	Group
	Nodes []Node
}

// Snapshotter is a [NodeGroupClient] that hands out its snapshot.
type Snapshotter interface {
	// Snapshot never waits and sends nothing. It returns the same pointer until
	// something changes.
	Snapshot() *Snapshot
}

// Snapshot implements [Snapshotter].
func (c *Client) Snapshot() *Snapshot {
	c.mu.RLock()
	snapshot := c.snapshot
	current := snapshot != nil && !c.boundsFoundElsewhere()
	c.mu.RUnlock()
	if current {
		return snapshot
	}

	c.mu.Lock()
	defer c.unlock()
	if c.boundsFoundElsewhere() {
		c.applySettings()
	}
	if c.snapshot == nil {
		c.snapshot = &Snapshot{Observed: c.listed.time, Groups: make([]*GroupSnapshot, len(c.sorted))}
		if c.listErr != nil {
			c.snapshot.Err = c.report("refresh", "", c.listErr)
		}
		for i, g := range c.sorted {
			if g.snapshot == nil {
				g.snapshot = &GroupSnapshot{g.describe(), g.nodes}
			}
			c.snapshot.Groups[i] = g.snapshot
		}
	}
	return c.snapshot
}

// changed has the next snapshot describe the group anew. Client.mu is held.
func (g *groupState) changed() { g.snapshot, g.c.snapshot = nil, nil }

// describe returns the group as callers see it. Client.mu is held.
func (g *groupState) describe() Group {
	group, limits := g.group, g.limits()
	group.Aliases = slices.Clone(group.Aliases)
	group.MinSize, group.MaxSize = limits.Min, limits.Max
	group.Autoscaled = (group.Autoscaled || g.settings.bounds != nil) && group.Withheld == ""
	group.ReadOnly, group.Autoscaling, group.SoldOutUntil = g.readOnly(), g.settings.autoscaling, g.soldOutUntil()
	outage := ""
	if failure := g.readFailure(); failure != nil {
		group.Err, outage = g.c.report("refresh", g.id, failure), "the last refresh failed: "+failure.Error()
	}
	group.CannotGrow = cmp.Or(group.ReadOnly, group.CannotGrow, g.lacksBounds(), outage)
	group.CannotShrink = cmp.Or(group.ReadOnly, group.CannotShrink, g.lacksBounds(), outage)
	return group
}
