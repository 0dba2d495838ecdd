package cli

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestHistoryHasTheWritesOfEarlierCommands(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		require.Equal(t, "[]\n", w.do("history -o json").exits(exitOK, "no writes").stdout)
		old := decode[[]nodegroup.Node](w.do("nodes workers -o json"))[0]
		w.do("delete workers --yes " + old.ID).exits(exitOK)
		time.Sleep(5 * time.Hour)
		w.do("resize gpu --by 2").exits(exitOK)
		time.Sleep(5 * time.Hour)
		w.do("history").exits(exitOK).prints(`^10h ago +workers +delete +3 to 2 +\S.* ` + old.Name + `\n5h ago +gpu +grow +0 to 2 `)
		writes := decode[[]writeOutput](w.do("history gpu -o json").exits(exitOK))
		require.Len(t, writes, 1)
		require.Equal(t, nodegroup.WriteAccepted, writes[0].Outcome)
	})
}

func TestHistoryShowsARefusalAndOutlivesACloud(t *testing.T) {
	onScaleway(t, func(_ *testing.T, w *world) {
		w.Inject(sim.Reply(http.StatusForbidden, sim.Writes, 1))
		w.do("resize workers --by 1").exits(exitDenied)
		w.add(scalewaysim.Face, "z/", fleet...).Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		w.do("history -o wide").exits(exitTryAgain).prints(`^\d{4}-\S+ +workers +grow \(refused\) +3 `)
	})
}

func TestAHistoryWithoutTheClustersJournalFails(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		// A request that a command has left behind ends at its timeout.
		defer time.Sleep(time.Minute)
		w.cluster = silence{}
		kubeconfig := (&journaltest.APIServer{URL: "http://127.0.0.1:1"}).Kubeconfig(t)
		for _, command := range []string{"history", "history workers"} {
			run := w.do(command+" --kubeconfig "+kubeconfig).exits(exitTryAgain, "are not shown")
			require.NotContains(t, run.stderr, "no writes")
		}
	})
}
