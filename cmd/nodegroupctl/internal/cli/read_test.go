package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestReadsShowTheCloud(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		w.run("groups").exits(exitOK).prints(`^NAME +CLOUD +TARGET +MIN +MAX +NODES +ID$`, `^workers +\w+ +3 +1 +10 +3 running +\S+$`, `^gpu +\w+ +0 +0 +4 +none`)
		group := decode[[]map[string]any](w.run("groups", "-o", "json").exits(exitOK))[1]
		require.Subset(t, group, map[string]any{"name": "workers", "minSize": 1.0, "maxSize": 10.0, "targetSize": 3.0})

		var want, got []any
		for i, node := range decode[[]map[string]any](w.run("nodes", "workers", "-o", "json").exits(exitOK)) {
			require.Subset(t, node, map[string]any{"group": group["id"], "state": "running"})
			require.NotEmpty(t, node["id"])
			want, got = append(want, faces.ProviderID(w.face, w.machines()[i])), append(got, node["providerID"])
		}
		require.Len(t, got, 3)
		require.ElementsMatch(t, want, got)
		require.Equal(t, "[]\n", w.run("nodes", "gpu", "-o", "json").exits(exitOK).stdout)
		require.Equal(t, 3, strings.Count(w.run("nodes").exits(exitOK).stdout, " running "))

		template := decode[templateOutput](w.run("template", "gpu", "-o", "json").exits(exitOK))
		require.Positive(t, template.Allocatable.MilliCPU)
		require.Equal(t, template.Capacity.Memory-template.Reserved.Memory, template.Allocatable.Memory)

		w.run("nodes", "nope").exits(exitNotFound, "nope")
		w.wroteNothing()
	})
}

func TestTemplateTable(t *testing.T) {
	onScaleway(t, func(_ *testing.T, w *world) {
		w.run("template", "workers").exits(exitOK).prints(`^Type +PRO2-XXS$`, `^Price +0\.0561 EUR an hour$`, `^cpu +2 +1\.\d+$`, `^memory +8 GiB +\d\.\d+ GiB$`, `^kubernetes.io/arch +amd64$`)
	})
}

func TestYAMLSaysWhatJSONSays(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		for _, args := range [][]string{{"groups"}, {"nodes"}, {"template", "gpu"}, {"version"}, {"doctor"}} {
			converted, err := yaml.YAMLToJSON([]byte(w.run(append(args, "-o", "yaml")...).exits(exitOK).stdout))
			require.NoError(t, err)
			require.JSONEq(t, w.run(append(args, "-o", "json")...).stdout, string(converted))
		}
	})
}

func TestRequestsAreFew(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		for command, want := range map[string]int{
			"groups": 2, "nodes": 2, "nodes workers": 2, "template gpu": 5, "resize gpu --by 1": 5, "delete workers workers-1 --yes": 5,
		} {
			w.ClearLog()
			w.run(strings.Fields(command)...).exits(exitOK)
			require.Len(t, w.Requests(nil), want, command)
		}
	})
}

func TestACloudThatIsDownDoesNotHideTheOthers(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.entries[0] = strings.Replace(w.entries[0], `prefix: ""`, "prefix: up/", 1)
		down := w.add(scalewaysim.Face, "down/", fleet...)
		down.Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		// A group in motion must not be listed again because the other cloud took long.
		down.SetLatency(3 * time.Second)
		_, err := w.SetTarget("workers", 4)
		require.NoError(t, err)

		result := w.run("groups").exits(exitTryAgain, "clouds[1]: scaleway").prints(`^up/workers `)
		require.NotContains(t, result.stdout, "down/")
		require.Len(t, w.Requests(nil), 2)
		require.Len(t, decode[[]nodegroup.Node](w.run("nodes", "-o", "json").exits(exitTryAgain)), 4)

		down.ClearLog()
		w.run("resize", "up/gpu", "--by", "1").exits(exitOK)
		w.run("nodes", "workers").exits(exitNotFound, "prefix")
		require.Empty(t, down.Requests(nil))

		w.Rotate()
		require.Empty(t, w.run("groups", "-o", "json").exits(exitDenied, "clouds[0]", "clouds[1]").stdout, "an outage is not an empty list")
	})
}

func TestWatch(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		time.AfterFunc(7*time.Second, func() { _, _ = w.SetTarget("workers", 4) })
		time.AfterFunc(30*time.Second, func() { w.Inject(sim.Reply(http.StatusServiceUnavailable, nil, 10)) })
		time.AfterFunc(100*time.Second, func() { _, _ = w.Remove("workers", w.machines()[0].ID) })
		ctx, interrupt := context.WithTimeout(t.Context(), 3*time.Minute)
		defer interrupt()
		w.runUntil(ctx, "watch").exits(exitOK, "unavailable").prints(
			`added +workers +workers-3 +running$`, `changed +workers +- +target 4 \(1 to 10\)$`, `added +workers +workers-4 +creating$`,
			`changed +workers +workers-4 +running$`, `changed +workers +workers-1 +deleting$`, `removed +workers +workers-1 +gone$`)

		ctx, interrupt = context.WithTimeout(t.Context(), time.Second)
		defer interrupt()
		w.ClearLog()
		var events []eventOutput
		for line := range strings.Lines(w.runUntil(ctx, "watch", "-o", "json").exits(exitOK).stdout) {
			events = append(events, eventOutput{})
			require.NoError(t, json.Unmarshal([]byte(line), &events[len(events)-1]))
		}
		require.Len(t, events, 2+3)
		require.Len(t, w.Requests(nil), 2)

		w.Rotate()
		w.run("watch").exits(exitDenied)
	})
}

func TestCompletion(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		words := func(args ...string) (offered []string) {
			for line := range strings.Lines(w.run(append([]string{"__complete"}, args...)...).exits(exitOK).stdout) {
				if word, _, described := strings.Cut(line, "\t"); described {
					offered = append(offered, word)
				}
			}
			return offered
		}
		require.Equal(t, []string{"gpu", "workers"}, words("resize", "--nodes", "0:9:gpu", ""))
		require.Equal(t, []string{"workers"}, words("delete", "w"))
		require.Equal(t, []string{"workers-1", "workers-3"}, words("delete", "workers", "workers-2", ""))
		require.Empty(t, words("template", "gpu", ""))

		w.rewrite(`"gpu"`, `"$(reboot)"`)
		require.Equal(t, []string{w.Truth("gpu").ID, "workers"}, words("nodes", ""))

		w.Inject(sim.Fault{Times: sim.Always, Delay: time.Minute})
		began := time.Now()
		require.Empty(t, words("nodes", ""))
		require.Equal(t, completionTimeout, time.Since(began))
	})
}
