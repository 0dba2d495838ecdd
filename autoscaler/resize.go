package autoscaler

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// doubtFor is how long an increase whose reply was lost has to show in the cloud.
const doubtFor = 2 * time.Minute

// doubt is an increase that may have been applied.
type doubt struct {
	// expected is the client's target if it was.
	expected int
	// ids name the slots that stand in for it meanwhile.
	ids   []string
	until time.Time
	cause string
}

// IncreaseSize raises the group's target by delta. After an error, the target may
// have risen by less.
//
// If the cloud's reply is lost, it succeeds: an error would have the autoscaler buy
// the same nodes in another group. The slots are then counted until the cloud shows
// them, and reported as failed if it does not.
func (a *Adapter) IncreaseSize(ctx context.Context, group string, delta int) error {
	if delta <= 0 {
		return nodegroup.Errorf(nodegroup.ErrInvalid, "an increase must be above 0, not %d", delta)
	}
	g, err := a.group(ctx, group)
	if err != nil {
		return err
	}
	defer a.suspendGivingUp(ctx, g)()
	a.observe(ctx, g, true)

	// Slots that were withdrawn but are still open at the cloud need not be bought again.
	a.mu.Lock()
	revived := g.hiddenIn(nodegroup.StateUnfilled)
	revived = revived[:min(delta, len(revived))]
	a.mu.Unlock()
	var resized nodegroup.Resized
	if delta -= len(revived); delta > 0 {
		resized, err = a.client.Resize(ctx, g.id, nodegroup.By(delta))
	}

	a.mu.Lock()
	g.expect(resized.To - resized.From)
	if errors.Is(err, nodegroup.ErrOutcomeUnknown) {
		a.log.Warn("an increase may have been applied, and is counted until the cloud shows", "group", g.id, "error", err)
		g.presume(resized.To, resized.From+delta-resized.To, err)
		err = nil
	}
	if err == nil {
		for _, id := range revived {
			delete(g.hidden, id)
		}
	}
	a.mu.Unlock()
	a.observeWrite(ctx, g)
	return err
}

// observeWrite makes a write show in the view, even if the client cannot be read.
func (a *Adapter) observeWrite(ctx context.Context, g *group) {
	a.mu.Lock()
	a.settle(g)
	a.mu.Unlock()
	a.observe(ctx, g, true)
}

// presume counts n slots on top of the client's target.
func (g *group) presume(target, n int, cause error) {
	if g.doubt == nil {
		g.doubt = &doubt{expected: target}
	}
	g.doubt.expected, g.doubt.until, g.doubt.cause = g.doubt.expected+n, time.Now().Add(doubtFor), cause.Error()
	for range n {
		g.doubt.ids = append(g.doubt.ids, "unconfirmed-"+strings.ToLower(rand.Text()[:16]))
	}
}

// expect notes that our own write has moved the client's target.
func (g *group) expect(moved int) {
	if g.doubt != nil {
		g.doubt.expected += moved
	}
}

// presumed returns the slots of a doubted increase that the client does not show.
func (g *group) presumed() []nodegroup.Node {
	d := g.doubt
	if d == nil {
		return nil
	}
	missing := d.ids[:min(max(0, d.expected-g.seen.TargetSize), len(d.ids))]
	slot := nodegroup.Node{Group: g.id, State: nodegroup.StateUnfilled}
	if g.seen.Observed.After(d.until) {
		if d.ids = missing; len(missing) == 0 {
			g.doubt = nil
		}
		slot.State, slot.Failure = nodegroup.StateFailed, nodegroup.Failure{Reason: nodegroup.ReasonOther, Message: d.cause}
	}
	slots := make([]nodegroup.Node, len(missing))
	for i, id := range missing {
		slot.ID = id
		slots[i] = slot
	}
	return slots
}

// dropPresumed gives up a slot of a doubted increase, and reports whether id was one.
func (g *group) dropPresumed(id string) bool {
	if g.doubt == nil || !slices.Contains(g.doubt.ids, id) {
		return false
	}
	g.doubt.ids = slices.DeleteFunc(g.doubt.ids, func(other string) bool { return other == id })
	g.doubt.expected--
	return true
}
