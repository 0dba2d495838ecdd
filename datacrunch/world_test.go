package datacrunch

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const gpu = "gpu"

// world is a cloud with the one empty group gpu, and a client of it.
type world struct {
	*testing.T
	cloud   *sim.Cloud
	account *datacrunchsim.Account
	config  Config
	client  *nodegroup.Client
}

func inWorld(t *testing.T, face sim.Face, group Group, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := face.Open(sim.GroupSpec{Name: gpu, Max: 200})
		w := &world{T: t, cloud: cloud, account: datacrunchsim.AccountOf(cloud), config: configOf(cloud, nodegroup.SecretValue(cloud.Secret()))}
		group.Name, group.MaxSize = gpu, 200
		w.config.Groups = []Group{group}
		w.restart()
		defer cloud.Drain()
		test(w)
	})
}

func variant(name string) sim.Face {
	for _, face := range datacrunchsim.Variants() {
		if strings.HasSuffix(face.Name, "/"+name) {
			return face
		}
	}
	panic("no variant " + name)
}

func (w *world) connect(config Config, opts ...nodegroup.Option) *nodegroup.Client {
	w.Helper()
	client, err := New(config, append(opts, nodegroup.WithHTTPClient(w.cloud.HTTPClient()))...)
	require.NoError(w, err)
	return client
}

func (w *world) restart() { w.Helper(); w.client = w.connect(w.config) }

func (w *world) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.Context(), timeout)
	w.Cleanup(cancel)
	return ctx
}

func (w *world) resize(change nodegroup.Change) (nodegroup.Resized, error) {
	return w.client.Resize(w.within(3*lag), gpu, change)
}

func (w *world) grow(n int) {
	w.Helper()
	_, err := w.resize(nodegroup.By(n))
	require.NoError(w, err)
}

func (w *world) settle() { time.Sleep(3 * time.Minute) }

// boot adds n running machines, and returns all nodes.
func (w *world) boot(n int) []nodegroup.Node {
	w.Helper()
	w.grow(n)
	w.settle()
	return w.nodes()
}

func (w *world) nodes() []nodegroup.Node {
	w.Helper()
	require.NoError(w, w.client.Refresh(w.Context()))
	nodes, err := w.client.Nodes(w.Context(), gpu)
	require.NoError(w, err)
	return nodes
}

func (w *world) delete(nodes ...nodegroup.Node) []nodegroup.Deletion {
	w.Helper()
	deletions, err := w.client.DeleteNodes(w.Context(), gpu, refsOf(nodes))
	require.NoError(w, err)
	return deletions
}

func refsOf(nodes []nodegroup.Node) (refs []nodegroup.NodeRef) {
	for _, node := range nodes {
		refs = append(refs, node.Ref())
	}
	return refs
}

// run lets Run sweep.
func (w *world) run() { w.client.Run(w.within(2*sweepEvery + time.Minute)) }

func (w *world) machines() []sim.Machine { return w.cloud.Truth(gpu).Live() }

func (w *world) instance(id string) (found datacrunchsim.Instance) {
	w.account.Change(id, func(i *datacrunchsim.Instance) { found = *i })
	return found
}

// offers counts the live machines by how they were bought.
func (w *world) offers() map[datacrunchsim.Offer]int {
	offers := map[datacrunchsim.Offer]int{}
	for _, m := range w.machines() {
		offers[w.instance(m.ID).Offer]++
	}
	return offers
}

func spotIn(location string) datacrunchsim.Offer {
	return datacrunchsim.Offer{Location: location, Spot: true}
}

func onDemandIn(location string) datacrunchsim.Offer { return datacrunchsim.Offer{Location: location} }

func route(method, path string) func(sim.Request) bool {
	return func(r sim.Request) bool { return r.Method == method && r.Path == datacrunchsim.BasePath+path }
}

var (
	creates = route(http.MethodPost, "/instances")
	deletes = route(http.MethodPut, "/instances")
	lists   = route(http.MethodGet, "/instances")
)

func answer(match func(sim.Request) bool, status int, body string) sim.Fault {
	return sim.Fault{Match: match, Effect: sim.Refuse, Status: status, Body: body}
}
