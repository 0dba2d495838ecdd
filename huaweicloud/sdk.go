package huaweicloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/config"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/impl"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"

	"github.com/nodegroupkit/nodegroupkit/internal/pergroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// service runs the generated calls of one of the SDK's clients over our transport.
type service[Client any] struct {
	http              *transport.Client
	endpoint, project string
	newClient         func(*core.HcHttpClient) *Client
}

var errHollow = errors.New("the reply lacks the data that was asked for")

// get makes a call that changes nothing. The SDK takes an empty reply for success, so
// complete says whether the reply has what was asked for.
func get[Client, Request, Reply any](ctx context.Context, s service[Client], op string, call func(*Client, *Request) (*Reply, error), req *Request, complete func(*Reply) bool) (Reply, error) {
	reply, body, err := invoke(transport.WithOp(ctx, op, transport.Read), s, call, req)
	if err == nil && (reply == nil || !complete(reply)) {
		if reply = decodeLeniently[Reply](body); !complete(reply) {
			reply, err = nil, errHollow
		}
	}
	return val(reply), err
}

// write makes a call that changes something.
func write[Client, Request, Reply any](ctx context.Context, s service[Client], op string, replay transport.Replay, call func(*Client, *Request) (*Reply, error), req *Request) error {
	_, body, err := invoke(transport.WithOp(ctx, op, replay), s, call, req)
	switch {
	case errors.Is(err, errUnchanged):
		return nil
	case len(body) > 0 && !json.Valid(body):
		// A proxy's web page is not the cloud's acceptance.
		return errHollow
	}
	return err
}

// invoke makes a call. A reply that the SDK cannot decode is nil, and is no error.
//
// The SDK takes no context, so each call gets a client of its own. It is put together
// without the SDK's builder, which can reach for IAM, a metadata address and the home folder.
func invoke[Client, Request, Reply any](ctx context.Context, s service[Client], call func(*Client, *Request) (*Reply, error), req *Request) (_ *Reply, body []byte, _ error) {
	base, err := url.Parse(s.endpoint)
	if err != nil {
		return nil, nil, err
	}
	send := roundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(ctx)
		req.URL.Path = base.Path + req.URL.Path // The SDK drops an endpoint's own path.
		resp, err := s.http.Do(req)
		if err != nil {
			return nil, err
		}
		pergroup.Answered(ctx)
		body, err = io.ReadAll(resp.Body)
		// The SDK panics on the body null, and picks other decoders by the reply's headers.
		plain := &http.Response{StatusCode: resp.StatusCode}
		if bytes.HasPrefix(body, []byte("{")) {
			plain.Body = io.NopCloser(bytes.NewReader(body))
		}
		return plain, errors.Join(err, resp.Body.Close())
	})
	client := core.NewHcHttpClient(impl.NewDefaultHttpClient(&config.HttpConfig{RoundTripper: send}))
	reply, err := call(s.newClient(client.WithEndpoints([]string{s.endpoint}).WithCredential(unsigned{project: s.project})), req)
	if body != nil {
		return reply, body, nil
	}
	if wrapped, sent := err.(*url.Error); sent { //nolint:errorlint // Only the outermost one is net/http's.
		err = wrapped.Err
	}
	return nil, nil, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (send roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return send(req) }

// unsigned stands in for the SDK's credential, which would sign once, before any wait
// or retry. The transport signs each attempt as it leaves.
type unsigned struct {
	auth.ICredential // Its other method is only for the SDK's builder.
	project          string
}

func (u unsigned) ProcessAuthRequest(_ *impl.DefaultHttpClient, req *request.DefaultHttpRequest) (*request.DefaultHttpRequest, error) {
	for _, id := range req.GetPathParams() {
		// The SDK does not escape an ID, so these would make it the path of something else.
		if strings.Trim(id, ".") == "" || strings.ContainsAny(id, "/{") {
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "the ID %q cannot be part of a URL", id)
		}
	}
	return req.Builder().AddAutoFilledPathParam("project_id", u.project).Build(), nil
}

// val reads a field of the SDK's types, nearly all of which are pointers.
func val[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}

// optional leaves an empty parameter out of a request.
func optional(parameter string) *string {
	if parameter == "" {
		return nil
	}
	return &parameter
}
