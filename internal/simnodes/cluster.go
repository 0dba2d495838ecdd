// Package simnodes makes simulated machines the Nodes of a real cluster. It does the work of
// their kubelets and of the cloud controller manager.
//
// All that it makes carries [Label], with a value that is new for each [Open]. It changes and
// deletes nothing else, but for the pods that are bound to those Nodes.
package simnodes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
)

// Label says which simulation has made a Node, a CSINode or a Lease.
const Label = "nodegroupkit.test/simulation"

// The collections in which a machine has an object of its name.
const (
	nodesPath    = "/api/v1/nodes"
	csiNodesPath = "/apis/storage.k8s.io/v1/csinodes"
	leasesPath   = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
)

const (
	requestsAtOnce = 8
	retryAfter     = 2 * time.Second
)

// Cluster is one simulation's use of a cluster.
type Cluster struct {
	// watcher differs from api by a timeout that suits a watch.
	api, watcher *core.Client
	host         string
	// run is the value of [Label].
	run string
}

// Open sends nothing.
func Open(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	api, err := core.New(config)
	if err != nil {
		return nil, err
	}
	config.Timeout = 2 * watchTime
	watcher, err := core.New(config)
	return &Cluster{api: api, watcher: watcher, host: config.Host, run: strings.ToLower(rand.Text()[:10])}, err
}

// Host is the address of the API server.
func (c *Cluster) Host() string { return c.host }

// Selector is the label selector of all that this simulation has made.
func (c *Cluster) Selector() string { return Label + "=" + c.run }

func (c *Cluster) owns(object metav1.Object) bool { return object.GetLabels()[Label] == c.run }

// get decodes the JSON of a reply, so that the client's scheme need not know the type.
func get[T any](ctx context.Context, request *rest.Request) (value T, err error) {
	result := request.Do(ctx)
	// Raw's own error lacks the API server's words.
	body, _ := result.Raw()
	if err := result.Error(); err != nil {
		return value, err
	}
	err = json.Unmarshal(body, &value)
	return value, err
}

// withJSON gives the request a body.
func withJSON[T any](request *rest.Request, body T) *rest.Request {
	encoded, _ := json.Marshal(body) // Kubernetes' types always encode.
	return request.Body(encoded)
}

// patchStatus merges conditions by their type. It fails with a conflict if the object has changed
// since it was read, so it never lands on a namesake.
func patchStatus[T any](ctx context.Context, c *Cluster, path string, read metav1.Object, status T) error {
	patch := struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   T                 `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: read.GetResourceVersion()}, status}
	return unlessOvertaken(withJSON(c.api.Patch(types.StrategicMergePatchType).AbsPath(path, read.GetName(), "status"), patch).Do(ctx).Error())
}

// delete ends the object at once, unless another has taken its name since it was read.
func (c *Cluster) delete(ctx context.Context, path string, read metav1.Object) error {
	options := metav1.DeleteOptions{
		TypeMeta:           metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(read.GetUID())),
	}
	request := c.api.Delete().AbsPath(path, read.GetName()).SetHeader("Content-Type", runtime.ContentTypeJSON)
	return unlessOvertaken(withJSON(request, options).Do(ctx).Error())
}

// unlessOvertaken drops the error of a write to an object that has since changed or gone.
func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) || core.IsGone(err) {
		return nil
	}
	return err
}

// forEach works on several items at once. A failure or the end of ctx stops it from beginning
// more, but not what has begun: a create that was cut off could arrive after the clean-up.
func forEach[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(requestsAtOnce)
	for _, item := range items {
		all.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(context.WithoutCancel(ctx), item)
		})
	}
	return all.Wait()
}

// repeat calls step until ctx ends. Of failures in a row, it reports the first.
func repeat(ctx context.Context, every time.Duration, step func(context.Context) error, report func(error)) {
	for failing := false; ctx.Err() == nil; {
		err, pause := step(ctx), every
		if err != nil {
			if pause = retryAfter; !failing && ctx.Err() == nil {
				report(err)
			}
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
