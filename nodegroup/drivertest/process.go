package drivertest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// process is a client in the model. It reaches the cloud and the journal only through
// steps, at each of which it can die or freeze.
type process struct {
	m *model
	// writer is its place among the model's writers, which its successor takes over.
	writer int
	name   string
	client *nodegroup.Client
	// ctx ends when it dies.
	ctx context.Context
	die context.CancelFunc
	// requests holds the time of each request's first step.
	requests sync.Map

	mu sync.Mutex
	// thaw is when its freeze ends.
	thaw time.Time
	// uncounted is how many failed nodes it has seen, by group ID, that the cloud's target
	// does not count and that no resize has been credited with.
	uncounted map[string]int
}

// start makes a new process the writer. It takes no step before the given time.
func (m *model) start(writer int, at time.Time) {
	p := &process{m: m, writer: writer, name: fmt.Sprintf("%c%d", 'A'+writer, m.started.Add(1)), thaw: at, uncounted: map[string]int{}}
	p.ctx, p.die = context.WithCancel(transport.WithQueueing(m.t.Context(), p.queue))
	opts := []nodegroup.Option{
		nodegroup.WithHTTPClient(&http.Client{Transport: network{p}}),
		nodegroup.WithRetry(transport.Policy{Jitter: clockSource{}}),
		nodegroup.WithObserver(nodegroup.Observer{Failure: p.noteFailure}),
	}
	if m.journal != nil {
		opts = append(opts, nodegroup.WithJournal(journalLink{p}))
	}
	p.client = m.connect(opts...)
	m.writers[writer].Store(p)
}

// queue is a request's step inside the transport. Requests to one URL differ at first in their
// bodies, or a list from a write's read in its priority. Later they differ in when that was.
func (p *process) queue(q transport.Queued) {
	name, known := p.requests.Load(q.Request)
	if !known {
		name = fmt.Sprint(nameOf(q.Request), " ", q.Priority, " ", string(q.Body))
	}
	_ = p.step(q.Request.Context(), fmt.Sprint("queue ", name)) // The transport looks at the context itself.
	if !known {
		p.requests.Store(q.Request, time.Now().UnixNano())
	}
}

// mayRun has every other process keep its snapshot fresh for the rest of the round.
func (p *process) mayRun() {
	if p.m.rng.IntN(2) == 0 {
		return
	}
	ctx, stop := context.WithCancel(p.ctx)
	context.AfterFunc(p.m.round, stop)
	p.m.runners.Go(func() { p.client.Run(ctx) })
}

// step waits out any freeze, and then for the process's turn. Deadlines pass unnoticed
// while it is frozen.
func (p *process) step(ctx context.Context, name string) error {
	for until := ctx; p.ctx.Err() == nil; until = p.ctx {
		if p.m.sequencer.wait(until, p.name+" "+name); until.Err() != nil {
			break
		}
		p.mu.Lock()
		frozen := time.Until(p.thaw)
		p.mu.Unlock()
		if frozen <= 0 {
			break
		}
		// Steps that thaw together may have the same name, but got here one at a time.
		name += fmt.Sprint(" ", frozen)
		sleep(p.ctx, frozen)
	}
	if err := p.ctx.Err(); err != nil {
		return err
	}
	return ctx.Err()
}

// The chances that a process dies at a step, and that it freezes. Most steps only read,
// and most that can go wrong is near a write.
const readRisk, writeRisk = 0.001, 0.02

// strike may kill or freeze the process, for at most limit. It returns the length of a freeze.
func (p *process) strike(step string, writes bool, limit time.Duration) time.Duration {
	risk := readRisk
	if writes {
		risk = writeRisk
	}
	switch {
	case p.m.chance(risk):
		p.kill(step)
	case limit > 0 && !p.m.h.RealTime && p.m.chance(risk):
		length := upTo(p.m.rng, min(limit, oneOf(p.m.rng, 10*time.Second, maxDelay, maxFreeze)))
		p.m.history.add("%s freezes for %s %s", p.name, length, step)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.thaw = time.Now().Add(length)
		return length
	}
	return 0
}

// maxFreeze outlasts the time for which other writers wait for a write.
const maxFreeze = 6 * time.Minute

// kill cuts the process off, and starts the next. Its calls still return, which tells the
// judge what they may have sent.
func (p *process) kill(step string) {
	if p.ctx.Err() != nil {
		return
	}
	m := p.m
	m.history.add("%s dies %s", p.name, step)
	p.die()
	m.start(p.writer, m.succession())
	m.writers[p.writer].Load().mayRun()
}

// succession is when the next process may begin. Without a shared journal it knows nothing
// of earlier writes. So it waits until they have landed, or, where it cannot tell that
// a reply is out of date, until they show.
func (m *model) succession() time.Time {
	at := time.Now()
	if m.journal != nil {
		return at
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	at = slices.MaxFunc([]time.Time{at, m.landed}, time.Time.Compare).Add(modelLatency)
	if b := m.h.Face.Behavior; b.ListLag > 0 && (b.Groupless || b.DecrementDelay > 0 || b.RepeatedDelete == sim.RepeatDecrements) {
		at = at.Add(m.shown())
	}
	return at
}

func (p *process) noteFailure(_, group string, failure nodegroup.Failure) {
	if uncounted(failure) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.uncounted[group]++
	}
}

// takeUncounted returns how many of n nodes that a resize gave up may have been no part of
// the cloud's target.
func (p *process) takeUncounted(group string, n int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	n = min(n, p.uncounted[group])
	p.uncounted[group] -= n
	return n
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
