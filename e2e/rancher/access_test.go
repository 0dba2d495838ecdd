package rancher

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

// These scenarios are about the API server: roles, preconditions, TLS and paging.

func everyVerbIsUsed(w *world) {
	absorbedDelete(w)
	_, err := w.client.Template(w.Context(), work)
	require.NoError(w, err)

	used := map[string]bool{}
	for _, request := range w.wire.Requests(nil) {
		assert.NotEqual(w, http.StatusForbidden, request.Status, request.Path)
		_, path, _ := strings.Cut(request.Path, w.namespace+"/")
		resource, _, named := strings.Cut(path, "/")
		verb := strings.ToLower(request.Method)
		if !named {
			verb = "list"
		}
		used[verb+" "+resource] = true
	}
	for _, rule := range documentedRole(w.T).Rules {
		for _, verb := range rule.Verbs {
			assert.Contains(w, used, verb+" "+rule.Resources[0])
		}
	}
}

func updateOnlyRole(t *testing.T) *rbacv1.Role {
	role := documentedRole(t)
	role.Rules = []rbacv1.PolicyRule{
		{APIGroups: []string{"provisioning.cattle.io"}, Resources: []string{"clusters"}, Verbs: []string{"get", "update"}},
		{APIGroups: []string{"cluster.x-k8s.io"}, Resources: []string{"machines"}, Verbs: []string{"get", "list", "update"}},
	}
	return role
}

// spec returns the Cluster's spec, from the server and not from a cache.
func (w *world) spec() string {
	path := "/apis/provisioning.cattle.io/v1/namespaces/" + w.namespace + "/clusters/" + ranchersim.ClusterName
	raw, err := w.Client.Discovery().RESTClient().Get().AbsPath(path).DoRaw(w.Context())
	assert.NoError(w, err)
	var cluster struct{ Spec json.RawMessage }
	assert.NoError(w, json.Unmarshal(raw, &cluster))
	return string(cluster.Spec)
}

func secondWriter(method string) func(*world) {
	return func(w *world) {
		var theirs string
		ours := func(r sim.Request) bool { return r.Method == method && quantityWrites(r) }
		w.wire.Inject(sim.Fault{Match: ours, Before: func() {
			w.editPool("displayName", "theirs")
			theirs = w.spec()
		}})
		w.mustDelete(w.newest)
		writes := w.wire.Requests(ours)
		require.Len(w, writes, 2)
		assert.Contains(w, []int{http.StatusConflict, http.StatusUnprocessableEntity}, writes[0].Status)
		require.NoError(w, w.resize(2))
		assert.JSONEq(w, strings.Replace(theirs, `"quantity":3`, `"quantity":4`, 1), w.spec())
		w.endsWith(4, w.newest)
	}
}

// direct has nothing between the driver and the server.
func direct(w *world) {
	token, err := w.config.Token.Reveal(w.Context())
	require.NoError(w, err)
	config := w.config
	config.URL, config.Token = w.URL, nodegroup.SecretFile(kubetest.WriteFile(w.T, "token", []byte(token+"\n")))
	client, err := rancher.New(config)
	require.NoError(w, err)
	require.ErrorContains(w, client.Refresh(w.Context()), "caFile")

	config.CAFile = kubetest.WriteFile(w.T, "ca.pem", w.CA)
	client, err = rancher.New(config)
	require.NoError(w, err)
	nodes, err := client.Nodes(w.Context(), work)
	require.NoError(w, err)
	assert.Len(w, nodes, workSize)
}

// pages has the server send two Machines at a time, which spares the controllers 500 of them.
func pages(w *world) {
	w.wire.Serve(w.proxy(w.T, func(to *url.URL) {
		if query := to.Query(); query.Has("limit") {
			query.Set("limit", "2")
			to.RawQuery = query.Encode()
		}
	}))
	w.awaitNodes(states{running: workSize})
	assert.NotEmpty(w, w.wire.Requests(func(r sim.Request) bool { return strings.Contains(r.Query, "continue=") }))
}
