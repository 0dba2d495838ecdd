package drivertest

import (
	"context"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// judgeRound holds the settled fleet against what the callers were told.
func (m *model) judgeRound() {
	m.judge()
	for _, group := range modelGroups {
		truth, told := m.cloud.Truth(group), m.tallies[group]
		m.history.add("%s has gone from %d to %d", group, told.before.Target, truth.Target)
		assert.LessOrEqual(m.t, truth.Peak, truth.Max, "%s has been above its maximum", group)
		low, high := told.bounds(m.h.Face.Behavior, truth)
		assert.True(m.t, low <= truth.Target && truth.Target <= high, "the target of %s is %d, but callers were told %d to %d", group, truth.Target, low, high)
		for _, node := range told.going {
			_, live := m.machine(group, node)
			assert.False(m.t, live, "node %s was reported deleted, and is still there", node.Name)
		}
	}
	m.judgeRecovery()
	m.judge()
	if m.h.Leaks != nil {
		m.sweep(2*m.h.Lag + 15*time.Minute)
		assert.Empty(m.t, m.h.Leaks(m.cloud), "left behind in the cloud")
	}
}

// use makes a writer's client the world's.
func (m *model) use(writer int) {
	p := m.writers[writer].Load()
	m.client, m.ctx = p.client, p.ctx
}

// judgeRecovery checks that any one client sees each group as it is, and can still change
// it: whatever did not come up is given back. Then all of them must see the result.
func (m *model) judgeRecovery() {
	m.use(m.rng.IntN(len(m.writers)))
	// An asynchronous write's lag counts from when the client sees it end.
	m.refresh()
	time.Sleep(m.h.Lag + margin)
	m.refresh()
	for _, group := range modelGroups {
		running := len(slices.DeleteFunc(m.cloud.Truth(group).Live(), func(m sim.Machine) bool { return !m.Ran }))
		assert.Equal(m.t, running, m.running(group), "running nodes of %s", group)
		size := running
		if m.h.Face.Behavior.EnforcesBounds {
			size = max(size, m.cloud.Truth(group).Min)
		}
		resized, err := m.resize(m.patient(), group, nodegroup.To(size), nodegroup.IgnoreMinimum())
		m.history.add("%s recovers from %d to %d", group, resized.From, size)
		require.NoError(m.t, err, "%s stays busy", group)
	}
	m.settle()
	for writer := range m.writers {
		m.use(writer)
		m.refresh()
		for _, group := range modelGroups {
			assert.Equal(m.t, m.cloud.Truth(group).Target, m.target(group), "the target of %s, as %s sees it", group, m.writers[writer].Load().name)
		}
	}
}

// sweep gives Run the time to clean up. Each client does so, since some things may be
// deleted only by the one that made them.
func (m *model) sweep(length time.Duration) {
	together(len(m.writers), func(writer int) {
		p := m.writers[writer].Load()
		ctx, stop := context.WithTimeout(p.ctx, length)
		defer stop()
		p.client.Run(ctx)
	})
	m.cloud.Drain()
}
