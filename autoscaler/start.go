package autoscaler

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file is for a new process whose client finds groups only through their Nodes, as on
// Exoscale. Its first loop lacks those groups, and the autoscaler would get their pods nodes
// elsewhere. So a lookup of such a loop fails. Up to 1.34 that ends the loop. 1.36 only buys
// nothing in it, and forgets those groups' scale-ups all the same: see forgotten.go.

// Each lookup that waits costs a list, and a cluster may have many foreign Nodes.
const (
	maxWaitedLookups = 4
	lookupPatience   = 3 * time.Second
)

// starting reports whether no loop has had all of its groups yet. a.mu is held.
func (a *Adapter) starting() bool { return 0 < a.loop && a.loop <= a.firstWholeLoop }

// settleFirstLookup lets the client ask the cloud about a Node, until a loop has been whole.
func (a *Adapter) settleFirstLookup(ctx context.Context, node *corev1.Node) {
	a.mu.Lock()
	waits := a.starting() && a.snapshot.Err == nil && a.waitedLookups < maxWaitedLookups
	a.mu.Unlock()
	if _, is := madeUp(node); !waits || is || isModel(node) {
		return
	}
	if _, err := a.client.Locate(snapshots.NoWait, refOf(node)); !snapshots.WouldWait(err) {
		return
	}
	a.mu.Lock()
	a.waitedLookups++
	a.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	// The lookup that follows gets the answer from the snapshot.
	_, _ = a.client.Locate(ctx, refOf(node))
}

// abandonIfPartial returns an error if a Node's group will be offered, but came too late for a
// first loop. a.mu is held.
func (a *Adapter) abandonIfPartial(id string) error {
	isLate := func(g *nodegroup.GroupSnapshot) bool { return g.ID == id && offerable(g) }
	if !a.starting() || !slices.ContainsFunc(a.client.Snapshot().Groups, isLate) {
		return nil
	}
	a.firstWholeLoop = a.loop + 1
	return nodegroup.Errorf(nodegroup.ErrBusy, "group %s has only just been found, and is offered from the next loop on", id)
}
