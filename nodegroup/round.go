package nodegroup

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// round is one pass of a group's executor: load, read, plan, save, send, save. It sends at
// most one write. Any setback leads to a new round, never to a resend of an old plan.
type round struct {
	*groupState
	// handle is that of the round's own reading, which began at began.
	handle Handle
	began  stamp
	// targetRead is when the reading's target was last known to be the cloud's.
	targetRead atomic.Pointer[time.Time]
	// resultSaved is closed once the result of the round's write is in the journal, or cannot be.
	resultSaved chan struct{}
	showIntent  sync.Once

	// calls take part in the round, and senders are those that its write is for.
	calls, senders []*call
	write          ledger.Write
	requests       []*request
	// offered are the ways in which a growth may buy, best first.
	offered []Quote
	// answeredSince means that a request has been answered since the ledger last heard.
	answeredSince bool
}

// runRound serves the calls that started it, and those that come while it reads.
func (g *groupState) runRound(ctx context.Context, starters []*call) {
	r := &round{groupState: g, resultSaved: make(chan struct{})}
	if failure := r.prepare(ctx); failure != nil {
		g.c.mu.Lock()
		defer g.c.unlock()
		for _, call := range starters {
			if failure == errOvertaken {
				call.overtaken(g.c.opts.transport.Retry)
			} else if ctx.Err() == nil {
				call.end(failure)
			}
		}
		return
	}
	if len(r.senders) > 0 {
		r.send()
	}
	r.saveResult(ctx)
	close(r.resultSaved)
	r.tidy()
}

// prepare reads the group, plans, and saves the write if there is one.
func (r *round) prepare(ctx context.Context) *Error {
	before, failure := r.load(ctx)
	if failure != nil {
		return failure
	}
	reading, op, failure := r.readAfresh(ctx)
	if failure != nil {
		return failure
	}
	return r.inTurn(ctx, func(*groupState, context.Context) *Error {
		// The reading may show a write that was saved while it was under way.
		after, failure := r.load(ctx)
		if failure != nil {
			return failure
		}
		r.c.mu.Lock()
		r.applyEntry(after)
		// Even if a list has begun later, the write must be planned on the reading whose handle sends it.
		r.observeAlone(reading, r.began, op)
		r.handle = reading.Handle
		if r.key != before.key || after.version != before.version {
			r.c.unlock()
			return errOvertaken
		}
		earlier, entry := r.plan()
		r.c.unlock()
		if len(r.senders) > 0 {
			r.commit(earlier, entry)
		}
		return nil
	})
}

// maxRoundTrip caps the estimate of a write's round trip: a read that took longer
// has probably waited or been retried.
const maxRoundTrip = 4 * time.Second

// plan asks the ledger what to do for the calls. It returns the entry to save, and the senders'
// wishes from before the plan. Client.mu is held.
func (r *round) plan() (earlier []ledger.Wish, entry ledger.Entry) {
	now := time.Now()
	var wishers []*call
	var wishes []ledger.Wish
	for _, call := range r.queue.calls {
		if !call.waiting() || call.resting && now.Before(call.due) {
			continue
		}
		r.calls = append(r.calls, call)
		if !call.sweep && r.admit(call, now) {
			wishers, wishes = append(wishers, call), append(wishes, call.wish)
		}
	}
	limits := r.limits()
	limits.Max, limits.Queueing = min(limits.Max, maxGroupSize), r.queueing
	plan := r.ledger.Plan(wishes, limits, now)
	for i, call := range wishers {
		if _, sends := slices.BinarySearch(plan.Senders, i); sends {
			r.senders, earlier, call.lastWrite = append(r.senders, call), append(earlier, call.wish), r
		}
		call.wish = plan.Wishes[i]
		call.schedule(now)
	}
	if len(r.senders) > 0 {
		r.write, entry = plan.Write, r.ledger.Intend(plan.Write).Entry(now)
		r.offered = r.quotes(r.senders[0].offers)
		r.splitIntoRequests()
		r.queue.answer()
	}
	return earlier, entry
}

// admit makes the checks that need more than the ledger knows, and reports whether the
// call's wish is to be planned.
func (r *round) admit(call *call, now time.Time) bool {
	call.wish = r.ledger.Review(call.wish)
	switch {
	case call.wish.Done:
	case !r.group.answersTo(call.group):
		call.stop(Errorf(ErrNotFound, "the group is now named %q", r.group.Name))
	case r.readOnly() != "":
		call.stop(Errorf(errors.ErrUnsupported, "the group is read-only: %s", r.readOnly()))
	case r.lacksBounds() != "":
		call.stop(Errorf(ErrInvalid, "%s", r.lacksBounds()))
	case call.offers != nil && len(r.quotes(call.offers)) == 0:
		call.stop(Errorf(ErrInvalid, "the group has none of the offers %v", call.offers))
	case !call.wish.Stopped && call.wish.Deadline.Sub(now) < min(r.readTook, maxRoundTrip):
		// The wish may need no write, so the ledger still has its say.
		call.wish.Stopped, call.stopped = true, Errorf(ErrUnavailable, "not sent: the reply would come after the deadline")
	}
	return !call.finished() && r.resolve(call)
}

// commit saves the write as intended. If that fails, the round has no senders.
func (r *round) commit(earlier []ledger.Wish, entry ledger.Entry) {
	ctx, cancel := whileAnyWaits(r.senders)
	defer cancel()
	failure := r.saveIntent(ctx, r.write, entry)
	if failure == nil {
		return
	}

	r.c.mu.Lock()
	defer r.c.unlock()
	for i, call := range r.senders {
		// A dismissal is nothing but its save, and one that has failed may land after all.
		if failure == errOvertaken || r.write.Kind != ledger.Dismiss {
			call.wish = earlier[i]
		}
		call.requests, call.setback = nil, failure
		if failure == errOvertaken {
			call.overtaken(r.c.opts.transport.Retry)
		} else if call.ctx.Err() == nil {
			call.end(failure)
		}
	}
	r.senders = nil
}

// saveResult saves how the write went, or what the reading has shown of earlier ones. If
// that fails, other writers take the write for unanswered, and the callers' results stand.
func (r *round) saveResult(ctx context.Context) {
	r.c.mu.RLock()
	sent := len(r.senders) > 0 && r.write.Kind != ledger.Dismiss
	due := sent || slices.ContainsFunc(r.calls, func(call *call) bool { return !call.wish.DryRun }) && r.ledger.Unsaved()
	r.c.mu.RUnlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeJournalTimeout)
	defer cancel()
	if failure := r.inTurn(ctx, (*groupState).saveLedger); failure != nil {
		r.log().Warn("the journal lacks the result of a write", "error", failure)
	}
}

// tidy lets the driver clean up. The callers wait for it, since their process may end as they
// return. A failure is not theirs: the next write or sweep tries again.
func (r *round) tidy() {
	r.c.mu.RLock()
	tidier, tidies := r.handle.(Tidier)
	callers := slices.DeleteFunc(slices.Clone(r.calls), func(call *call) bool {
		wanted := call.sweep || call.lastWrite != nil && call.finished() || r.reading.Untidy && !call.wish.DryRun
		return !wanted || call.ctx.Err() != nil
	})
	tidies = tidies && len(callers) > 0 && r.readOnly() == ""
	// A sweep relies on a reading that no write has followed.
	sweep := len(r.senders) == 0 && slices.ContainsFunc(callers, func(call *call) bool { return call.sweep })
	nodes := r.nodes
	r.c.mu.RUnlock()
	if tidies {
		ctx, cancel := whileAnyWaits(callers)
		defer cancel()
		if err := tidier.Tidy(ctx, slices.Clone(nodes), sweep); err != nil && ctx.Err() == nil {
			r.log().Warn("clean-up failed", "error", classify(err))
		}
	}

	r.c.mu.Lock()
	defer r.c.unlock()
	for _, call := range r.calls {
		call.over = call.over || call.sweep
	}
}
