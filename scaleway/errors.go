package scaleway

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type errorBody struct {
	Type         string `json:"type"`
	Message      string `json:"message"`
	Resource     string `json:"resource"`
	CurrentState string `json:"current_state"`
	HelpMessage  string `json:"help_message"`
	Details      []struct {
		Action       string `json:"action"`
		Resource     string `json:"resource"`
		ArgumentName string `json:"argument_name"`
		HelpMessage  string `json:"help_message"`
		Quota        *int   `json:"quota"`
	} `json:"details"`
}

// kinds go by the error's type, since the status of some is not known.
var kinds = map[string]error{
	"not_found":           nodegroup.ErrNotFound,
	"invalid_arguments":   nodegroup.ErrInvalid,
	"precondition_failed": nodegroup.ErrInvalid,
	"permissions_denied":  nodegroup.ErrDenied,
	"locked":              nodegroup.ErrDenied,
	"transient_state":     nodegroup.ErrBusy,
	"quotas_exceeded":     nodegroup.ErrQuota,
	"out_of_stock":        nodegroup.ErrNoCapacity,
}

// vagueTypes do not say why a request was refused, so their words may tell of a shortage.
var vagueTypes = []string{"invalid_request_error", "invalid_arguments", "precondition_failed"}

var wording = lenient.Wording{Quota: []string{"quota"}, NoCapacity: []string{"stock", "capacity", "shortage", "no free ip address"}}

var shortages = map[nodegroup.Reason]error{nodegroup.ReasonQuota: nodegroup.ErrQuota, nodegroup.ReasonNoCapacity: nodegroup.ErrNoCapacity}

func decodeError(reply transport.Reply) (transport.Verdict, error) {
	var body errorBody
	_ = lenient.Unmarshal(reply.Body, &body) // A 429 has no body, and the gateway's are not JSON.
	words := []string{body.Resource, body.CurrentState, body.HelpMessage}
	for _, detail := range body.Details {
		words = append(words, detail.Action, detail.Resource, detail.ArgumentName, detail.HelpMessage)
		if detail.Quota != nil {
			words = append(words, fmt.Sprint("limit ", *detail.Quota))
		}
	}
	err := &nodegroup.Error{Kind: nodegroup.KindOfStatus(reply.Status), Code: body.Type, Message: cmp.Or(body.Message, fmt.Sprint("HTTP ", reply.Status))}
	if detail := strings.Join(strings.Fields(strings.Join(words, " ")), " "); detail != "" {
		err.Message += " (" + detail + ")"
	}
	kind := kinds[body.Type]
	// Without a type, a 5xx may be a gateway's, and a 429 is about the rate of requests.
	if slices.Contains(vagueTypes, body.Type) || body.Type == "" && reply.Status < 500 && reply.Status != http.StatusTooManyRequests {
		kind = cmp.Or(shortages[wording.Reason(err.Message)], kind)
	}
	if kind != nil {
		err.Kind = kind
		return transport.Final, err
	}
	if err.Is(nodegroup.ErrNotFound) {
		// Only Scaleway's own word means that a node is gone. This is a wrong URL.
		err.Kind = nodegroup.ErrUnavailable
	}
	return transport.ByStatus, err
}

// failureOf classes the free text of a failed node or pool.
func failureOf(code, message string) nodegroup.Failure {
	return nodegroup.Failure{Reason: wording.Reason(message), Code: code, Message: message}
}
