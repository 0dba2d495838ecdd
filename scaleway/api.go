package scaleway

import (
	"context"
	"net/http"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	catalog "github.com/scaleway/scaleway-sdk-go/api/product_catalog/v2alpha1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const pageSize = 100

var format = sdkcall.Format{Required: []string{"size", "total_count"}, LongestList: 10 * pageSize}

// api is the SDK over our transport, for one cluster.
type api struct {
	k8s      *k8s.API
	instance *instance.API
	catalog  *catalog.PublicCatalogAPI
	cluster  string
	region   scw.Region
}

// doer hides the http.Client, whose traffic the SDK would print if SCW_DEBUG is set.
type doer struct{ *http.Client }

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
	sender := doer{&http.Client{Transport: &sdkcall.Transport{Client: client, Format: format}}}
	// The SDK never sees the key: it would keep it for good, and can print it.
	sdk, err := scw.NewClient(scw.WithHTTPClient(sender), scw.WithAPIURL(config.APIURL), scw.WithoutAuth())
	return &api{k8s.NewAPI(sdk), instance.NewAPI(sdk), catalog.NewPublicCatalogAPI(sdk), config.ClusterID, scw.Region(config.Region)}, err
}

// send runs one of the SDK's calls. complete says whether the reply has what was asked for.
func send[R, T any](ctx context.Context, op string, replay transport.Replay, call func(*R, ...scw.RequestOption) (*T, error), request *R, complete func(*T) bool) (T, error) {
	return sdkcall.Do(ctx, op, replay, func(ctx context.Context) (*T, error) { return call(request, scw.WithContext(ctx)) }, complete)
}

// isPage requires the total, without which a first page would pass for the whole list.
func isPage[T any](items []*T, total uint64) bool {
	return items != nil && sdkcall.Count(total) >= min(len(items), 1)
}

// values makes an empty item of a null one, which still counts towards the total.
func values[T any](sent []*T) []T {
	items := make([]T, len(sent))
	for i, item := range sent {
		items[i] = sdkcall.Value(item)
	}
	return items
}
