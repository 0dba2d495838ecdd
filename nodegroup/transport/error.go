package transport

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// ErrStale means that an [Overwrite] had to wait, and so was not sent. The wait
// is over: read again and send the new value.
var ErrStale = errors.New("not sent: the write was delayed, and its value may be stale")

var (
	errNoTurn         = errors.New("not sent: the rate limit allows no request before the deadline")
	errAttemptTimeout = errors.New("no complete reply within the attempt timeout")
	errRedirect       = errors.New("redirects are not followed")
)

// Error is the error of every failed call.
type Error struct {
	Op      string  // the name given to WithOp, or else the method
	Status  int     // 0 if there was no reply
	Verdict Verdict // never ByStatus

	// MaybeApplied reports that some attempt of a write may have taken effect.
	// It holds whatever the Verdict, which is that of the last attempt alone.
	MaybeApplied bool
	// Retryable reports that trying again later can help. If MaybeApplied is
	// set too, read back first.
	Retryable bool
	// RetryAfter is the wait that the cloud or the limiter asks for, or 0.
	RetryAfter time.Duration

	RequestID string // the reply's X-Request-Id
	// Err is the error from Decode, Sign, the gate or the network. If the
	// context ended, it wraps the context's error and the last failure.
	Err error
}

// Error describes the failure in one line.
func (e *Error) Error() string {
	parts := []string{e.Op}
	if e.Status != 0 {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status))))
	}
	if e.Err != nil {
		parts = append(parts, e.Err.Error())
	}
	text := strings.Join(parts, ": ")
	if e.MaybeApplied {
		text += " (may have been applied)"
	}
	return text
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// stoppedBy adds the reason why no further attempt was made.
func (e *Error) stoppedBy(reason error) {
	switch {
	case e.Err == nil:
		e.Err = reason
	case !errors.Is(e.Err, reason):
		e.Err = fmt.Errorf("%w; then %w", e.Err, reason)
	}
}
