package journaltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The paths that an [APIServer] serves.
const (
	ConfigMapPath = "/api/v1/namespaces/kube-system/configmaps/" + configMapName
	NodesPath     = "/api/v1/nodes"

	configMapName = "nodegroupkit-journal"
)

var configMaps = corev1.Resource("configmaps")

// APIServer stands in on loopback for a cluster's API server. The same contract runs
// against a real one in the end-to-end tests.
type APIServer struct {
	URL string

	mu sync.Mutex
	// data is nil while the ConfigMap does not exist.
	data      map[string]string
	revision  int
	nodes     []corev1.Node
	requests  []string
	intercept Interceptor
}

// Interceptor answers a request, or has serve answer it.
type Interceptor func(w http.ResponseWriter, r *http.Request, serve http.Handler)

// NewAPIServer returns a cluster with no journal and no Nodes, which ends with the test.
func NewAPIServer(t *testing.T) *APIServer {
	s := &APIServer{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+ConfigMapPath, s.locked(s.get))
	mux.HandleFunc("PATCH "+ConfigMapPath, s.locked(s.patch))
	mux.HandleFunc("GET "+NodesPath, s.locked(s.listNodes))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.Path)
		intercept := s.intercept
		s.mu.Unlock()
		if intercept != nil {
			intercept(w, r, mux)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.URL = server.URL
	return s
}

// Kubeconfig writes a file whose current context, "test", is this cluster.
func (s *APIServer) Kubeconfig(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `
current-context: test
contexts: [{name: test, context: {cluster: test}}]
clusters: [{name: test, cluster: {server: %q}}]
`, s.URL), 0o600))
	return path
}

// Intercept hands every further request to a function, or to none for nil.
func (s *APIServer) Intercept(intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Forbid denies requests, each given as a method, a space and a path.
func (s *APIServer) Forbid(requests ...string) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if slices.Contains(requests, r.Method+" "+r.URL.Path) {
			refuse(w, apierrors.NewForbidden(configMaps, configMapName, errors.New("no Role allows it")))
		} else {
			serve.ServeHTTP(w, r)
		}
	})
}

// Silence leaves every further request unanswered.
func (s *APIServer) Silence() {
	s.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
}

// Requests returns the method and path of each request so far.
func (s *APIServer) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Data returns the ConfigMap's data, or nil if it does not exist.
func (s *APIServer) Data() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.data)
}

// SetData replaces the ConfigMap, or deletes it for nil.
func (s *APIServer) SetData(data map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.data = maps.Clone(data)
	s.revision++
}

// AddNode registers a Node.
func (s *APIServer) AddNode(name, providerID string) {
	s.Register(corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}})
}

// Register is AddNode for a whole Node.
func (s *APIServer) Register(node corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes = append(s.nodes, node)
}

func (s *APIServer) locked(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		handle(w, r)
	}
}

func (s *APIServer) get(w http.ResponseWriter, _ *http.Request) {
	if s.data == nil {
		refuse(w, apierrors.NewNotFound(configMaps, configMapName))
		return
	}
	reply(w, http.StatusOK, corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: configMapName, ResourceVersion: strconv.Itoa(s.revision)}, Data: s.data,
	})
}

func (s *APIServer) patch(w http.ResponseWriter, r *http.Request) {
	var patch struct {
		Metadata metav1.ObjectMeta
		Data     map[string]*string
	}
	if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	next, size := map[string]string{}, 0
	maps.Copy(next, s.data)
	for key, value := range patch.Data {
		if delete(next, key); value != nil {
			next[key] = *value
		}
	}
	for _, value := range next {
		size += len(value)
	}
	switch required := patch.Metadata.ResourceVersion; {
	case s.data == nil && r.Header.Get("Content-Type") != string(types.ApplyPatchType):
		refuse(w, apierrors.NewNotFound(configMaps, configMapName))
	case required != "" && required != strconv.Itoa(s.revision):
		refuse(w, apierrors.NewConflict(configMaps, configMapName, errors.New("the object has been modified")))
	case size > corev1.MaxSecretSize:
		refuse(w, apierrors.NewBadRequest("too long"))
	case r.URL.Query().Has("dryRun"):
		reply(w, http.StatusOK, metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"})
	default:
		s.data = next
		s.revision++
		s.get(w, r)
	}
}

// listNodes gives two Nodes a page, as a server may whatever the limit.
func (s *APIServer) listNodes(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	page := corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}, Items: s.nodes[from:]}
	if len(page.Items) > 2 {
		page.Items, page.Continue = page.Items[:2], strconv.Itoa(from+2)
	}
	reply(w, http.StatusOK, page)
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	reply(w, int(status.Code), status)
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}
