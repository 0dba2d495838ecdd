package nodegroup

import (
	"context"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Observer is told what a client does. Its functions may be nil. They must be
// quick and safe for concurrent use.
type Observer struct {
	// Call is called as each method of the client begins, for instance to start a span. The
	// method goes on with the context that it returns, and calls done with its error. A request
	// that several calls share has the context values of one of them.
	Call func(ctx context.Context, call Call) (_ context.Context, done func(error))
	// Attempt is called after each try of an HTTP request.
	Attempt func(transport.Attempt)
	// Failure is called once for each node that fails to come up, and for each
	// scale-up that is refused for stock or quota.
	Failure func(cloud, group string, failure Failure)
	// Write is called for each request that is to change a group, once it has its outcome.
	Write func(cloud, group string, kind WriteKind, outcome WriteOutcome)
	// Group is called with a group's ID and name when it is first seen, and when it is renamed.
	Group func(cloud, group, name string)
}

// WriteKind is what a write does.
type WriteKind string

// The kinds of write. A shrink gives up slots that have no machine.
const (
	WriteGrow   WriteKind = "grow"
	WriteShrink WriteKind = "shrink"
	WriteDelete WriteKind = "delete"
	// WriteDismiss drops failed slots from the journal. It sends nothing, so an [Observer] never sees it.
	WriteDismiss WriteKind = "dismiss"
)

// WriteOutcome is the cloud's answer to a write.
type WriteOutcome string

// The outcomes of a write. An unknown one got no reply, and may have been applied.
const (
	WriteAccepted WriteOutcome = "accepted"
	WriteRefused  WriteOutcome = "refused"
	WriteUnknown  WriteOutcome = "unknown"
)

// Call is one call of a client's method.
type Call struct {
	// Op is as in an [Error], such as "resize". Group is as the caller named it, or empty.
	Cloud, Op, Group string
}

// WithObserver sets the observer.
func WithObserver(observer Observer) Option {
	return func(o *options) error {
		o.transport.Observe, o.observer = observer.Attempt, observer
		return nil
	}
}

// openCall is a call that the observer has been told of.
type openCall struct {
	c         *Client
	op, group string
	done      func(error)
}

func (c *Client) begin(ctx context.Context, op, group string) (context.Context, openCall) {
	call := openCall{c: c, op: op, group: group}
	if c.opts.observer.Call != nil {
		ctx, call.done = c.opts.observer.Call(ctx, Call{Cloud: c.traits.Cloud, Op: op, Group: group})
	}
	return ctx, call
}

// end returns the error as the caller gets it.
func (call openCall) end(err error) error {
	if err = call.c.report(call.op, call.group, err); call.done != nil {
		call.done(err)
	}
	return err
}
