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
}

// Call is one call of a client's method.
type Call struct {
	// Op is as in an [Error], such as "resize". Group is as the caller named it, or empty.
	Cloud, Op, Group string
}

// WithObserver sets the observer.
func WithObserver(observer Observer) Option {
	return func(o *options) error {
		o.transport.Observe, o.onFailure, o.onCall = observer.Attempt, observer.Failure, observer.Call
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
	if c.opts.onCall != nil {
		ctx, call.done = c.opts.onCall(ctx, Call{Cloud: c.traits.Cloud, Op: op, Group: group})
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

func (c *Client) observeFailure(group string, failure Failure) {
	c.log.Warn("failed to get a machine", "group", group, "reason", failure.Reason, "code", failure.Code, "message", failure.Message)
	if c.opts.onFailure != nil {
		c.opts.onFailure(c.traits.Cloud, group, failure)
	}
}
