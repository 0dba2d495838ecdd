package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// inMarket has a second cloud, whose groups cost the same and so are tried second.
func inMarket(t *testing.T, test func(t *testing.T, w *world, second *sim.Cloud)) {
	onScaleway(t, func(t *testing.T, w *world) { test(t, w, w.add(scalewaysim.Face, "z/", fleet...)) })
}

func (w *world) do(command string) outcome { return w.run(strings.Fields(command)...) }

func (w *world) interrupt(after time.Duration, command string) outcome {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer time.AfterFunc(after, cancel).Stop()
	return w.runUntil(ctx, strings.Fields(command)...)
}

func TestAcquireShowsTheRankingAndAsksBeforeItBuys(t *testing.T) {
	inMarket(t, func(t *testing.T, w *world, second *sim.Cloud) {
		w.do("acquire 2 --gpus 1 --dry-run").exits(exitOK).prints(`^workers +it has 0 GPUs, not 1$`, `^gpu .* EUR/h +4\nz/gpu `, `^2 new nodes would cost [0-9.]+ EUR an hour`)
		plan := decode[purchaseOutput](w.do("acquire 9 --gpus 1 --dry-run -o json").exits(exitOK, "room for only 8 of 9")).Plan
		require.Equal(t, []int{9, 2, 2}, []int{plan.Missing, len(plan.Choices), len(plan.PassedOver)})
		w.do("acquire 9 --gpus 1 --key k --yes --all-or-nothing").exits(exitRefused, "room for 8", "Nothing changed")
		w.do("acquire 1 --gpus 1 --key k --yes --max-price 0.01eur").exits(exitRefused, "gpu: it costs", "which is over 0.01")
		w.do("acquire 1 --memory 9Ti --key k --yes").exits(exitRefused, "GiB of memory")
		w.do("acquire 1 --group nope --key k --yes").exits(exitNotFound)
		for _, answer := range []string{"n\n", "\n", ""} {
			w.answers = strings.NewReader(answer)
			require.Empty(t, w.do("acquire 2 --gpus 1 --key k").exits(exitRefused, "EUR an hour", "Buy 2 nodes? [y/N]").stdout)
		}
		silent, answer := io.Pipe()
		w.answers = silent
		w.interrupt(time.Minute, "acquire 2 --gpus 1 --key k").exits(exitInterrupted, "Nothing changed")
		require.NoError(t, answer.Close())
		w.wroteNothing()
		require.Empty(t, second.Requests(sim.Writes))

		w.answers = strings.NewReader("y\n")
		w.do("acquire 2 --gpus 1 --key k").exits(exitOK, "gpu: ordered 2 nodes", "k has 2 nodes running").prints(`^gpu-\d +gpu +running`)
		require.Equal(t, 2, w.Truth("gpu").Target)
	})
}

func TestAcquireGoesOnToTheNextGroup(t *testing.T) {
	inMarket(t, func(t *testing.T, w *world, second *sim.Cloud) {
		w.SetStock("gpu", 0, sim.ErrNoStock)
		got := decode[purchaseOutput](w.do("acquire 2 --gpus 1 --key k --yes -o json").exits(exitOK, "gpu: did not get 2 nodes", "z/gpu: ordered 2 nodes"))
		require.True(t, got.Met)
		require.Len(t, got.Nodes, 2)
		require.Contains(t, got.Attempts[1].Error, "no capacity")
		require.Equal(t, []int{0, 2}, []int{w.Truth("gpu").Target, second.Truth("gpu").Target})
	})
}

func TestAcquireNeverBuysTwice(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		// It fills the group, so that a rerun finds no room.
		const command = "acquire 4 --group gpu --key k --yes"
		w.interrupt(10*time.Second, command).exits(exitInterrupted, "run the same command")
		w.do(command).exits(exitOK)
		writes := len(w.Requests(sim.Writes))
		w.do(command + " --dry-run").exits(exitOK).prints("nothing to buy")
		require.Len(t, decode[purchaseOutput](w.do(command+" -o json").exits(exitOK)).Nodes, 4)
		require.Len(t, w.Requests(sim.Writes), writes)
		require.Len(t, w.Truth("gpu").Machines, 4)
	})
}

func TestAcquireDeletesRunningNodesOnlyIfTold(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.do("acquire 3 --key k --yes").exits(exitOK)
		w.do("acquire 1 --key k --yes").exits(exitRefused, "would delete 2 running nodes", "--trim")
		w.do("acquire 3 --key k --yes --gpus 1 --all-or-nothing").exits(exitInvalid, "does not meet this need")
		plan := decode[purchaseOutput](w.do("acquire 1 --key k --trim --dry-run -o json").exits(exitOK)).Plan
		require.Empty(t, w.lost())

		w.answers = strings.NewReader("y\n")
		got := decode[purchaseOutput](w.do("acquire 1 --key k --trim -o json").exits(exitOK, "would be deleted", "not drained", "Delete 2 nodes?"))
		require.Equal(t, plan.Nodes[0].ID, got.Nodes[0].ID)
		require.Len(t, w.lost(), 2)
		require.Equal(t, 4, w.Truth("workers").Target)
	})
}

func TestAcquireSaysWhatIsBilledAfterAFailure(t *testing.T) {
	for name, test := range map[string]struct {
		flags       string
		stock       int
		interrupt   time.Duration
		code, nodes int
		says        string
	}{
		"sold out":                    {"", 1, time.Hour, exitShortage, 1, "nodegroupctl delete "},
		"sold out, all or nothing":    {"--all-or-nothing", 1, time.Hour, exitShortage, 0, "nothing is left on order"},
		"timed out":                   {"--timeout 10s", 2, time.Hour, exitUnfinished, 2, "raise --timeout"},
		"timed out, all or nothing":   {"--timeout 10s --all-or-nothing", 2, time.Hour, exitTryAgain, 0, "raise --timeout"},
		"interrupted, all or nothing": {"--all-or-nothing", 2, 10 * time.Second, exitInterrupted, 0, "nothing is left on order"},
	} {
		t.Run(name, func(t *testing.T) {
			onScaleway(t, func(t *testing.T, w *world) {
				w.SetStock("gpu", test.stock, sim.ErrNoStock)
				got := decode[purchaseOutput](w.interrupt(test.interrupt, "acquire 2 --gpus 1 --key k --yes -o json "+test.flags).exits(test.code, test.says))
				require.False(t, got.Met)
				require.Len(t, got.Nodes, test.nodes)
				require.Equal(t, test.nodes, w.Truth("gpu").Target)
			})
		})
	}
}

func TestAcquireNamesWhatItCouldNotTakeBack(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.do("acquire 1 --gpus 1 --key k --yes").exits(exitOK)
		w.SetStock("gpu", 0, sim.ErrNoStock)
		w.Inject(sim.Reply(http.StatusForbidden, func(r sim.Request) bool { return r.Method == http.MethodDelete }, sim.Always))
		run := w.do("acquire 2 --gpus 1 --key k --yes --all-or-nothing -o json").exits(exitUnfinished, "1 earlier node will go too", "billed until you delete them")
		kept := decode[purchaseOutput](run).Kept
		require.NotEmpty(t, kept)
		for _, node := range kept {
			require.Contains(t, run.stderr, node.ID)
		}
	})
}

func TestAcquireComparesNoCurrenciesWithoutARate(t *testing.T) {
	onScaleway(t, func(_ *testing.T, w *world) {
		w.add(datacrunchsim.Face, "z/", fleet...)
		w.do("acquire 1 --gpus 1 --dry-run").exits(exitInvalid, "Set currency and rates")
		w.preamble = "currency: EUR\nrates: {USD: 0.1}\n"
		w.do("acquire 2 --gpus 1 --dry-run -o wide").exits(exitOK).prints(`^z/gpu +1H100.* EUR/h`, `would cost [0-9.]+ to [0-9.]+ EUR`)
	})
}

func TestAcquireWithACloudDownNeedsTheGroupsNamed(t *testing.T) {
	onScaleway(t, func(_ *testing.T, w *world) {
		w.add(datacrunchsim.Face, "z/", fleet...).Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		w.do("acquire 1 --key k --yes").exits(exitTryAgain, "--group")
		w.wroteNothing()
		w.do("acquire 1 --key k --yes --group " + w.Truth("workers").ID).exits(exitOK)
	})
}

func TestAcquireAsksWhileANodeIsOnItsWay(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.do("acquire 1 --key k --yes").exits(exitOK)
		w.interrupt(10*time.Second, "acquire 2 --key k --yes").exits(exitInterrupted)
		w.answers = strings.NewReader("n\n")
		w.do("acquire 2 --key k --all-or-nothing --timeout 5s").exits(exitRefused, "2 earlier nodes will go too", "Wait for 1 node")
		require.Empty(t, w.lost())
		time.Sleep(time.Hour)
		require.NotContains(t, w.do("acquire 2 --key k --all-or-nothing").exits(exitOK).stderr, "[y/N]")
		require.Empty(t, w.do("acquire 0 --dry-run").exits(exitInvalid).stdout)
	})
}

// oneNode is a cluster with no journal, and a Node that has this provider ID.
type oneNode string

func (providerID oneNode) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	if r.URL.Path == journaltest.NodesPath {
		_, _ = fmt.Fprintf(reply, `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "other"}, "spec": {"providerID": %q}}]}`, providerID)
	} else {
		reply.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprint(reply, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404, "details": {"kind": "configmaps", "name": "nodegroupkit-journal"}}`)
	}
	return reply.Result(), nil
}

func TestAcquireTakesNothingBackOnTheWordOfAnotherCloudsCluster(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.add(datacrunchsim.Face, "d/", fleet...)
		w.cluster = oneNode(decode[[]nodeOutput](w.do("nodes d/workers -o json"))[0].ProviderID)
		t.Setenv("KUBECONFIG", (&journaltest.APIServer{URL: "http://127.0.0.1:1"}).Kubeconfig(t))
		flags := " --key k --yes --config " + writeFile(t, strings.Replace(faces.ConfigFile(w.entries...), "ignoreEnvironment: true\n", "", 1))
		w.do("acquire 2" + flags).exits(exitOK)
		w.do("acquire 1 --trim"+flags).exits(exitUnfinished, "may be another cluster")
		require.Empty(t, w.lost())
	})
}
