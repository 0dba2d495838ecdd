package datacrunch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// kindsByCode hold whatever the status, which is not known for some.
var kindsByCode = map[string]error{
	"invalid_request":    nodegroup.ErrInvalid,
	"insufficient_funds": nodegroup.ErrQuota,
	"forbidden_action":   nodegroup.ErrDenied,
	"conflict":           nodegroup.ErrBusy,
	// Only the messages in errorOf mean that an instance is gone.
	"not_found": nodegroup.ErrInvalid,
}

func decodeError(reply transport.Reply) (transport.Verdict, error) {
	var body struct {
		Code, Error string
		// Message is a string, or a list of them.
		Message json.RawMessage
	}
	_ = lenient.Unmarshal(reply.Body, &body) // A gateway's page is not JSON, and not worth quoting.
	messages := []string{""}
	if json.Unmarshal(body.Message, &messages[0]) != nil {
		_ = json.Unmarshal(body.Message, &messages) // Any other shape says nothing.
	}
	return errorOf(reply.Status, body.Code, cmp.Or(strings.Join(messages, "; "), body.Error))
}

func errorOf(status int, code, message string) (transport.Verdict, error) {
	err := &nodegroup.Error{Kind: nodegroup.KindOfStatus(status), Code: code, Message: cmp.Or(message, fmt.Sprint("HTTP ", status))}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(message), phrase) })
	}
	switch {
	case status == http.StatusTooManyRequests, code == "rate_limit_exceeded":
		err.Kind = nodegroup.ErrThrottled
		return transport.Throttled, err
	case says("not enough resources", "no capacity") && (code == "service_unavailable" || status < 500):
		// Any other 503 may hide an instance that was made.
		err.Kind = nodegroup.ErrNoCapacity
	case status >= 500, status == http.StatusUnauthorized:
		return transport.ByStatus, err
	case says("a discontinued instance", "a deleting instance", "invalid instance id"):
		err.Kind = nodegroup.ErrNotFound
	case says("can't discontinue"):
		err.Kind = nodegroup.ErrBusy
	case says("quota", "limit exceeded"):
		err.Kind = nodegroup.ErrQuota
	case kindsByCode[code] != nil:
		err.Kind = kindsByCode[code]
	case status == http.StatusNotFound:
		err.Kind = nodegroup.ErrUnavailable
	default:
		return transport.ByStatus, err
	}
	return transport.Final, err
}
