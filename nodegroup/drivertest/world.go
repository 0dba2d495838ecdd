package drivertest

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// The groups of every scenario.
const (
	work    = "work"
	other   = "other"
	empty   = "empty"
	foreign = "foreign"

	workSize, workMin, workMax = 5, 1, 20
)

// world is one cloud with a client, and a judge that speaks when the test ends.
type world struct {
	t      *testing.T
	h      Harness
	cloud  *sim.Cloud
	groups []sim.GroupSpec
	client *nodegroup.Client
	// ctx is the parent of the contexts for the client.
	ctx context.Context

	mu sync.Mutex
	// named holds the IDs and names of the nodes that were asked to be deleted.
	named map[string]bool
	// output is all that the client has logged, and every error it has returned.
	output  bytes.Buffer
	secrets []string
}

func newWorld(t *testing.T, h Harness, extra ...sim.GroupSpec) *world {
	t.Helper()
	w := &world{t: t, h: h, ctx: t.Context(), named: map[string]bool{}}
	w.groups = append([]sim.GroupSpec{
		{Name: work, Size: workSize, Min: workMin, Max: workMax},
		{Name: other, Size: 2, Max: 10},
		{Name: empty, Max: 10},
		{Name: foreign, Size: 2, Max: 10, Foreign: true},
	}, extra...)
	w.cloud = h.Face.Open(w.groups...)
	if h.Setup != nil {
		h.Setup(t, w.cloud)
	}
	w.secrets = []string{w.cloud.Secret()}
	w.restart()
	t.Cleanup(func() {
		w.cloud.Heal()
		w.cloud.Freeze(false)
		w.settle()
		w.cloud.Drain()
		w.judge()
		assert.Equal(t, 2, w.cloud.Truth(foreign).Target, "another cluster's group was changed")
	})
	return w
}

// judge checks what must hold whatever happened.
func (w *world) judge() {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.cloud.Casualties() {
		assert.True(w.t, w.named[m.ID] || w.named[m.Name], "machine %s ran and was removed without being named", m.Name)
	}
	for _, secret := range w.secrets {
		assert.False(w.t, bytes.Contains(w.output.Bytes(), []byte(secret)), "a secret is in a log or an error")
	}
	w.output.Reset()
}

// Write takes the client's log.
func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.Write(p)
}

func (w *world) noted(err error) error {
	if err != nil {
		_, _ = w.Write([]byte(err.Error())) // A buffer does not fail.
	}
	return err
}

// restart replaces the client, as a new process would.
func (w *world) restart(opts ...nodegroup.Option) {
	w.t.Helper()
	w.client = w.connect(opts...)
}

// connect returns a further client.
func (w *world) connect(extra ...nodegroup.Option) *nodegroup.Client {
	w.t.Helper()
	opts := []nodegroup.Option{
		nodegroup.WithHTTPClient(w.cloud.HTTPClient()),
		nodegroup.WithLogger(slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))),
	}
	for _, group := range w.groups {
		if !group.Foreign {
			opts = append(opts, nodegroup.WithBounds(group.Name, group.Min, group.Max))
		}
	}
	secret := nodegroup.SecretFunc(func(context.Context) (string, error) { return w.cloud.Secret() + "\n", nil })
	client, err := w.h.Connect(w.cloud, secret, append(opts, extra...)...)
	require.NoError(w.t, err)
	return client
}

// margin is a pause that is long beside a request and short beside a cloud.
const margin = 100 * time.Millisecond

// shown is how long a write may take to show in every reply.
func (w *world) shown() time.Duration {
	b := w.h.Face.Behavior
	return b.OperationTime + max(b.ListLag, b.DecrementDelay)
}

// settleTime is how long the cloud and the client may take to come to rest.
func (w *world) settleTime() time.Duration {
	b := w.h.Face.Behavior
	return w.shown() + b.BootTime + b.DeleteTime + w.h.Lag + 2*margin
}

func (w *world) settle() { time.Sleep(w.settleTime()) }

// patient returns a context that outlasts any wait that the rules call for.
func (w *world) patient() context.Context { return w.within(4*w.settleTime() + 3*maxDelay) }

// maxDelay is how late a request may arrive. Writes wait that long after one that got no reply.
const maxDelay = 2 * time.Minute

// brief returns a context for a call that is expected to run out of time.
func (w *world) brief() context.Context { return w.within(3 * time.Second) }

func (w *world) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.ctx, timeout)
	w.t.Cleanup(cancel)
	return ctx
}

func (w *world) refresh() {
	w.t.Helper()
	require.NoError(w.t, w.client.Refresh(w.patient()))
}

func (w *world) target(group string) int {
	w.t.Helper()
	found, err := w.client.Group(w.patient(), group)
	require.NoError(w.t, err)
	return found.TargetSize
}

// nodes returns the group's nodes; with states, only those.
func (w *world) nodes(group string, states ...nodegroup.State) []nodegroup.Node {
	w.t.Helper()
	nodes, err := w.client.Nodes(w.patient(), group)
	require.NoError(w.t, err)
	return slices.DeleteFunc(nodes, func(n nodegroup.Node) bool { return len(states) > 0 && !slices.Contains(states, n.State) })
}

func (w *world) resize(ctx context.Context, group string, change nodegroup.Change, opts ...nodegroup.WriteOption) (nodegroup.Resized, error) {
	resized, err := w.client.Resize(ctx, group, change, opts...)
	return resized, w.noted(err)
}

// mustGrow grows the work group, which has that size, with By.
func (w *world) mustGrow(from, to int) {
	w.t.Helper()
	resized := w.mustResize(work, nodegroup.By(to-from))
	assert.Equal(w.t, []int{from, to, to - from}, []int{resized.From, resized.To, resized.Order.Size})
}

func (w *world) mustResize(group string, change nodegroup.Change) nodegroup.Resized {
	w.t.Helper()
	resized, err := w.resize(w.patient(), group, change)
	require.NoError(w.t, err)
	return resized
}

// allow tells the judge that these nodes may go.
func (w *world) allow(nodes ...nodegroup.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, node := range nodes {
		w.named[node.ID], w.named[node.Name] = true, true
	}
}

// delete names nodes to the client and to the judge.
func (w *world) delete(ctx context.Context, group string, nodes []nodegroup.Node, opts ...nodegroup.WriteOption) ([]nodegroup.Deletion, error) {
	w.allow(nodes...)
	deletions, err := w.client.DeleteNodes(ctx, group, refs(nodes), opts...)
	return deletions, w.noted(err)
}

func (w *world) mustDelete(group string, nodes ...nodegroup.Node) []nodegroup.Deletion {
	w.t.Helper()
	deletions, err := w.delete(w.patient(), group, nodes)
	require.NoError(w.t, err)
	require.Len(w.t, deletions, len(nodes))
	return deletions
}

func refs(nodes []nodegroup.Node) []nodegroup.NodeRef {
	all := make([]nodegroup.NodeRef, len(nodes))
	for i, node := range nodes {
		all[i] = node.Ref()
	}
	return all
}

// machine returns the live machine behind a node.
func (w *world) machine(group string, node nodegroup.Node) (sim.Machine, bool) {
	for _, m := range w.cloud.Truth(group).Live() {
		if m.ID == node.ID || m.Name == node.Name {
			return m, true
		}
	}
	return sim.Machine{}, false
}

// endsWith lets the cloud settle, and checks that the group is that many running
// machines, without the given nodes, and that the client sees it so.
func (w *world) endsWith(group string, size int, without ...nodegroup.Node) {
	w.t.Helper()
	w.settle()
	truth := w.cloud.Truth(group)
	assert.Equal(w.t, size, truth.Target, "the cloud's target")
	assert.Len(w.t, truth.Machines, size, "the cloud's machines")
	for _, node := range without {
		_, live := w.machine(group, node)
		assert.False(w.t, live, "node %s is still there", node.Name)
	}
	w.refresh()
	assert.Equal(w.t, size, w.target(group), "the client's target")
	assert.Len(w.t, w.nodes(group, nodegroup.StateRunning), size, "the client's running nodes")
	assert.Len(w.t, w.nodes(group), size, "the client's nodes")
}

func (w *world) wroteNothing() {
	w.t.Helper()
	assert.Empty(w.t, w.cloud.Requests(sim.Writes), "a write was sent")
}

// otherWriter sets a target behind the client's back, and waits until it shows.
func (w *world) otherWriter(group string, target int) {
	w.t.Helper()
	_, err := w.cloud.SetTarget(group, target)
	require.NoError(w.t, err)
	time.Sleep(w.shown() + margin)
}

func together(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}
