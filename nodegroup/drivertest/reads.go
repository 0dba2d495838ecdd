package drivertest

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const large, largeSize = "large", 230

var readScenarios = []scenario{
	{name: "new sends nothing and reads never write", run: func(w *world) {
		assert.Empty(w.t, w.cloud.Requests(nil))
		RunReadOnly(w.t, w.client)
		w.wroteNothing()
	}},

	{name: "groups in scope are listed, empty ones too", run: func(w *world) {
		groups, err := w.client.Groups(w.patient())
		require.NoError(w.t, err)
		require.Len(w.t, groups, 3)
		assert.Equal(w.t, []string{empty, other, work}, []string{groups[0].Name, groups[1].Name, groups[2].Name})
		assert.Equal(w.t, []int{workMin, workSize, workMax}, []int{groups[2].MinSize, groups[2].TargetSize, groups[2].MaxSize})
		assert.True(w.t, groups[2].Autoscaled)
		assert.Empty(w.t, groups[2].CannotGrow+groups[2].CannotShrink)
		assert.Empty(w.t, w.nodes(empty))
		assert.Len(w.t, w.nodes(groups[2].ID, nodegroup.StateRunning), workSize)
	}},

	{name: "another cluster's group and nodes are out of reach", run: func(w *world) {
		truth := w.cloud.Truth(foreign)
		for _, name := range []string{foreign, truth.ID} {
			_, err := w.resize(w.patient(), name, nodegroup.By(1))
			require.ErrorIs(w.t, err, nodegroup.ErrNotFound)
		}
		for _, ref := range []nodegroup.NodeRef{{ID: truth.Machines[0].ID}, {Name: truth.Machines[0].Name}} {
			_, err := w.client.Locate(w.patient(), ref)
			require.ErrorIs(w.t, err, nodegroup.ErrNotFound)
			deletions, err := w.client.DeleteNodes(w.patient(), work, []nodegroup.NodeRef{ref})
			require.NoError(w.t, err)
			assert.Equal(w.t, nodegroup.OutcomeGone, deletions[0].Outcome)
		}
		w.wroteNothing()
	}},

	{name: "a foreign node is not ours, and an outage never says so", run: func(w *world) {
		node := w.nodes(work)[0]
		_, err := w.client.Locate(w.patient(), nodegroup.NodeRef{ProviderID: "k3s://pi", Name: node.Name})
		require.ErrorIs(w.t, err, nodegroup.ErrNotFound, "a namesake of another cloud")

		w.restart()
		w.cloud.Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		_, err = w.client.Locate(w.brief(), nodegroup.NodeRef{})
		require.ErrorIs(w.t, err, nodegroup.ErrNotFound)
		_, err = w.client.Locate(w.brief(), nodegroup.NodeRef{ProviderID: node.ProviderID})
		require.ErrorIs(w.t, w.noted(err), nodegroup.ErrUnavailable)
	}},

	{name: "lookups cost no requests, and unknown nodes one refresh", run: func(w *world) {
		nodes := w.nodes(work)
		w.cloud.ClearLog()
		w.refresh()
		refresh := len(w.cloud.Requests(nil))
		w.cloud.ClearLog()
		together(10, func(int) {
			for _, node := range nodes {
				_, err := w.client.Locate(w.t.Context(), nodegroup.NodeRef{ProviderID: node.ProviderID})
				assert.NoError(w.t, err)
			}
		})
		assert.Empty(w.t, w.cloud.Requests(nil))
		together(50, func(i int) {
			_, err := w.client.Locate(w.t.Context(), nodegroup.NodeRef{ID: fmt.Sprint("unknown-", i)})
			assert.ErrorIs(w.t, err, nodegroup.ErrNotFound)
		})
		assert.Len(w.t, w.cloud.Requests(nil), refresh)
	}},

	{name: "a node newer than the snapshot is found", run: func(w *world) {
		w.refresh()
		w.otherWriter(empty, 1)
		found, err := w.client.Locate(w.patient(), nodegroup.NodeRef{Name: w.cloud.Truth(empty).Machines[0].Name})
		require.NoError(w.t, err)
		assert.Equal(w.t, w.nodes(empty)[0].ID, found.ID)
	}},

	{name: "a long list is whole or an error", extra: []sim.GroupSpec{{Name: large, Size: largeSize, Max: 300}}, run: func(w *world) {
		assert.Len(w.t, w.nodes(large, nodegroup.StateRunning), largeSize)
		for page := range len(w.cloud.Requests(sim.Reads)) {
			w.restart()
			w.cloud.Heal()
			w.cloud.Inject(sim.Fault{Match: sim.Reads, Skip: page, Times: sim.Always, Effect: sim.Refuse, Status: http.StatusNotImplemented})
			if nodes, err := w.client.Nodes(w.brief(), large); err == nil {
				assert.Len(w.t, nodes, largeSize, "with read %d failing", page)
			} else {
				assert.Empty(w.t, nodes)
			}
		}
	}},

	{name: "an empty group has a template, fetched once", run: func(w *world) {
		template, err := w.client.Template(w.patient(), empty)
		require.NoError(w.t, err)
		assert.Positive(w.t, template.Allocatable().MilliCPU)
		assert.Positive(w.t, template.Allocatable().Memory)
		assert.Positive(w.t, template.Allocatable().Disk)
		assert.NotEmpty(w.t, template.Labels["kubernetes.io/arch"])

		w.cloud.ClearLog()
		template.Labels["scribble"] = "yes"
		again, err := w.client.Template(w.patient(), empty)
		require.NoError(w.t, err)
		assert.NotContains(w.t, again.Labels, "scribble")
		assert.Empty(w.t, w.cloud.Requests(nil))
	}},

	{name: "while Run runs, reads do not wait for the cloud", run: func(w *world) {
		ctx, stop := context.WithCancel(w.t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		w.refresh()
		running.Go(func() { w.client.Run(ctx) })
		time.Sleep(margin)

		w.cloud.Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		if !w.h.RealTime {
			time.Sleep(10 * time.Minute)
		}
		over, cancel := context.WithCancel(w.t.Context())
		cancel()
		nodes, err := w.client.Nodes(over, work)
		require.NoError(w.t, err)
		assert.Len(w.t, nodes, workSize)
	}},
}
