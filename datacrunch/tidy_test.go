package datacrunch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestDeletedVolumesHoldNoQuota(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{DiskGB: 100}, func(w *world) {
		w.account.SetQuotas(100, 200)
		for range 3 {
			nodes := w.boot(1)
			time.Sleep(scriptGrace)
			w.delete(nodes...)
			w.settle()
		}
		assert.Empty(w, w.account.Volumes())
		assert.Empty(w, w.account.Scripts())
	})
}

func TestFailedCreatesHoldNoScriptQuota(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.account.SetQuotas(4, 0)
		w.account.AddScript("mine")
		w.cloud.SetStock(gpu, 0, sim.ErrNoStock)
		for range 60 {
			_, err := w.resize(nodegroup.By(1))
			require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
			require.LessOrEqual(w, len(w.account.Scripts()), 1+3, "the user's, and those of the last five minutes")
			time.Sleep(20 * time.Second)
		}
		w.cloud.SetStock(gpu, -1, nil)
		nodes := w.boot(1)
		time.Sleep(scriptGrace)
		w.delete(nodes...)
		require.Len(w, w.account.Scripts(), 1)
		assert.Equal(w, "mine", w.account.Scripts()[0].Name)
	})
}

func TestAScriptIsFoundOnALaterPage(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.account.SetQuotas(1000, 0)
		for n := range 250 {
			w.account.AddScript(fmt.Sprint("mine-", n))
		}
		w.grow(1)
		nodes := w.boot(1)
		assert.Len(w, w.account.Scripts(), 251)
		time.Sleep(scriptGrace)
		w.delete(nodes...)
		assert.Len(w, w.account.Scripts(), 250)
	})
}

func TestAnOldScriptGoesOnceItsMachinesHaveBooted(t *testing.T) {
	token := "first-token"
	script := Script{Env: map[string]nodegroup.Secret{"TOKEN": nodegroup.SecretFunc(func(context.Context) (string, error) { return token, nil })}}
	inWorld(t, datacrunchsim.Face, Group{Script: script}, func(w *world) {
		w.grow(1)
		token = "second-token"
		time.Sleep(time.Second)
		w.grow(1)
		w.client.Run(w.within(time.Minute))
		assert.Len(w, w.account.Scripts(), 2)
		w.run()
		require.Len(w, w.account.Scripts(), 1)
		assert.Contains(w, w.account.Scripts()[0].Text, token)
		assert.Empty(w, w.account.Leaks())
	})
}

func TestASweepSparesWhatAnUnlistedMachineNeeds(t *testing.T) {
	inWorld(t, variant("lagging lists"), Group{}, func(w *world) {
		w.grow(1)
		w.restart()
		w.client.Run(w.within(time.Second))
		assert.NotEmpty(w, w.cloud.Requests(route(http.MethodGet, "/scripts"))[1:], "it did not sweep")
		assert.Len(w, w.account.Scripts(), 1)
	})
}

// Each request of one process's clean-up is held up while another process grows the group.
func TestCleanUpSparesTheScriptOfAnotherProcessesCreate(t *testing.T) {
	for _, age := range []time.Duration{0, scriptGrace/2 - time.Second, scriptGrace - time.Second, 2 * scriptGrace} {
		for _, method := range []string{http.MethodGet, http.MethodDelete} {
			inWorld(t, variant("lagging lists"), Group{}, func(w *world) {
				w.cloud.SetStock(gpu, 0, sim.ErrNoStock)
				_, err := w.resize(nodegroup.By(1))
				require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
				require.Len(w, w.account.Scripts(), 1)
				w.cloud.SetStock(gpu, -1, nil)
				time.Sleep(age)

				sweeper := w.connect(w.config)
				w.cloud.Inject(sim.Fault{Match: route(method, "/scripts"), Delay: 10 * time.Second})
				go sweeper.Run(w.within(time.Minute))
				time.Sleep(5 * time.Second)
				w.grow(1)
				w.run()
				assert.Len(w, w.machines(), 1)
				assert.Empty(w, w.account.Leaks())
			})
		}
	}
}

func TestACreateSharesNoScriptWithAMachineThatAnotherProcessDeletes(t *testing.T) {
	for before, method := range map[string]string{"the machine": http.MethodPut, "its script": http.MethodDelete} {
		t.Run("just before "+before+" goes", func(t *testing.T) {
			inWorld(t, variant("lagging lists"), Group{}, func(w *world) {
				journal := nodegroup.WithJournal(new(nodegroup.MemoryJournal))
				w.client = w.connect(w.config, journal)
				nodes := w.boot(1)
				time.Sleep(bootTime)
				w.cloud.Inject(sim.Fault{Match: func(r sim.Request) bool { return r.Method == method }, Before: func() {
					_, err := w.connect(w.config, journal).Resize(w.Context(), gpu, nodegroup.By(1))
					assert.NoError(w, err)
				}})
				w.delete(nodes...)
				require.Len(w, w.machines(), 1)
				assert.Empty(w, w.account.Leaks())
			})
		})
	}
}

func TestAWriteSparesTheScriptThatAnotherProcessHasJustStored(t *testing.T) {
	inWorld(t, variant("lagging lists"), Group{}, func(w *world) {
		nodes := w.boot(1)
		other := w.connect(w.config)
		w.config.Groups[0].Script.Inline = "echo a new version"
		w.restart()
		w.cloud.Inject(sim.Fault{Match: creates, Before: func() {
			_, err := other.DeleteNodes(w.Context(), gpu, refsOf(nodes))
			assert.NoError(w, err)
		}})
		w.grow(1)
		w.run()
		assert.Len(w, w.machines(), 1)
		assert.Empty(w, w.account.Leaks())
	})
}

func TestASweepTakesOnlyWhatIsOurs(t *testing.T) {
	inWorld(t, variant("volumes left behind"), Group{}, func(w *world) {
		other := w.config
		other.ClusterName = "another"
		w.account.SetStock(onDemandIn("FIN-01"), 0)
		w.cloud.Inject(sim.Reply(http.StatusForbidden, route(http.MethodGet, "/volumes"), 1))
		_, err := w.connect(other).Resize(w.Context(), gpu, nodegroup.By(1))
		require.Error(w, err)
		theirs := w.account.Leaks()
		require.Len(w, theirs, 2, "a script and a volume")

		w.account.SetStock(onDemandIn("FIN-01"), 2)
		_, err = w.resize(nodegroup.By(3))
		require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
		w.settle()
		for _, v := range w.account.Volumes() {
			w.account.AddVolume(v.Name+"-backup", "")
		}
		for _, s := range w.account.Scripts() {
			w.account.AddScript(s.Name + " copy")
		}
		// One is deleted in the console, and one taken out of the group by its tags.
		w.cloud.Evict(w.machines()[0].ID)
		w.account.Change(w.machines()[0].ID, func(i *datacrunchsim.Instance) { i.Tags = nil })
		w.restart()
		w.run()
		assert.ElementsMatch(w, theirs, w.account.Leaks())
		assert.Len(w, w.machines(), 1)
	})
}

func TestNothingIsLeftAfter200Rounds(t *testing.T) {
	for seed, face := range datacrunchsim.Variants() {
		t.Run(face.Name, func(t *testing.T) {
			t.Parallel()
			inWorld(t, face, Group{Purchase: PreferSpot, Locations: twoLocations, Volumes: []Volume{{SizeGB: 60}}}, func(w *world) {
				rng := rand.New(rand.NewPCG(uint64(seed), 0))
				w.account.AddScript("mine")
				w.cloud.SetLatency(40 * time.Millisecond)
				w.cloud.Chaos(rng.Uint64(), 0.1)
				usersVolumes := 0
				for round := range 200 {
					w.playRound(rng, round)
					if live := w.machines(); round%20 == 0 && len(live) > 0 {
						w.account.AddVolume("data", live[0].ID)
						usersVolumes++
					}
				}
				assert.Greater(w, len(w.cloud.Requests(creates)), 150)
				assert.Greater(w, len(w.cloud.Requests(deletes)), 50)

				w.cloud.Heal()
				w.restart()
				w.run()
				assert.Empty(w, leaksAfterRestarts(face, w.cloud))
				assert.Len(w, w.nodes(), len(w.machines()), "a machine is not tracked")
				assert.Len(w, w.account.Volumes(), 2*len(w.machines())+usersVolumes+len(leftoversOf(w.cloud).Volumes))
				assert.LessOrEqual(w, len(w.account.Scripts()), 2, "the user's, and one of ours")
			})
		})
	}
}

// playRound grows or shrinks, often in a process that dies in the middle.
func (w *world) playRound(rng *rand.Rand, round int) {
	w.account.SetStock(spotIn(twoLocations[rng.IntN(2)]), rng.IntN(3))
	w.cloud.SetStock(gpu, []int{-1, -1, 0, 1}[rng.IntN(4)], sim.ErrNoStock)
	life := []time.Duration{time.Duration(rng.IntN(400)) * time.Millisecond, 20 * time.Second, 20 * time.Second}[rng.IntN(3)]
	ctx := w.within(life)
	// The calls may fail in any way: only what they leave is judged.
	if nodes, _ := w.client.Nodes(ctx, gpu); len(nodes) > rng.IntN(8) {
		rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		_, _ = w.client.DeleteNodes(ctx, gpu, refsOf(nodes[:1+rng.IntN(len(nodes))]))
	} else {
		_, _ = w.client.Resize(ctx, gpu, nodegroup.By(1+rng.IntN(4)))
	}
	if live := w.machines(); len(live) > 0 && rng.IntN(8) == 0 {
		w.cloud.Evict(live[rng.IntN(len(live))].ID)
	}
	time.Sleep(w.cloud.Behavior.ListLag + time.Duration(1+rng.IntN(90))*time.Second)
	if life < time.Second {
		w.config.Groups[0].Script.Inline = fmt.Sprint("echo version ", round/10)
		w.restart()
	}
}
