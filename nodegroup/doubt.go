package nodegroup

import (
	"context"
	"slices"
	"time"
)

// readBack is how long a caller is kept waiting for a lost write to show when
// its deadline cannot outlast the cloud's lag anyway.
const readBack = 15 * time.Second

// doubt is a write whose reply was lost.
type doubt struct {
	cause *Error
	// since is when that was. From until on, a reading proves it unapplied.
	since, until time.Time
	// One of these says what was asked: a move of the cloud's target, new
	// machines, or removals.
	from, delta int
	created     []*creation
	removed     []*entry
}

func (d *doubt) hopeless(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return d.until.After(deadline) && time.Since(d.since) > readBack
}

// count books a write that moves the target by delta, or the doubt about it.
func (r *resize) count(failure *Error, ifLost doubt, delta int) *Error {
	if failure == nil {
		r.moved, r.doubt = r.moved+delta, nil
	} else if failure.Is(ErrOutcomeUnknown) {
		ifLost.cause, ifLost.since, ifLost.until = failure, time.Now(), time.Now().Add(r.c.traits.Lag)
		r.doubt = &ifLost
	}
	return failure
}

// settleDoubt holds the reading against the write whose reply was lost.
func (r *resize) settleDoubt() (next step, settled bool) {
	g, d := r.g, r.doubt
	d.created = slices.DeleteFunc(d.created, func(created *creation) bool {
		if created.sure {
			r.moved++
		}
		return created.sure
	})
	d.removed = slices.DeleteFunc(d.removed, func(e *entry) bool {
		went := g.byID[e.ID] != e || e.State == StateDeleting
		if went {
			r.moved--
		}
		return went
	})
	target := g.reading.TargetSize
	if d.delta != 0 && target == d.from+d.delta {
		r.moved, d.delta = r.moved+d.delta, 0
	}
	lapsed := !g.readAt.Before(d.until) && g.reading.Pending == ""
	switch {
	case d.delta == 0 && len(d.created)+len(d.removed) == 0:
	case d.delta > 0 && target == d.from && g.reading.Pending == "" && g.refusal(r.name) == nil && r.refused == nil:
		// The same number twice is the same change, so there is no need to wait.
		return step{last: true, write: func(ctx context.Context) *Error { return r.growAgain(ctx, d.delta) }}, false
	case !lapsed:
		return step{wait: Errorf(ErrBusy, "reading back a write whose reply was lost")}, false
	case d.delta != 0 && target != d.from && !r.change.absolute:
		// Another writer has changed the target, on top of our write or not.
		return step{refusal: d.cause}, false
	}
	r.doubt = nil
	return step{}, true
}

func (r *resize) growAgain(ctx context.Context, n int) *Error {
	first := r.doubt.until
	failure := r.grow(ctx, n)
	if mayHaveApplied(failure) {
		r.c.mu.Lock()
		defer r.c.unlock()
		if r.g.promised.straggler = first; r.doubt != nil {
			r.g.promised.straggler = r.doubt.until
		}
	} else if !failure.retryable && !failure.Is(ErrBusy) && !failure.Is(ErrThrottled) {
		// The first write may yet show.
		r.refused = failure
		return failure.inDoubt()
	}
	return failure
}
