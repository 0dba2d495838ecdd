package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Group is a node group as the autoscaler is told of it.
type Group struct {
	ID string
	// MinSize is the target while the group cannot lose nodes, so that none is
	// drained in vain, and MaxSize is the target while it cannot grow.
	MinSize, MaxSize int
	// Debug describes the group for the autoscaler's log.
	Debug string
}

// group is the last good view of one group, and what is under way in it.
type group struct {
	id string
	// reading is held from a read of the client until it is stored, so that an older
	// read cannot overtake a newer one.
	reading sync.Mutex

	// Adapter.mu guards the rest.
	seen  nodegroup.Group
	nodes []nodegroup.Node
	// unreadable is the failure of the last read.
	unreadable error

	// visible and target are what the autoscaler is told; see settle.
	visible []nodegroup.Node
	target  int

	withdrawal
	doubt *doubt
	model
}

func meantForAutoscaler(g nodegroup.Group) bool { return g.Autoscaled && g.ReadOnly == "" }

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
		a.giveUpIfDue(g)
		a.prefetchTemplate(g)
	}
	return nil
}

// list brings the set of groups, and each of them, up to date.
func (a *Adapter) list(ctx context.Context) error {
	a.awaitFirstRead(ctx)
	listed, err := read(ctx, a, a.client.Groups)
	if catchUp := a.catchUpIfStale(listed); catchUp != nil {
		catchUp.await(ctx, patience)
		listed, err = read(ctx, a, a.client.Groups)
	}
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.groups == nil {
			return err
		}
		if a.outage == nil {
			a.log.Warn("the groups cannot be listed, and stay as they were last seen", "error", err)
		}
		a.outage = err
		return nil
	}

	current := map[string]*group{}
	for _, seen := range listed {
		if !meantForAutoscaler(seen) {
			continue
		}
		if g, err := a.track(ctx, seen); err != nil {
			a.log.Warn("a group is left out until its nodes can be listed", "group", seen.ID, "error", err)
		} else {
			current[g.id] = g
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.offer(current, listed)
	return nil
}

// offer makes current the set of groups, and logs what that changes. a.mu is held.
func (a *Adapter) offer(current map[string]*group, listed []nodegroup.Group) {
	for _, seen := range listed {
		switch known := a.groups[seen.ID]; {
		case current[seen.ID] == nil:
			if a.groups == nil || known != nil {
				a.log.Info("a group is not offered", "group", seen.ID, "name", seen.Name, "autoscaled", seen.Autoscaled, "readOnly", seen.ReadOnly)
			}
		case known != nil:
			// Another list may have found the group meanwhile.
			current[seen.ID] = known
		default:
			a.log.Info("a group is offered", "group", seen.ID, "name", seen.Name, "minSize", seen.MinSize, "maxSize", seen.MaxSize)
			if !slices.Contains(a.clouds, seen.Cloud) {
				a.clouds = append(a.clouds, seen.Cloud)
			}
		}
	}
	for id, g := range a.groups {
		if current[id] == nil {
			g.givingUp.stop()
		}
	}
	a.groups, a.outage = current, nil
}

// catchUpIfStale starts a refresh if a group's view is from before an idle spell.
func (a *Adapter) catchUpIfStale(listed []nodegroup.Group) *task {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A cloud that is known to be down is asked again by polling.
	due := slices.ContainsFunc(listed, func(g nodegroup.Group) bool { return a.stale(g) && (g.CannotGrow == "" || g.CannotShrink == "") })
	if !due || a.catchUp.running() {
		return nil
	}
	a.catchUp = a.startRefresh()
	return a.catchUp
}

// track returns the group's view, which is new if the group is.
func (a *Adapter) track(ctx context.Context, seen nodegroup.Group) (*group, error) {
	a.mu.Lock()
	g := a.groups[seen.ID]
	a.mu.Unlock()
	if g != nil {
		a.observe(ctx, g, true)
		return g, nil
	}
	g = &group{id: seen.ID}
	a.observe(ctx, g, true)
	return g, g.unreadable
}

// observe reads the group from the client, or else keeps its last good view. Unless
// whole is set, the nodes are copied only if the group shows a change.
func (a *Adapter) observe(ctx context.Context, g *group, whole bool) {
	g.reading.Lock()
	defer g.reading.Unlock()
	seen, err := read(ctx, a, func(ctx context.Context) (nodegroup.Group, error) { return a.client.Group(ctx, g.id) })
	whole = whole || seen.TargetSize != g.seen.TargetSize || !seen.Observed.Equal(g.seen.Observed)
	var nodes []nodegroup.Node
	if err == nil && whole {
		nodes, err = read(ctx, a, func(ctx context.Context) ([]nodegroup.Node, error) { return a.client.Nodes(ctx, g.id) })
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if g.unreadable = err; err != nil {
		return
	}
	if g.seen = seen; whole {
		g.nodes = nodes
		a.settle(g)
	}
}

// settle works out what the autoscaler is told: the group without what it has
// withdrawn, and with what it may have bought. a.mu is held.
func (a *Adapter) settle(g *group) {
	a.reviewWithdrawal(g)
	presumed := g.presumed()
	g.visible = g.nodes
	if len(g.hidden)+len(presumed) > 0 {
		g.visible = slices.DeleteFunc(slices.Concat(g.nodes, presumed), func(n nodegroup.Node) bool { return g.hidden[n.ID] != "" })
	}
	g.target = max(0, g.seen.TargetSize-len(g.hidden)-g.writtenOff) + len(presumed)
}

// describe returns the group's bounds as they hold just now. a.mu is held.
func (a *Adapter) describe(g *group) Group {
	cannotGrow, cannotShrink := a.obstacles(g)
	// Failed nodes that the cloud will not let go of still use up its maximum.
	maxSize := max(0, g.seen.MaxSize-len(g.hidden)+len(g.hiddenIn(nodegroup.StateUnfilled)))
	minSize := min(g.seen.MinSize, maxSize)
	debug := fmt.Sprintf("%s group %s (%d to %d)", g.seen.Cloud, g.seen.Name, g.seen.MinSize, g.seen.MaxSize)
	if cannotShrink != "" {
		minSize, maxSize = max(minSize, g.target), max(maxSize, g.target)
		debug += "; cannot shrink: " + cannotShrink
	}
	if cannotGrow != "" {
		minSize, maxSize = min(minSize, g.target), min(maxSize, g.target)
		debug += "; cannot grow: " + cannotGrow
	}
	return Group{ID: g.id, MinSize: minSize, MaxSize: maxSize, Debug: debug}
}

// obstacles says why the group cannot grow, and why it cannot shrink. a.mu is held.
func (a *Adapter) obstacles(g *group) (cannotGrow, cannotShrink string) {
	trouble := ""
	if err := cmp.Or(a.outage, g.unreadable); err != nil {
		trouble = err.Error()
	} else if a.stale(g.seen) {
		trouble = "it has not been read since an idle spell"
	}
	return cmp.Or(g.seen.CannotGrow, trouble), cmp.Or(g.seen.CannotShrink, trouble)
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
		if !g.shapeless() {
			groups = append(groups, a.describe(g))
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
	a.observe(ctx, g, false)
	a.mu.Lock()
	defer a.mu.Unlock()
	return g.target, nil
}
