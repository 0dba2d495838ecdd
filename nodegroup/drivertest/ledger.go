package drivertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// ledger is what the callers of one round were told about one group.
type ledger struct {
	// low and high bound the target that the resizes add up to.
	low, high int
	// grown is how much growth was acknowledged.
	grown int
	// ignored is the cloud's count of ignored removals when the round began.
	ignored int
	// accepted and doubtful deletions each lower the target by one, or may.
	accepted, doubtful map[string]bool
	// going holds the nodes that a caller was told are gone or going.
	going []nodegroup.Node
}

func newLedger(truth sim.Group) *ledger {
	return &ledger{low: truth.Target, high: truth.Target, ignored: truth.IgnoredRemovals, accepted: map[string]bool{}, doubtful: map[string]bool{}}
}

func (l *ledger) resized(resized nodegroup.Resized, rest int, err error) {
	moved := resized.To - resized.From
	l.low, l.high, l.grown = l.low+moved, l.high+moved, l.grown+max(0, moved)
	if errors.Is(err, nodegroup.ErrOutcomeUnknown) {
		l.low, l.high = l.low+min(0, rest), l.high+max(0, rest)
	}
}

func (l *ledger) deleted(nodes []nodegroup.Node, deletions []nodegroup.Deletion) {
	for i, deletion := range deletions {
		// Two callers may know one machine by different IDs.
		id := cmp.Or(deletion.Node.ID, nodes[i].ID)
		switch deletion.Outcome {
		case nodegroup.OutcomeKept:
			continue
		case nodegroup.OutcomeUnknown:
			l.doubtful[id] = true
			continue
		case nodegroup.OutcomeAccepted:
			l.accepted[id] = true
		}
		// A slot is gone once it has filled. That of a lost create has its machine's name.
		if nodes[i].State != nodegroup.StateUnfilled {
			l.going = append(l.going, nodes[i])
		}
	}
}

func (l *ledger) bounds(b sim.Behavior) (low, high int) {
	low, high = l.low-len(l.accepted), l.high-len(l.accepted)
	for id := range l.doubtful {
		if !l.accepted[id] {
			low--
		}
	}
	if b.Shortage == sim.ShortageFailsOperation {
		// The cloud took back growth that it had accepted.
		low -= l.grown
	}
	if b.LosesDecrements {
		high += len(l.accepted)
	}
	return low, high
}

func (m *model) book(group string, enter func(*ledger), format string, args ...any) {
	m.record(group+" "+format, args...)
	m.ledgerMu.Lock()
	defer m.ledgerMu.Unlock()
	enter(m.ledgers[group])
}

func (m *model) stamp(at time.Time) string { return fmt.Sprintf("%10.3f", at.Sub(m.began).Seconds()) }

func (m *model) record(format string, args ...any) {
	m.ledgerMu.Lock()
	defer m.ledgerMu.Unlock()
	m.events = append(m.events, m.stamp(time.Now())+" "+fmt.Sprintf(format, args...))
}

// history is the round's calls, as they returned, among its writes, as they left.
func (m *model) history() string {
	lines := slices.Clone(m.events)
	for _, r := range m.cloud.Requests(sim.Writes) {
		lines = append(lines, fmt.Sprintf("%s     %s %s %.100s -> %d %s", m.stamp(r.Time), r.Method, r.Path, strings.TrimSpace(r.Body), r.Status, r.Effect))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// judgeRound holds the settled fleet against what the callers were told.
func (m *model) judgeRound() {
	m.judge()
	for _, group := range modelGroups {
		truth, ledger := m.cloud.Truth(group), m.ledgers[group]
		low, high := ledger.bounds(m.h.Face.Behavior)
		if m.h.Face.Behavior.ReplacesFailedAfter > 0 {
			// The cloud may begin to replace a failed machine just as we remove it.
			high += truth.IgnoredRemovals - ledger.ignored
		}
		assert.True(m.t, low <= truth.Target && truth.Target <= high, "the target of %s is %d, but callers were told %d to %d", group, truth.Target, low, high)
		for _, node := range ledger.going {
			_, live := m.machine(group, node)
			assert.False(m.t, live, "node %s was reported deleted, and is still there", node.Name)
		}
	}
	m.judgeRecovery()
	m.judge()
	if m.h.Leaks != nil {
		m.sweep()
		assert.Empty(m.t, m.h.Leaks(m.cloud), "left behind in the cloud")
	}
}

// judgeRecovery checks that the client sees each group as it is, and can still
// change it: whatever did not come up is given back.
func (m *model) judgeRecovery() {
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
		m.record("%s recovers to %d: %+v, %v", group, size, resized, err)
		require.NoError(m.t, err, "%s stays busy", group)
		m.settle()
		m.refresh()
		assert.Equal(m.t, m.cloud.Truth(group).Target, m.target(group), "the target of %s", group)
	}
}

// sweep gives Run the time to clean up after clients that died.
func (m *model) sweep() {
	ctx, stop := context.WithCancel(m.t.Context())
	var running sync.WaitGroup
	running.Go(func() { m.client.Run(ctx) })
	time.Sleep(2*m.h.Lag + 15*time.Minute)
	stop()
	running.Wait()
	m.cloud.Drain()
}
