package datacrunch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// refusal is an error reply.
type refusal struct {
	status        int
	code, message string
}

func refusalOf(reply transport.Reply) refusal {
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
	return refusal{reply.Status, body.Code, cmp.Or(strings.Join(messages, "; "), body.Error)}
}

func (r refusal) says(phrases ...string) bool { return lenient.Mentions(r.message, phrases...) }

func (r refusal) saysQuota() bool {
	return r.says("quota", "limit exceeded", "limit reached", "insufficient funds", "insufficient balance") && !r.says("rate limit", "too many requests")
}

func (r refusal) as(kind error) *nodegroup.Error {
	return &nodegroup.Error{Kind: kind, Code: r.code, Message: cmp.Or(r.message, fmt.Sprint("HTTP ", r.status))}
}

// kindsByCode hold whatever the status, which is not known for some.
var kindsByCode = map[string]error{
	"invalid_request":  nodegroup.ErrInvalid,
	"forbidden_action": nodegroup.ErrDenied,
	"conflict":         nodegroup.ErrBusy,
	// What is missing is something that the request names, such as an image.
	"not_found": nodegroup.ErrInvalid,
}

func decodeError(reply transport.Reply) (transport.Verdict, error) { return refusalOf(reply).judge() }

// judge is what a refusal means for any request.
func (r refusal) judge() (transport.Verdict, *nodegroup.Error) {
	byStatus := r.as(nodegroup.KindOfStatus(r.status))
	switch {
	case r.code == "rate_limit_exceeded":
		return transport.Throttled, r.as(nodegroup.ErrThrottled)
	case r.code == "insufficient_funds", r.status < 500 && r.saysQuota():
		return transport.Final, r.as(nodegroup.ErrQuota)
	case r.status == http.StatusTooManyRequests:
		return transport.Throttled, byStatus
	case r.status >= 500, r.status == http.StatusUnauthorized:
		return transport.ByStatus, byStatus
	case kindsByCode[r.code] != nil:
		return transport.Final, r.as(kindsByCode[r.code])
	case r.status == http.StatusNotFound:
		return transport.Final, r.as(nodegroup.ErrUnavailable)
	}
	return transport.ByStatus, byStatus
}

// decodeOrderError is for creating an instance, which the cloud itself calls unavailable when
// it has none to sell. A 503 without that code is a gateway's, and may hide one that was made.
func decodeOrderError(reply transport.Reply) (transport.Verdict, error) {
	switch r := refusalOf(reply); {
	case r.code == "service_unavailable" && r.saysQuota():
		return transport.Final, r.as(nodegroup.ErrQuota)
	case r.code == "service_unavailable", r.status < 500 && r.says("not enough resources", "no capacity"):
		return transport.Final, r.as(nodegroup.ErrNoCapacity)
	default:
		return r.judge()
	}
}

func decodeDeleteError(reply transport.Reply) (transport.Verdict, error) {
	return refusalOf(reply).judgeDelete()
}

// judgeDelete is for deleting an instance. The cloud also says not_found of a path that it lacks, and
// of a volume that the request names, and then leaves the instance running.
func (r refusal) judgeDelete() (transport.Verdict, *nodegroup.Error) {
	switch {
	case r.status >= 500:
	case r.says("a discontinued instance", "a deleting instance", "invalid instance id"), r.code == "not_found" && !r.says("volume", "cannot put"):
		return transport.Final, r.as(nodegroup.ErrNotFound)
	case r.says("can't discontinue"):
		return transport.Final, r.as(nodegroup.ErrBusy)
	}
	return r.judge()
}

// decodeScriptError does not quote the reply, which could repeat a join token from the script.
func decodeScriptError(reply transport.Reply) (transport.Verdict, error) {
	verdict, err := refusalOf(reply).judge()
	err.Message = fmt.Sprintf("the cloud did not store the startup script (HTTP %d)", reply.Status)
	return verdict, err
}
