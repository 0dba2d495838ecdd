package cli

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestResize(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		w.run("resize", "workers", "--by", "2", "--dry-run", "--wait").exits(exitOK).prints("would go from 3 to 5")
		w.run("resize", "workers", "--to", "3").exits(exitOK).prints("is 3 already")
		w.run("resize", "workers", "--by", "-1").exits(exitRefused, "resize workers: would remove nodes", "nodegroupctl delete workers")
		w.run("resize", "workers", "--to", "011").exits(exitRefused, "11 is above the maximum of 10")
		w.run("resize", "workers", "--by", "0").exits(exitInvalid)
		w.wroteNothing()

		result := w.run("resize", "workers", "--by", "2", "--wait", "-o", "json").exits(exitOK, "3 running, 2 ", "workers has 5 nodes running")
		resized := decode[resizeOutput](result).Resized
		require.Equal(t, []int{3, 5, 2}, []int{resized.From, resized.To, resized.Order.Size})
		require.Len(t, w.machines(), 5)

		w.SetStock("gpu", 0, sim.ErrNoStock)
		w.run("resize", "gpu", "--to", "1", "--wait").exits(exitShortage, "no capacity")
		w.run("resize", "gpu", "--to", "0").exits(exitOK)
		require.Empty(t, w.lost())
	})
}

func TestAWaitThatEndsDoesNotInviteARepeat(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.run("resize", "workers", "--by", "1", "--wait", "--wait-timeout", "10s").
			exits(exitUnfinished, "not settled after 10s", "has taken the change").prints("from 3 to 4")

		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(8*time.Second, interrupt)
		w.runUntil(ctx, "resize", "workers", "--by", "1", "--wait").exits(exitInterrupted, "Interrupted.", "has taken the change")
		require.Equal(t, 5, w.Truth("workers").Target)
	})
}

func TestAnUnknownOutcomeSaysWhatToDo(t *testing.T) {
	for command, advice := range map[string]string{
		"resize workers --by 2":          "nodegroupctl resize workers --to 5",
		"delete workers workers-2 --yes": "nodegroupctl nodes workers",
	} {
		t.Run("outage/"+command, func(t *testing.T) {
			onScaleway(t, func(_ *testing.T, w *world) {
				w.Inject(sim.Fault{Match: sim.Writes, Effect: sim.LoseReply, Before: func() { w.Inject(sim.Reply(http.StatusBadGateway, nil, sim.Always)) }})
				w.run(strings.Fields(command)...).exits(exitUnknown, "outcome unknown", advice)
			})
		})
		t.Run("interrupt/"+command, func(t *testing.T) {
			onScaleway(t, func(t *testing.T, w *world) {
				ctx, interrupt := context.WithCancel(t.Context())
				w.SetLatency(time.Second)
				w.Inject(sim.Fault{Match: sim.Writes, Before: interrupt})
				w.runUntil(ctx, strings.Fields(command)...).exits(exitUnknown, advice)
			})
		})
	}
}

func TestDeleteTakesIDsProviderIDsAndNames(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		w.run("resize", "workers", "--to", "5", "--wait").exits(exitOK)
		time.Sleep(10 * time.Minute)
		byProviderID := map[string]nodegroup.Node{}
		for _, node := range decode[[]nodegroup.Node](w.run("nodes", "-o", "json")) {
			byProviderID[node.ProviderID] = node
		}
		m := w.machines()
		node := func(i int) nodegroup.Node { return byProviderID[faces.ProviderID(w.face, m[i])] }
		args := []string{"delete", "workers", node(1).ID, node(2).ProviderID, node(3).Name + "\r", node(1).Name}

		w.ClearLog()
		w.run(args...).exits(exitInvalid, "--yes")
		require.Equal(t, 3, strings.Count(w.run(append(args, "--dry-run")...).exits(exitOK).stdout, "would be deleted"))
		w.wroteNothing()

		results := decode[[]deletionOutput](w.run(append(args, "--yes", "--wait", "-o", "json")...).exits(exitOK, "3 deleting", "3 nodes gone"))
		require.Len(t, results, 3)
		require.Equal(t, nodegroup.OutcomeAccepted, results[0].Outcome)
		require.ElementsMatch(t, []string{m[1].ID, m[2].ID, m[3].ID}, w.lost())
		require.Equal(t, 2, w.Truth("workers").Target)
	})
}

func TestDeleteRefusesTheWholeCommand(t *testing.T) {
	onScaleway(t, func(_ *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: "db", Size: 1, Max: 1})
		refused := func(code int, message string, nodes ...string) {
			w.run(append([]string{"delete", "--yes", "workers", "workers-1"}, nodes...)...).exits(code, message, nothingDeleted)
		}
		refused(exitNotFound, `no node "workers"`, "workers")
		refused(exitNotFound, "no node", "scaleway://instance/fr-par-2/"+sim.NewID())
		refused(exitNotFound, "nodegroupctl resize workers --by -1", "slot-abcdefgh23456722")
		refused(exitInvalid, "is empty", "")
		refused(exitInvalid, "is in group db", "db-4")
		refused(exitInvalid, "is in group db", w.Truth("db").Machines[0].ID)
		refused(exitRefused, "below the minimum", "workers-2", "workers-3")
		w.rewrite(`"workers-3"`, `"workers-2"`)
		refused(exitInvalid, "fits 2 nodes", "workers-2")
		w.rewrite(`"workers-2"`, `"`+w.machines()[0].ID+`"`)
		refused(exitInvalid, "fits 3 nodes", w.machines()[0].ID)
		w.wroteNothing()
	})
}

func TestDeleteTakesAnotherSpellingOfAProviderID(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		m := w.machines()[1]
		w.run("delete", "workers", "scaleway://"+m.ServerID, "-y").exits(exitOK).prints(`^workers-2 .* accepted$`)
		w.run("delete", "workers", m.ID, "-y").exits(exitOK).prints(`already deleting$`)
		require.Equal(t, []string{m.ID}, w.lost())
		require.Equal(t, 2, w.Truth("workers").Target)
	})
}

func TestDeleteAsks(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		for _, answer := range []string{"\n", "n\n", "yeah\n", "y", ""} {
			w.answers = strings.NewReader(answer)
			w.run("delete", "workers", "workers-2").exits(exitRefused, w.machines()[1].ID, "Delete 1 node of workers on scaleway?", nothingDeleted)
		}
		w.answers = strings.NewReader("y\n")
		require.NotContains(t, w.run("delete", "workers", "workers-1", "workers-2", "workers-3").exits(exitRefused).stderr, "[y/N]")

		silent, keyboard := io.Pipe()
		defer keyboard.Close()
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(time.Hour, interrupt)
		w.answers = silent
		w.runUntil(ctx, "delete", "workers", "workers-2").exits(exitInterrupted, nothingDeleted)
		w.wroteNothing()

		w.answers = strings.NewReader(" Yes\r\n")
		w.run("delete", "workers", "workers-1", "workers-2", "workers-3", "--ignore-minimum").exits(exitOK)
		require.Len(t, w.lost(), 3)
	})
}

func TestDeleteKeepsToTheNodeThatItShowed(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		shown := w.machines()[1]
		question, keyboard := io.Pipe()
		time.AfterFunc(time.Minute, func() {
			w.Evict(shown.ID)
			w.rewrite(`"workers-4"`, `"workers-2"`)
			time.Sleep(10 * time.Minute)
			_, _ = io.WriteString(keyboard, "y\n")
		})
		w.answers = question
		w.run("delete", "workers", "workers-2").exits(exitOK).prints(`gone$`)
		w.wroteNothing()
		require.Len(t, w.machines(), 3)
	})
}

func TestDeleteTellsWhichWent(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		m := w.machines()
		w.Inject(sim.Reply(http.StatusForbidden, func(r sim.Request) bool { return r.Write && strings.Contains(r.Path, m[1].ID) }, sim.Always))
		w.run("delete", "workers", "workers-1", "workers-2", "--yes").exits(exitUnfinished, "denied", "Only some").prints(`^workers-1 .* accepted$`, `^workers-2 .* kept$`)
		require.Equal(t, []string{m[0].ID}, w.lost())
	})
}

func TestDeleteWaitsOnlyForItsOwnNodes(t *testing.T) {
	onScaleway(t, func(_ *testing.T, w *world) {
		w.SetStock("workers", 0, sim.ErrNoStock)
		w.run("resize", "workers", "--by", "1", "--wait").exits(exitShortage, "out of stock")
		w.run("delete", "workers", "workers-1", "--yes", "--wait").exits(exitOK, "1 node gone")
	})
}

func TestAFailedCleanUpIsShown(t *testing.T) {
	inWorld(t, datacrunchsim.Face, func(_ *testing.T, w *world) {
		w.Inject(sim.Reply(http.StatusForbidden, func(r sim.Request) bool { return strings.Contains(r.Path, "/volumes") }, sim.Always))
		node := decode[[]nodegroup.Node](w.run("nodes", "-o", "json"))[0]
		w.run("delete", "workers", node.ID, "--yes").exits(exitOK, "warning: clean-up failed")
	})
}

func TestTheAdviceAfterAnUnknownOutcomeBuysNothingTwice(t *testing.T) {
	lagging := datacrunchsim.Face.Vary("lagging", func(b *sim.Behavior) { b.ListLag = 4 * time.Minute })
	inWorld(t, lagging, func(t *testing.T, w *world) {
		ctx, interrupt := context.WithCancel(t.Context())
		w.SetLatency(time.Second)
		w.Inject(sim.Fault{Match: func(r sim.Request) bool { return r.Write && strings.HasSuffix(r.Path, "/instances") }, Before: interrupt})
		w.runUntil(ctx, "resize", "gpu", "--by", "1", "--no-cluster").exits(exitUnknown, "resize gpu --to 1", " --no-cluster")
		for range 5 {
			require.Contains(t, []int{exitOK, exitTryAgain}, w.run("resize", "gpu", "--to", "1").code)
			time.Sleep(time.Minute)
		}
		w.run("resize", "gpu", "--to", "1").exits(exitOK)
		require.Len(t, w.Truth("gpu").Machines, 1)
	})
}

func TestASlotKeepsItsIDFromOneCommandToTheNext(t *testing.T) {
	face := scalewaysim.Face.Vary("unfilled", func(b *sim.Behavior) { b.Shortage = sim.ShortageLeavesSlots })
	inWorld(t, face, func(t *testing.T, w *world) {
		w.SetStock("gpu", 0, sim.ErrNoStock)
		w.run("resize", "gpu", "--by", "2").exits(exitOK)
		slots := decode[[]nodegroup.Node](w.run("nodes", "gpu", "-o", "json"))
		require.True(t, isSlotID(slots[0].ID), slots[0].ID)
		w.run("delete", "gpu", slots[0].ID, "--yes").exits(exitOK)
		left := decode[[]nodegroup.Node](w.run("nodes", "gpu", "-o", "json"))
		require.Len(t, left, 1)
		require.Equal(t, slots[1].ID, left[0].ID)
		require.Equal(t, 1, w.Truth("gpu").Target)
	})
}
