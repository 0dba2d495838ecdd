package drivertest

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// tally is what the callers of one round were told about one group.
type tally struct {
	// before is the group when the round began, and short says that its stock is limited.
	before sim.Group
	short  bool

	mu sync.Mutex
	// low and high bound the target that the resizes add up to.
	low, high int
	// grown is how much growth was acknowledged.
	grown int
	// awaited is how much of it took long enough to have been lost on the way, and dismissed
	// holds the lost nodes that callers named. A growth counts such a node as done.
	awaited   int
	dismissed map[string]bool
	// accepted and doubtful deletions each lower the target by one, or may.
	accepted, doubtful map[string]bool
	// going holds the nodes that a caller was told are gone or going.
	going []nodegroup.Node
}

func newTally(truth sim.Group) *tally {
	return &tally{
		before: truth, low: truth.Target, high: truth.Target,
		accepted: map[string]bool{}, doubtful: map[string]bool{}, dismissed: map[string]bool{},
	}
}

// uncounted reports whether a node that failed like this is no part of the cloud's target.
func uncounted(failure nodegroup.Failure) bool {
	return slices.Contains([]string{"OrderLost", "OrderUndone", "MachineVanished"}, failure.Code)
}

// resized enters a resize that has moved the size, and had rest to go. Of the nodes that it
// gave up, spared may not have lowered the cloud's target.
func (t *tally) resized(moved, rest, spared int, took time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.low, t.high, t.grown = t.low+moved, t.high+moved+spared, t.grown+max(0, moved)
	if took > maxDelay {
		t.awaited += max(0, moved)
	}
	if errors.Is(err, nodegroup.ErrOutcomeUnknown) {
		t.low, t.high = t.low+min(0, rest), t.high+max(0, rest)
	}
}

func (t *tally) deleted(nodes []nodegroup.Node, deletions []nodegroup.Deletion) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, deletion := range deletions {
		// Two callers may know one machine by different IDs.
		id, counted := cmp.Or(deletion.Node.ID, nodes[i].ID), !uncounted(deletion.Node.Failure) || deletion.Node.State != nodegroup.StateFailed
		if !counted {
			t.dismissed[id] = true
		}
		switch outcome := deletion.Outcome; {
		case outcome == nodegroup.OutcomeKept:
			continue
		case outcome == nodegroup.OutcomeUnknown:
			if counted {
				t.doubtful[id] = true
			}
			continue
		case outcome == nodegroup.OutcomeAccepted && counted:
			t.accepted[id] = true
		}
		// A slot is gone once it has filled. That of a lost create has its machine's name.
		if nodes[i].State != nodegroup.StateUnfilled {
			t.going = append(t.going, nodes[i])
		}
	}
}

func (t *tally) mayHaveLowered() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.low--
}

// bounds returns the lowest and highest target that fit what the callers were told.
func (t *tally) bounds(b sim.Behavior, truth sim.Group) (low, high int) {
	low, high = t.low-len(t.accepted)-min(t.awaited, len(t.dismissed)), t.high-len(t.accepted)
	for id := range t.doubtful {
		if !t.accepted[id] {
			low--
		}
	}
	if b.Shortage == sim.ShortageFailsOperation && t.short {
		// The cloud took back growth that it had accepted.
		low -= t.grown
	}
	if b.LosesDecrements {
		high += len(t.accepted)
	}
	if b.ReplacesFailedAfter > 0 {
		// The cloud may begin to replace a failed machine just as we remove it.
		high += truth.IgnoredRemovals - t.before.IgnoredRemovals
	}
	return low, high
}
