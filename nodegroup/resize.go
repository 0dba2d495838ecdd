package nodegroup

import (
	"cmp"
	"context"
	"slices"
)

// Resize implements [NodeGroupClient]. It waits for a busy group until ctx's
// deadline, or for two minutes if there is none.
func (c *Client) Resize(ctx context.Context, group string, change Change, opts ...WriteOption) (Resized, error) {
	r := &resize{c: c, name: group, change: change, opts: writeOptionsOf(opts)}
	err := r.run(ctx)
	return Resized{From: r.from, To: r.from + r.moved}, c.report("resize", group, err)
}

// resize is one call of Resize.
type resize struct {
	c      *Client
	g      *groupState
	name   string
	change Change
	opts   writeOptions

	// from is the target before this call, and moved what it is known to have changed.
	from, moved int
	doubt       *doubt
	wrote       bool
	// refused ends the call once the doubt is settled.
	refused *Error
}

func (r *resize) run(ctx context.Context) error {
	switch size := r.change.size; {
	case !r.change.absolute && size == 0:
		return Errorf(ErrInvalid, "the change is 0")
	case r.change.absolute && size < 0, size > maxGroupSize, size < -maxGroupSize:
		return Errorf(ErrOutOfBounds, "%d is not a possible size or change", size)
	}
	ctx, cancel := withWriteTimeout(ctx)
	defer cancel()
	g, leave, err := r.c.enter(ctx, r.name)
	if err != nil {
		return err
	}
	defer leave()
	if err := g.turn.take(ctx); err != nil {
		return Errorf(ErrBusy, "another write to the group is under way").because(err)
	}
	defer g.turn.release()
	r.g = g

	failure := r.persist(ctx)
	if !r.opts.dryRun {
		r.c.tidy(ctx, g, r.wrote, false)
	}
	switch {
	case failure == nil:
		return nil
	case r.doubt != nil:
		return r.doubt.cause.inDoubt().because(ctx.Err())
	case r.refused != nil && r.refused.Is(ErrOutcomeUnknown):
		return r.refused.because(ctx.Err())
	}
	return failure
}

// persist reads, plans and writes until the change is made or cannot be.
func (r *resize) persist(ctx context.Context) *Error {
	patience := patience{policy: r.c.opts.transport.Retry}
	for {
		if failure := r.c.reread(ctx, r.g); failure != nil {
			return failure
		}
		r.c.mu.Lock()
		step := r.plan()
		if late := r.g.tooLate(ctx); late != nil && step.write != nil {
			step.write, step.refusal = nil, late
		}
		r.g.pinned = step.write != nil
		r.c.unlock()

		setback := step.wait
		if step.write != nil {
			r.wrote = true
			setback = step.write(ctx)
			r.c.unpin(r.g)
			if setback == nil && !step.last {
				continue
			}
		}
		if setback == nil {
			return step.refusal
		}
		pause, again := patience.after(ctx, setback)
		if !again || r.doubt != nil && r.doubt.hopeless(ctx) {
			return setback.because(ctx.Err())
		}
		if err := sleep(ctx, pause); err != nil {
			return setback.because(err)
		}
	}
}

// step is what to do about a fresh reading. The zero step is success.
type step struct {
	refusal, wait *Error
	write         func(context.Context) *Error
	// last says that the change is complete if the write succeeds.
	last bool
}

func (r *resize) plan() step {
	g := r.g
	if r.doubt != nil {
		if next, settled := r.settleDoubt(); !settled {
			return next
		}
	}
	if r.moved == 0 {
		r.from = g.size()
	}
	delta := r.change.size - r.moved
	if r.change.absolute {
		delta = r.change.size - g.size()
	}
	sure := g.promised.target == nil || g.promised.target.sure
	for _, removal := range g.promised.removed {
		sure = sure && removal.sure
	}
	for _, created := range g.promised.created {
		sure = sure && created.sure
	}
	if delta == 0 && (sure || !r.change.absolute) && (r.wrote || g.refusal(r.name) == nil) && (g.reading.Pending == "" || g.promised.target != nil) {
		return step{}
	}
	if refusal := cmp.Or(r.refused, g.refusal(r.name)); refusal != nil {
		return step{refusal: refusal}
	}
	if reason := g.reading.CannotGrow; delta > 0 && reason != "" {
		kind := ErrBusy
		if short := g.reading.Failure.Reason; short == ReasonNoCapacity || short == ReasonQuota {
			kind = short.kind()
		}
		return step{refusal: Errorf(kind, "%s", reason)}
	}
	if wait := g.unsettled(); wait != nil {
		return step{wait: wait}
	}
	if r.change.absolute && !sure {
		return step{wait: Errorf(ErrBusy, "the size depends on a write whose reply was lost")}
	}
	switch {
	case delta > 0:
		return r.planGrowth(delta)
	case delta < 0:
		return r.planShrink(-delta)
	}
	return step{}
}

func (r *resize) planGrowth(n int) step {
	g := r.g
	if limit := min(g.bounds().max, maxGroupSize); g.size()+n > limit {
		return step{refusal: Errorf(ErrOutOfBounds, "%d is above the maximum of %d", g.size()+n, limit)}
	}
	if r.opts.dryRun {
		r.moved += n
		return step{}
	}
	if g.target+n < g.live {
		// The target may have been read just before another writer raised it.
		return step{wait: Errorf(ErrBusy, "%s", g.surplus())}
	}
	if g.held > 0 && g.readAt.Sub(g.heldSince) < r.c.traits.Lag {
		return step{wait: Errorf(ErrBusy, "the cloud may be about to lower the target for a deleted machine")}
	}
	return step{last: true, write: func(ctx context.Context) *Error { return r.grow(ctx, n) }}
}

func (r *resize) grow(ctx context.Context, n int) *Error {
	from := r.g.reading.TargetSize
	created, failure := r.c.grow(ctx, r.g, n)
	if !r.c.traits.Groupless {
		return r.count(failure, doubt{from: from, delta: n}, n)
	}
	r.c.mu.RLock()
	lost := slices.DeleteFunc(slices.Clone(created), func(c *creation) bool { return c.sure })
	r.c.mu.RUnlock()
	r.moved += len(created) - len(lost)
	if len(lost) == 0 {
		if failure != nil && failure.Is(ErrOutcomeUnknown) {
			// With no name to look for, asking again could buy twice.
			r.refused = failure
		}
		return failure
	}
	if failure != nil && !failure.Is(ErrOutcomeUnknown) && !failure.retryable {
		r.refused = failure
	}
	return r.count(cmp.Or(failure, Errorf(ErrUnavailable, "a reply was lost")).inDoubt(), doubt{created: lost}, 0)
}
