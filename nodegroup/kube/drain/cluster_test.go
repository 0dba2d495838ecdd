package drain_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

const gracePeriod = 30 * time.Second

// cluster stands in for an API server with one Node and its kubelet. It is a transport, so all
// of it runs in the caller's goroutine. The e2e tests check it against a real server.
type cluster struct {
	t       *testing.T
	client  nodegroup.NodeGroupClient
	machine nodegroup.Node

	node *corev1.Node
	pods []corev1.Pod
	// others are only listed.
	others []corev1.Node
	// refuse holds the answer to the eviction of a pod, by name.
	refuse map[string]*apierrors.StatusError
	// after, if set, is called once each request has been served. An error loses the reply.
	after  func(*http.Request) error
	writes []string
}

func newCluster(t *testing.T, pods ...corev1.Pod) *cluster {
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "g", Size: 1, MaxSize: 2}}}).Client()
	require.NoError(t, err)
	machines, err := client.Nodes(t.Context(), "g")
	require.NoError(t, err)
	node := kube.Node("n", nodegroup.Template{})
	node.Spec.ProviderID = machines[0].ProviderID
	return &cluster{t: t, client: client, machine: machines[0], node: node, pods: pods, refuse: map[string]*apierrors.StatusError{}}
}

func (c *cluster) drainer(options drain.Options) *drain.Drainer {
	drainer, err := drain.New(&rest.Config{Host: "http://127.0.0.1:1", Transport: c}, c.client, options)
	require.NoError(c.t, err)
	return drainer
}

func (c *cluster) drain(options drain.Options) error {
	return c.drainer(options).Drain(c.t.Context(), c.machine)
}

// pod returns a pod whose controller is of that kind, or that has none.
func pod(name, kind string) corev1.Pod {
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
	if kind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
	}
	return pod
}

func budgetRefusal() *apierrors.StatusError {
	refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 10)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget web needs 2 healthy pods and has 2 currently"}}
	return refusal
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if ready, _ := kube.Readiness(c.node); ready {
		c.pods = slices.DeleteFunc(c.pods, func(p corev1.Pod) bool {
			return p.DeletionTimestamp != nil && time.Now().After(p.DeletionTimestamp.Time) && len(p.Finalizers) == 0
		})
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	var reply any
	switch {
	case r.Method == http.MethodPost:
		reply = c.evict(w, r)
	case r.URL.Path == "/api/v1/pods":
		require.Equal(c.t, "spec.nodeName="+c.node.Name, r.URL.Query().Get("fieldSelector"))
		reply = corev1.PodList{Items: c.pods}
	case r.URL.Path == "/api/v1/nodes":
		reply = corev1.NodeList{Items: append([]corev1.Node{*c.node}, c.others...)}
	case r.Method == http.MethodPatch:
		var patch corev1.Node
		require.NoError(c.t, json.NewDecoder(r.Body).Decode(&patch))
		c.cordon(patch.Spec.Unschedulable, r.URL.Query().Get("fieldManager"))
		c.writes = append(c.writes, map[bool]string{true: "cordon", false: "uncordon"}[patch.Spec.Unschedulable])
		fallthrough
	default:
		reply = c.node
	}
	require.NoError(c.t, json.NewEncoder(w).Encode(reply))
	if c.after != nil {
		if err := c.after(r); err != nil {
			return nil, err
		}
	}
	return w.Result(), nil
}

func (c *cluster) cordon(on bool, manager string) {
	if c.node.Spec.Unschedulable, c.node.ManagedFields = on, nil; on {
		c.node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager}}
	}
}

func (c *cluster) evict(w http.ResponseWriter, r *http.Request) metav1.Status {
	var eviction policyv1.Eviction
	require.NoError(c.t, json.NewDecoder(r.Body).Decode(&eviction))
	status := metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}
	if refusal := c.refuse[eviction.Name]; refusal != nil {
		status = refusal.Status()
		w.Header().Set("Retry-After", "10")
	} else {
		i := slices.IndexFunc(c.pods, func(p corev1.Pod) bool { return p.UID == *eviction.DeleteOptions.Preconditions.UID })
		c.pods[i].DeletionTimestamp = new(metav1.NewTime(time.Now().Add(gracePeriod)))
		c.writes = append(c.writes, "evict "+string(c.pods[i].UID))
	}
	status.APIVersion, status.Kind = "v1", "Status"
	w.WriteHeader(int(status.Code))
	return status
}
