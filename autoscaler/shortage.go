package autoscaler

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// turnEvery is how often a sold-out group is offered for one loop. Pods that fit another group
	// have nearly always gone there by then, and those that fit no other wait no longer.
	turnEvery = time.Minute
	// refusalLife is how long refused nodes are shown if the autoscaler does not delete them.
	refusalLife = 2 * time.Minute
)

// shortage is what the autoscaler is told of a group's lack of stock.
type shortage struct {
	// refused holds a failed instance for each node that the cloud has refused. An error would
	// do, but the autoscaler sleeps after a failed increase, and not after one that succeeds.
	refused   []Instance
	refusedAt time.Time
	// passedOver says that the group cannot grow in this loop, and lastTurn is when it last could.
	passedOver bool
	lastTurn   time.Time
}

// shortageIn returns the lack of stock or quota that err reports, if it does.
func shortageIn(err error) (_ nodegroup.Failure, is bool) {
	switch {
	case errors.Is(err, nodegroup.ErrQuota):
		return nodegroup.Failure{Reason: nodegroup.ReasonQuota, Message: err.Error()}, true
	case errors.Is(err, nodegroup.ErrNoCapacity):
		return nodegroup.Failure{Reason: nodegroup.ReasonNoCapacity, Message: err.Error()}, true
	}
	return nodegroup.Failure{}, false
}

// showRefused adds n failed instances to the group.
func (a *Adapter) showRefused(g *group, n int, failure nodegroup.Failure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for range n {
		id := "refused-" + strings.ToLower(rand.Text())
		g.refused = append(g.refused, Instance{ID: id, State: InstanceCreating, Error: instanceError(failure)})
		a.given.put(id, machine{g.id, id})
	}
	g.refusedAt = time.Now()
	a.update(g)
}

// dropRefused takes away the refused instance with this ID, if there is one.
func (g *group) dropRefused(id string) {
	g.refused = slices.DeleteFunc(g.refused, func(instance Instance) bool { return instance.ID == id })
}

// passOverSoldOut decides which groups stand back in this loop. The protocol has no ranking, so
// a group can go last only by being unable to grow. a.mu is held.
func (a *Adapter) passOverSoldOut() {
	now := time.Now()
	soldOut := func(g *group) bool { return g.seen.SoldOutUntil.After(now) }
	hasOthers := false
	for _, g := range a.groups {
		hasOthers = hasOthers || !soldOut(g) && g.seen.CannotGrow == "" && g.target() < g.seen.MaxSize
	}
	for _, g := range a.groups {
		if g.passedOver = soldOut(g) && hasOthers && now.Sub(g.lastTurn) < turnEvery; !g.passedOver {
			g.lastTurn = now
		}
		if now.Sub(g.refusedAt) > refusalLife {
			g.refused = nil
		}
	}
}
