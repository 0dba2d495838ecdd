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
	// request that is still on its way and for clocks that differ.
	removalTime = 15 * time.Second
	timePerMark = time.Second
	markGrace   = 30 * time.Second

	// maxConflicts is how many writes to the cluster's other pools a removal sits
	// out before it takes its marks back and starts over.
	maxConflicts = 10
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

	mu sync.Mutex
	// marked holds the targets that may carry the mark.
	marked []*machine
}

func (p *pool) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	r := &removal{pool: p, targets: make(map[string]*machine, len(ids)), lowered: p.quantity() - len(ids)}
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
	r.value = mark{quantity: r.lowered, until: deadline.Add(markGrace)}.newValue()
	timely, cancel := context.WithDeadline(transport.WithPriority(ctx), deadline)
	defer cancel()

	var checked *pool
	var written *cluster
	err := sizeUnchanged(each(targets, func(m *machine) error { return r.mark(timely, m) }))
	if err == nil {
		checked, written, err = r.lower(timely)
	}

	// What follows completes or undoes what was sent, so it does not need the caller.
	// If it fails, the marks tell the next write or sweep what is left to do.
	after, cancel := context.WithTimeout(transport.WithGate(context.WithoutCancel(timely), nil), aftercareTime)
	defer cancel()
	if !mayHaveApplied(err) {
		p.report("take back marks", each(r.marked, func(m *machine) error { return p.api.unmark(after, m, r.value) }))
	} else if checked.mayAbsorb() {
		p.report("finish deletion", p.followUp(after, written))
	}
	return nodegroup.Receipt{}, err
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

// lower lowers the quantity if a fresh list allows it. It returns that reading, and
// the cluster as the write left it, if that is known.
func (r *removal) lower(ctx context.Context) (checked *pool, written *cluster, err error) {
	checked, err = r.relist(ctx, r.cluster)
	for conflicts := 0; err == nil; conflicts++ {
		if err = r.check(checked); err != nil {
			break
		}
		written, err = r.api.setQuantity(ctx, checked.cluster, checked.index, r.lowered)
		if !conflicted(err) || conflicts == maxConflicts {
			break
		}
		checked, err = r.reread(ctx)
	}
	return checked, written, err
}

// check says why a lower quantity might not take exactly the targets now.
func (r *removal) check(now *pool) error {
	switch {
	case now.readOnly() != "":
		return busy("%s", now.readOnly())
	case now.quantity() <= r.lowered:
		// The marks must stay, or Cluster API would make its own choice.
		return nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "another write lowered the quantity while the machines were marked")
	case now.quantity() != r.quantity():
		return busy("another writer changed the quantity")
	case now.cannotShrink() != "":
		return busy("%s", now.cannotShrink())
	case now.unaccounted() > 0, len(now.stale) > 0, len(now.awaited) != len(r.targets):
		return busy("the pool's Machines changed while they were being marked")
	}
	for _, m := range now.awaited {
		before := r.targets[m.id()]
		if before == nil || m.Metadata.Annotations[markKey] != r.value || before.neverBooted() && !m.neverBooted() {
			return busy("Machine %s changed while it was being marked", m.Metadata.Name)
		}
	}
	return nil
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
