package rancher

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	// A removal has removalTime, and timePerMark for each Machine, to lower the
	// quantity. Others leave its marks alone for markGrace more, which allows for a
	// request that arrives two minutes late and for clocks a minute apart.
	removalTime = 15 * time.Second
	timePerMark = time.Second
	markGrace   = 3 * time.Minute

	// maxTries lets a removal sit out writes to the cluster's other pools, each of
	// which fails its precondition.
	maxTries = 10
	// aftercareTime bounds the work that follows a removal, wanted or not.
	aftercareTime  = time.Minute
	parallelWrites = 16
)

// removal is one attempt to delete Machines: mark them, check that the marks are all
// that a lower quantity can take, and lower it.
type removal struct {
	*pool
	targets map[string]*machine
	// value is the mark, and lowered the quantity that pays for it.
	value   string
	lowered int

	// absorbable says that the lower quantity may take fewer Machines than it should.
	absorbable bool

	mu sync.Mutex
	// marked holds the targets that may carry the mark.
	marked []*machine
}

func (p *pool) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	return p.remove(ctx, ids, reasonNamed)
}

func (p *pool) RemoveUnbooted(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	return p.remove(ctx, ids, reasonUnbooted)
}

func (p *pool) remove(ctx context.Context, ids []string, why reason) (nodegroup.Receipt, error) {
	r := &removal{pool: p, targets: make(map[string]*machine, len(ids))}
	var targets []*machine
	for i := range p.machines {
		if m := &p.machines[i]; slices.Contains(ids, m.id()) {
			r.targets[m.id()], targets = m, append(targets, m)
		}
	}
	if err := p.clearWay(ctx, r.targets); err != nil {
		return nodegroup.Receipt{}, err
	}
	deadline := time.Now().Add(removalTime + time.Duration(len(ids))*timePerMark)
	r.lowered = p.quantity() - len(targets)
	r.value = mark{reason: why, quantity: r.lowered, until: deadline.Add(markGrace)}.newValue()
	timely, cancel := context.WithDeadline(transport.WithPriority(ctx), deadline)
	defer cancel()

	var written *cluster
	err := sizeUnchanged(each(targets, func(m *machine) error { return r.mark(timely, m) }))
	if err == nil {
		written, err = r.lower(timely)
	}

	// What follows completes or undoes what was sent, so it does not need the caller.
	// If it fails, the marks tell the next write or sweep what is left to do.
	after, cancel := context.WithTimeout(transport.WithGate(context.WithoutCancel(timely), nil), aftercareTime)
	defer cancel()
	switch {
	case err == nil && r.absorbable:
		p.report("finish deletion", p.followUp(after, written))
	case mayHaveApplied(err):
		// The quantity is lower, or may yet be. The marks must stay, or Cluster API would
		// make its own choice. The client reads back a write that got no reply.
	default:
		p.report("take back marks", each(r.marked, func(m *machine) error { return p.api.unmark(after, m, r.value) }))
		if r.mayHaveBeenTaken(after) {
			err = &nodegroup.Error{Kind: nodegroup.ErrOutcomeUnknown, Message: "an earlier deletion may have taken a Machine while it was marked: " + err.Error()}
		}
	}
	return nodegroup.Receipt{}, err
}

// mayHaveBeenTaken says that a removal which failed may still have cost a target. A
// surplus that Rancher has yet to act on takes any marked Machine, paid for or not.
func (r *removal) mayHaveBeenTaken(ctx context.Context) bool {
	if r.surplus <= 0 || len(r.marked) == 0 {
		return false
	}
	machines, err := r.api.listMachines(ctx, r.spec.Name)
	spared := 0
	for i := range machines {
		if m := &machines[i]; r.targets[m.id()] != nil && !m.deleting() && m.Metadata.Annotations[markKey] != r.value {
			spared++
		}
	}
	return err != nil || spared < len(r.targets)
}

// clearWay sees to it that no unpaid mark of ours is on any Machine but the targets.
func (p *pool) clearWay(ctx context.Context, targets map[string]*machine) error {
	if awaited := without(p.awaited, targets); len(awaited) > 0 {
		return busy("an earlier deletion of %s may still take effect", names(awaited))
	}
	stale := without(p.stale, targets)
	if len(stale) == 0 {
		return nil
	}
	if err := p.clearStale(ctx, without(p.clearable(), targets)); err != nil {
		return sizeUnchanged(err)
	}
	return busy("the stale marks of %s must be cleared first, which waits until Cluster API has caught up with the quantity", names(stale))
}

func without(machines []*machine, targets map[string]*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return targets[m.id()] != nil })
}

func (r *removal) mark(ctx context.Context, m *machine) error {
	err := r.api.mark(ctx, m, r.value)
	if mayHaveApplied(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.marked = append(r.marked, m)
	}
	// A replay is overtaken by its own first try. The next list tells which it was.
	if overtaken(err) {
		return nil
	}
	return err
}

// lower lowers the quantity if a fresh list allows it, and returns the cluster with it. After
// a conflict it looks again, which spares the marks from being made anew.
func (r *removal) lower(ctx context.Context) (written *cluster, err error) {
	now, err := r.relist(ctx, r.cluster)
	for try := 1; err == nil; try++ {
		if err = r.check(now); err != nil {
			break
		}
		r.absorbable = now.mayAbsorb()
		written, err = r.api.setQuantity(ctx, now.cluster, now.index, r.lowered)
		if mayHaveApplied(err) || !conflicted(err) || try == maxTries {
			break
		}
		now, err = r.reread(ctx)
	}
	return written, err
}

// check says why a lower quantity might not take exactly the targets now.
func (r *removal) check(now *pool) error {
	switch {
	case now.readOnly() != "":
		return busy("%s", now.readOnly())
	case now.quantity() != r.quantity():
		return busy("another writer changed the quantity")
	case now.cannotShrink() != "":
		return busy("%s", now.cannotShrink())
	case now.unaccounted() > 0, len(now.stale) > 0, len(now.awaited) != len(r.targets):
		return r.contended("the pool's Machines changed while they were being marked")
	}
	for _, m := range now.awaited {
		before := r.targets[m.id()]
		if before == nil || m.Metadata.Annotations[markKey] != r.value || before.neverBooted() && !m.neverBooted() {
			return r.contended("Machine " + m.Metadata.Name + " changed while it was being marked")
		}
	}
	return nil
}

// contended asks for a random pause, or two processes that mark at once would keep
// undoing each other in step.
func (r *removal) contended(message string) error {
	return &nodegroup.Error{Kind: nodegroup.ErrBusy, Message: message, RetryAfter: transport.Policy{MinWait: time.Second, Jitter: r.retry.Jitter}.Backoff(1)}
}

// mayAbsorb says that the pool has an empty place, or an unmarked Machine that
// Rancher may delete at any moment for failing to come up.
func (p *pool) mayAbsorb() bool {
	return p.unaccounted() < 0 || slices.ContainsFunc(p.machines, func(m machine) bool {
		_, marked := m.Metadata.Annotations[markKey]
		return !marked && !m.deleting() && !m.mayHaveRun()
	})
}

// each writes to every Machine, and returns the first error.
func each(machines []*machine, write func(*machine) error) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, m := range machines {
		writes.Go(func() error { return write(m) })
	}
	return writes.Wait()
}
