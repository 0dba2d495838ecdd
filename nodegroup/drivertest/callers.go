package drivertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// caller makes one random call in the model.
type caller struct {
	*process
	name  string
	rng   *rand.Rand
	group string
}

// makeCalls plays one caller of a writer, through whichever process that is at the time.
func (m *model) makeCalls(writer, number, calls int, rng *rand.Rand) {
	for range calls {
		time.Sleep(m.delay(rng) / 8)
		group := modelGroups[rng.IntN(4)/3]
		c := m.callerOf(writer, fmt.Sprint("caller ", number), rng)
		c.group = group
		c.call()
	}
}

// callerOf returns once the writer has a live process, and it is the caller's turn.
func (m *model) callerOf(writer int, name string, rng *rand.Rand) caller {
	c := caller{name: name, rng: rng}
	for c.process == nil || c.step(c.ctx, c.name) != nil {
		c.process = m.writers[writer].Load()
	}
	return c
}

// delay is as likely to fall within a request as within a boot.
func (m *model) delay(rng *rand.Rand) time.Duration {
	return upTo(rng, oneOf(rng, 5*modelLatency, 5*time.Second, m.settleTime(), 4*m.settleTime()))
}

func (c caller) call() {
	ctx, cancel := c.patience()
	defer cancel()
	switch c.rng.IntN(10) {
	case 0, 1, 2:
		c.resizeBy(context.WithValue(ctx, givesUpNothing{}, true), 1+c.rng.IntN(3))
	case 3:
		c.resizeBy(ctx, -1-c.rng.IntN(2))
	case 4:
		size := c.rng.IntN(10)
		c.resize(ctx, fmt.Sprint("to ", size), nodegroup.To(size), func(r nodegroup.Resized) int { return size - r.To })
	case 5, 6, 7, 8:
		c.deleteSome(ctx)
	default:
		c.report(ctx, "refresh", c.client.Refresh(ctx))
	}
}

// patience returns the call's context. Some run out of time, some are cancelled, and a few
// have ended already: such a call must change nothing.
func (c caller) patience() (context.Context, context.CancelFunc) {
	timeout, kind := 4*c.m.settleTime(), c.rng.IntN(20)
	if kind < 4 {
		timeout = c.m.delay(c.rng)
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	switch kind {
	case 4, 5, 6:
		time.AfterFunc(c.m.delay(c.rng), cancel)
	case 7:
		cancel()
	}
	return endsEarly{ctx}, cancel
}

// endsEarly ends just before the deadline that it gives. The client sets timers of its own
// for that deadline, and timers of one instant fire in any order.
type endsEarly struct{ context.Context }

func (e endsEarly) Deadline() (time.Time, bool) {
	deadline, bounded := e.Context.Deadline()
	return deadline.Add(time.Nanosecond), bounded
}

// report enters a call's result in the history.
func (c caller) report(ctx context.Context, result string, err error) {
	ending, detail := "", ""
	if failure, failed := errors.AsType[*nodegroup.Error](c.m.noted(err)); failed {
		ending, detail = ": "+failure.Kind.Error(), "("+err.Error()+")"
		if cmp.Or(ctx.Err(), c.ctx.Err()) != nil && !failure.Is(nodegroup.ErrOutcomeUnknown) {
			// Of parallel requests that are cut short, any may be the one that is named.
			ending = ": gave up"
		}
	}
	c.m.history.addWith(detail, "%s %s %s%s", c.process.name, c.group, result, ending)
}

func (c caller) resizeBy(ctx context.Context, delta int) {
	c.resize(ctx, fmt.Sprint("by ", delta), nodegroup.By(delta), func(r nodegroup.Resized) int { return delta - (r.To - r.From) })
}

// resize makes a change, of which rest says how much a result leaves undone.
func (c caller) resize(ctx context.Context, what string, change nodegroup.Change, rest func(nodegroup.Resized) int) {
	// Callers that wait for one list wake together, so each takes its turn after it.
	group, err := c.client.Group(ctx, c.group)
	if err != nil {
		c.report(ctx, "read", err)
		return
	}
	_ = c.step(c.ctx, c.name) // A call that has ended is made too.
	began := time.Now()
	resized, err := c.client.Resize(ctx, c.group, change)
	c.report(ctx, fmt.Sprintf("%s went from %d to %d", what, resized.From, resized.To), err)
	if err == nil && rest(resized) != 0 {
		c.m.t.Errorf("the resize %s succeeded with %+v", what, resized)
	}
	moved := resized.To - resized.From
	givenUp := max(0, -moved)
	spared := c.takeUncounted(group.ID, givenUp)
	// A machine that is only marked so far stays if it boots, and the target is put back.
	for _, machine := range c.m.cloud.Truth(c.group).Live() {
		if machine.Marked && !machine.Ran && spared < givenUp {
			spared++
		}
	}
	c.m.tallies[c.group].resized(moved, rest(resized), spared, time.Since(began), err)
}

func (c caller) deleteSome(ctx context.Context) {
	nodes, err := c.client.Nodes(ctx, c.group)
	if err != nil || len(nodes) == 0 {
		c.report(ctx, "read", err)
		return
	}
	_ = c.step(c.ctx, c.name) // A call that has ended is made too.
	// Few of the nodes are picked from, so that callers often name the same one.
	nodes = nodes[max(0, len(nodes)-4):]
	c.rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	nodes = nodes[:1+c.rng.IntN(min(3, len(nodes)))]

	began, what, onlyUnbooted := time.Now(), "delete", c.rng.IntN(4) == 0
	var deletions []nodegroup.Deletion
	if onlyUnbooted {
		// These are not named to the judge: none that ran may go.
		what = "delete unbooted"
		deletions, err = c.client.DeleteNodes(ctx, c.group, refs(nodes), nodegroup.OnlyNeverBooted())
	} else {
		if !slices.ContainsFunc(nodes, func(n nodegroup.Node) bool { return n.State != nodegroup.StateRunning }) {
			ctx = context.WithValue(ctx, givesUpNothing{}, true)
		}
		deletions, err = c.client.DeleteNodes(ctx, c.group, refs(nodes))
		for i, deletion := range deletions {
			if deletion.Outcome != nodegroup.OutcomeKept {
				c.m.allow(nodes[i])
			}
		}
	}
	var summary []string
	var onlyMarked []int
	for i, deletion := range deletions {
		machine, _ := c.m.cloud.Machine(cmp.Or(deletion.Node.ID, nodes[i].ID))
		if deletion.Outcome == nodegroup.OutcomeAccepted && onlyUnbooted && machine.Marked && machine.Phase.Live() {
			onlyMarked = append(onlyMarked, i)
		}
		if deletion.Outcome == nodegroup.OutcomeUnknown && onlyUnbooted && machine.Marked {
			// A marked machine is spared if it boots, though the target has been lowered for it.
			// Deleting it later lowers that again.
			c.m.tallies[c.group].mayHaveLowered()
		}
		if deletion.Outcome == nodegroup.OutcomeAccepted && !machine.Deleted.IsZero() && machine.Deleted.Before(began) {
			switch {
			case machine.Failure == nil:
				// A new process with a lagging list may be told "accepted" for a repeat.
				deletions[i].Outcome = nodegroup.OutcomeGoing
			case c.m.h.Face.Behavior.ReplacesFailedAfter == 0:
				// Or the failed node has outlived its first machine, as it always does where
				// the cloud replaces that.
				deletions[i].Outcome = nodegroup.OutcomeGoing
				c.m.tallies[c.group].mayHaveLowered()
			}
		}
		summary = append(summary, fmt.Sprintf("%s (%s) %s", c.m.label(c.group, nodes[i]), nodes[i].State, deletion.Outcome))
	}
	c.report(ctx, fmt.Sprintf("%s %q", what, summary), err)
	unknown := slices.ContainsFunc(deletions, func(d nodegroup.Deletion) bool { return d.Outcome == nodegroup.OutcomeUnknown })
	if unknown != errors.Is(err, nodegroup.ErrOutcomeUnknown) {
		c.m.t.Errorf("the outcomes %v do not fit the error %v", summary, err)
	}
	// As for a shrink: a machine that is only marked so far must stay if it boots.
	for _, i := range onlyMarked {
		deletions[i].Outcome = nodegroup.OutcomeUnknown
	}
	c.m.tallies[c.group].deleted(nodes, deletions)
}

// label names a node in the history. The ID of a slot is random, and so may a name be.
func (m *model) label(group string, node nodegroup.Node) string {
	if machine, found := m.cloud.Machine(node.ID); found {
		return fmt.Sprintf("%s-%d %.8s", group, machine.Serial, machine.ID)
	}
	return "slot"
}
