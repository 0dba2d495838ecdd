package nodegroup

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// This file gets the reading that a write is planned on. The journal cannot tell of a writer
// that does not share it, or of a slot that fills, so the reading must be a moment old.

const (
	// quickRead is the longest that a read may take without being suspected of a stall.
	quickRead = time.Second
	// maxTargetAge is the oldest target that is overwritten, however slow the cloud is.
	maxTargetAge = 10 * time.Second
)

// readAfresh reads the group, until it gets a reading that has not been held up.
func (r *round) readAfresh(ctx context.Context) (Reading, ledger.Operation, *Error) {
	ctx = transport.WithPriority(ctx)
	r.c.mu.RLock()
	handle, operation := r.reading.Handle, r.operation
	r.c.mu.RUnlock()
	op := operation.poll(ctx)
	for {
		r.began = r.c.now()
		reading, err := handle.Read(r.timeRequests(ctx))
		fresh := false
		if err = cmp.Or(err, reading.Err); err == nil {
			fresh, err = r.checkFresh(ctx, &reading)
		}
		if err != nil {
			return Reading{}, op, r.failRead(classify(err))
		}
		if fresh {
			return reading, op, nil
		}
	}
}

// timeRequests has targetRead follow the first request that is made with the context. A wait
// at the rate limiter does not age a reply.
func (r *round) timeRequests(ctx context.Context) context.Context {
	r.targetRead.Store(new(time.Now()))
	return transport.WithSending(ctx, sync.OnceFunc(func() { r.targetRead.Store(new(time.Now())) }))
}

func (r *round) targetAge(now time.Time) time.Duration { return now.Sub(*r.targetRead.Load()) }

// checkFresh judges a reading that has just ended. One slow or retried request makes the rest of
// it old. Only a cloud that is always this slow has to be taken as it is, and then the target
// is checked again if the driver can do that quickly.
func (r *round) checkFresh(ctx context.Context, reading *Reading) (bool, error) {
	usual := r.readTook
	r.readTook = r.targetAge(time.Now())
	r.queueing = max(r.queueing/2, time.Since(r.began.time))
	sizer, hasSizer := reading.Handle.(Sizer)
	switch {
	case r.readTook <= quickRead:
		return true, nil
	case r.readTook > 2*usual:
		return false, nil
	case !hasSizer || !r.maySetTarget(reading):
		return true, nil
	}
	target, err := sizer.TargetSize(r.timeRequests(ctx))
	return target == reading.TargetSize && r.targetAge(time.Now()) <= 2*r.readTook, err
}

// maySetTarget reports whether the round may overwrite the target, and not just remove machines.
func (r *round) maySetTarget(reading *Reading) bool {
	r.c.mu.RLock()
	defer r.c.mu.RUnlock()
	hasEmptySlot := reading.TargetSize > len(reading.Machines)
	return hasEmptySlot || slices.ContainsFunc(r.queue.calls, func(call *call) bool { return !call.sweep && call.wish.Verb != ledger.Delete })
}

func (r *round) failRead(failure *Error) *Error {
	if failure.Is(ErrNotFound) {
		r.c.mu.Lock()
		defer r.c.unlock()
		r.drop(r.began)
		r.c.nameGroups()
		// One stray 404 must not hide the group until the next list is due.
		r.c.listEnded = time.Time{}
		r.c.nudge()
	}
	return failure
}
