package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	namespace    = "kube-system"
	name         = "nodegroupkit-journal"
	theConfigMap = "the ConfigMap " + namespace + "/" + name

	fieldManager   = "nodegroupkit"
	requestTimeout = 10 * time.Second
	nodesPerPage   = "500"
)

// errCreatedByAnother is retried like any other change to the ConfigMap.
var errCreatedByAnother = apierrors.NewConflict(corev1.Resource("configmaps"), name, errors.New("another writer created it"))

// configMap is the journal at one moment. The zero value is one that does not exist.
type configMap struct {
	resourceVersion string
	data            entries
}

func (c *configMap) exists() bool { return c.resourceVersion != "" }

// api is the few requests that the journal makes. It does without client-go's typed
// clients, which would link every API group of Kubernetes.
type api struct {
	client *rest.RESTClient
	host   string
}

func newAPI(config *rest.Config) (*api, error) {
	if config == nil {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "the cluster's configuration is nil")
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.NodeList{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion: &corev1.SchemeGroupVersion, ContentType: runtime.ContentTypeJSON,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	// There is at most one read and one write in flight, which is limit enough.
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.UserAgent = cmp.Or(config.UserAgent, transport.DefaultUserAgent())
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Message: "cannot use the cluster " + config.Host, Err: err}
	}
	return &api{client, config.Host}, nil
}

func onConfigMap(ctx context.Context, request *rest.Request) (*configMap, error) {
	var reply corev1.ConfigMap
	if err := request.Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Into(&reply); err != nil {
		return nil, err
	}
	if reply.ResourceVersion == "" {
		return nil, errors.New("the reply is not a ConfigMap")
	}
	return &configMap{reply.ResourceVersion, reply.Data}, nil
}

func (a *api) get(ctx context.Context) (*configMap, error) {
	current, err := onConfigMap(ctx, a.client.Get())
	// A proxy's 404 is no evidence that the journal is empty.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return &configMap{}, nil
	}
	return current, err
}

// applyEmpty creates the ConfigMap, and leaves one that exists as it is. Unlike a
// POST it has the name in its path, so a Role can allow it for that name alone.
func (a *api) applyEmpty() *rest.Request {
	return a.client.Patch(types.ApplyPatchType).Param("fieldManager", fieldManager).
		Body(fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q}}`, name))
}

func (a *api) create(ctx context.Context) (*configMap, error) {
	return onConfigMap(ctx, a.applyEmpty())
}

func (a *api) mayWrite(ctx context.Context) error {
	return a.applyEmpty().Param("dryRun", metav1.DryRunAll).Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Error()
}

// patch sends what differs, on condition that the ConfigMap is as it was read.
func (a *api) patch(ctx context.Context, read *configMap, next entries) (*configMap, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		// A nil value deletes its key.
		Data map[string]*string `json:"data"`
	}
	patch.Metadata.ResourceVersion, patch.Data = read.resourceVersion, map[string]*string{}
	for key := range read.data {
		if _, kept := next[key]; !kept {
			patch.Data[key] = nil
		}
	}
	for key, value := range next {
		if read.data[key] != value {
			patch.Data[key] = &value
		}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return onConfigMap(ctx, a.client.Patch(types.MergePatchType).Param("fieldManager", fieldManager).Body(body))
}

// hasNode reports whether any Node's provider ID matches.
func (a *api) hasNode(ctx context.Context, matches func(providerID string) bool) (bool, error) {
	for next := ""; ; {
		var page corev1.NodeList
		if err := a.client.Get().Resource("nodes").Param("limit", nodesPerPage).Param("continue", next).Do(ctx).Into(&page); err != nil {
			return false, a.failure("the Nodes", err)
		}
		for i := range page.Items {
			if matches(page.Items[i].Spec.ProviderID) {
				return true, nil
			}
		}
		if next = page.Continue; next == "" {
			return false, nil
		}
	}
}

// failure never gives a kind such as ErrNotFound, which a caller would take to be about its group.
func (a *api) failure(subject string, cause error) error {
	kind := nodegroup.ErrUnavailable
	if apierrors.IsUnauthorized(cause) || apierrors.IsForbidden(cause) {
		kind = nodegroup.ErrDenied
	}
	return &nodegroup.Error{Kind: kind, Message: subject + " at " + a.host, Err: cause}
}
