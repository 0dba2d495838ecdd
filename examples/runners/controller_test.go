package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

type fleet struct {
	t          *testing.T
	cloud      *fake.Cloud
	controller *controller
	queued     int
	busy       map[string]bool
	// justTookAJob is busy, but not yet in the status.
	justTookAJob string
}

func (f *fleet) status(context.Context) (int, map[string]bool, error) { return f.queued, f.busy, nil }

func (f *fleet) retire(_ context.Context, runner string) (bool, error) {
	return !f.busy[runner] && runner != f.justTookAJob, nil
}

func withFleet(t *testing.T, size int, test func(*fleet)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, cloud: fake.New(fake.Config{BootTime: time.Minute, Groups: []fake.Group{{Name: "runners", Size: size, MaxSize: 6}}})}
		client, err := f.cloud.Client()
		require.NoError(t, err)
		f.controller = &controller{cloud: client, ci: f, group: "runners", idleFor: 10 * time.Minute, backOff: 3 * time.Minute}
		test(f)
	})
}

// runFor reconciles for a while, and returns the group's nodes, all running.
func (f *fleet) runFor(d time.Duration) []nodegroup.Node {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(5 * time.Second) {
		if err := f.controller.reconcile(f.t.Context()); err != nil {
			f.t.Log(err)
		}
	}
	nodes, err := nodegroup.Wait(f.t.Context(), f.controller.cloud, "runners")
	require.NoError(f.t, err)
	return nodes
}

func TestGrowsWithTheQueueUpToTheMaximum(t *testing.T) {
	withFleet(t, 0, func(f *fleet) {
		f.cloud.LoseNextReply(fake.OpGrow)
		f.queued = 3
		assert.Len(f.t, f.runFor(2*time.Minute), 3)
		f.queued = 50
		assert.Len(f.t, f.runFor(2*time.Minute), 6)
		assert.Len(f.t, f.cloud.Calls(fake.OpGrow), 2)
	})
}

func TestReplacesFailedMachinesAfterABackOff(t *testing.T) {
	withFleet(t, 0, func(f *fleet) {
		f.cloud.SetStock("runners", 1)
		f.queued = 3
		assert.Len(f.t, f.runFor(2*time.Minute), 1)
		assert.Len(f.t, f.cloud.Calls(fake.OpGrow), 1)
		f.cloud.SetStock("runners", -1)
		assert.Len(f.t, f.runFor(3*time.Minute), 3)
		assert.Empty(f.t, f.cloud.Deleted())
	})
}

func TestDeletesOnlyIdleRunners(t *testing.T) {
	withFleet(t, 4, func(f *fleet) {
		f.busy, f.justTookAJob = map[string]bool{"runners-1": true}, "runners-2"
		nodes := f.runFor(9 * time.Minute)
		require.Len(f.t, nodes, 4)
		f.cloud.FailNext(fake.OpRemove, nodegroup.ErrDenied)
		assert.Equal(f.t, nodes[:2], f.runFor(2*time.Minute))
		assert.ElementsMatch(f.t, []string{nodes[2].ID, nodes[3].ID}, f.cloud.Deleted())
	})
}

func TestHTTPCI(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"queued":2,"busy":["a"]}`) })
	mux.HandleFunc("POST /runners/a/retire", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) })
	mux.HandleFunc("POST /runners/b/retire", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	defer server.Close()

	queued, busy, err := httpCI(server.URL).status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 2, queued)
	assert.Equal(t, map[string]bool{"a": true}, busy)
	for runner, want := range map[string]bool{"a": false, "b": true} {
		retired, err := httpCI(server.URL).retire(t.Context(), runner)
		require.NoError(t, err)
		assert.Equal(t, want, retired)
	}
	_, _, err = httpCI(server.URL + "/wrong").status(t.Context())
	require.Error(t, err, "unknown is not an empty queue")
}
