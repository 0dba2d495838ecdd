package nodegroup

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

const (
	// maxParallelRemoves bounds connections, not the rate: the limiter does that.
	maxParallelRemoves = 64
	// The callers of a long removal hear of the answered requests every progressEvery. In a
	// large group it is progressPerNode for each node, since each time costs a new snapshot.
	progressEvery   = 250 * time.Millisecond
	progressPerNode = 100 * time.Microsecond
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
	sent := err == nil
	if sent {
		ctx, cancel := r.contextFor(req)
		receipt, err = r.callDriver(ctx, req)
		cancel()
	}
	failure := classifyWrite(err)

	r.c.mu.Lock()
	defer r.c.unlock()
	req.receipt, req.failure, req.reply, r.answeredSince = receipt, failure, ledger.Refused, true
	if r.write.Kind == ledger.Grow {
		r.noteStock(r.offered, receipt, failure)
	}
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
	r.reportRequest(req, sent)
}

func (r *round) callDriver(ctx context.Context, req *request) (Receipt, error) {
	switch r.write.Kind {
	case ledger.Grow:
		if grower, can := r.handle.(NodeGrower); can {
			return grower.GrowBeside(ctx, r.write.To-r.write.From, r.stayingNodes(), r.offered)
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
