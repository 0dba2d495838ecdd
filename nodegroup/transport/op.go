package transport

import (
	"context"
	"net/http"
)

// Replay says whether an operation may be sent more than once. The zero value
// means Read for GET and HEAD, and Once for any other method.
type Replay int

const (
	// Read changes nothing and is retried freely.
	Read Replay = iota + 1
	// Idempotent is a write that may be replayed.
	Idempotent
	// Once is a write that is resent only if it was provably unsent or refused.
	Once
	// Overwrite is an absolute write computed from a read made just before,
	// such as "set the size to 5". Sent late or twice it would undo newer
	// changes, so it is never resent and skips the limiter's queue. If it has
	// to wait all the same, it waits and then fails with [ErrStale].
	Overwrite
)

type (
	opKey       struct{}
	priorityKey struct{}
	pollingKey  struct{}
	gateKey     struct{}
	queueingKey struct{}
	sendingKey  struct{}
)

// WithOp declares what the requests made with ctx do. The name labels logs,
// errors and metrics, so it should be a short constant such as "list pools".
func WithOp(ctx context.Context, name string, replay Replay) context.Context {
	return context.WithValue(ctx, opKey{}, operation{name: name, replay: replay})
}

// WithPriority marks reads that precede a write. They go ahead of other reads
// in the limiter's queue, as writes do.
func WithPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, true)
}

// WithPolling marks reads that only look for a change. Together they get at most a
// quarter of the limiter's rate and burst.
func WithPolling(ctx context.Context) context.Context {
	return context.WithValue(ctx, pollingKey{}, true)
}

// IsPolling reports whether ctx has [WithPolling], so that no write waits for the read.
func IsPolling(ctx context.Context) bool {
	polling, _ := ctx.Value(pollingKey{}).(bool)
	return polling
}

// WithGate has each attempt of a write ask gate before it is sent. An error
// ends the call. Gate is asked after the limiter wait and again after signing,
// and must not block. A nil gate removes an earlier one.
func WithGate(ctx context.Context, gate func() error) context.Context {
	return context.WithValue(ctx, gateKey{}, gate)
}

// Queued is a request on its way out. Nothing in it may be changed.
type Queued struct {
	Request *http.Request
	Body    []byte
	// Priority says that it has [WithPriority].
	Priority bool
}

// WithQueueing has queueing called wherever concurrent requests compete: before an
// attempt joins a queue of the limiter, and after it is signed. It may block, to set
// their order.
func WithQueueing(ctx context.Context, queueing func(Queued)) context.Context {
	return context.WithValue(ctx, queueingKey{}, queueing)
}

// WithSending has sending called as each attempt leaves, after any wait for the
// limiter. It tells how old a reply can be. Sending must not block.
func WithSending(ctx context.Context, sending func()) context.Context {
	return context.WithValue(ctx, sendingKey{}, sending)
}

// operation is what the caller declared about a request.
type operation struct {
	name     string
	replay   Replay
	priority bool
	polling  bool
	gate     func() error
	// announce calls the function of [WithQueueing].
	announce func()
}

func operationOf(req *http.Request, body []byte) operation {
	ctx := req.Context()
	op, _ := ctx.Value(opKey{}).(operation)
	op.priority, _ = ctx.Value(priorityKey{}).(bool)
	op.polling = IsPolling(ctx)
	op.gate, _ = ctx.Value(gateKey{}).(func() error)
	op.announce = func() {}
	if queueing, ok := ctx.Value(queueingKey{}).(func(Queued)); ok {
		op.announce = func() { queueing(Queued{req, body, op.priority}) }
	}

	method := req.Method
	if method == "" {
		method = http.MethodGet
	}
	if op.name == "" {
		op.name = method
	}
	if op.replay == 0 {
		op.replay = Once
		if method == http.MethodGet || method == http.MethodHead {
			op.replay = Read
		}
	}
	return op
}

func (op operation) writes() bool { return op.replay != Read }

func (op operation) replayable() bool { return op.replay == Read || op.replay == Idempotent }

func (op operation) askGate() *Error {
	if op.gate == nil || !op.writes() {
		return nil
	}
	if err := op.gate(); err != nil {
		return &Error{Verdict: Final, Err: err}
	}
	return nil
}
