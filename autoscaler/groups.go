package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Group is a node group as the autoscaler is told of it.
type Group struct {
	// ID is the client's ID for it, or its name: see [Options.PriorityRules].
	ID string
	// MinSize keeps the autoscaler from draining a node that could not be deleted. It is
	// raised by the nodes that do not run, and is the target while the group cannot lose
	// nodes. MaxSize is the target while it cannot grow, or other groups go first.
	MinSize, MaxSize int
	// Debug describes the group for the autoscaler's log.
	Debug string
}

// group is a group that is offered to the autoscaler. Adapter.mu guards all but its IDs.
type group struct {
	// id is the client's, and knownAs the autoscaler's.
	id, knownAs string
	// name is the latest, for the log, which is also written without the lock.
	name atomic.Value
	// seen is the group in the latest snapshot that had it, and running counts its running nodes.
	seen    *nodegroup.GroupSnapshot
	running int
	// young holds the nodes that were young when seen was taken in, and failed those that had failed.
	young, failed []nodegroup.Node
	// byID finds the nodes of seen. It is built when it is first needed.
	byID map[string]*nodegroup.Node

	// told is the description as of the last call of update, and frozen says that it
	// allows no change. Lookups use them, because there are too many to update for each.
	told   Group
	frozen bool

	orders
	forgotten
	shortage
	backOff
	withdrawal
	model
}

func (g *group) see(seen *nodegroup.GroupSnapshot) {
	g.name.Store(seen.Name)
	g.seen, g.running, g.young, g.failed, g.byID = seen, 0, nil, nil, nil
	for i := range seen.Nodes {
		if isYoung(seen.Nodes[i]) {
			g.young = append(g.young, seen.Nodes[i])
		}
		switch seen.Nodes[i].State {
		case nodegroup.StateRunning:
			g.running++
		case nodegroup.StateFailed:
			g.failed = append(g.failed, seen.Nodes[i])
		default:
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

func (g *group) target() int {
	return max(0, g.seen.TargetSize-len(g.hidden)-len(g.toRecall)) + len(g.refused)
}

// Refresh begins a loop of the autoscaler. It fails only if no cloud has ever
// answered: otherwise the groups that cannot be read stay as they were last seen.
func (a *Adapter) Refresh(ctx context.Context) error {
	a.wake()
	a.readYoungOrders(ctx)
	if err := a.list(ctx); err != nil {
		return err
	}
	for _, fetching := range a.beginLoop() {
		fetching.await(ctx, patience)
	}
	return nil
}

// beginLoop returns the fetches of templates that the loop should wait for.
func (a *Adapter) beginLoop() (fetches []*task) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loop, a.waitedLookups = a.loop+1, 0
	a.age(a.groups)
	a.prices.shapes = nil
	a.passOverSoldOut()
	a.recalling = a.recall()
	for _, g := range a.groups {
		a.update(g)
		a.giveUpIfDue(g)
		// Only the template tells that a new Node has a GPU to wait for.
		if fetching := a.prefetchTemplate(g); fetching != nil && len(g.young) > 0 {
			fetches = append(fetches, fetching)
		}
	}
	return fetches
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

	offered, known, notOffered := map[string]*group{}, map[string]*group{}, map[string]bool{}
	for _, seen := range snapshot.Groups {
		g := a.groups[seen.ID]
		if !offerable(seen) {
			if notOffered[seen.ID] = true; !a.notOffered[seen.ID] {
				a.log.Info("a group is not offered", "group", seen.ID, "groupName", seen.Name, "why", whyNotOffered(seen))
			}
			continue
		}
		if g == nil {
			g = &group{id: seen.ID, knownAs: a.idFor(seen, snapshot), withdrawal: withdrawal{hidden: map[string]bool{}}}
			g.asked, a.recallUntil = map[string]bool{}, a.loop+recallLoops
			a.log.Info("a group is offered", "group", seen.ID, "groupName", seen.Name, "as", g.knownAs, "minSize", seen.MinSize, "maxSize", seen.MaxSize)
			if !slices.Contains(a.clouds, seen.Cloud) {
				a.clouds = append(a.clouds, seen.Cloud)
			}
		}
		offered[g.id], known[g.knownAs] = g, g
	}
	for id, g := range a.groups {
		if offered[id] == nil {
			g.givingUp.stop()
		}
	}
	a.groups, a.known, a.notOffered = offered, known, notOffered
	a.adopt(snapshot)
	return nil
}

// offerable leaves out a group that has never been read, which would pass for an empty one.
func offerable(g *nodegroup.GroupSnapshot) bool {
	return g.Autoscaled && g.ReadOnly == "" && (g.Err == nil || !g.Observed.IsZero())
}

func whyNotOffered(g *nodegroup.GroupSnapshot) string {
	if g.Err != nil && g.Observed.IsZero() {
		return "it has never been read: " + g.Err.Error()
	}
	return cmp.Or(g.ReadOnly, g.Withheld, "the cloud does not mark it for autoscaling: give it bounds")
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
	a.reviewBackOff(g)
	seen, target := g.seen, g.target()
	cannotGrow, cannotShrink := seen.CannotGrow, seen.CannotShrink
	if a.stale(seen.Group) {
		const why = "it has not been read since an idle spell"
		cannotGrow, cannotShrink = cmp.Or(cannotGrow, why), cmp.Or(cannotShrink, why)
	}

	g.frozen = cannotGrow != "" && cannotShrink != ""
	cannotGrow = cmp.Or(cannotGrow, a.whyOthersGoFirst(g))
	if a.optionsMayLapse(g) {
		cannotShrink = cmp.Or(cannotShrink, "its own options do not hold while a node joins")
	}

	// Failed nodes that the cloud will not let go of still use up its maximum.
	maxSize := max(0, seen.MaxSize-len(g.hiddenIn(nodegroup.StateFailed)))
	minSize := min(seen.MinSize, maxSize)
	// The client's minimum counts running machines, and the autoscaler's the whole target.
	if seen.MinSize > 0 {
		minSize = max(minSize, min(seen.MinSize+target-g.running, target))
		maxSize = max(maxSize, minSize)
	}
	// Asking again for a forgotten node buys nothing. Any more would be bought here only
	// because the other groups stand back.
	if len(g.toRecall) > 0 {
		maxSize = target + len(g.toRecall)
		minSize = min(minSize, maxSize)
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
	g.told = Group{ID: g.knownAs, MinSize: minSize, MaxSize: maxSize, Debug: debug}
}

// whyOthersGoFirst says why a group that could grow is not to, in this loop. a.mu is held.
func (a *Adapter) whyOthersGoFirst(g *group) string {
	switch {
	case len(g.toRecall) > 0:
	case a.recalling:
		return "groups with nodes on their way go first"
	case time.Now().Before(g.backedOffUntil):
		return "it has failed to get some nodes, and others are on their way"
	case g.passedOver:
		return "it has lately been sold out, so other groups go first"
	}
	return ""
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

// group returns the group that the autoscaler knows by exactly this ID.
func (a *Adapter) group(ctx context.Context, id string) (*group, error) {
	if err := a.ensureListed(ctx); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if g := a.known[id]; g != nil {
		return g, nil
	}
	return nil, nodegroup.Errorf(nodegroup.ErrNotFound, "no group %q is offered to the autoscaler", id)
}

// all returns the groups, ordered by ID. a.mu is held.
func (a *Adapter) all() []*group {
	return slices.SortedFunc(maps.Values(a.groups), func(g, h *group) int { return cmp.Compare(g.knownAs, h.knownAs) })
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
