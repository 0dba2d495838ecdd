package huaweicloud

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// errorBody has the shapes of the gateway, CCE and AS. CCE may send two codes, of which
// the SDK's own errors keep only the vaguer.
type errorBody struct {
	GatewayCode    string `json:"error_code"`
	GatewayMessage string `json:"error_msg"`
	RequestID      string `json:"request_id"`
	CCECode        string `json:"errorCode"`
	CCEMessage     string `json:"errorMessage"`
	Detail         string `json:"message"`
	AS             struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// These two refusals are acted on here, and never reach a caller as they are.
var (
	errUnchanged = errors.New("the size is that already")
	errBatchSize = errors.New("too many instances at once")
)

// kinds go by the code, since the status misleads: AS says nearly everything with
// 400, and CCE says "busy" with 403 and 429.
var kinds = byCode(map[error]string{
	nodegroup.ErrNotFound:    "CCE.01404001 CCE_CM.0003 AS.2007 AS.4005 AS.4006",
	nodegroup.ErrBusy:        "CCE.01429002 CCE.01429003 CCE.01403003 CCE.01403004 CCE.01403005 CCE.01403006 CCE.01403009 AS.0003 AS.0026 AS.2033 AS.2047 AS.4015",
	nodegroup.ErrThrottled:   "APIGW.0308 CCE.02429001",
	nodegroup.ErrOutOfBounds: "AS.2005 AS.2010 AS.2036",
	nodegroup.ErrDenied:      "AS.0031",
	// A batch failed, and nothing says that it failed whole.
	nodegroup.ErrOutcomeUnknown: "AS.4030",
	// The gateway has no such API, as on a sister cloud that runs an older CCE.
	errors.ErrUnsupported: "APIGW.0101",
	errUnchanged:          "AS.2028",
	errBatchSize:          "AS.4026 AS.4043",
})

func byCode[Kind comparable](codes map[Kind]string) map[string]Kind {
	kinds := map[string]Kind{}
	for kind, list := range codes {
		for code := range strings.FieldsSeq(list) {
			kinds[code] = kind
		}
	}
	return kinds
}

func decodeError(reply transport.Reply) (transport.Verdict, error) {
	var body errorBody
	_ = lenient.Unmarshal(reply.Body, &body) // A proxy's errors are not JSON.
	err := &nodegroup.Error{
		Kind:      nodegroup.KindOfStatus(reply.Status),
		Code:      cmp.Or(body.AS.Code, body.CCECode, body.GatewayCode),
		Message:   cmp.Or(body.AS.Message, body.GatewayMessage, body.CCEMessage, fmt.Sprint("HTTP ", reply.Status)),
		RequestID: body.RequestID,
	}
	if body.Detail != "" && body.Detail != err.Message {
		err.Message += " (" + body.Detail + ")"
	}
	kind := cmp.Or(kinds[err.Code], kinds[body.GatewayCode])
	switch shortage := failureOf(err.Code+" "+body.GatewayCode, err.Message).Reason; {
	case errors.Is(kind, nodegroup.ErrThrottled):
		return transport.ByStatus, err
	case kind != nil:
		err.Kind = kind
	case shortage == nodegroup.ReasonQuota:
		err.Kind = nodegroup.ErrQuota
	case shortage == nodegroup.ReasonNoCapacity:
		err.Kind = nodegroup.ErrNoCapacity
	case err.Is(nodegroup.ErrInvalid) && strings.Contains(err.Message, "No scale task needed"):
		err.Kind = errUnchanged
	case err.Is(nodegroup.ErrNotFound):
		// Only Huawei's own word means that a node is gone. This is a wrong URL.
		err.Kind = nodegroup.ErrUnavailable
		fallthrough
	default:
		return transport.ByStatus, err
	}
	return transport.Final, err
}
