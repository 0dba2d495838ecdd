package nodegroup

import (
	"cmp"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// This file passes the replies to a write on to the ledger and the callers.

// record hands the ledger the replies so far, and credits the senders. Client.mu is held.
func (r *round) record() {
	result := ledger.Result{Reply: r.requests[0].reply, Removed: map[string]ledger.Reply{}}
	for _, req := range r.requests {
		result.Operation = result.Operation || req.receipt.Operation != nil
		for _, id := range req.machines {
			result.Removed[id] = req.reply
		}
		for _, m := range req.receipt.Created {
			result.Created = append(result.Created, ledger.Subject{ID: m.ID, Name: m.Name, ProviderID: m.ProviderID, Aliases: m.Aliases})
		}
	}
	r.ledger, r.written = r.ledger.Record(r.write, result, time.Now()), r.c.now().tick
	r.publish()
	for _, call := range r.senders {
		call.wish = r.ledger.Review(call.wish)
	}
}

// recordProgress lets the callers go whose own requests have been accepted.
func (r *round) recordProgress() {
	r.c.mu.Lock()
	defer r.c.unlock()
	if !r.answeredSince {
		return
	}
	r.answeredSince = false
	r.record()
	// Callers wait for the tidying, since their process may end as they return.
	if _, tidies := r.handle.(Tidier); !tidies {
		r.queue.answer()
	}
}

func (r *round) recordResult() {
	r.c.mu.Lock()
	defer r.c.unlock()
	r.record()
	op := &operation{write: r.write.ID, began: time.Now(), log: r.log()}
	for _, req := range r.requests {
		r.batchSize = cmp.Or(req.receipt.BatchSize, r.batchSize)
		if req.failure == nil && req.receipt.Operation != nil {
			op.requests, r.operation = append(op.requests, req.receipt.Operation), op
		}
	}
	for _, call := range r.senders {
		r.passOnFailures(call)
		call.requests = nil
	}
}

// passOnFailures decides what the failed requests mean for a call that they were for.
func (r *round) passOnFailures(call *call) {
	var setback *Error
	for _, req := range call.requests {
		switch failure := req.failure; {
		case failure == nil:
		case failure.Is(ErrOutcomeUnknown):
			call.lost, setback = failure, cmp.Or(setback, failure)
		case mayPass(failure):
			// The soonest counts: a request far back in the limiter's queue is told to wait for
			// others that may since have dropped out.
			if setback == nil || setback.Is(ErrOutcomeUnknown) || failure.retryAt.Before(setback.retryAt) {
				setback = failure
			}
		case len(req.calls) > 1 && !r.c.traits.Groupless && r.write.Resends == 0 && !failure.Is(ErrDenied):
			// The refusal may be for another caller's part.
			call.wish.Alone = true
		case call.wish.Verb == ledger.Delete:
			call.keep(req, r.write.ID, failure)
		default:
			call.stop(failure)
			r.stopLargerGrowths(failure)
		}
	}
	if call.wish = r.ledger.Review(call.wish); setback != nil && !call.finished() {
		call.backOff(setback, r.c.opts.transport.Retry)
	}
}

// stopLargerGrowths passes a shortage on to the callers whose shared growth was refused, and
// who want at least as many machines as this write did.
func (r *round) stopLargerGrowths(failure *Error) {
	if r.write.Kind != ledger.Grow || !failure.Is(ErrNoCapacity) && !failure.Is(ErrQuota) {
		return
	}
	for _, call := range r.queue.calls {
		if wish := &call.wish; wish.Alone && wish.Verb == ledger.ResizeBy && wish.Size-wish.Moved >= r.write.To-r.write.From {
			call.stop(failure)
		}
	}
}
