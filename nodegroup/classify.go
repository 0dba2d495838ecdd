package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// maxMessage keeps a cloud's error page out of logs.
const maxMessage = 1024

// classify flattens whatever a driver returned into an Error of one kind.
func classify(err error) *Error {
	flat := Error{Err: err}
	inner, typed := errors.AsType[*Error](err)
	if typed {
		if flat = *inner; flat.classified {
			return &flat
		}
		if _, nested := errors.AsType[*Error](flat.Err); nested {
			flat.Err = nil
		}
	}
	flat.classified = true
	status := 0
	if sent, ok := errors.AsType[*transport.Error](err); ok {
		status = sent.Status
		flat.RequestID = cmp.Or(flat.RequestID, sent.RequestID)
		flat.RetryAfter = max(flat.RetryAfter, sent.RetryAfter)
		flat.retryable = sent.Retryable && !sent.MaybeApplied
		if !typed {
			flat.Err = sent
		}
		if sent.MaybeApplied || flat.Is(ErrOutcomeUnknown) {
			flat.Kind, flat.retryable = ErrOutcomeUnknown, false
		} else if sent.Verdict == transport.Throttled || errors.Is(sent, transport.ErrStale) {
			flat.Kind = ErrThrottled
		}
	}
	if flat.Kind == nil {
		flat.Kind = KindOfStatus(status)
	}
	for _, ended := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, ended) && !errors.Is(flat.Err, ended) {
			flat.Err = ended
		}
	}
	flat.retryAt = time.Now().Add(flat.RetryAfter)
	if len(flat.Message) > maxMessage {
		flat.Message = strings.ToValidUTF8(flat.Message[:maxMessage], "") + "…"
	}
	return &flat
}

// classifyWrite is classify for a write, where an error that nobody vouches for
// (an SDK failing to decode a reply, say) may hide a success.
func classifyWrite(err error) *Error {
	if err == nil {
		return nil
	}
	flat := classify(err)
	_, typed := errors.AsType[*Error](err)
	_, sent := errors.AsType[*transport.Error](err)
	if !typed && !sent {
		flat.Kind = ErrOutcomeUnknown
	}
	return flat
}

// report stamps an error on its way to the caller.
func (c *Client) report(op, group string, err error) error {
	if err == nil {
		return nil
	}
	flat := classify(err)
	flat.Cloud, flat.Op, flat.Group = c.traits.Cloud, op, group
	return flat
}

// because returns e with the end of a context as its cause.
func (e *Error) because(cause error) *Error {
	clone := *e
	clone.Err = cmp.Or(cause, e.Err)
	return &clone
}

// inDoubt returns e as the reason why the fate of a write is not known.
func (e *Error) inDoubt() *Error {
	clone := *e
	clone.Kind, clone.retryable = ErrOutcomeUnknown, false
	return &clone
}

// settled returns e as the failure of something that is known not to have happened, even if
// e is the lost reply of another request.
func (e *Error) settled() *Error {
	clone := *e
	if e.Is(ErrOutcomeUnknown) {
		clone.Kind = ErrUnavailable
	}
	return &clone
}
