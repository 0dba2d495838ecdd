package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
)

var plainID = regexp.MustCompile(`^[-\w.:/+=\[\]]{1,128}$`)

// judge returns nil for a complete 2xx reply, and otherwise what went wrong.
func (c *call) judge(req *http.Request, x exchange) *Error {
	if x.resp == nil {
		if x.unsent && isTLSMismatch(x.err) {
			return &Error{Verdict: Final, Err: scrub(x.err, req)}
		}
		return &Error{Verdict: Ambiguous, Retryable: true, MaybeApplied: c.op.writes() && !x.unsent, Err: scrub(x.err, req)}
	}
	class := x.resp.StatusCode / 100
	if class == 2 && x.err == nil {
		return nil
	}

	if len(x.body) > maxRefusalSize {
		x.body = nil
	}
	reply := redactedReply(req, x.resp, x.body)
	failure := &Error{Status: reply.Status, Verdict: Ambiguous}
	// Anything but an ID could repeat a secret from the request's body.
	if id := reply.Header.Get("X-Request-Id"); plainID.MatchString(id) {
		failure.RequestID = id
	}
	switch class {
	case 2:
		failure.Err = fmt.Errorf("reading the reply: %w", scrub(x.err, req))
		failure.Retryable = !errors.Is(x.err, errOversized)
	case 3:
		failure.Err = errRedirect
	default:
		failure.Verdict, failure.Err = c.decode(reply)
		// Half of a refusal may have lost the words that make it a mere conflict.
		cutOff := x.err != nil && !errors.Is(x.err, errOversized)
		failure.Retryable = failure.Verdict != Final || cutOff
		failure.RetryAfter = retryAfter(reply.Header, failure.Err)
	}
	failure.MaybeApplied = c.op.writes() && failure.Verdict == Ambiguous
	return failure
}

func (c *call) decode(reply Reply) (verdict Verdict, err error) {
	if c.Decode != nil {
		verdict, err = c.Decode(reply)
	}
	if verdict == ByStatus {
		verdict = verdictOf(reply.Status)
	}
	return verdict, err
}

// isTLSMismatch reports a handshake that only a change of settings can mend:
// the certificate is not trusted, or the server does not speak TLS.
func isTLSMismatch(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS
}
