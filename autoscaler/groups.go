package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Group is a node group as the autoscaler is told of it.
type Group struct {
	ID string
	// MinSize keeps the autoscaler from draining a node that could not be deleted. It is
	// raised by the nodes that do not run, and is the target while the group cannot lose
	// nodes. MaxSize is the target while it cannot grow.
	MinSize, MaxSize int
	// Debug describes the group for the autoscaler's log.
	Debug string
}

// group is a group that is offered to the autoscaler. Adapter.mu guards all but its id.
type group struct {
	id string
	// seen is the group in the latest snapshot that had it, and running counts its running nodes.
	seen    *nodegroup.GroupSnapshot
	running int
	// byID finds the nodes of seen. It is built when it is first needed.
	byID map[string]*nodegroup.Node

	// told is the description as of the last call of update, and frozen says that it
	// allows no change. Lookups use them, because there are too many to update for each.
	told   Group
	frozen bool

	withdrawal
	model
}

func (g *group) see(seen *nodegroup.GroupSnapshot) {
	g.seen, g.running, g.byID = seen, 0, nil
	for i := range seen.Nodes {
		if seen.Nodes[i].State == nodegroup.StateRunning {
			g.running++
		}
	}
}

// node returns the node with this ID or provider ID, or nil.
func (g *group) node(id string) *nodegroup.Node {
	if g.byID == nil {
		g.byID = make(map[string]*nodegroup.Node, 2*len(g.seen.Nodes))
		for i := range g.seen.Nodes {
			node := &g.seen.Nodes[i]
			g.byID[node.ID], g.byID[cmp.Or(node.ProviderID, node.ID)] = node, node
		}
	}
	return g.byID[id]
}

func (g *group) target() int { return max(0, g.seen.TargetSize-len(g.hidden)) }

// Refresh begins a loop of the autoscaler. It fails only if no cloud has ever
// answered: otherwise the groups that cannot be read stay as they were last seen.
func (a *Adapter) Refresh(ctx context.Context) error {
	a.wake()
	if err := a.list(ctx); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loop++
	a.age(a.groups)
	a.prices.shapes = nil
	for _, g := range a.groups {
		a.update(g)
		a.giveUpIfDue(g)
		a.prefetchTemplate(g)
	}
	return nil
}

// list decides which groups are offered. That holds for a whole loop, because the
// autoscaler abandons one in which a group is suddenly unknown.
func (a *Adapter) list(ctx context.Context) error {
	err := a.awaitSnapshot(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	snapshot := a.client.Snapshot()
	if err != nil && snapshot.Observed.IsZero() {
		return err
	}

	offered := map[string]*group{}
	for _, seen := range snapshot.Groups {
		g := a.groups[seen.ID]
		// A group that has never been read would pass for an empty one.
		if !seen.Autoscaled || seen.ReadOnly != "" || seen.Err != nil && seen.Observed.IsZero() {
			if a.groups == nil || g != nil {
				a.log.Info("a group is not offered", "group", seen.ID, "name", seen.Name, "autoscaled", seen.Autoscaled, "readOnly", seen.ReadOnly, "error", seen.Err)
			}
			continue
		}
		if g == nil {
			g = &group{id: seen.ID, withdrawal: withdrawal{hidden: map[string]bool{}}}
			a.log.Info("a group is offered", "group", seen.ID, "name", seen.Name, "minSize", seen.MinSize, "maxSize", seen.MaxSize)
			if !slices.Contains(a.clouds, seen.Cloud) {
				a.clouds = append(a.clouds, seen.Cloud)
			}
		}
		offered[g.id] = g
	}
	for id, g := range a.groups {
		if offered[id] == nil {
			g.givingUp.stop()
		}
	}
	a.groups = offered
	a.adopt(snapshot)
	return nil
}

// adopt brings every group up to the snapshot, but one that it lacks. a.mu is held.
func (a *Adapter) adopt(snapshot *nodegroup.Snapshot) {
	if snapshot.Err != nil && a.snapshot.Err == nil {
		a.log.Warn("not all groups can be read, and those that cannot will not change", "error", snapshot.Err)
	}
	a.snapshot = snapshot
	for _, seen := range snapshot.Groups {
		if g := a.groups[seen.ID]; g != nil && g.seen != seen {
			g.see(seen)
			a.describe(g)
		}
	}
}

// update brings g up to the present. a.mu is held.
func (a *Adapter) update(g *group) {
	if snapshot := a.client.Snapshot(); snapshot != a.snapshot {
		a.adopt(snapshot)
	}
	a.describe(g)
}

// describe works out what the autoscaler is told of g. a.mu is held.
func (a *Adapter) describe(g *group) {
	a.reviewHidden(g)
	seen, target := g.seen, g.target()
	cannotGrow, cannotShrink := seen.CannotGrow, seen.CannotShrink
	if a.stale(seen.Group) {
		const why = "it has not been read since an idle spell"
		cannotGrow, cannotShrink = cmp.Or(cannotGrow, why), cmp.Or(cannotShrink, why)
	}

	// Failed nodes that the cloud will not let go of still use up its maximum.
	maxSize := max(0, seen.MaxSize-len(g.hiddenIn(nodegroup.StateFailed)))
	minSize := min(seen.MinSize, maxSize)
	// The client's minimum counts running machines, and the autoscaler's the whole target.
	if seen.MinSize > 0 {
		minSize = max(minSize, min(seen.MinSize+target-g.running, target))
		maxSize = max(maxSize, minSize)
	}
	debug := fmt.Sprintf("%s group %s (%d to %d)", seen.Cloud, seen.Name, seen.MinSize, seen.MaxSize)
	if cannotShrink != "" {
		minSize, maxSize = max(minSize, target), max(maxSize, target)
		debug += "; cannot shrink: " + cannotShrink
	}
	if cannotGrow != "" {
		minSize, maxSize = min(minSize, target), min(maxSize, target)
		debug += "; cannot grow: " + cannotGrow
	}
	g.told = Group{ID: g.id, MinSize: minSize, MaxSize: maxSize, Debug: debug}
	g.frozen = cannotGrow != "" && cannotShrink != ""
}

// ensureListed notes a call, and lists the groups if it is the first.
func (a *Adapter) ensureListed(ctx context.Context) error {
	a.wake()
	a.mu.Lock()
	listed := a.groups != nil
	a.mu.Unlock()
	if listed {
		return nil
	}
	return a.list(ctx)
}

// group returns the group with exactly this ID.
func (a *Adapter) group(ctx context.Context, id string) (*group, error) {
	if err := a.ensureListed(ctx); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if g := a.groups[id]; g != nil {
		return g, nil
	}
	return nil, nodegroup.Errorf(nodegroup.ErrNotFound, "no group %q is offered to the autoscaler", id)
}

// all returns the groups, ordered by ID. a.mu is held.
func (a *Adapter) all() []*group {
	return slices.SortedFunc(maps.Values(a.groups), func(g, h *group) int { return cmp.Compare(g.id, h.id) })
}

// Groups returns the groups that the last [Adapter.Refresh] found, ordered by ID.
func (a *Adapter) Groups(ctx context.Context) ([]Group, error) {
	if err := a.ensureListed(ctx); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var groups []Group
	for _, g := range a.all() {
		if a.update(g); !g.shapeless() {
			groups = append(groups, g.told)
		}
	}
	return groups, nil
}

// TargetSize returns how many nodes the autoscaler can expect the group to have.
func (a *Adapter) TargetSize(ctx context.Context, group string) (int, error) {
	g, err := a.group(ctx, group)
	if err != nil {
		return 0, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.update(g)
	return g.target(), nil
}
