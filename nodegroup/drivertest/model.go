package drivertest

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// A seed plays rounds. In each, the callers are shared out over the writers.
	roundsPerSeed, callsPerRound = 8, 18
	callsPerSeed                 = roundsPerSeed * callsPerRound

	modelLatency = 40 * time.Millisecond
)

// RunModel makes random concurrent resizes, deletes and reads under network faults, late
// writes, shortages and cancellations, through clients that die and freeze at any step.
// Three seeds in four have three clients on one faulty journal. The fourth has one client
// at a time, each with a journal of its own. By the fleet's own state, no machine that ran
// may go unless it was named, no target may pass its maximum, each acknowledged change must
// happen once and each refused one not at all, and when the faults stop the clients must
// see the cloud as it is and be able to change it.
//
// Under the same faults, each seed also has one writer acquire an all-or-nothing need and
// another replace a node, beside a third that grows the same groups. After a rerun, the need
// holds all of its nodes or only those that it reports, and nobody else's machine has gone.
//
// NODEGROUPKIT_CALLS sets the least number of calls (default 280), and NODEGROUPKIT_SEED
// the first seed. See [RunReplay] for whether a seed always plays the same way. In real
// time there is only the single client, and nothing freezes or is late.
func RunModel(t *testing.T, h Harness) {
	t.Helper()
	first, calls := fromEnv(t, "NODEGROUPKIT_SEED", 1), fromEnv(t, "NODEGROUPKIT_CALLS", 280)
	for seed := first; (seed-first)*callsPerSeed < calls && !t.Failed(); seed++ {
		playSeed(t, h, seed, roundsPerSeed, func(*model) {})
		if !h.RealTime {
			playBuyers(t, h, seed)
		}
	}
}

func fromEnv(t *testing.T, name string, fallback uint64) uint64 {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		return fallback
	}
	n, err := strconv.ParseUint(value, 10, 64)
	require.NoError(t, err, name)
	return n
}

var modelGroups = []string{work, other}

type model struct {
	*world
	// rng is for whoever has the sequencer's turn.
	rng       *rand.Rand
	sequencer *sequencer
	history   history
	// changed are the groups that callers write to.
	changed []string
	// journal is nil if there is only one writer.
	journal *nodegroup.MemoryJournal
	// writers holds each writer's current process, and started counts all processes.
	writers []atomic.Pointer[process]
	started atomic.Int64
	// landed is when the last write that has left reaches the cloud. The world's mu guards it.
	landed time.Time

	// round ends with the round's last call. Until then, danger multiplies every risk.
	round   context.Context
	danger  float64
	runners sync.WaitGroup
	tallies map[string]*tally
}

// playSeed plays the first rounds of a seed, and calls played after each.
func playSeed(t *testing.T, h Harness, seed uint64, rounds int, played func(*model)) {
	t.Helper()
	writers := 3
	if seed%4 == 2 || h.RealTime {
		writers = 1
	}
	h.within(t, func(t *testing.T) {
		m := newModel(t, h, seed, writers, modelGroups)
		defer m.stop()
		defer m.tellIfFailed(seed)
		for round := 0; round < rounds && !t.Failed(); round++ {
			m.playRound()
			played(m)
		}
	})
}

func (m *model) tellIfFailed(seed uint64) {
	if m.t.Failed() {
		lines := m.history.lines(m.cloud.Requests(sim.Writes), true)
		m.t.Logf("NODEGROUPKIT_SEED=%d failed in this round:\n%s", seed, strings.Join(lines, "\n"))
	}
}

func newModel(t *testing.T, h Harness, seed uint64, writers int, groups []string) *model {
	t.Helper()
	h.Face.Behavior.RepeatsIDs = true
	var steps *sequencer
	if !h.RealTime {
		// The sequencer outlasts the world's clean-up, during which dead processes unwind.
		ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
		t.Cleanup(func() { time.Sleep(maxFreeze); stop() })
		steps = newSequencer(seeded(seed, 1))
		go steps.run(ctx)
	}
	m := &model{world: newWorld(t, h), rng: seeded(seed, 0), sequencer: steps, history: history{began: time.Now()}, changed: groups}
	if m.writers = make([]atomic.Pointer[process], writers); writers > 1 {
		m.journal = new(nodegroup.MemoryJournal)
	}
	m.cloud.SetLatency(modelLatency)
	for writer := range m.writers {
		m.start(writer, time.Time{})
	}
	return m
}

func (m *model) stop() {
	for writer := range m.writers {
		m.writers[writer].Load().die()
	}
	m.runners.Wait()
}

// chance reports whether a mishap of this risk happens now.
func (m *model) chance(risk float64) bool {
	return m.round != nil && m.round.Err() == nil && m.rng.Float64() < risk*m.danger
}

func (m *model) playRound() {
	m.history.clear()
	m.cloud.ClearLog()
	m.tallies = map[string]*tally{}
	for _, group := range modelGroups {
		m.tallies[group] = newTally(m.cloud.Truth(group))
		if m.rng.IntN(3) == 0 {
			m.limitStock(group)
			m.tallies[group].short = true
		}
	}
	callers := max(3, 2*len(m.writers))
	m.strikeDuring(callers, func(i int, rng *rand.Rand) { m.makeCalls(i%len(m.writers), i, callsPerRound/callers, rng) })
	m.rest()
	m.judgeRound()
	m.disturb()
}

func (m *model) limitStock(group string) {
	stock := m.rng.IntN(3)
	m.cloud.SetStock(group, stock, oneOf(m.rng, sim.ErrNoStock, sim.ErrQuota))
	m.history.add("%s has stock for %d", group, stock)
}

// strikeDuring runs the round's callers, while requests fail and processes die and freeze.
func (m *model) strikeDuring(callers int, play func(caller int, rng *rand.Rand)) {
	m.cloud.Chaos(m.rng.Uint64(), oneOf(m.rng, 0, 0.05, 0.2))
	defer m.cloud.Heal()
	var end context.CancelFunc
	m.round, end = context.WithCancel(m.t.Context())
	m.danger = oneOf(m.rng, 0.0, 1, 1, 3)
	for writer := range m.writers {
		m.writers[writer].Load().mayRun()
	}
	// One process dies at a moment that has nothing to do with its steps.
	victim, lifetime := &m.writers[m.rng.IntN(len(m.writers))], m.delay(m.rng)
	m.runners.Go(func() {
		sleep(m.round, lifetime)
		if m.sequencer.wait(m.round, "kill"); m.round.Err() == nil {
			victim.Load().kill("between steps")
		}
	})
	seed := m.rng.Uint64()
	together(callers, func(i int) { play(i, seeded(seed, uint64(i))) }) //nolint:gosec // It is not negative.
	m.sequencer.wait(m.round, "end")
	end()
	m.runners.Wait()
}

// rest waits until no process is frozen, every request has landed, and the cloud has settled.
func (m *model) rest() {
	for writer := range m.writers {
		p := m.writers[writer].Load()
		_ = p.step(p.ctx, "rest") // Nobody dies any more.
	}
	m.settle()
	m.cloud.Drain()
	m.settle()
	// A deletion that has only marked its machine is finished by the next write, or by Run.
	for _, group := range m.changed {
		if slices.ContainsFunc(m.cloud.Truth(group).Live(), func(machine sim.Machine) bool { return machine.Marked }) {
			m.sweep(m.settleTime())
			m.settle()
		}
	}
}

// disturb plays the world between rounds: stock returns, and others change things.
func (m *model) disturb() {
	for _, group := range modelGroups {
		m.cloud.SetStock(group, -1, nil)
		switch truth := m.cloud.Truth(group); m.rng.IntN(5) {
		case 0:
			_, _ = m.cloud.SetTarget(group, min(truth.Max, truth.Target+1)) // It may be refused.
		case 1:
			if live := truth.Live(); len(live) > truth.Min {
				m.cloud.Evict(live[0].ID)
			}
		}
	}
	if m.rng.IntN(4) == 0 {
		m.cloud.Rotate()
		m.secrets = append(m.secrets, m.cloud.Secret())
	}
	m.settle()
}
