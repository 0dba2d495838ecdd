package nodegroup

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	// maxParallelRemoves bounds connections, not the rate: the limiter does that.
	maxParallelRemoves = 64
	// The callers of a long removal hear of the answered requests every progressEvery. In a
	// large group it is progressPerNode for each node, since each time costs a new snapshot.
	progressEvery   = 250 * time.Millisecond
	progressPerNode = 100 * time.Microsecond
	// replyTime is how long a request that has left may go on once its callers have gone.
	replyTime = 30 * time.Second
)

// request is one call of the driver for a write. Client.mu guards it.
type request struct {
	// machines are those of a removal, ordered by ID.
	machines []string
	// calls are those that it is for. It leaves only while all of them wait.
	calls   []*call
	started bool

	reply   ledger.Reply
	receipt Receipt
	failure *Error
}

func (r *request) covers(machine string) bool {
	_, found := slices.BinarySearch(r.machines, machine)
	return found || machine == ""
}

// splitIntoRequests tells each sender which requests are its own. Client.mu is held.
func (r *round) splitIntoRequests() {
	// An earlier copy of a resend has left, and a dismissal takes effect as it is saved.
	r.requests = []*request{{started: r.write.Resends > 0 || r.write.Kind == ledger.Dismiss}}
	byMachine := map[string]*request{}
	for _, subject := range r.write.Machines {
		if last := r.requests[len(r.requests)-1]; r.batchSize > 0 && len(last.machines) == r.batchSize {
			r.requests = append(r.requests, &request{})
		}
		last := r.requests[len(r.requests)-1]
		last.machines, byMachine[subject.ID] = append(last.machines, subject.ID), last
	}
	for _, call := range r.senders {
		if call.wish.Verb != ledger.Delete || r.write.Kind != ledger.Remove {
			for _, req := range r.requests {
				req.add(call)
			}
		}
		for _, d := range call.wish.Nodes {
			if req := byMachine[d.Machine]; req != nil && d.Write == r.write.ID {
				req.add(call)
			}
		}
	}
}

func (r *request) add(call *call) {
	if len(r.calls) == 0 || r.calls[len(r.calls)-1] != call {
		r.calls, call.requests = append(r.calls, call), append(call.requests, r)
	}
}

// send makes the write's requests, and hands the ledger their replies.
func (r *round) send() {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		var requests errgroup.Group
		requests.SetLimit(maxParallelRemoves)
		for _, req := range r.requests {
			requests.Go(func() error { r.sendRequest(req); return nil })
		}
		_ = requests.Wait() // Each request keeps its own result.
	}()
	var progress <-chan time.Time
	if len(r.requests) > 1 {
		ticker := time.NewTicker(max(progressEvery, time.Duration(r.write.From)*progressPerNode))
		defer ticker.Stop()
		progress = ticker.C
	}
	for {
		select {
		case <-progress:
			r.recordProgress()
		case <-answered:
			if len(r.requests) == 1 {
				r.queueing = max(r.queueing, time.Since(r.write.At))
			}
			r.recordResult()
			return
		}
	}
}

func (r *round) sendRequest(req *request) {
	// A caller that leaves after this is told that the outcome is unknown.
	r.c.mu.Lock()
	err := r.gate(req)
	req.started = req.started || err == nil
	r.c.unlock()
	var receipt Receipt
	if err == nil {
		ctx, cancel := r.contextFor(req)
		receipt, err = r.callDriver(ctx, req)
		cancel()
	}
	failure := classifyWrite(err)
	r.logRequest(req, failure)

	r.c.mu.Lock()
	defer r.c.unlock()
	req.receipt, req.failure, req.reply, r.answeredSince = receipt, failure, ledger.Refused, true
	switch gone := failure != nil && failure.Is(ErrNotFound); {
	case failure == nil:
		req.reply = ledger.Taken
	case failure.Is(ErrOutcomeUnknown):
		req.reply = ledger.NoReply
	case gone && len(req.machines) == 1:
		req.reply, req.failure = ledger.AlreadyGoing, nil
	case gone && len(req.machines) > 1:
		// The next reading tells which of them had gone.
		failure.retryable = true
	}
}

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

func (r *round) callDriver(ctx context.Context, req *request) (Receipt, error) {
	switch r.write.Kind {
	case ledger.Grow:
		if grower, can := r.handle.(NodeGrower); can {
			return grower.GrowBeside(ctx, r.write.To-r.write.From, r.stayingNodes())
		}
		return r.handle.Grow(ctx, r.write.To-r.write.From)
	case ledger.Shrink:
		return r.handle.Shrink(ctx, r.write.From-r.write.To)
	case ledger.Remove:
		if remover, can := r.handle.(UnbootedRemover); can && r.write.Unbooted {
			return remover.RemoveUnbooted(ctx, slices.Clone(req.machines))
		}
		return r.handle.Remove(ctx, slices.Clone(req.machines))
	default:
		return Receipt{}, nil
	}
}

// stayingNodes returns the nodes without the machines that an unanswered removal may delete.
func (r *round) stayingNodes() []Node {
	r.c.mu.RLock()
	defer r.c.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(r.nodes), func(node Node) bool { return r.ledger.MayBeRemoved(node.ID) })
}

func (r *round) logRequest(req *request, failure *Error) {
	log := r.c.log.With("op", r.write.Kind, "group", r.id, "write", r.write.ID, "from", r.write.From, "to", r.write.To)
	if len(req.machines) > 0 {
		log = log.With("nodes", req.machines)
	}
	if failure == nil {
		log.Info("write accepted")
		return
	}
	log.Warn("write failed", "error", failure)
	if r.write.Kind == ledger.Grow && (failure.Is(ErrNoCapacity) || failure.Is(ErrQuota)) {
		r.c.observeFailure(r.id, failure.failure())
	}
}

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
	op := &operation{write: r.write.ID, began: time.Now(), log: r.c.log.With("group", r.id)}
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
			setback = failure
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
