package exoscale

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

var (
	inCluster = Config{ClusterID: exoscalesim.ClusterID}
	following = Config{FollowNodes: true}

	restrictedSKS   = exoscalesim.Account{Allowed: exoscalesim.SKSKey}.Face("restricted sks")
	restrictedPools = exoscalesim.Account{Allowed: exoscalesim.PoolsKey, Plain: exoscalesim.AllPlain}.Face("restricted pools")
	// mixed has nodepools, and plain pools whose names begin with "plain" or that are foreign.
	mixed = exoscalesim.Account{Plain: func(g sim.Group) bool { return g.Foreign || strings.HasPrefix(g.Name, "plain") }}.Face("mixed")
)

func naming(pools ...string) Config { return Config{Pools: pools} }

// bench is a simulated account in a synctest bubble.
type bench struct {
	*sim.Cloud
	t *testing.T
}

func on(t *testing.T, face sim.Face, groups []sim.GroupSpec, test func(*testing.T, bench)) {
	t.Helper()
	t.Run(face.Name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			cloud := face.Open(groups...)
			defer cloud.Drain()
			test(t, bench{cloud, t})
		})
	})
}

func workers(size int) []sim.GroupSpec { return []sim.GroupSpec{{Name: "workers", Size: size}} }

func connect(tb testing.TB, cloud *sim.Cloud, scope Config, opts ...nodegroup.Option) *nodegroup.Client {
	tb.Helper()
	scope.Zone, scope.APIEndpoint = exoscalesim.Zone, sim.URL
	scope.APIKey, scope.APISecret = nodegroup.SecretValue(exoscalesim.APIKey), nodegroup.SecretValue(cloud.Secret())
	client, err := New(scope, append(opts, nodegroup.WithHTTPClient(cloud.HTTPClient()))...)
	require.NoError(tb, err)
	return client
}

func (b bench) connect(scope Config, opts ...nodegroup.Option) *nodegroup.Client {
	b.t.Helper()
	return connect(b.t, b.Cloud, scope, opts...)
}

// refs returns the group's machines as Kubernetes nodes name them.
func (b bench) refs(group string) (refs []nodegroup.NodeRef) {
	for _, m := range b.Truth(group).Live() {
		refs = append(refs, nodegroup.NodeRef{ProviderID: exoscalesim.ProviderID(m)})
	}
	return refs
}

func (b bench) group(client *nodegroup.Client, name string) nodegroup.Group {
	b.t.Helper()
	group, err := client.Group(b.t.Context(), name)
	require.NoError(b.t, err)
	return group
}

func (b bench) names(client *nodegroup.Client) (names []string) {
	b.t.Helper()
	groups, err := client.Groups(b.t.Context())
	require.NoError(b.t, err)
	for _, group := range groups {
		names = append(names, group.Name)
	}
	return names
}

// nodes returns the group's nodes after a refresh.
func (b bench) nodes(client *nodegroup.Client, group string) []nodegroup.Node {
	b.t.Helper()
	require.NoError(b.t, client.Refresh(b.t.Context()))
	nodes, err := client.Nodes(b.t.Context(), group)
	require.NoError(b.t, err)
	return nodes
}

func (b bench) states(client *nodegroup.Client, group string) map[nodegroup.State]int {
	b.t.Helper()
	states := map[nodegroup.State]int{}
	for _, node := range b.nodes(client, group) {
		states[node.State]++
	}
	return states
}

// refresh returns the paths that one refresh asks for.
func (b bench) refresh(client *nodegroup.Client) (paths []string) {
	b.t.Helper()
	b.ClearLog()
	require.NoError(b.t, client.Refresh(b.t.Context()))
	for _, r := range b.Requests(nil) {
		paths = append(paths, r.Path)
	}
	return paths
}

// edit changes the resource with that ID wherever a reply shows more than its ID.
func (b bench) edit(id string, change func(sim.Object)) (undo func()) {
	face := b.Face()
	b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		face.ServeHTTP(reply, r)
		var body sim.Object
		_ = json.Unmarshal(reply.Body.Bytes(), &body) // The face writes only objects.
		eachObject(body, func(object sim.Object) {
			if object["id"] == id && object["type"] == nil && len(object) > 1 {
				change(object)
			}
		})
		sim.WriteJSON(w, reply.Code, body)
	}))
	return func() { b.Serve(face) }
}

func (b bench) set(id, field string, value any) (undo func()) {
	return b.edit(id, func(object sim.Object) { object[field] = value })
}

func eachObject(value any, visit func(sim.Object)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachObject(item, visit)
		}
	case sim.Object:
		visit(value)
		for _, item := range value {
			eachObject(item, visit)
		}
	}
}

func (b bench) answer(match func(sim.Request) bool, status int, body string) {
	b.Inject(sim.Fault{Match: match, Effect: sim.Refuse, Status: status, Body: body})
}

// replaying returns an API that answers every request with body.
func replaying(t *testing.T, body []byte) *api {
	key := nodegroup.SecretValue("key")
	a, err := newAPI(Config{APIKey: key, APISecret: key, APIEndpoint: sim.URL}, transport.Config{HTTPClient: answering(body)})
	require.NoError(t, err)
	return a
}

// answering gets this reply to every request.
func answering(body []byte) *http.Client {
	cloud := sim.New(sim.Behavior{})
	cloud.Inject(sim.Fault{Times: sim.Always, Effect: sim.Refuse, Status: http.StatusOK, Body: string(body)})
	return cloud.HTTPClient()
}

// scaling asks for a size, and gets the API's one reply.
func scaling(t *testing.T, a *api) (nodegroup.Receipt, error) {
	return (&handle{driver: &driver{api: a}, group: group{id: "1"}}).scale(t.Context(), 1)
}

func under(prefix string) func(sim.Request) bool {
	return func(r sim.Request) bool { return strings.HasPrefix(r.Path, prefix) }
}

func settle() { time.Sleep(2 * time.Minute) }
