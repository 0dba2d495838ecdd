package exoscale

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	v3 "github.com/exoscale/egoscale/v3"
	sdkcredentials "github.com/exoscale/egoscale/v3/credentials"

	"github.com/nodegroupkit/nodegroupkit/internal/pergroup"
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
	// The SDK signs once, before any wait, and its signature could expire. So it gets no
	// real key, and each attempt is signed again as it leaves.
	sdk, err := v3.NewClient(sdkcredentials.NewStaticCredentials("unused", "unused"),
		v3.ClientOptWithEndpoint(v3.Endpoint(config.APIEndpoint)), v3.ClientOptWithHTTPClient(sdkcall.HTTPClient(client)))
	return &api{sdk}, err
}

// send runs one of the SDK's calls. op is the name that an IAM policy knows it by.
func send[T any](ctx context.Context, op string, replay transport.Replay, call func(context.Context) (*T, error)) (T, *sdkcall.Reply, error) {
	result, reply, err := sdkcall.Do(ctx, op, replay, call)
	if err == nil {
		pergroup.Answered(ctx)
	} else if refusal, typed := errors.AsType[*nodegroup.Error](err); typed && forbidden(err) {
		refusal.Message += " (the API key must be allowed " + op + ")"
	}
	return result, reply, err
}

// inPath escapes an ID, which the SDK would put into a path as it is.
func inPath[ID ~string](id ID) v3.UUID { return v3.UUID(url.PathEscape(string(id))) }

func hollow(op string) error {
	return nodegroup.Errorf(nodegroup.ErrUnavailable, "the reply to %s lacks the data that was asked for", op)
}

// get reads one resource, and checks that the reply is about it.
func get[T any](ctx context.Context, op string, call func(context.Context, v3.UUID) (*T, error), id v3.UUID, idOf func(T) v3.UUID) (T, *sdkcall.Reply, error) {
	resource, reply, err := send(ctx, op, transport.Read, func(ctx context.Context) (*T, error) { return call(ctx, inPath(id)) })
	if err == nil && idOf(resource) != id {
		err = hollow(op)
	}
	return resource, reply, err
}

// listed checks the reply to a list. None is paged.
func listed[T any](op string, items []T, err error) ([]T, error) {
	switch {
	case errors.Is(err, nodegroup.ErrNotFound):
		err = nodegroup.Errorf(nodegroup.ErrUnavailable, "%s was answered with 404: check the API endpoint", op)
	case err == nil && items == nil:
		err = hollow(op)
	}
	return items, err
}

// noSize stands for a size that a reply lacks.
const noSize = -1

func markIfMissing(size *int64, id v3.UUID, reply *sdkcall.Reply) {
	if *size == 0 && !reply.SaysZero(id.String(), "size") {
		*size = noSize
	}
}

func (a *api) clusters(ctx context.Context) ([]v3.SKSCluster, error) {
	list, reply, err := send(ctx, listClusters, transport.Read, a.sdk.ListSKSClusters)
	for _, cluster := range list.SKSClusters {
		for i := range cluster.Nodepools {
			markIfMissing(&cluster.Nodepools[i].Size, cluster.Nodepools[i].ID, reply)
		}
	}
	return listed(listClusters, list.SKSClusters, err)
}

func (a *api) pools(ctx context.Context) ([]v3.InstancePool, error) {
	list, reply, err := send(ctx, listPools, transport.Read, a.sdk.ListInstancePools)
	for i := range list.InstancePools {
		markIfMissing(&list.InstancePools[i].Size, list.InstancePools[i].ID, reply)
	}
	return listed(listPools, list.InstancePools, err)
}

func (a *api) pool(ctx context.Context, id string) (v3.InstancePool, error) {
	pool, reply, err := get(ctx, "get-instance-pool", a.sdk.GetInstancePool, v3.UUID(id), func(p v3.InstancePool) v3.UUID { return p.ID })
	markIfMissing(&pool.Size, pool.ID, reply)
	return pool, err
}

// instances lists the members of one pool, or with no ID of all.
func (a *api) instances(ctx context.Context, poolID string) ([]instance, error) {
	filters := []v3.ListInstancesOpt{v3.ListInstancesWithManagerType(v3.ListInstancesManagerTypeInstancePool)}
	if poolID != "" {
		filters = append(filters, v3.ListInstancesWithManagerID(v3.UUID(poolID)))
	}
	list, _, err := send(ctx, listInstances, transport.Read, func(ctx context.Context) (*v3.ListInstancesResponse, error) {
		return a.sdk.ListInstances(ctx, filters...)
	})
	items, err := listed(listInstances, list.Instances, err)
	instances := make([]instance, len(items))
	for n, i := range items {
		instances[n] = newInstance(i.ID, i.Name, i.State, i.Manager, i.CreatedAT, i.PublicIP.String(), i.Ipv6Address)
	}
	return instances, err
}

// quota reads the organisation's limit on instances. A negative one is no limit.
func (a *api) quota(ctx context.Context) (v3.Quota, error) {
	quota, reply, err := send(ctx, getQuota, transport.Read, func(ctx context.Context) (*v3.Quota, error) { return a.sdk.GetQuota(ctx, "instance") })
	if quota.Limit == 0 && !reply.SaysZero("", "limit") {
		quota.Limit = -1
	}
	switch {
	case errors.Is(err, nodegroup.ErrNotFound):
		err = nil
	case err == nil && quota.Resource == "":
		err = hollow(getQuota)
	}
	return quota, err
}
