package cli

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// What needs a cluster that answers is tested in e2e, on a real API server.

type silence struct{}

func (silence) CancelRequest(*http.Request) {}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestASilentClusterDelaysAReadByTwoSeconds(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		// A request that a command has left behind ends with the process, and here at its timeout.
		defer time.Sleep(time.Minute)
		w.cluster = silence{}
		kubeconfig := (&journaltest.APIServer{URL: "http://127.0.0.1:1"}).Kubeconfig(t)
		for _, command := range []string{"nodes", "nodes workers", "groups"} {
			began := time.Now()
			w.run(append(strings.Fields(command), "--kubeconfig", kubeconfig)...).exits(exitOK, "warning: ").prints(`^workers`)
			require.InDelta(t, 2, time.Since(began).Seconds(), 0.1, command)
		}
		w.run("delete", "workers", "workers-1", "--yes", "--kubeconfig", kubeconfig).exits(exitTryAgain, "Waiting for the cluster at 127.0.0.1:1", "--no-cluster")
		w.wroteNothing()
	})
}

func TestWithNoClusterCommandsSayWhatTheyCouldNotCheck(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.run("nodes", "-o", "wide").exits(exitOK, "no cluster").prints(`^workers-1 .* scaleway://\S+ +fr-par-2 +0\.0561 EUR/h$`)
		w.run("delete", "workers", "workers-1", "--yes").exits(exitOK, "nothing is drained")
		require.NotContains(t, w.run("delete", "workers", "workers-2", "--yes", "--no-drain").exits(exitOK).stderr, "drained")
	})
}

func TestAKubeconfigWithNoCurrentContextIsNotNoCluster(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		t.Setenv("KUBECONFIG", writeFile(t, "contexts: [{name: prod, context: {cluster: prod}}]\nclusters: [{name: prod, cluster: {server: 'http://127.0.0.1:1'}}]"))
		file := writeFile(t, strings.Replace(faces.ConfigFile(w.entries...), "ignoreEnvironment: true\n", "", 1))
		w.run("delete", "workers", "workers-1", "--yes", "--config", file).exits(exitInvalid, "none is current", "--no-cluster")
		w.wroteNothing()
		w.run("nodes", "--config", file).exits(exitOK, "none is current")
		w.run("delete", "workers", "workers-1", "--yes", "--config", file, "--no-drain").exits(exitOK)
	})
}

func TestDeleteFailedClearsOnlyWhatNeverCameUp(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		require.Equal(t, "[]\n", w.run("delete", "workers", "--failed", "--yes", "-o", "json").exits(exitOK, "no failed nodes").stdout)
		w.SetStock("workers", 0, sim.ErrNoStock)
		w.run("resize", "workers", "--by", "2", "--wait").exits(exitShortage)
		time.Sleep(time.Minute)
		require.Len(t, decode[[]deletionOutput](w.run("delete", "workers", "--failed", "--yes", "-o", "json").exits(exitOK)), 2)
		require.Equal(t, 3, w.Truth("workers").Target)
		require.Empty(t, w.lost())
	})
}

func TestReplaceGoesOnAfterAnInterrupt(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		old := decode[[]nodegroup.Node](w.run("nodes", "workers", "-o", "json"))
		args := []string{"replace", "workers", old[0].ID, old[1].ID, "--yes"}
		w.run(append(args, "--dry-run")...).exits(exitOK).prints("would be replaced$")
		w.run(append(args, "nope")...).exits(exitNotFound, "Nothing changed")
		w.wroteNothing()

		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Second, interrupt)
		w.runUntil(ctx, args...).exits(exitInterrupted, "To go on with it, run: nodegroupctl replace workers ")
		require.Len(t, w.machines(), 4, "one at a time")
		require.Empty(t, w.lost())
		for range 2 {
			results := decode[[]replacementOutput](w.run(append(args, "--parallel", "2", "-o", "json")...).exits(exitOK, "counts as ready once it runs"))
			require.True(t, results[0].Replaced && results[1].Replaced)
			require.NotEqual(t, results[0].New.ID, results[1].New.ID)
			time.Sleep(10 * time.Minute)
			require.Len(t, w.machines(), 3)
		}
		require.Len(t, w.lost(), 2)
		for _, node := range decode[[]nodegroup.Node](w.run("nodes", "workers", "-o", "json")) {
			require.NotContains(t, args, node.ID)
		}
	})
}

func TestReplaceAtTheMaximumOrOutOfStock(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.run("replace", "workers", "workers-1", "--yes").exits(exitRefused, "--delete-first")
		w.wroteNothing()
		w.run("replace", "workers", "workers-1", "--yes", "--delete-first").exits(exitOK).prints(`^workers-1 +workers-4 +replaced$`)
		require.Len(t, w.lost(), 1)

		w.SetStock("gpu", 0, sim.ErrNoStock)
		w.run("replace", "gpu", w.Truth("gpu").Machines[0].Name, "--yes").exits(exitShortage).prints("not finished$")
		require.Empty(t, w.lost())
	}, sim.GroupSpec{Name: "workers", Size: 2, Min: 1, Max: 2}, sim.GroupSpec{Name: "gpu", Size: 1, Max: 2})
}

func TestRequestsAndLongWaitsAreShown(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		require.Empty(t, w.run("groups").exits(exitOK).stderr)
		w.run("groups", "-v").exits(exitOK, "scaleway: list pools: 200 after ")
		w.SetLatency(3 * time.Second)
		w.run("resize", "workers", "--by", "1").exits(exitOK, "2s  Reading the cloud", "2s  Resizing workers: waiting for the cloud")
	})
}

func TestTheEnvironmentNamesTheConfigurationUnlessAFlagDoes(t *testing.T) {
	testenv.Isolate(t)
	cloud, err := faces.Listen(t.Context(), scalewaysim.Face, 0, fleet...)
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	file := writeFile(t, faces.ConfigFile(cloud.Entry))
	t.Setenv(configVariable, file)
	run(t, "groups").exits(exitOK).prints(`^workers `)
	run(t, "doctor").exits(exitOK)
	run(t, "__complete", "nodes", "w").prints(`^workers\t`)
	run(t, "groups", "--cloud", "aws").exits(exitInvalid, "not one of the clouds")
	t.Setenv(configVariable, "missing.yaml")
	run(t, "groups").exits(exitInvalid, "missing.yaml", configVariable)
	run(t, "groups", "--config", file).exits(exitOK)
}
