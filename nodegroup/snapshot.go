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
	c.mu.Lock()
	defer c.unlock()
	c.catchUp()
	snapshot := &Snapshot{Observed: c.listed.time}
	if c.listErr != nil {
		snapshot.Err = c.report("refresh", "", c.listErr)
	}
	for _, g := range c.groups {
		if !g.gone {
			group := g.view()
			group.Err = snapshot.Err
			snapshot.Groups = append(snapshot.Groups, &GroupSnapshot{group, g.nodes()})
		}
	}
	slices.SortFunc(snapshot.Groups, func(a, b *GroupSnapshot) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return snapshot
}
