package exoscale

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	v3 "github.com/exoscale/egoscale/v3"
	sdkcredentials "github.com/exoscale/egoscale/v3/credentials"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// The lists that a restricted key may be refused, as IAM names them.
const (
	listClusters  = "list-sks-clusters"
	listPools     = "list-instance-pools"
	listInstances = "list-instances"
	getQuota      = "get-quota"
)

// signatureLife is the SDK's own, and allows for a clock that is behind.
const signatureLife = 10 * time.Minute

// noSize is a size that a reply lacks. A quota that lacks its limit gets it too, which means no limit.
const noSize = -1

var format = sdkcall.Format{Required: []string{"size", "limit"}}

// api is the SDK over our transport.
type api struct{ sdk *v3.Client }

func newAPI(config Config, base transport.Config) (*api, error) {
	base.Cloud, base.Limits, base.Decode = cloudName, limits, decodeError
	base.Sign = func(req *http.Request, _ []byte) error {
		key, err := config.APIKey.Reveal(req.Context())
		if err != nil {
			return err
		}
		secret, err := config.APISecret.Reveal(req.Context())
		if err != nil {
			return err
		}
		return v3.SignHTTPRequest(req, key, secret, time.Now().Add(signatureLife))
	}
	client, err := transport.New(base)
	if err != nil {
		return nil, err
	}
	sender := &http.Client{Transport: &sdkcall.Transport{Client: client, Format: format}}
	// The SDK signs once, before any wait, and its signature could expire. So it gets no
	// real key, and each attempt is signed again as it leaves.
	sdk, err := v3.NewClient(sdkcredentials.NewStaticCredentials("unused", "unused"),
		v3.ClientOptWithEndpoint(v3.Endpoint(config.APIEndpoint)), v3.ClientOptWithHTTPClient(sender))
	return &api{sdk}, err
}

// send runs one of the SDK's calls. op is the name that an IAM policy knows it by.
func send[T any](ctx context.Context, op string, replay transport.Replay, call func(context.Context) (*T, error), complete func(*T) bool) (T, error) {
	result, err := sdkcall.Do(ctx, op, replay, call, complete)
	if refusal, typed := errors.AsType[*nodegroup.Error](err); typed && forbidden(err) {
		refusal.Message += " (the API key must be allowed " + op + ")"
	}
	return result, err
}

// inPath escapes an ID, which the SDK would put into a path as it is.
func inPath[ID ~string](id ID) v3.UUID { return v3.UUID(url.PathEscape(string(id))) }

// get reads one resource, and checks that the reply is about it.
func get[T any](ctx context.Context, op string, call func(context.Context, v3.UUID) (*T, error), id v3.UUID, idOf func(*T) v3.UUID) (T, error) {
	return send(ctx, op, transport.Read, func(ctx context.Context) (*T, error) { return call(ctx, inPath(id)) }, func(r *T) bool { return idOf(r) == id })
}

// list reads a list. None is paged.
func list[R, T any](ctx context.Context, op string, call func(context.Context) (*R, error), itemsOf func(*R) []T) ([]T, error) {
	reply, err := send(ctx, op, transport.Read, call, func(r *R) bool { return itemsOf(r) != nil })
	if errors.Is(err, nodegroup.ErrNotFound) {
		err = nodegroup.Errorf(nodegroup.ErrUnavailable, "%s was answered with 404: check the API endpoint", op)
	}
	return itemsOf(&reply), err
}

func (a *api) clusters(ctx context.Context) ([]v3.SKSCluster, error) {
	return list(ctx, listClusters, a.sdk.ListSKSClusters, func(r *v3.ListSKSClustersResponse) []v3.SKSCluster { return r.SKSClusters })
}

func (a *api) pools(ctx context.Context) ([]v3.InstancePool, error) {
	return list(ctx, listPools, a.sdk.ListInstancePools, func(r *v3.ListInstancePoolsResponse) []v3.InstancePool { return r.InstancePools })
}

func (a *api) pool(ctx context.Context, id string) (v3.InstancePool, error) {
	return get(ctx, "get-instance-pool", a.sdk.GetInstancePool, v3.UUID(id), func(p *v3.InstancePool) v3.UUID { return p.ID })
}

// instances lists the members of one pool, or with no ID of all.
func (a *api) instances(ctx context.Context, poolID string) ([]instance, error) {
	filters := []v3.ListInstancesOpt{v3.ListInstancesWithManagerType(v3.ListInstancesManagerTypeInstancePool)}
	if poolID != "" {
		filters = append(filters, v3.ListInstancesWithManagerID(v3.UUID(poolID)))
	}
	call := func(ctx context.Context) (*v3.ListInstancesResponse, error) {
		return a.sdk.ListInstances(ctx, filters...)
	}
	items, err := list(ctx, listInstances, call, func(r *v3.ListInstancesResponse) []v3.ListInstancesResponseInstances { return r.Instances })
	instances := make([]instance, len(items))
	for n, i := range items {
		instances[n] = newInstance(i.ID, i.Name, i.State, i.Manager, i.CreatedAT, i.PublicIP.String(), i.Ipv6Address)
	}
	return instances, err
}

// quota reads the organisation's limit on instances. A negative one is no limit.
func (a *api) quota(ctx context.Context) (v3.Quota, error) {
	call := func(ctx context.Context) (*v3.Quota, error) { return a.sdk.GetQuota(ctx, "instance") }
	quota, err := send(ctx, getQuota, transport.Read, call, func(q *v3.Quota) bool { return q.Resource != "" })
	if err != nil {
		quota.Limit = -1
	}
	if errors.Is(err, nodegroup.ErrNotFound) {
		err = nil
	}
	return quota, err
}
