package datacrunch

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var twoLocations = []string{"FIN-02", "FIN-01"}

func TestRequestCounts(t *testing.T) {
	for _, k := range []int{1, 10, 100} {
		inWorld(t, datacrunchsim.Face, Group{Purchase: PreferSpot, Locations: twoLocations}, func(w *world) {
			count := func(do func()) int {
				w.cloud.ClearLog()
				do()
				return len(w.cloud.Requests(nil))
			}
			w.nodes()
			assert.Equal(w, k+3, count(func() { w.grow(k) }), "a read, and finding and storing the script")
			assert.Equal(w, k+2, count(func() { w.grow(k) }), "the script is shared")
			assert.Len(w, w.account.Scripts(), 1)
			w.settle()
			var nodes []nodegroup.Node
			assert.Equal(w, 1, count(func() { nodes = w.nodes() }), "a refresh")
			assert.Equal(w, k+4, count(func() { w.delete(nodes[:k]...) }), "a read, and a first clean-up")
			if k > 1 {
				assert.Equal(w, k, count(func() { w.delete(nodes[k+1:]...) }), "a read, and one node fewer")
			}
		})
	}
}

func TestCreatesRunInParallelWithinTheRateLimit(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.cloud.Limit(500.0/60, 60, nil)
		w.cloud.SetLatency(time.Second)
		w.grow(200)
		sent := w.cloud.Requests(creates)
		assert.Len(w, sent, 200, "some were throttled")
		assert.Equal(w, sent[0].Time, sent[parallel-1].Time)
	})
}

func TestAnAcceptedCreateIsNeverLost(t *testing.T) {
	slow := datacrunchsim.Face.Vary("slow", func(b *sim.Behavior) { b.ServerTime, b.BootTime = 6*time.Minute, 7*time.Minute })
	inWorld(t, slow, Group{}, func(w *world) {
		w.cloud.Inject(sim.Fault{Match: creates, Before: func() { w.cloud.Inject(sim.Reply(http.StatusBadGateway, sim.Reads, sim.Always)) }})
		resized, err := w.resize(nodegroup.By(1))
		require.NoError(w, err)
		assert.Equal(w, 1, resized.To)
		w.cloud.Heal()
		time.Sleep(lag + time.Second)
		require.Len(w, w.nodes(), 1)
		assert.Equal(w, nodegroup.StateCreating, w.nodes()[0].State)
		assert.Len(w, w.machines(), 1)
	})
}

func TestALostReplyMakesNoSecondMachine(t *testing.T) {
	for name, fault := range map[string]sim.Fault{
		"lost":            {Effect: sim.LoseReply},
		"a bare 503":      {Effect: sim.FailAfter, Status: http.StatusServiceUnavailable, Body: "<html>No capacity available</html>"},
		"another 503":     {Effect: sim.FailAfter, Status: http.StatusServiceUnavailable, Body: `{"code":"server_error","message":"Try later"}`},
		"202 with no ID":  {Effect: sim.FailAfter, Status: http.StatusAccepted, Body: "OK"},
		"never delivered": {Effect: sim.Drop},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, variant("lagging lists"), Group{Purchase: PreferSpot, Locations: twoLocations}, func(w *world) {
				fault.Match = creates
				w.cloud.Inject(fault)
				assert.Len(w, w.boot(3), 3)
				assert.Equal(w, map[datacrunchsim.Offer]int{spotIn("FIN-02"): 3}, w.offers())
			})
		})
	}
}

// The code is taken for a sure refusal, as other clients take it. That is not verified.
func TestAMachineThatIsMadeDespiteAShortageCounts(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.cloud.Inject(sim.Fault{Match: creates, Effect: sim.FailAfter, Status: http.StatusServiceUnavailable, Body: `{"code":"service_unavailable","message":"Try later"}`})
		_, err := w.resize(nodegroup.By(1))
		require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
		w.settle()
		w.delete(w.nodes()[0])
		assert.Empty(w, w.machines())
	})
}

func TestAnOutagePutsFewCreatesInDoubt(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.cloud.Inject(sim.Reply(http.StatusBadGateway, creates, sim.Always))
		_, err := w.client.Resize(w.Context(), gpu, nodegroup.By(200))
		require.ErrorIs(w, err, nodegroup.ErrOutcomeUnknown)
		assert.Less(w, len(w.cloud.Requests(creates)), 2*parallel)
		time.Sleep(2*time.Minute + lag)
		nodes := w.nodes()
		assert.Len(w, nodes, len(w.cloud.Requests(creates)))
		for _, node := range nodes {
			assert.Equal(w, nodegroup.StateFailed, node.State)
		}
	})
}

func TestANewProcessCountsTheMachineOfOneThatDied(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		ctx, die := context.WithCancel(w.Context())
		w.cloud.SetLatency(time.Second)
		w.cloud.Inject(sim.Fault{Match: creates, Before: die})
		_, err := w.client.Resize(ctx, gpu, nodegroup.To(1))
		require.ErrorIs(w, err, nodegroup.ErrOutcomeUnknown)

		w.restart()
		resized, err := w.resize(nodegroup.To(1))
		require.NoError(w, err)
		assert.Equal(w, nodegroup.Resized{From: 1, To: 1}, resized)
		assert.Len(w, w.cloud.Requests(creates), 1)
	})
}

func TestStockForOneOfThree(t *testing.T) {
	for lack, kind := range map[error]error{sim.ErrNoStock: nodegroup.ErrNoCapacity, sim.ErrQuota: nodegroup.ErrQuota} {
		inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
			w.cloud.SetStock(gpu, 1, lack)
			resized, err := w.resize(nodegroup.By(3))
			require.ErrorIs(w, err, kind)
			assert.Equal(w, []int{0, 1, 1}, []int{resized.From, resized.To, resized.Order.Size})
			assert.Len(w, w.nodes(), 1)
		})
	}
}

func TestFallback(t *testing.T) {
	type offers = map[datacrunchsim.Offer]int
	for purchase, want := range map[Purchase]offers{
		Spot:           {spotIn("FIN-02"): 2, spotIn("FIN-01"): 2},
		OnDemand:       {onDemandIn("FIN-02"): 2, onDemandIn("FIN-01"): 2},
		PreferSpot:     {spotIn("FIN-02"): 2, spotIn("FIN-01"): 2, onDemandIn("FIN-02"): 1},
		PreferOnDemand: {onDemandIn("FIN-02"): 2, onDemandIn("FIN-01"): 2, spotIn("FIN-02"): 1},
	} {
		inWorld(t, datacrunchsim.Face, Group{Purchase: purchase, Pricing: FixedPrice, Locations: twoLocations, Volumes: []Volume{{SizeGB: 60}}}, func(w *world) {
			for _, location := range twoLocations {
				w.account.SetStock(spotIn(location), 2)
				w.account.SetStock(onDemandIn(location), 2)
			}
			resized, err := w.resize(nodegroup.By(5))
			assert.Equal(w, resized.To == 5, err == nil, "%v", err)
			assert.Equal(w, want, w.offers(), purchase)
			for _, node := range w.nodes() {
				m, _ := w.cloud.Machine(node.ID)
				assert.Equal(w, datacrunchsim.ProviderID(m), node.ProviderID)
			}
		})
	}
}

func TestSpotStockIsNotJudgedByOnDemandStock(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{Purchase: Spot}, func(w *world) {
		w.account.SetStock(spotIn("FIN-01"), 1)
		w.account.SetStock(onDemandIn("FIN-01"), 0)
		w.config.Groups = append(w.config.Groups, Group{Name: "on-demand", MaxSize: 1})
		w.restart()
		_, err := w.client.Resize(w.Context(), "on-demand", nodegroup.By(1))
		require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
		w.grow(1)
		assert.Equal(w, map[datacrunchsim.Offer]int{spotIn("FIN-01"): 1}, w.offers())
	})
}

func TestAShortageIsRememberedBriefly(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{Locations: twoLocations}, func(w *world) {
		w.account.SetStock(onDemandIn("FIN-02"), 0)
		w.grow(1)
		w.cloud.ClearLog()
		w.grow(2)
		assert.Len(w, w.cloud.Requests(creates), 2, "the short location was asked again")

		w.account.SetStock(onDemandIn("FIN-01"), 0)
		for _, most := range []int{2 * parallel, 2} {
			w.cloud.ClearLog()
			_, err := w.resize(nodegroup.By(100))
			require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
			assert.LessOrEqual(w, len(w.cloud.Requests(creates)), most)
		}

		w.account.SetStock(onDemandIn("FIN-01"), 9)
		w.grow(1)
		w.account.SetStock(onDemandIn("FIN-02"), 9)
		time.Sleep(3 * time.Minute)
		w.grow(1)
		assert.Equal(w, map[datacrunchsim.Offer]int{onDemandIn("FIN-01"): 4, onDemandIn("FIN-02"): 1}, w.offers())
	})
}

func TestCapacityThatFailsLate(t *testing.T) {
	inWorld(t, variant("stock fails late"), Group{Locations: twoLocations, Volumes: []Volume{{SizeGB: 60}}}, func(w *world) {
		w.cloud.SetStock(gpu, 2, sim.ErrNoStock)
		nodes := w.boot(3)
		require.Len(w, nodes, 3)
		assert.Equal(w, nodegroup.StateFailed, nodes[2].State)
		assert.Equal(w, nodegroup.ReasonNoCapacity, nodes[2].Failure.Reason)
		w.delete(nodes[2])
		w.settle()
		assert.Equal(w, nodes[:2], w.nodes())
		assert.Empty(w, w.account.Leaks())

		// The autoscaler tries again after its back-off.
		time.Sleep(5 * time.Minute)
		w.cloud.SetStock(gpu, -1, nil)
		w.grow(1)
		assert.Equal(w, map[datacrunchsim.Offer]int{onDemandIn("FIN-02"): 2, onDemandIn("FIN-01"): 1}, w.offers())
	})
}

func TestAMalformedCreateIsNotAShortage(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{Purchase: PreferSpot, Locations: twoLocations}, func(w *world) {
		w.config.Groups[0].Image = w.account.AddVolume("customised", "")
		w.restart()
		_, err := w.resize(nodegroup.By(1))
		require.ErrorIs(w, err, nodegroup.ErrInvalid)
		require.ErrorContains(w, err, "os_volume cannot be set")
		assert.Len(w, w.cloud.Requests(creates), 1)
		w.run()
		assert.Empty(w, w.account.Leaks())
	})
}

func TestALostReplyToStoringTheScriptPutsNoMachineInDoubt(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.cloud.Inject(sim.Fault{Match: route(http.MethodPost, "/scripts"), Effect: sim.LoseReply})
		_, err := w.client.Resize(w.within(5*time.Second), gpu, nodegroup.By(2))
		require.NoError(w, err)
		assert.Len(w, w.account.Scripts(), 1)
	})
}
