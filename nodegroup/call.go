package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	// writeTimeout bounds a write whose context has no deadline.
	writeTimeout = 2 * time.Minute
	// A group that is not ready for a write is read again after firstPoll, then
	// less and less often.
	firstPoll = 100 * time.Millisecond
	lastPoll  = 2 * time.Second
	// maxConflictDoublings keeps the pause after a conflict at about a second or two.
	maxConflictDoublings = 5
)

// call is one call of Resize or DeleteNodes, or a sweep, in its group's queue. Client.mu
// guards it once it is there.
//
// It leaves the queue in one of three ways:
//
//	wish.Done   the ledger has answered it
//	over        the executor has, with the error in stopped
//	ctx ended   its caller has gone, and is told the last setback
//
// Before that it may be stopped: nothing more is sent for it, but it still waits to learn
// what became of a write that got no reply.
type call struct {
	ctx context.Context
	// group is the name that the caller used.
	group string
	wish  ledger.Wish
	// named has an element for each of the wish's nodes.
	named []namedNode
	// offers, if not nil, are the only ones that its growth may use.
	offers []Offer
	sweep  bool

	// arrived is the tick at which it was queued, and done is closed when it is answered.
	arrived uint64
	done    chan struct{}
	// requests are those of the write that is being sent for it.
	requests []*request
	// lastWrite is the last round that wrote for it, or nil.
	lastWrite *round

	// due is when it wants the next round. While it is resting, after the cloud has put it
	// off, it takes no part in an earlier one.
	due                        time.Time
	resting                    bool
	polls, failures, conflicts int

	// setback is why it is still waiting, and lost the last request that got no reply.
	setback, lost *Error
	// stopped is why nothing more is sent for it. over means that it does not wait any more either.
	stopped *Error
	over    bool
}

func withWriteTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, bounded := ctx.Deadline(); bounded {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, writeTimeout)
}

// newCall returns a call for a context with a deadline.
func newCall(ctx context.Context, group string, verb ledger.Verb, opts WriteOptions) *call {
	deadline, _ := ctx.Deadline()
	return &call{ctx: ctx, group: group, offers: opts.Offers, wish: ledger.Wish{
		Verb: verb, Deadline: deadline, DryRun: opts.DryRun, IgnoreMinimum: opts.IgnoreMinimum, OnlyUnbooted: opts.OnlyNeverBooted, Order: opts.Order,
	}}
}

func (call *call) finished() bool { return call.over || call.wish.Done }

func (call *call) waiting() bool { return !call.finished() && call.ctx.Err() == nil }

// end answers the call with a failure.
func (call *call) end(failure *Error) {
	if !call.finished() {
		call.stopped, call.over = failure, true
	}
}

// stop sends nothing more for the call. It goes on waiting for a write that is unanswered.
func (call *call) stop(failure *Error) {
	call.stopped, call.wish.Stopped = cmp.Or(call.stopped, failure), true
	if !call.wish.Unanswered() {
		call.end(call.stopped)
	}
}

func (call *call) nextPoll() time.Duration {
	call.polls++
	return min(firstPoll<<min(call.polls-1, 5), lastPoll)
}

// schedule sets the next round for a wish that the ledger has told to wait.
func (call *call) schedule(now time.Time) {
	wait := call.wish.Wait
	call.due, call.resting = now, false
	if call.finished() || wait.Reason == "" {
		return
	}
	call.setback = busyUntil(wait.Reason, wait.Until)
	call.due = wait.Until
	if wait.Poll {
		if next := now.Add(call.nextPoll()); !wait.Until.After(now) || next.Before(wait.Until) {
			call.due = next
		}
	}
	if !call.due.Before(call.wish.Deadline) {
		call.end(call.setback)
	}
}

func busyUntil(reason string, until time.Time) *Error {
	busy := Errorf(ErrBusy, "%s", reason)
	if !until.IsZero() {
		busy.RetryAfter = max(0, time.Until(until))
	}
	return busy
}

// mayPass reports whether a request that failed like this is worth another try.
func mayPass(failure *Error) bool {
	return failure.retryable || failure.Is(ErrBusy) || failure.Is(ErrThrottled) || failure.Is(ErrOutcomeUnknown)
}

// backOff has the call rest after a request has failed, or stops it if it has had enough tries.
func (call *call) backOff(failure *Error, policy transport.Policy) {
	pause, again := max(0, time.Until(failure.retryAt)), mayPass(failure)
	switch {
	case errors.Is(failure, transport.ErrStale):
		// The limiter has done the waiting.
		pause = 0
	case failure.Is(ErrBusy) || failure.Is(ErrThrottled):
		if failure.RetryAfter == 0 {
			pause = call.nextPoll()
		}
	default:
		call.failures++
		pause, again = max(pause, policy.Backoff(call.failures)), again && call.failures < policy.WithDefaults().Attempts
	}
	call.setback = failure
	if due := time.Now().Add(pause); again && due.Before(call.wish.Deadline) {
		call.due, call.resting = due, true
	} else {
		call.stop(failure)
	}
}

// overtaken has the call try again after another writer has saved first: at once the first
// time, and then after a random pause, so that many writers do not keep undoing each other.
func (call *call) overtaken(policy transport.Policy) {
	call.setback = errOvertaken
	if call.conflicts++; call.conflicts > 1 {
		call.due = time.Now().Add(policy.Backoff(min(call.conflicts-1, maxConflictDoublings)))
	}
}

// failure returns why the call has ended short of its wish, or nil.
func (call *call) failure(g *groupState) *Error {
	wish := &call.wish
	switch {
	case wish.Done && wish.Refusal.Cause == 0:
		return nil
	case wish.Done && wish.Refusal.Cause != ledger.Stop:
		return g.refusalError(wish.Refusal)
	case call.finished():
		return call.stopped.because(call.ctx.Err())
	}
	return cmp.Or(call.setback, Errorf(ErrUnavailable, "the caller gave up")).because(call.ctx.Err())
}

// unknown returns the error of a call that ends with this failure while a write is unanswered.
func (call *call) unknown(failure *Error) *Error {
	unknown := cmp.Or(call.lost, failure).inDoubt().because(call.ctx.Err())
	unknown.RetryAfter = max(unknown.RetryAfter, failure.RetryAfter)
	return unknown
}

// sentNothing reports whether the request for this machine, or with "" for the size, is
// planned and has not left. It never will once the caller has gone.
func (call *call) sentNothing(machine string) bool {
	for _, r := range call.requests {
		if r.covers(machine) {
			return !r.started
		}
	}
	return false
}

func (g *groupState) refusalError(refusal ledger.Refusal) *Error {
	failure := busyUntil(refusal.Message, refusal.RetryAt)
	switch refusal.Cause {
	case ledger.OutOfBounds:
		failure.Kind = ErrOutOfBounds
	case ledger.WouldRemoveNodes:
		failure.Kind = ErrWouldRemoveNodes
	case ledger.Protected:
		failure.Kind = errors.ErrUnsupported
	case ledger.UnknownSlot:
		failure.Kind = ErrInvalid
	case ledger.CannotGrow:
		switch short := g.reading.Failure.Reason; {
		case g.reading.Misconfigured:
			failure.Kind = ErrInvalid
		case short.isShortage():
			failure.Kind = short.kind()
		}
	default:
	}
	return failure
}
