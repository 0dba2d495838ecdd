package transport

import (
	"fmt"
	"net/http"
)

// Reply is a failed reply, with the request's credentials blanked out.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte // empty if it was cut off or oversized
}

// Verdict is what a failure says about the request.
type Verdict int

const (
	// ByStatus leaves the verdict to the status: 401 is Rejected, 429 is
	// Throttled, 408 and any 5xx but 501 are Ambiguous, and the rest are Final.
	ByStatus Verdict = iota
	// Final was not applied, and is not retried.
	Final
	// Rejected was not applied because of its credentials.
	Rejected
	// Throttled was not applied. From a cloud, it pauses and slows the account.
	Throttled
	// Ambiguous got no clear answer. It is retried only if that is safe.
	Ambiguous
)

// String returns the verdict's name in lower case.
func (v Verdict) String() string {
	switch v {
	case ByStatus:
		return "by status"
	case Final:
		return "final"
	case Rejected:
		return "rejected"
	case Throttled:
		return "throttled"
	case Ambiguous:
		return "ambiguous"
	}
	return fmt.Sprintf("verdict %d", int(v))
}

func verdictOf(status int) Verdict {
	switch {
	case status == http.StatusUnauthorized:
		return Rejected
	case status == http.StatusTooManyRequests:
		return Throttled
	case status == http.StatusRequestTimeout, status >= 500 && status != http.StatusNotImplemented:
		return Ambiguous
	}
	return Final
}
