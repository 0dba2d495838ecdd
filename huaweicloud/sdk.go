package huaweicloud

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/config"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/impl"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// format allows for fields whose type differs from the SDK's model, as happens between
// regions and sister clouds. AS always sends the required numbers. CCE may leave out a 0.
var format = sdkcall.Format{
	Required:    []string{"total_number", "desire_instance_number", "min_instance_number", "max_instance_number"},
	LooseQuotes: true, LongestList: 5000,
}

// service runs the generated calls of one of the SDK's clients over our transport.
type service[Client any] struct {
	http              *sdkcall.Transport
	endpoint, project string
	newClient         func(*core.HcHttpClient) *Client
}

// get makes a call that changes nothing. complete says whether the reply has what was asked for.
func get[Client, Request, Reply any](ctx context.Context, s service[Client], op string, call func(*Client, *Request) (*Reply, error), req *Request, complete func(*Reply) bool) (Reply, error) {
	return sdkcall.Do(ctx, op, transport.Read, func(ctx context.Context) (*Reply, error) { return call(s.client(ctx), req) }, complete)
}

// write makes a call that changes something. Huawei accepts most with an empty reply.
func write[Client, Request, Reply any](ctx context.Context, s service[Client], op string, replay transport.Replay, call func(*Client, *Request) (*Reply, error), req *Request) error {
	_, err := sdkcall.Do(ctx, op, replay, func(ctx context.Context) (*Reply, error) { return call(s.client(ctx), req) }, func(*Reply) bool { return true })
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// client returns a client for one call, since the SDK takes no context. It is put together
// without the SDK's builder, which can reach for IAM, a metadata address and the home folder.
func (s service[Client]) client(ctx context.Context) *Client {
	send := roundTripper(func(req *http.Request) (*http.Response, error) {
		base, err := url.Parse(s.endpoint)
		if err != nil {
			return nil, err
		}
		req = req.Clone(ctx)
		req.URL.Path = base.Path + req.URL.Path // The SDK drops an endpoint's own path.
		return s.http.RoundTrip(req)
	})
	client := core.NewHcHttpClient(impl.NewDefaultHttpClient(&config.HttpConfig{RoundTripper: send}))
	return s.newClient(client.WithEndpoints([]string{s.endpoint}).WithCredential(unsigned{project: s.project}))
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
func val[T any](field *T) T { return sdkcall.Value(field) }

// optional leaves an empty parameter out of a request.
func optional(parameter string) *string {
	if parameter == "" {
		return nil
	}
	return &parameter
}
