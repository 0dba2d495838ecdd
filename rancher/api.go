package rancher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const clusterAPI = "/apis/cluster.x-k8s.io"

// knownVersions are the versions of Cluster API that discovery accepts, best first.
var knownVersions = []string{"v1beta2", "v1beta1"}

// api is the Kubernetes API of Rancher's own cluster.
type api struct {
	client *transport.Client
	config Config
	// discovered is Cluster API's version, once known.
	discovered atomic.Pointer[string]
	// These say that the role has the verb update, and not patch.
	updatesClusters, updatesMachines atomic.Bool
}

func newAPI(config Config, base transport.Config) (_ *api, err error) {
	base.Cloud, base.Limits, base.Decode = cloudName, limits, decodeError
	base.Sign = func(req *http.Request, _ []byte) error {
		token, err := config.Token.Reveal(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
		return err
	}
	if config.CAFile != "" {
		if base.HTTPClient, err = trusting(base.HTTPClient, config.CAFile); err != nil {
			return nil, invalidConfig(err)
		}
	}
	client, err := transport.New(base)
	return &api{client: client, config: config}, err
}

// send makes one call, and returns the body of its reply.
func (a *api) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, a.config.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Err: err}
	}
	req.Header.Set("Accept", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/json-patch+json")
	} else if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return nil, explainUntrusted(err)
	}
	defer resp.Body.Close() //nolint:errcheck // It is in memory.
	return io.ReadAll(resp.Body)
}

// typed is the part of every Kubernetes object that tells it from any other JSON.
type typed struct {
	Kind string `json:"kind"`
}

func (t typed) kind() string { return t.Kind }

type object interface{ kind() string }

func decode[T object](body []byte, kind string) (*T, error) {
	var into T
	if lenient.Unmarshal(body, &into) != nil || into.kind() != kind {
		return nil, nodegroup.Errorf(nodegroup.ErrUnavailable, "the reply is not the %s that was asked for: check url", kind)
	}
	return &into, nil
}

func get[T object](ctx context.Context, a *api, op, path, kind string) (*T, error) {
	body, err := a.send(transport.WithOp(ctx, op, transport.Read), http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	return decode[T](body, kind)
}

// metadata is what the driver reads of an object's metadata.
type metadata struct {
	Name              string            `json:"name"`
	UID               string            `json:"uid"`
	ResourceVersion   string            `json:"resourceVersion"`
	Generation        int64             `json:"generation"`
	CreationTimestamp string            `json:"creationTimestamp"`
	DeletionTimestamp string            `json:"deletionTimestamp"`
	Labels            labels            `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
}

// labels are those that the driver reads of a Machine. A map for each would cost
// more than all else that is kept of it.
type labels struct {
	Pool string `json:"rke.cattle.io/rke-machine-pool-name"`
	Set  string `json:"cluster.x-k8s.io/set-name"`
}

// path returns the path of an object in the cluster's namespace, or with no name,
// that of all of them.
func (a *api) path(groupVersion, resource, name string) string {
	path := groupVersion + "/namespaces/" + a.config.ClusterNamespace + "/" + resource
	if name != "" {
		path += "/" + url.PathEscape(name)
	}
	return path
}

// clusterAPIPath is path for a resource of Cluster API.
func (a *api) clusterAPIPath(ctx context.Context, resource, name string) (string, error) {
	version, err := a.version(ctx)
	return a.path(clusterAPI+"/"+version, resource, name), err
}

// getClusterAPI reads an object of Cluster API, or with no name, a list.
func getClusterAPI[T object](ctx context.Context, a *api, op, kind, resource, name string, query url.Values) (*T, error) {
	read := func() (*T, error) {
		path, err := a.clusterAPIPath(ctx, resource, name)
		if err != nil {
			return nil, err
		}
		if len(query) > 0 {
			path += "?" + query.Encode()
		}
		return get[T](ctx, a, op, path, kind)
	}
	found, err := read()
	if statusOf(err) == http.StatusNotFound && !errors.Is(err, nodegroup.ErrNotFound) {
		// It is the API that is missing: an upgrade of Rancher has withdrawn the version.
		a.discovered.Store(nil)
		return read()
	}
	return found, err
}

type apiGroup struct {
	typed
	Versions []struct {
		Version string `json:"version"`
	} `json:"versions"`
}

func (a *api) version(ctx context.Context) (string, error) {
	if a.config.ClusterAPIVersion != "" {
		return a.config.ClusterAPIVersion, nil
	}
	if known := a.discovered.Load(); known != nil {
		return *known, nil
	}
	group, err := get[apiGroup](ctx, a, "discover version", clusterAPI, "APIGroup")
	if err != nil {
		return "", err
	}
	var served []string
	for _, entry := range group.Versions {
		served = append(served, entry.Version)
	}
	for _, version := range knownVersions {
		if slices.Contains(served, version) {
			a.discovered.Store(&version)
			return version, nil
		}
	}
	return "", nodegroup.Errorf(errors.ErrUnsupported, "Rancher serves Cluster API %q, and this release knows %q", served, knownVersions)
}

// encode marshals a request body, none of whose types can fail.
func encode[T any](body T) []byte {
	data, _ := json.Marshal(body)
	return data
}
