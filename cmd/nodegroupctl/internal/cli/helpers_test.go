package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var fleet = []sim.GroupSpec{{Name: "workers", Size: 3, Min: 1, Max: 10}, {Name: "gpu", Max: 4}}

// world is simulated clouds, and a configuration file for them. The embedded cloud is the first.
type world struct {
	*sim.Cloud
	t       *testing.T
	face    sim.Face
	byHost  map[string]*sim.Cloud
	entries []string
	// preamble has the file's settings for all the clouds.
	preamble string
	// answers, if set, is a person at a terminal.
	answers io.Reader
	// cluster, if set, stands in for the cluster that a command is given.
	cluster http.RoundTripper
}

// inWorld runs a test on a fake clock, with one cloud.
func inWorld(t *testing.T, face sim.Face, test func(*testing.T, *world), groups ...sim.GroupSpec) {
	synctest.Test(t, func(t *testing.T) {
		testenv.Isolate(t)
		// An interrupted write is recorded after the command returns, in the home that is about to go.
		t.Cleanup(synctest.Wait)
		w := &world{t: t, face: face, byHost: map[string]*sim.Cloud{}}
		if groups == nil {
			groups = fleet
		}
		w.Cloud = w.add(face, "", groups...)
		test(t, w)
	})
}

func onScaleway(t *testing.T, test func(*testing.T, *world), groups ...sim.GroupSpec) {
	inWorld(t, scalewaysim.Face, test, groups...)
}

func onEveryCloud(t *testing.T, test func(*testing.T, *world)) {
	for _, face := range faces.All() {
		t.Run(face.Name, func(t *testing.T) { inWorld(t, face, test) })
	}
}

func (w *world) add(face sim.Face, prefix string, groups ...sim.GroupSpec) *sim.Cloud {
	cloud, host := face.Open(groups...), fmt.Sprintf("127.0.0.1:%d", len(w.entries)+1)
	w.byHost[host], w.entries = cloud, append(w.entries, faces.Prefixed(face.Config(cloud, "http://"+host), prefix))
	w.t.Cleanup(cloud.Drain)
	return cloud
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	return w.byHost[r.URL.Host].HTTPClient().Transport.RoundTrip(r)
}

// outcome is what a run of the command left.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

// buffer can be read while a command writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w *world) run(args ...string) outcome { return w.runUntil(w.t.Context(), args...) }

func (w *world) runUntil(ctx context.Context, args ...string) outcome {
	var stdout, stderr buffer
	a := &app{
		format: formatTable, options: []nodegroup.Option{nodegroup.WithHTTPClient(&http.Client{Transport: w})},
		clusterTransport: w.cluster, stdin: w.answers, interactive: w.answers != nil, out: screen.New(&stdout), errOut: screen.New(&stderr),
	}
	args = append([]string{args[0], "--config", writeFile(w.t, w.preamble+faces.ConfigFile(w.entries...))}, args[1:]...)
	code := a.run(ctx, args, &stdout, &stderr)
	return outcome{w.t, code, stdout.String(), stderr.String()}
}

// run runs the command as a process would.
func run(t *testing.T, args ...string) outcome {
	var stdout, stderr buffer
	code := Run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return outcome{t, code, stdout.String(), stderr.String()}
}

func (o outcome) exits(code int, onStderr ...string) outcome {
	o.t.Helper()
	require.Equal(o.t, code, o.code, "stdout:\n%s\nstderr:\n%s", o.stdout, o.stderr)
	for _, text := range onStderr {
		require.Contains(o.t, o.stderr, text)
	}
	return o
}

func (o outcome) prints(patterns ...string) outcome {
	o.t.Helper()
	for _, pattern := range patterns {
		require.Regexp(o.t, "(?m)"+pattern, o.stdout)
	}
	return o
}

func decode[T any](o outcome) (value T) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.stdout), &value), o.stdout)
	return value
}

func (w *world) machines() []sim.Machine { return w.Truth("workers").Live() }

// lost returns the IDs of the machines that ran and were deleted.
func (w *world) lost() (ids []string) {
	for _, machine := range w.Casualties() {
		ids = append(ids, machine.ID)
	}
	return ids
}

func (w *world) wroteNothing() {
	w.t.Helper()
	require.Empty(w.t, w.Requests(sim.Writes))
}

// rewrite replaces text in the first cloud's replies.
func (w *world) rewrite(oldNew ...string) {
	face, replacer := w.Face(), strings.NewReplacer(oldNew...)
	w.Serve(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) { face.ServeHTTP(rewriter{out, replacer}, r) }))
}

type rewriter struct {
	http.ResponseWriter
	replacer *strings.Replacer
}

func (r rewriter) Write(p []byte) (int, error) {
	_, err := r.replacer.WriteString(r.ResponseWriter, string(p))
	return len(p), err
}
