package transport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

var errResendStopped = errors.New("the server dropped the request without a reply")

// exchange is what came of one round trip.
type exchange struct {
	resp   *http.Response // nil if there was no reply
	body   []byte
	err    error // from sending, or from reading the body
	unsent bool  // the request provably never left
}

// exchange sends req and reads the whole reply within the attempt timeout.
func (c *call) exchange(req *http.Request) exchange {
	timed, cancel := context.WithTimeoutCause(req.Context(), c.Retry.AttemptTimeout, errAttemptTimeout)
	defer cancel()
	ctx, abort := context.WithCancelCause(timed)
	defer abort(nil)

	var dialing, connected, wrote atomic.Bool
	trace := &httptrace.ClientTrace{
		GetConn:      func(string) { dialing.Store(true) },
		WroteHeaders: func() { wrote.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			connected.Store(true)
			// A connection after a write means that net/http is about to
			// resend. HTTP/2 does so for any request without a body, but
			// checks the context first.
			switch {
			case !wrote.Load():
			case c.op.replayable():
				c.Limiter.charge()
			default:
				abort(errResendStopped)
			}
		},
	}
	if !c.op.replayable() && len(c.body) == 0 {
		hideIdempotencyKeys(req.Header)
	}

	var result exchange
	resp, err := c.base.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace))) //nolint:bodyclose // Reading the body closes it.
	if err == nil {
		result.resp = resp
		if resp.Body != nil {
			if total, shared := ctx.Value(sharedLimitKey{}).(*atomic.Int64); shared {
				resp.Body = sharedBody{resp.Body, total}
			}
			result.body, err = readAndClose(resp.Body)
		}
		if tooMany := checkItems(result.body); tooMany != nil {
			result.body, err = nil, tooMany
		}
	} else {
		// A custom transport may not trace, so silence alone proves nothing.
		result.unsent = !connected.Load() && (dialing.Load() || isDialError(err) || isTLSMismatch(err))
	}
	if err != nil && ctx.Err() != nil && req.Context().Err() == nil {
		err = context.Cause(ctx) // our own doing must not look like the caller's deadline
	}
	result.err = err
	return result
}

// hideIdempotencyKeys respells the headers that make HTTP/1 resend a request.
// The server still gets them, but net/http looks only for the canonical form.
func hideIdempotencyKeys(header http.Header) {
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := header[name]; ok {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
}

func isDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}
