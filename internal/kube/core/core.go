// Package core is a client of Kubernetes' core API group. It does without client-go's
// typed clients, which would link every API group, and tie users to one release of k8s.io/api.
package core

import (
	"cmp"
	"context"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	requestTimeout = 10 * time.Second
	nodesPerPage   = "500"
	// A large cluster's Nodes take seconds to decode from JSON.
	protobufOrJSON = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
)

// Client decodes ConfigMaps, Nodes, pods, and lists of Nodes and pods.
type Client struct {
	*rest.RESTClient
	host string
}

// New sends nothing, and leaves config as it is.
func New(config *rest.Config) (*Client, error) {
	if config == nil {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "the cluster's configuration is nil")
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.Node{}, &corev1.NodeList{}, &corev1.Pod{}, &corev1.PodList{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion: &corev1.SchemeGroupVersion, ContentType: runtime.ContentTypeJSON,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	// Each of its users sends one request after another, which is limit enough.
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.UserAgent = cmp.Or(config.UserAgent, transport.DefaultUserAgent())
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Message: "cannot use the cluster " + config.Host, Err: err}
	}
	return &Client{client, config.Host}, nil
}

// NodePages yields the cluster's Nodes a page at a time, or one failure.
func (c *Client) NodePages(ctx context.Context) iter.Seq2[[]corev1.Node, error] {
	return func(yield func([]corev1.Node, error) bool) {
		for next := ""; ; {
			var page corev1.NodeList
			if err := c.Get().Resource("nodes").SetHeader("Accept", protobufOrJSON).Param("limit", nodesPerPage).Param("continue", next).Do(ctx).Into(&page); err != nil {
				yield(nil, c.Failure("the Nodes", err))
				return
			}
			if next = page.Continue; !yield(page.Items, nil) || next == "" {
				return
			}
		}
	}
}

// Nodes returns all the cluster's Nodes, without their images and managed fields, which are
// most of the memory of a large cluster.
func (c *Client) Nodes(ctx context.Context) ([]corev1.Node, error) {
	var nodes []corev1.Node
	for page, err := range c.NodePages(ctx) {
		if err != nil {
			return nil, err
		}
		for _, node := range page {
			node.ManagedFields, node.Status.Images = nil, nil
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// Failure never gives a kind such as ErrNotFound, which a caller would take to be about its group.
func (c *Client) Failure(subject string, cause error) error {
	kind := nodegroup.ErrUnavailable
	if apierrors.IsUnauthorized(cause) || apierrors.IsForbidden(cause) {
		kind = nodegroup.ErrDenied
	}
	return &nodegroup.Error{Kind: kind, Message: subject + " at " + c.host, Err: cause}
}

// IsGone reports whether the API server itself says that there is no such object. A proxy's 404
// is no evidence of that.
func IsGone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}
