package rancher

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// conflictCode is Kubernetes' reason for a failed precondition.
const conflictCode = "Conflict"

// status is a Kubernetes Status. Rancher's own errors share its message.
type status struct {
	Message string `json:"message"`
	Reason  string `json:"reason"`
	Details struct {
		Name   string            `json:"name"`
		Causes []json.RawMessage `json:"causes"`
	} `json:"details"`
}

func decodeError(reply transport.Reply) (transport.Verdict, error) {
	var body status
	_ = lenient.Unmarshal(reply.Body, &body) // A 429, and much of Rancher's own, is plain text.
	err := &nodegroup.Error{Kind: nodegroup.KindOfStatus(reply.Status), Code: body.Reason, Message: cmp.Or(body.Message, fmt.Sprint("HTTP ", reply.Status))}
	switch reply.Status {
	case http.StatusUnprocessableEntity:
		// A failed test in a JSON patch is the one 422 that has no cause or author.
		if body.Reason == "Invalid" && len(body.Details.Causes) == 0 && !strings.Contains(body.Message, "admission webhook") {
			err = errChanged()
		}
	case http.StatusNotFound:
		if body.Reason != "NotFound" || body.Details.Name == "" {
			err.Kind, err.Message = nodegroup.ErrUnavailable, "the server has no such API: check url and clusterAPIVersion"
		}
	case http.StatusGone:
		err.Kind = nodegroup.ErrUnavailable
	case http.StatusUnauthorized:
		err.Message += ": the token is wrong, has expired, or is scoped to a cluster"
	}
	return transport.ByStatus, err
}

func explainUntrusted(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return &nodegroup.Error{Kind: nodegroup.ErrInvalid, Message: "set caFile (or RANCHER_CA_FILE) to the CA of Rancher's certificate", Err: err}
	}
	return err
}

func statusOf(err error) int {
	if sent, ok := errors.AsType[*transport.Error](err); ok {
		return sent.Status
	}
	return 0
}

// mayHaveApplied is true for a success too.
func mayHaveApplied(err error) bool {
	sent, ok := errors.AsType[*transport.Error](err)
	return err == nil || ok && sent.MaybeApplied || errors.Is(err, nodegroup.ErrOutcomeUnknown)
}

// sizeUnchanged takes the doubt out of the failure of a write that only prepares a
// change of quantity: whatever became of it, that change was not sent.
func sizeUnchanged(err error) error {
	if sent, ok := errors.AsType[*transport.Error](err); ok {
		sent.MaybeApplied = false
	}
	return err
}

func busy(format string, args ...any) error {
	return nodegroup.Errorf(nodegroup.ErrBusy, format, args...)
}

// forbidden reports a request that the role does not allow.
func forbidden(err error) bool { return statusOf(err) == http.StatusForbidden }
