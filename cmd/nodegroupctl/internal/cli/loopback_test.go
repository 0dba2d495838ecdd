package cli

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/demo"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

// setRealAccounts sets each variable that a driver names, the proxies and the
// kubeconfig to a server that must get no request.
func setRealAccounts(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s left the simulator", r.URL) }))
	t.Cleanup(elsewhere.Close)
	variable := regexp.MustCompile(`"([A-Z]+_[A-Z_]+)"`)
	for _, cloud := range config.CloudNames() {
		files, err := filepath.Glob("../../../../" + cloud + "/*.go")
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			for _, match := range variable.FindAllSubmatch(source, -1) {
				t.Setenv(string(match[1]), elsewhere.URL)
			}
		}
	}
	cluster := journaltest.NewAPIServer(t)
	t.Cleanup(func() { require.Empty(t, cluster.Requests()) })
	t.Setenv("KUBECONFIG", cluster.Kubeconfig(t))
	t.Setenv("HTTP_PROXY", elsewhere.URL)
	t.Setenv("HTTPS_PROXY", elsewhere.URL)
}

func TestDemo(t *testing.T) {
	testenv.Isolate(t)
	setRealAccounts(t)
	result := run(t, "demo").exits(exitOK).prints(`happened once: target 3 → 5`, `✓ Bought on \S+ at \d`, `^36 of 36 outcomes`)
	for _, name := range faces.Names() {
		result.prints(`^` + name + ` +✓ 3 → 5 +✓ no capacity +✓ refused +✓ 5 → 2 +✓ 2 → 3$`)
	}
}

func TestDemoFailsOnAWrongOutcome(t *testing.T) {
	// These clouds act as they should, and then do more.
	for step, after := range map[string]func(*sim.Cloud, *http.Request){
		"lost reply": func(cloud *sim.Cloud, r *http.Request) {
			if r.Method == http.MethodPatch {
				cloud.Destroy(cloud.Truth("workers").Machines[0].ID)
			}
		},
		"stock-out": func(cloud *sim.Cloud, _ *http.Request) { cloud.SetStock("gpu", -1, nil) },
		"named delete": func(cloud *sim.Cloud, r *http.Request) {
			if r.Method == http.MethodDelete {
				cloud.Destroy(cloud.Truth("workers").Machines[0].ID)
			}
		},
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			face := scalewaysim.Face
			face.Handler = func(cloud *sim.Cloud) http.Handler {
				honest := scalewaysim.Face.Handler(cloud)
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					honest.ServeHTTP(w, r)
					after(cloud, r)
				})
			}
			var stdout buffer
			a := &app{format: formatJSON, out: screen.New(&stdout)}
			require.Equal(t, exitFailed, exitCode(t.Context(), a.demo(t.Context(), []sim.Face{face})))
			results := decode[[]demo.Result](outcome{t: t, stdout: stdout.String()})
			require.Equal(t, step, results[len(results)-1].Step)
			require.NotEmpty(t, results[len(results)-1].Error)
		})
	}
}

// simulate runs that command until the test ends, and returns the path of its configuration.
func simulate(t *testing.T, args ...string) string {
	testenv.Isolate(t)
	ctx, interrupt := context.WithCancel(t.Context())
	printed, stdout := io.Pipe()
	codes := make(chan int)
	go func() {
		code := Run(ctx, append([]string{"simulate"}, args...), nil, stdout, io.Discard)
		stdout.Close()
		codes <- code
	}()
	t.Cleanup(func() {
		interrupt()
		require.Equal(t, exitOK, <-codes)
	})
	file := make([]byte, 1<<16)
	n, err := printed.Read(file)
	require.NoError(t, err)
	return writeFile(t, string(file[:n]))
}

func TestSimulateServesEveryKind(t *testing.T) {
	path := simulate(t, "--group", "web:2", "--group", "db:1:1:3")
	setRealAccounts(t)
	run(t, "--config", path, "doctor").exits(exitOK).prints("0 warnings")
	groups := run(t, "--config", path, "groups").exits(exitOK)
	require.Equal(t, 1+2*len(faces.All()), strings.Count(groups.stdout, "\n"))
	for _, name := range faces.Names() {
		groups.prints(`^`+name+`/web +\w+ +2 +0 +10 `, `^`+name+`/db +\w+ +1 +1 +3 `)
		run(t, "--config", path, "resize", name+"/web", "--by", "1").exits(exitOK).prints("from 2 to 3")
	}
}

func TestSimulateHasTheChosenFaults(t *testing.T) {
	path := simulate(t, "datacrunch", "--stock", "gpu=1")
	run(t, "--config", path, "resize", "gpu", "--by", "3").exits(exitShortage, "Only part", "resize gpu --to 3").prints("from 0 to 1")
	run(t, "--config", simulate(t, "--cloud", "scaleway", "--faults", "1"), "groups").exits(exitTryAgain)
}

func TestSimulateUsesNoClusterButTheOneInTheNamedFile(t *testing.T) {
	testenv.Isolate(t)
	setRealAccounts(t)
	run(t, "simulate", "--context", "test").exits(exitInvalid, "--context needs --kubeconfig")
	run(t, "simulate", "--kubeconfig", writeFile(t, "")).exits(exitInvalid, "names no cluster")
	run(t, "simulate", "--kubeconfig", filepath.Join(t.TempDir(), "missing")).exits(exitInvalid, "cannot use the kubeconfig")

	cluster := journaltest.NewAPIServer(t)
	run(t, "simulate", "--kubeconfig", cluster.Kubeconfig(t), "--context", "other").exits(exitInvalid, "other")
	cluster.Forbid("GET " + journaltest.NodesPath)
	require.Empty(t, run(t, "simulate", "scaleway", "--kubeconfig", cluster.Kubeconfig(t)).exits(exitDenied, "the Nodes").stdout)
	require.Equal(t, []string{"GET " + journaltest.NodesPath}, cluster.Requests())
}
