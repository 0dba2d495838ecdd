package nodegroup

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// This file decides whether a request may still leave, and how long it may go on.

// replyTime is how long a request that has left may go on once its callers have gone.
const replyTime = 30 * time.Second

// contextFor returns the context of a request, with its gate. It ends with the last of its
// callers, unless it has left: to cut it off then would lose the reply, and keep every other
// writer of the group waiting for minutes.
func (r *round) contextFor(req *request) (context.Context, context.CancelFunc) {
	callers, release := whileAnyWaits(req.calls)
	ctx, cancel := context.WithCancel(context.WithoutCancel(callers))
	var left atomic.Bool
	context.AfterFunc(callers, func() {
		if left.Load() {
			_ = sleep(ctx, replyTime) // It ends early if the driver returns.
		}
		cancel()
	})
	gate := func() error {
		err := r.gate(req)
		left.CompareAndSwap(false, err == nil)
		return err
	}
	return transport.WithGate(softDeadline{ctx, callers}, gate), func() { cancel(); release() }
}

// softDeadline is a context that does not end at its deadline. The transport still uses that
// to tell whether a wait is worth beginning.
type softDeadline struct {
	context.Context
	callers context.Context
}

func (s softDeadline) Deadline() (time.Time, bool) { return s.callers.Deadline() }

func (r *round) overwritesTarget() bool {
	return !r.c.traits.Groupless && (r.write.Kind == ledger.Grow || r.write.Kind == ledger.Shrink)
}

// gate is asked just before each request leaves.
func (r *round) gate(req *request) error {
	// The monotonic clock stands still while a laptop sleeps, so the wall clock has a say too.
	for _, now := range [...]time.Time{time.Now(), time.Now().Round(0)} {
		if r.write.Kind != ledger.Dismiss && !r.write.MaySend(now) {
			return Errorf(ErrBusy, "not sent: the request was held up for too long after the group was read")
		}
		if r.overwritesTarget() && r.targetAge(now) > maxTargetAge {
			return Errorf(ErrBusy, "not sent: the cloud was slow to answer, and the target may have changed meanwhile")
		}
	}
	if slices.ContainsFunc(req.calls, func(call *call) bool { return call.ctx.Err() != nil }) {
		return Errorf(ErrBusy, "not sent: a caller that it was for has given up")
	}
	return nil
}
