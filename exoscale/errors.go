package exoscale

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// errorBody has the fields of all of Exoscale's error shapes. None has a code.
type errorBody struct {
	Message string `json:"message"`
	Error   string `json:"error"`
	Title   string `json:"title"`
	Detail  string `json:"detail"`
	Errors  []struct {
		Message string `json:"message"`
		Detail  string `json:"detail"`
	} `json:"errors"`
	RetryAfter float64 `json:"retry_after"`
}

func (b *errorBody) text() string {
	text := cmp.Or(b.Message, b.Error, b.Title)
	details := []string{b.Detail}
	for _, entry := range b.Errors {
		details = append(details, entry.Message, entry.Detail)
	}
	for _, detail := range details {
		if !strings.Contains(text, detail) {
			text += ": " + detail
		}
	}
	return strings.Join(strings.Fields(strings.TrimPrefix(text, ": ")), " ")
}

// throttled is a 429, which may have its delay in the body.
type throttled struct {
	error
	seconds float64
}

func (t throttled) Unwrap() error { return t.error }

func (t throttled) RetryDelay() time.Duration {
	return time.Duration(min(max(t.seconds, 0), time.Hour.Seconds()) * float64(time.Second))
}

func decodeError(reply transport.Reply) (transport.Verdict, error) {
	var body errorBody
	_ = lenient.Unmarshal(reply.Body, &body) // A gateway's errors are not JSON.
	text := body.text()
	err := &nodegroup.Error{Kind: nodegroup.KindOfStatus(reply.Status), Message: cmp.Or(text, fmt.Sprint("HTTP ", reply.Status))}
	switch {
	case overQuota.MatchString(text) && reply.Status != http.StatusBadGateway && reply.Status != http.StatusGatewayTimeout:
		// Its status is not known. Only a gateway's leaves in doubt what the API did.
		err.Kind = nodegroup.ErrQuota
		return transport.Final, err
	case reply.Status == http.StatusTooManyRequests:
		return transport.ByStatus, throttled{err, body.RetryAfter}
	case err.Is(nodegroup.ErrNotFound) && text == "":
		// Only Exoscale's own word means that something is gone. This is a wrong URL.
		err.Kind = nodegroup.ErrUnavailable
	case err.Is(nodegroup.ErrNotFound), err.Is(nodegroup.ErrUnavailable), lenient.Mentions(text, "role policy"):
	case err.Is(nodegroup.ErrDenied) && lenient.Mentions(text, "invalid key", "signature"):
		// The second try reads the credentials again, in case they were rotating.
		return transport.Rejected, err
	case lenient.Mentions(text, "already being updated"):
		err.Kind = nodegroup.ErrBusy
	default:
		err.Kind = cmp.Or(shortages[reasonOf(text)], err.Kind)
	}
	return transport.ByStatus, err
}

// forbidden reports whether a valid key was refused this one operation.
func forbidden(err error) bool {
	sent, ok := errors.AsType[*transport.Error](err)
	return ok && sent.Verdict == transport.Final && errors.Is(err, nodegroup.ErrDenied)
}

var shortages = map[nodegroup.Reason]error{
	nodegroup.ReasonQuota:      nodegroup.ErrQuota,
	nodegroup.ReasonNoCapacity: nodegroup.ErrNoCapacity,
}

// overQuota is how Exoscale says that a quota is used up, and how CloudStack did, on which
// its first API was built.
var overQuota = regexp.MustCompile(`(?i)(usage of resource|maximum number of resources) .* exceeded`)

// reasonOf classes the code or the free text of a failure.
var reasonOf = lenient.Wording{
	Quota:      []string{"quota", "usage of resource", "maximum number of resources", "resource limit", "resourcelimit"},
	NoCapacity: []string{"capacity", "out of stock", "unable to create a deployment"},
}.Reason
