package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file gives up the nodes that are not wanted.

// trim is a call of TrimOrder in the background. Giving up a slot takes the cloud's lag, which
// the next order must not wait for.
type trim struct {
	began  time.Time
	cancel context.CancelFunc
	// done is closed once kept and err are set.
	done chan struct{}
	kept []nodegroup.Node
	err  error
	// seen means that the holding's nodes have been read since it ended.
	seen bool
}

func (t *trim) ended() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func (t *trim) running() bool { return t != nil && !t.seen }

// aboutToClear reports whether the group is worth a moment's wait, since most failed machines
// are deleted at once.
func (h *holding) aboutToClear() bool {
	return h.trim.running() && time.Since(h.trim.began) < 2*time.Second
}

func (a *acquisition) startTrim(ctx context.Context, h *holding) {
	ctx, cancel := context.WithCancel(ctx)
	t, order, keep := &trim{began: time.Now(), cancel: cancel, done: make(chan struct{})}, a.orderIn(h), h.keep
	h.trim = t
	go func() {
		defer close(t.done)
		defer cancel()
		t.kept, t.err = nodegroup.TrimOrder(ctx, a.client, order, keep, a.drain)
	}()
}

// clearFailed begins to give up a group's unwanted nodes, unless that is under way or has failed.
func (a *acquisition) clearFailed(ctx context.Context, h *holding) {
	if h.trim.running() || !h.hasUnwanted() || h.trim != nil && h.trim.err != nil {
		return
	}
	if at := slices.IndexFunc(h.nodes, isFailed); at >= 0 {
		err := h.nodes[at].Failure.Err()
		h.choice.Group = h.group
		a.report(Attempt{Choice: h.choice, Nodes: len(h.nodes) - len(slices.DeleteFunc(slices.Clone(h.nodes), isFailed)), Err: err})
		a.noteSetback(err)
	}
	// A failed node that comes up after all must not count, since it is being deleted.
	h.keep = len(h.wanted())
	a.startTrim(ctx, h)
}

// abandonAllBut gives up the need's nodes in all other groups, and does not try those again
// in which some had come.
func (a *acquisition) abandonAllBut(chosen *holding) {
	for _, h := range a.holdings {
		if h == chosen || len(h.nodes) == 0 {
			continue
		}
		if len(h.wanted()) > 0 {
			a.tries = slices.DeleteFunc(a.tries, func(t try) bool { return t.Group == h.group })
		}
		h.keep = 0
	}
}

// keepAtMost wants no more than that many nodes in all. Those that run come first.
func (a *acquisition) keepAtMost(left int) {
	running := make([]int, len(a.holdings))
	for i, h := range a.holdings {
		running[i] = min(left, h.running())
		left -= running[i]
	}
	for i, h := range a.holdings {
		coming := min(left, len(h.wanted())-h.running())
		h.keep, left = running[i]+coming, left-coming
	}
}

// takeBackTime outlasts the wait for a write that got no reply, on the slowest cloud.
const takeBackTime = 10 * time.Minute

// finish takes back whatever is not wanted, given how filling the need has ended.
func (a *acquisition) finish(ctx context.Context, outcome error) (Acquired, error) {
	left := a.need.Nodes
	// A rerun with a wrong setting must not cost the nodes of earlier calls.
	refusedAtOnce := errors.Is(outcome, nodegroup.ErrInvalid) && !a.hasOrdered
	if outcome != nil && a.need.AllOrNothing && !refusedAtOnce {
		left = 0
	}
	a.keepAtMost(left)
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), takeBackTime)
	defer cancel()
	for _, h := range a.holdings {
		unwanted := h.hasUnwanted()
		if h.trim != nil {
			h.trim.cancel()
			<-h.trim.done
		}
		if h.trim = nil; unwanted {
			a.startTrim(patient, h)
		}
	}

	var kept []nodegroup.Node
	var refusal error
	for _, h := range a.holdings {
		if h.trim != nil {
			<-h.trim.done
			var stay []nodegroup.Node
			if h.trim.err != nil {
				stay, refusal = h.unwantedAfterTrim(), cmp.Or(refusal, h.trim.err)
			}
			a.look(patient, h)
			h.nodes, kept = without(h.nodes, stay), append(kept, stay...)
		}
	}
	got := a.acquired()
	if got.Kept = kept; outcome != nil && len(kept) > 0 {
		outcome = fmt.Errorf("%w; %d nodes could not be taken back: %s", outcome, len(kept), refusal.Error())
	}
	return got, outcome
}

// unwantedAfterTrim returns the nodes that a failed trim has left. If it could not even read
// the group, they are those that were last seen.
func (h *holding) unwantedAfterTrim() []nodegroup.Node {
	if len(h.trim.kept) > 0 {
		return h.trim.kept
	}
	return without(h.nodes, h.wanted())
}

func without(nodes, others []nodegroup.Node) []nodegroup.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n nodegroup.Node) bool {
		return slices.ContainsFunc(others, func(other nodegroup.Node) bool { return other.ID == n.ID })
	})
}

func (a *acquisition) acquired() Acquired {
	got := Acquired{Key: a.need.Key}
	for _, h := range a.holdings {
		got.Nodes = append(got.Nodes, h.wanted()...)
	}
	return got
}
