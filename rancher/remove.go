package rancher

import (
	"context"
	"errors"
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

	// committed says that the quantity may have been lowered, or may yet be. Then the
	// marks must stay, or Cluster API would make its own choice.
	committed bool
	// written is the cluster with the lower quantity, if it has been seen.
	written *cluster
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

	err := sizeUnchanged(each(targets, func(m *machine) error { return r.mark(timely, m) }))
	if err == nil {
		err = r.lower(timely)
	}

	// What follows completes or undoes what was sent, so it does not need the caller.
	// If it fails, the marks tell the next write or sweep what is left to do.
	after, cancel := context.WithTimeout(transport.WithGate(context.WithoutCancel(timely), nil), aftercareTime)
	defer cancel()
	if !r.committed {
		p.report("take back marks", each(r.marked, func(m *machine) error { return p.api.unmark(after, m, r.value) }))
		if r.mayHaveBeenTaken(after) {
			err = &nodegroup.Error{Kind: nodegroup.ErrOutcomeUnknown, Message: "an earlier deletion may have taken a Machine while it was marked: " + err.Error()}
		}
	} else if r.absorbable {
		p.report("finish deletion", p.followUp(after, r.written))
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
	if err := p.clearMarks(ctx, without(p.clearable(), targets)); err != nil {
		return sizeUnchanged(err)
	}
	return busy("clearing the stale marks of %s", names(stale))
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

// lower lowers the quantity if a fresh list allows it. The write is conditional, so it
// is safe to read back and send again, which spares the marks from being made anew.
func (r *removal) lower(ctx context.Context) error {
	now, err := r.relist(ctx, r.cluster)
	for try := 1; err == nil; try++ {
		if r.committed && now.spec.Quantity.known && now.quantity() <= r.lowered {
			r.written = now.cluster
			return nil
		}
		if err = r.check(now); err != nil {
			break
		}
		r.absorbable = now.mayAbsorb()
		r.written, err = r.api.setQuantity(ctx, now.cluster, now.index, r.lowered)
		r.committed = r.committed || mayHaveApplied(err)
		if !r.worthRepeating(try, err) {
			break
		}
		now, err = r.readBack(ctx, try, err)
	}
	if err != nil && r.committed {
		return &nodegroup.Error{Kind: nodegroup.ErrOutcomeUnknown, Message: "the pool's quantity may have been lowered: " + err.Error()}
	}
	return err
}

// worthRepeating is true after a conflict, and while a write's fate is open.
func (r *removal) worthRepeating(try int, failure error) bool {
	if conflicted(failure) {
		return try < maxTries
	}
	sent, ok := errors.AsType[*transport.Error](failure)
	return r.committed && ok && sent.Retryable && try < r.retry.Attempts
}

// readBack reads the pool after a write that failed, pausing if the server is in trouble.
func (r *removal) readBack(ctx context.Context, try int, failure error) (*pool, error) {
	if !conflicted(failure) {
		select {
		case <-time.After(r.retry.Backoff(try)):
		case <-ctx.Done():
		}
	}
	return r.reread(ctx)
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
