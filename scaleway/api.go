package scaleway

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const pageSize = 100

// api sends requests through the SDK's client. It leaves out the SDK's generated
// calls: they follow each request with one for /metadata that ignores the context,
// take an empty reply for a result, and fail a whole list over one unused field.
type api struct {
	sdk     *scw.Client
	cluster string
	// k8s is the path of the region's Kubernetes API.
	k8s string
}

func newAPI(config Config, base transport.Config) (*api, error) {
	base.Cloud, base.Limits, base.Decode = cloudName, limits, decodeError
	base.Sign = func(req *http.Request, _ []byte) error {
		key, err := config.SecretKey.Reveal(req.Context())
		req.Header.Set("X-Auth-Token", key)
		return err
	}
	client, err := transport.New(base)
	if err != nil {
		return nil, err
	}
	// The SDK never sees the key: it would keep it for good, and can print it.
	sdk, err := scw.NewClient(scw.WithHTTPClient(client), scw.WithAPIURL(config.APIURL), scw.WithoutAuth())
	return &api{sdk: sdk, cluster: config.ClusterID, k8s: "/k8s/v1/regions/" + config.Region}, err
}

// reply is a body that can tell whether it is the one that was asked for.
type reply interface{ complete() bool }

var errHollow = errors.New("the reply lacks the data that was asked for")

func (a *api) do(ctx context.Context, op string, replay transport.Replay, req *scw.ScalewayRequest, into reply) error {
	if err := a.sdk.Do(req, into, scw.WithContext(transport.WithOp(ctx, op, replay))); err != nil {
		return err
	}
	if !into.complete() {
		return errHollow
	}
	return nil
}

func (a *api) get(ctx context.Context, op, path string, query url.Values, into reply) error {
	return a.do(ctx, op, transport.Read, &scw.ScalewayRequest{Method: http.MethodGet, Path: path, Query: query}, into)
}

// onPage adds a page, counted from 0, to a query.
func onPage(page, size int, query url.Values) url.Values {
	query.Set("page", strconv.Itoa(page+1))
	query.Set("page_size", strconv.Itoa(size))
	return query
}

// newestFirst puts new items on the first page, where they cost no further requests.
func newestFirst() url.Values { return url.Values{"order_by": {"created_at_desc"}} }
