package drivertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// A seed plays rounds. In each, a few clients live one after the other, and
	// each has several callers who make a few calls.
	roundsPerSeed, livesPerRound, callers, callsPerCaller = 8, 2, 3, 3
	callsPerSeed                                          = roundsPerSeed * livesPerRound * callers * callsPerCaller

	modelLatency = 40 * time.Millisecond
)

// RunModel makes random concurrent resizes, deletes and reads under network faults,
// shortages, cancellations and restarts of the client. By the fleet's own state, no
// machine that ran may go unless it was named, each acknowledged change must happen
// once and each refused one not at all, and when the faults stop the client must
// see the cloud as it is and be able to change it.
//
// NODEGROUPKIT_CALLS sets the least number of calls (default 400), and
// NODEGROUPKIT_SEED the first seed. A seed fixes the calls and faults but not how
// goroutines interleave, so a failure may need a few runs to show again.
func RunModel(t *testing.T, h Harness) {
	t.Helper()
	first, calls := fromEnv(t, "NODEGROUPKIT_SEED", 1), fromEnv(t, "NODEGROUPKIT_CALLS", 400)
	for seed := first; (seed-first)*callsPerSeed < calls && !t.Failed(); seed++ {
		h.within(t, func(t *testing.T) {
			m := &model{world: newWorld(t, h), rng: rand.New(rand.NewPCG(seed, 0)), began: time.Now()} //nolint:gosec // It must be repeatable.
			defer func() {
				if t.Failed() {
					t.Logf("NODEGROUPKIT_SEED=%d failed in this round:\n%s", seed, m.history())
				}
			}()
			m.cloud.SetLatency(modelLatency)
			for round := 0; round < roundsPerSeed && !t.Failed(); round++ {
				m.playRound()
			}
		})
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
	rng   *rand.Rand
	began time.Time

	ledgerMu sync.Mutex
	ledgers  map[string]*ledger
	events   []string
}

func (m *model) playRound() {
	m.events, m.ledgers = nil, map[string]*ledger{}
	m.cloud.ClearLog()
	for _, group := range modelGroups {
		m.ledgers[group] = newLedger(m.cloud.Truth(group))
		if m.rng.IntN(3) == 0 {
			stock := m.rng.IntN(3)
			m.cloud.SetStock(group, stock, []error{sim.ErrNoStock, sim.ErrQuota}[m.rng.IntN(2)])
			m.record("%s has stock for %d", group, stock)
		}
	}
	m.cloud.Chaos(m.rng.Uint64(), []float64{0, 0.05, 0.2}[m.rng.IntN(3)])
	for life := range livesPerRound {
		if life > 0 {
			m.succeed()
		}
		m.live(life < livesPerRound-1)
	}
	m.cloud.Heal()
	m.settle()
	m.cloud.Drain()
	m.judgeRound()
	m.disturb()
}

// live runs one client's callers. If it dies, all calls end at a random moment.
func (m *model) live(dies bool) {
	ctx, die := context.WithCancel(m.t.Context())
	defer die()
	if dies {
		defer time.AfterFunc(m.delay(m.rng), die).Stop()
	}
	var running sync.WaitGroup
	if m.rng.IntN(2) == 0 {
		running.Go(func() { m.client.Run(ctx) })
	}
	seed := m.rng.Uint64()
	together(callers, func(i int) {
		rng := rand.New(rand.NewPCG(seed, uint64(i))) //nolint:gosec // It must be repeatable.
		for range callsPerCaller {
			select {
			case <-time.After(m.delay(rng) / 8):
			case <-ctx.Done():
			}
			// A dead client's calls are made too: they must change nothing.
			m.call(ctx, rng)
		}
	})
	die()
	running.Wait()
}

// succeed starts a new client once the old one's requests have landed, or, where a
// new process cannot tell that a reply is out of date, once they show.
func (m *model) succeed() {
	time.Sleep(modelLatency)
	if b := m.h.Face.Behavior; b.ListLag > 0 && (b.Groupless || b.DecrementDelay > 0 || b.RepeatedDelete == sim.RepeatDecrements) {
		time.Sleep(m.shown())
	}
	m.record("restart")
	m.restart()
}

// delay is as likely to fall within a request as within a boot.
func (m *model) delay(rng *rand.Rand) time.Duration {
	scales := []time.Duration{5 * modelLatency, 5 * time.Second, m.settleTime(), 4 * m.settleTime()}
	return time.Duration(1 + rng.Int64N(int64(scales[rng.IntN(len(scales))])))
}

func (m *model) call(ctx context.Context, rng *rand.Rand) {
	timeout := 4 * m.settleTime()
	if rng.IntN(3) == 0 {
		timeout = m.delay(rng)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	group := modelGroups[rng.IntN(4)/3]
	switch rng.IntN(10) {
	case 0, 1, 2:
		m.resizeBy(ctx, group, 1+rng.IntN(3))
	case 3:
		m.resizeBy(ctx, group, -1-rng.IntN(2))
	case 4:
		size := rng.IntN(10)
		resized, err := m.resize(ctx, group, nodegroup.To(size))
		m.book(group, func(l *ledger) { l.resized(resized, size-resized.To, err) }, "to %d: %+v, %v", size, resized, err)
	case 5, 6, 7, 8:
		m.deleteSome(ctx, group, rng)
	default:
		_ = m.noted(m.client.Refresh(ctx)) // It may fail.
	}
}

func (m *model) resizeBy(ctx context.Context, group string, delta int) {
	resized, err := m.resize(ctx, group, nodegroup.By(delta))
	moved := resized.To - resized.From
	if err == nil && moved != delta {
		m.t.Errorf("By(%d) succeeded with %+v", delta, resized)
	}
	m.book(group, func(l *ledger) { l.resized(resized, delta-moved, err) }, "by %d: %+v, %v", delta, resized, err)
}

func (m *model) deleteSome(ctx context.Context, group string, rng *rand.Rand) {
	nodes, err := m.client.Nodes(ctx, group)
	if m.noted(err) != nil || len(nodes) == 0 {
		return
	}
	// Few of the nodes are picked from, so that callers often name the same one.
	nodes = nodes[max(0, len(nodes)-4):]
	rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	nodes = nodes[:1+rng.IntN(min(3, len(nodes)))]

	began := time.Now()
	var deletions []nodegroup.Deletion
	if rng.IntN(4) == 0 {
		// These are not named to the judge: none that ran may go.
		deletions, err = m.client.DeleteNodes(ctx, group, refs(nodes), nodegroup.OnlyNeverBooted())
	} else {
		deletions, err = m.client.DeleteNodes(ctx, group, refs(nodes))
		for i, deletion := range deletions {
			if deletion.Outcome != nodegroup.OutcomeKept {
				m.allow(nodes[i])
			}
		}
	}
	var summary []string
	for i, deletion := range deletions {
		// A new process with a lagging list may be told "accepted" for a repeat. A failed
		// node outlives its first machine where the cloud replaces that.
		machine, _ := m.cloud.Machine(cmp.Or(deletion.Node.ID, nodes[i].ID))
		replaced := machine.Failure != nil && m.h.Face.Behavior.ReplacesFailedAfter > 0
		if deletion.Outcome == nodegroup.OutcomeAccepted && !machine.Deleted.IsZero() && machine.Deleted.Before(began) && !replaced {
			deletions[i].Outcome = nodegroup.OutcomeGoing
		}
		summary = append(summary, fmt.Sprintf("%s%s (%s) %s", nodes[i].Name, nodes[i].ID[max(0, len(nodes[i].ID)-5):], nodes[i].State, deletion.Outcome))
	}
	unknown := slices.ContainsFunc(deletions, func(d nodegroup.Deletion) bool { return d.Outcome == nodegroup.OutcomeUnknown })
	if unknown != errors.Is(m.noted(err), nodegroup.ErrOutcomeUnknown) {
		m.t.Errorf("the outcomes %v do not fit the error %v", summary, err)
	}
	m.book(group, func(l *ledger) { l.deleted(nodes, deletions) }, "delete %q: %v", summary, err)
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
