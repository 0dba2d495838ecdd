package exoscale

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/pergroup"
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

// api sends requests with the SDK's signer and request types. It leaves out the
// SDK's generated calls: they sign before any wait, take an empty reply for a
// result and a missing size for 0, and fail a whole list over one unused field.
type api struct {
	client   *transport.Client
	endpoint string
}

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
	return &api{client: client, endpoint: config.APIEndpoint}, err
}

// do sends one request. op is the name that an IAM policy knows it by.
func (a *api) do(ctx context.Context, op string, replay transport.Replay, path string, body []byte) ([]byte, error) {
	method := http.MethodPut
	if replay == transport.Read {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(transport.WithOp(ctx, op, replay), method, a.endpoint+path, bytes.NewReader(body))
	if err != nil {
		return nil, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Err: err}
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	reply, err := a.client.Do(req)
	if err != nil {
		if refusal, typed := errors.AsType[*nodegroup.Error](err); typed && forbidden(err) {
			refusal.Message += " (the API key must be allowed " + op + ")"
		}
		return nil, err
	}
	pergroup.Answered(ctx)
	defer reply.Body.Close() //nolint:errcheck // It is in memory.
	return io.ReadAll(reply.Body)
}

func hollow(op string) error {
	return nodegroup.Errorf(nodegroup.ErrUnavailable, "the reply to %s lacks the data that was asked for", op)
}

// ref is how one resource names another, and the start of every resource.
type ref struct {
	ID string `json:"id"`
}

func (r ref) id() string { return r.ID }

// get reads one resource of a collection.
func get[T interface{ id() string }](ctx context.Context, a *api, collection, id string) (T, error) {
	var resource T
	op := "get-" + collection
	body, err := a.do(ctx, op, transport.Read, "/"+collection+"/"+url.PathEscape(id), nil)
	if err == nil && (lenient.Unmarshal(body, &resource) != nil || resource.id() != id) {
		err = hollow(op)
	}
	return resource, err
}

// lists has a field for each list. None is paged.
type lists struct {
	Clusters  []cluster  `json:"sks-clusters"`
	Pools     []pool     `json:"instance-pools"`
	Instances []instance `json:"instances"`
}

// list reads a list into reply, and checks that items, its field there, was sent.
func list[T any](ctx context.Context, a *api, op, path string, reply *lists, items *[]T) ([]T, error) {
	body, err := a.do(ctx, op, transport.Read, path, nil)
	switch {
	case errors.Is(err, nodegroup.ErrNotFound):
		return nil, nodegroup.Errorf(nodegroup.ErrUnavailable, "%s was answered with 404: check the API endpoint", op)
	case err != nil:
		return nil, err
	case lenient.Unmarshal(body, reply) != nil || *items == nil:
		return nil, hollow(op)
	}
	return *items, nil
}

func (a *api) clusters(ctx context.Context) ([]cluster, error) {
	var reply lists
	return list(ctx, a, listClusters, "/sks-cluster", &reply, &reply.Clusters)
}

func (a *api) pools(ctx context.Context) ([]pool, error) {
	var reply lists
	return list(ctx, a, listPools, "/instance-pool", &reply, &reply.Pools)
}

// instances lists the members of one pool, or with no ID of all.
func (a *api) instances(ctx context.Context, poolID string) ([]instance, error) {
	query := url.Values{"manager-type": {string(v3.ManagerTypeInstancePool)}}
	if poolID != "" {
		query.Set("manager-id", poolID)
	}
	var reply lists
	return list(ctx, a, listInstances, "/instance?"+query.Encode(), &reply, &reply.Instances)
}

// quota is the organisation's limit on instances. A negative one is no limit.
type quota struct {
	Limit int `json:"limit"`
	Usage int `json:"usage"`
}

func (a *api) quota(ctx context.Context) (quota, error) {
	reply := quota{Limit: -1}
	body, err := a.do(ctx, getQuota, transport.Read, "/quota/instance", nil)
	if errors.Is(err, nodegroup.ErrNotFound) {
		return reply, nil
	}
	if err == nil && json.Unmarshal(body, &reply) != nil {
		err = hollow(getQuota)
	}
	return reply, err
}
