package rancher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestDeleteIsKPlusFiveRequestsAndOneChange(t *testing.T) {
	for _, k := range []int{1, 10, 100} {
		for _, growing := range []int{0, 1} {
			withPool(t, 120, func(r *rig) {
				r.mustResize(nodegroup.To(120 + growing))
				var names []string
				for i := range k {
					names = append(names, fmt.Sprint("work-", 10+i))
				}
				r.cloud.ClearLog()
				var callers sync.WaitGroup
				for _, name := range names {
					callers.Go(func() {
						_, err := r.client.DeleteNodes(r.Context(), work, named(name))
						assert.NoError(r, err)
					})
				}
				callers.Wait()
				// A Machine that is coming up could fail and absorb the change, which one more list shows.
				assert.Len(r, r.cloud.Requests(nil), k+5+growing)
				assert.Len(r, r.cloud.Requests(quantityWrites), 1)
				r.endsWith(120+growing-k, names...)
			})
		}
	}
}

func TestDeletesInSeveralPoolsMarkOnce(t *testing.T) {
	var groups []sim.GroupSpec
	for i := range 6 {
		groups = append(groups, sim.GroupSpec{Name: fmt.Sprint("pool", i), Size: 3, Max: 5})
	}
	withRig(t, ranchersim.Face, groups, func(r *rig) {
		r.cloud.SetLatency(40 * time.Millisecond)
		var callers sync.WaitGroup
		for _, group := range groups {
			callers.Go(func() {
				_, err := r.client.DeleteNodes(r.Context(), group.Name, named(r.cloud.Truth(group.Name).Machines[2].Name))
				assert.NoError(r, err)
				assert.Equal(r, 2, r.cloud.Truth(group.Name).Target)
			})
		}
		callers.Wait()
		assert.Len(r, r.cloud.Requests(machineWrites), len(groups))
	})
}

func TestDeletesAddUpWhileStalled(t *testing.T) {
	withPool(t, 5, func(r *rig) {
		r.server.Stall(true)
		r.mustDelete("work-4")
		time.Sleep(time.Hour)
		r.restart()
		r.mustDelete("work-2", "work-4")
		r.endsWith(3, "work-2", "work-4")
	})
}

func TestAMachineThatAnEarlierDeleteTookIsNotReportedAsKept(t *testing.T) {
	withPool(t, 5, func(r *rig) {
		r.server.Stall(true)
		r.mustDelete("work-4")
		// Rancher acts between the second delete's mark and its write, which is refused.
		r.cloud.Inject(sim.Fault{Match: quantityWrites, Effect: sim.Refuse, Status: http.StatusBadRequest, Delay: 5 * time.Second, Before: func() { r.server.Stall(false) }})
		outcome := r.mustDelete("work-2")
		require.False(r, slices.ContainsFunc(r.cloud.Truth(work).Live(), func(m sim.Machine) bool { return m.Name == "work-2" }), "Rancher took the other Machine")
		assert.NotEqual(r, nodegroup.OutcomeKept, outcome)
	})
}

func TestARefusedDeleteBesideAnEarlierOneIsInDoubtUntilAListShowsItsMachine(t *testing.T) {
	for listFails, want := range map[bool]nodegroup.Outcome{false: nodegroup.OutcomeKept, true: nodegroup.OutcomeUnknown} {
		withPool(t, 5, func(r *rig) {
			r.server.Stall(true)
			r.mustDelete("work-4")
			r.cloud.Inject(sim.Fault{Match: quantityWrites, Effect: sim.Refuse, Status: http.StatusBadRequest, Before: func() {
				if listFails {
					r.answer(machineLists, http.StatusServiceUnavailable, "")
				}
			}})
			deletions, err := r.client.DeleteNodes(r.Context(), work, named("work-2"))
			require.Error(r, err)
			assert.Equal(r, listFails, errors.Is(err, nodegroup.ErrOutcomeUnknown), "%v", err)
			assert.Equal(r, want, deletions[0].Outcome)
			r.endsWith(4, "work-4")
		})
	}
}

func TestGrowthDoesNotCallOffADeletion(t *testing.T) {
	withPool(t, 5, func(r *rig) {
		r.server.Stall(true)
		r.mustDelete("work-4")
		time.AfterFunc(time.Minute, func() { r.server.Stall(false) })
		r.mustResize(nodegroup.By(2))
		r.endsWith(6, "work-4")
	})
}

func TestProcessDiesAfterMarking(t *testing.T) {
	t.Run("a repeat completes it at once", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.dieAfterMarking("work-3")
			assert.Equal(r, 5, r.states()[nodegroup.StateRunning])
			began := time.Now()
			assert.Equal(r, nodegroup.OutcomeAccepted, r.mustDelete("work-3"))
			assert.Less(r, time.Since(began), time.Second)
			r.endsWith(4, "work-3")
		})
	})
	t.Run("another delete spares the marked machine", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.dieAfterMarking("work-2", "work-3")
			r.mustDelete("work-5")
			r.endsWith(4, "work-5")
		})
	})
	t.Run("giving up a slot spares it", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.dieAfterMarking("work-3")
			r.cloud.Freeze(true)
			r.mustResize(nodegroup.By(1))
			r.mustResize(nodegroup.By(-1))
			r.endsWith(5)
		})
	})
	t.Run("Run clears the mark, and reads do not", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.dieAfterMarking("work-3")
			time.Sleep(time.Hour)
			assert.Empty(r, r.group(work).CannotShrink)
			assert.NotEmpty(r, r.marked())
			r.run(time.Minute)
			r.endsWith(5)
		})
	})
}

func TestLateWriteStillFindsItsMarks(t *testing.T) {
	withPool(t, 5, func(r *rig) {
		r.cloud.Inject(sim.Fault{Match: quantityWrites, Delay: 110 * time.Second})
		deletions, err := r.client.DeleteNodes(r.within(time.Second), work, named("work-3", "work-4"))
		require.ErrorIs(r, err, nodegroup.ErrOutcomeUnknown)
		assert.Equal(r, nodegroup.OutcomeUnknown, deletions[0].Outcome)
		r.restart()
		go r.run(2 * time.Minute)
		r.mustDelete("work-5")
		r.endsWith(2, "work-3", "work-4", "work-5")
	})
}

func TestALostWriteStaysInDoubtWhenThePoolChanges(t *testing.T) {
	withPool(t, 5, func(r *rig) {
		bystander := r.machine("work-1").ID
		r.cloud.Inject(sim.Fault{Match: quantityWrites, Effect: sim.Drop, Late: 30 * time.Second, Before: func() { r.cloud.Mark(bystander, true) }})
		deletions, err := r.client.DeleteNodes(r.within(10*time.Second), work, named("work-3"))
		require.ErrorIs(r, err, nodegroup.ErrOutcomeUnknown)
		assert.Equal(r, nodegroup.OutcomeUnknown, deletions[0].Outcome)
		r.cloud.Mark(bystander, false)
		r.endsWith(4, "work-3")
	})
}

func TestTwoProcessesDeleteAtOnce(t *testing.T) {
	for _, theirs := range [][]string{{"work-3"}, {"work-4"}, {"work-3", "work-4"}} {
		for offset := time.Duration(0); offset < 300*time.Millisecond; offset += 15 * time.Millisecond {
			withPool(t, 5, func(r *rig) {
				r.server.Stall(offset.Milliseconds()%2 == 0)
				first := r.client
				r.restart()
				r.cloud.SetLatency(40 * time.Millisecond)
				var callers sync.WaitGroup
				callers.Go(func() {
					_, err := first.DeleteNodes(r.Context(), work, named("work-3"))
					assert.NoError(r, err)
				})
				time.Sleep(offset)
				_, err := r.client.DeleteNodes(r.Context(), work, named(theirs...))
				assert.NoError(r, err)
				callers.Wait()
				if theirs[len(theirs)-1] == "work-3" {
					r.endsWith(4, "work-3")
				} else {
					r.endsWith(3, "work-3", "work-4")
				}
			})
		}
	}
}

func TestMarksAreTakenBackWhenTheQuantityStays(t *testing.T) {
	t.Run("the caller gives up", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			ctx, giveUp := context.WithCancel(r.Context())
			r.cloud.Inject(sim.Fault{Match: machineWrites, Before: giveUp})
			_, err := r.client.DeleteNodes(ctx, work, named("work-3"))
			require.ErrorIs(r, err, context.Canceled)
			r.endsWith(5)
		})
	})
	t.Run("a webhook refuses", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.answer(quantityWrites, http.StatusUnprocessableEntity, `{"kind":"Status","reason":"Invalid","message":"admission webhook \"rancher.cattle.io\" denied the request"}`)
			deletions, err := r.client.DeleteNodes(r.Context(), work, named("work-3", "work-4"))
			require.ErrorIs(r, err, nodegroup.ErrInvalid)
			assert.Equal(r, nodegroup.OutcomeKept, deletions[0].Outcome)
			r.endsWith(5)
		})
	})
	t.Run("the role has neither verb", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.server.Forbid("patch clusters", "update clusters")
			_, err := r.client.DeleteNodes(r.Context(), work, named("work-3"))
			require.ErrorIs(r, err, nodegroup.ErrDenied)
			require.ErrorContains(r, err, `cannot patch resource "clusters"`)
			r.endsWith(5)
		})
	})
}

func TestMarkKeepsOtherAnnotations(t *testing.T) {
	withPool(t, 3, func(r *rig) {
		api, err := newAPI(Config{URL: sim.URL, Token: r.config.Token, ClusterName: ranchersim.ClusterName, ClusterNamespace: ranchersim.Namespace}, transportTo(r.cloud))
		require.NoError(r, err)
		read := func() *machine {
			machines, err := api.listMachines(r.Context(), work)
			require.NoError(r, err)
			return &machines[0]
		}
		require.NoError(r, api.patchMachine(r.Context(), "annotate", read(), set("/metadata/annotations", map[string]string{"keep": "me"})))
		before := read()
		require.NoError(r, api.mark(r.Context(), before, "ours"))
		require.NoError(r, api.unmark(r.Context(), before, "theirs"))
		assert.Equal(r, map[string]string{"keep": "me", markKey: "ours"}, read().Metadata.Annotations)
		require.NoError(r, api.unmark(r.Context(), before, "ours"))
		assert.Equal(r, map[string]string{"keep": "me"}, read().Metadata.Annotations)
	})
}

func TestForeignMarks(t *testing.T) {
	const left = "2026-03-01 10:00:00.123 +0000 UTC m=+61.5"
	t.Run("a stale one blocks deletes, and the group says how to mend it", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.server.SetMark(r.machine("work-1").ID, left)
			assert.Contains(r, r.group(work).CannotShrink, "kubectl -n fleet-default annotate machines.cluster.x-k8s.io work-1 cluster.x-k8s.io/delete-machine-")
			_, err := r.client.DeleteNodes(r.Context(), work, named("work-3"))
			require.ErrorIs(r, err, nodegroup.ErrBusy)
			r.run(time.Hour)
			assert.Empty(r, r.cloud.Requests(sim.Writes))
			r.mustResize(nodegroup.By(1))
		})
	})
	t.Run("one that was paid for is a deletion", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.server.Stall(true)
			r.server.SetMark(r.machine("work-2").ID, left)
			r.server.EditPool(work, func(pool sim.Object) { pool["quantity"] = 4 })
			assert.Equal(r, nodegroup.OutcomeGoing, r.mustDelete("work-2"))
			r.mustDelete("work-3")
			r.endsWith(3, "work-2", "work-3")
		})
	})
	t.Run("one that comes while ours is made stops the delete", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.cloud.Inject(sim.Fault{Match: machineWrites, Before: func() { r.server.SetMark(r.machine("work-1").ID, "") }})
			_, err := r.client.DeleteNodes(r.Context(), work, named("work-3"))
			require.ErrorIs(r, err, nodegroup.ErrBusy)
			assert.Equal(r, []string{"work-1"}, r.marked())
			assert.Empty(r, r.cloud.Requests(quantityWrites))
		})
	})
}

func TestAbsorbedDeletion(t *testing.T) {
	absorbing := func(t *testing.T, test func(*rig)) {
		withPool(t, 5, func(r *rig) {
			r.cloud.Evict(r.machine("work-5").ID)
			test(r)
		})
	}
	t.Run("is finished before the call returns", func(t *testing.T) {
		absorbing(t, func(r *rig) {
			r.mustDelete("work-3")
			assert.Equal(r, sim.Deleting, r.machine("work-3").Phase)
			r.endsWith(4, "work-3")
		})
	})
	t.Run("waits for Rancher, and is finished by a new process", func(t *testing.T) {
		absorbing(t, func(r *rig) {
			r.server.Stall(true)
			r.mustDelete("work-3")
			r.restart()
			assert.Equal(r, nodegroup.OutcomeGoing, r.mustDelete("work-3"))
			r.run(10 * time.Second)
			assert.Empty(r, r.cloud.Requests(deletes), "it would have been replaced")
			r.server.Stall(false)
			r.run(10 * time.Second)
			r.endsWith(4, "work-3")
		})
	})
	t.Run("is finished when another machine goes first, later", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.cloud.Freeze(true)
			r.mustDelete("work-3")
			r.cloud.Evict(r.machine("work-5").ID)
			r.cloud.Freeze(false)
			r.run(time.Minute)
			r.endsWith(4, "work-3")
		})
	})
	t.Run("is dropped once the node may be back at work", func(t *testing.T) {
		absorbing(t, func(r *rig) {
			r.answer(deletes, http.StatusNotImplemented, "")
			r.mustDelete("work-3")
			r.cloud.Heal()
			time.Sleep(time.Hour)
			r.run(time.Minute)
			r.endsWith(4)
		})
	})
	t.Run("is not revived by a later rollout's surge", func(t *testing.T) {
		withPool(t, 5, func(r *rig) {
			r.server.SetMark(r.machine("work-3").ID, mark{reason: reasonNamed, quantity: 4, until: time.Now().Add(-time.Hour)}.newValue())
			r.server.Renew(r.machine("work-5").ID)
			r.cloud.Freeze(true)
			r.server.EditPool(work, func(pool sim.Object) { pool["quantity"] = 4 })
			r.run(time.Minute)
			assert.Equal(r, 5, r.states()[nodegroup.StateRunning])
			assert.Empty(r, r.cloud.Requests(deletes))
		})
	})
	t.Run("is dropped at once if the role may not delete", func(t *testing.T) {
		absorbing(t, func(r *rig) {
			r.server.Forbid("patch clusters", "patch machines", "delete machines")
			r.mustDelete("work-3")
			r.endsWith(4)
			r.mustDelete("work-3")
			r.endsWith(3, "work-3")
		})
	})
	for _, lacking := range []string{"get machinedeployments", "get machinesets"} {
		t.Run("deletes nothing and lapses if the role may not "+lacking, func(t *testing.T) {
			absorbing(t, func(r *rig) {
				r.server.Forbid(lacking)
				var log strings.Builder
				r.restart(nodegroup.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
				r.mustDelete("work-3")
				r.run(finishWithin)
				assert.Equal(r, []string{"work-3"}, r.marked())
				assert.Equal(r, 1, strings.Count(log.String(), "work-3 may stay"), log.String())
				r.run(patience)
				r.endsWith(4)
				r.mustDelete("work-3")
				r.endsWith(3, "work-3")
			})
		})
		t.Run("holds up no growth if the role may not "+lacking, func(t *testing.T) {
			absorbing(t, func(r *rig) {
				r.server.Forbid(lacking)
				r.mustDelete("work-3")
				r.mustResize(nodegroup.By(1))
				r.run(patience)
				r.endsWith(5)
			})
		})
	}
}

func TestMachineThatBootsWhileBeingMarkedIsKept(t *testing.T) {
	withPool(t, 2, func(r *rig) {
		r.mustResize(nodegroup.By(1))
		time.Sleep(ranchersim.Face.Behavior.ServerTime - time.Second)
		r.cloud.Inject(sim.Fault{Match: machineLists, Skip: 1, Delay: 2 * time.Second})
		_, err := r.client.Resize(r.Context(), work, nodegroup.By(-1))
		require.ErrorIs(r, err, nodegroup.ErrWouldRemoveNodes)
		r.endsWith(3)
	})
}

func TestPlaceOfADeletingMachineIsNotGivenUp(t *testing.T) {
	withPool(t, 3, func(r *rig) {
		r.mustDelete("work-3")
		r.mustResize(nodegroup.By(1))
		// A lower quantity would arrive after the place was filled.
		r.cloud.Inject(sim.Fault{Match: quantityWrites, Delay: ranchersim.Face.Behavior.DeleteTime})
		r.mustResize(nodegroup.By(-1))
		r.endsWith(2, "work-3")
	})
}

func TestSlotBesideASlowDeletionIsListedAndRefusedWithAReason(t *testing.T) {
	slow := ranchersim.Face.Vary("slow deletions", func(b *sim.Behavior) { b.DeleteTime = 4 * time.Minute })
	for _, version := range knownVersions {
		for drains, within := range map[bool]time.Duration{true: 2 * lag, false: slowAfter + lag} {
			withRig(t, slow, []sim.GroupSpec{{Name: work, Size: 3, Max: 5}}, func(r *rig) {
				r.server.SetVersion(version)
				if drains {
					r.server.ShowDrain(r.machine("work-3").ID)
				}
				r.mustDelete("work-3")
				r.mustResize(nodegroup.By(1))
				assert.Equal(r, map[nodegroup.State]int{nodegroup.StateRunning: 2, nodegroup.StateDeleting: 1, nodegroup.StateUnfilled: 1}, r.states())

				began := time.Now()
				_, err := r.client.Resize(r.Context(), work, nodegroup.By(-1))
				require.ErrorIs(r, err, nodegroup.ErrBusy)
				require.ErrorContains(r, err, "Machine work-3 is being drained or deleted")
				assert.Less(r, time.Since(began), within)

				_, err = r.client.Resize(r.within(time.Hour), work, nodegroup.By(-1))
				require.NoError(r, err, "a caller with time waits for the deletion")
				r.endsWith(2, "work-3")
			})
		}
	}
}

func TestSlotThatFillsDuringTheReadForAnUpdateIsKept(t *testing.T) {
	withPool(t, 2, func(r *rig) {
		r.server.Forbid("patch clusters", "patch machines")
		r.server.Stall(true)
		r.mustResize(nodegroup.By(1))
		time.Sleep(2 * lag)
		r.nodes()
		r.cloud.Inject(sim.Fault{
			Match: func(q sim.Request) bool { return sim.Reads(q) && strings.Contains(q.Path, "/clusters/") }, Skip: 1,
			Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"50"}},
			Before: func() { go r.server.Stall(false) },
		})
		_, err := r.client.Resize(r.Context(), work, nodegroup.By(-1))
		assert.ErrorIs(r, err, nodegroup.ErrWouldRemoveNodes)
		r.endsWith(3)
	})
}
