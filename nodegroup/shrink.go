package nodegroup

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// planShrink lowers the target by n without touching a machine that may have run.
func (r *resize) planShrink(n int) step {
	g := r.g
	if minimum := g.bounds().min; g.size()-n < 0 || g.size()-n < minimum && !r.opts.ignoreMinimum {
		return step{refusal: Errorf(ErrOutOfBounds, "%d is below the minimum of %d", g.size()-n, minimum)}
	}
	spare := g.expendable()
	switch {
	case n > len(spare)+g.held:
		return step{refusal: Errorf(ErrWouldRemoveNodes,
			"%d of its %d nodes may have run, and can only be deleted by name", g.size()-len(spare)-g.held, g.size())}
	case n > len(spare)+g.heldUnbooted, len(spare) == 0:
		return step{wait: Errorf(ErrBusy, "a deleting machine still holds its place")}
	}
	// Where failed machines are replaced in turn, they may never all be at hand at once.
	whole := n <= len(spare)
	phantoms, slots, machines := sortOut(spare[:min(n, len(spare))])
	if refusal := g.shrinkRefusal(len(slots) + len(machines)); refusal != nil {
		return step{refusal: refusal}
	}
	if r.opts.dryRun {
		r.moved -= n
		return step{}
	}
	next := step{wait: Errorf(ErrBusy, "a deleting machine still holds its place")}
	if whole {
		next = step{}
	}
	switch {
	case len(slots)+len(machines) > 0 && g.surplus() != "":
		return step{wait: Errorf(ErrBusy, "%s", g.surplus())}
	case len(slots) > 0:
		if wait := g.unproven(); wait != nil {
			return step{wait: wait}
		}
		from := g.reading.TargetSize
		next = step{last: whole && len(machines) == 0, write: func(ctx context.Context) *Error {
			return r.count(r.c.giveUp(ctx, g, slots), doubt{from: from, delta: -len(slots)}, -len(slots))
		}}
	case len(machines) > 0:
		if busy := slices.IndexFunc(machines, func(e *entry) bool { return e.Busy != "" || g.inDoubt(e) }); busy >= 0 {
			return step{wait: machines[busy].notYet()}
		}
		batches := g.batches(machines)
		next = step{last: whole && len(slices.Concat(batches...)) == len(machines), write: func(ctx context.Context) *Error { return r.remove(ctx, batches) }}
	}
	g.dropSlots(phantoms)
	r.moved -= len(phantoms)
	return next
}

// expendable returns the nodes that a lower target may cost, in the order to
// give them up: slots before machines, failed before hopeful, new before old.
func (g *groupState) expendable() []*entry {
	spare := slices.Clone(g.slots)
	for _, e := range g.machines {
		if e.NeverBooted && e.State != StateDeleting && e.Protected == "" {
			spare = append(spare, e)
		}
	}
	rank := func(e *entry) int {
		return slices.Index([]bool{e.phantom, e.slot && e.State == StateFailed, e.slot, e.State == StateFailed, true}, true)
	}
	slices.SortStableFunc(spare, func(a, b *entry) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), b.Created.Compare(a.Created)) })
	return spare
}

// sortOut splits nodes by the write that removes them: none, Shrink or Remove.
func sortOut(entries []*entry) (phantoms, slots, machines []*entry) {
	for _, e := range entries {
		switch {
		case e.phantom:
			phantoms = append(phantoms, e)
		case e.slot:
			slots = append(slots, e)
		default:
			machines = append(machines, e)
		}
	}
	return phantoms, slots, machines
}

// shrinkRefusal says why the cloud's own target cannot drop by n.
func (g *groupState) shrinkRefusal(n int) *Error {
	switch {
	case n == 0:
		return nil
	case g.reading.CannotShrink != "":
		return Errorf(ErrBusy, "%s", g.reading.CannotShrink)
	case g.target-n < g.reading.Floor && g.surplus() == "":
		return Errorf(ErrOutOfBounds, "%d is below the minimum of %d that the cloud enforces", g.target-n, g.reading.Floor)
	}
	return nil
}

func (e *entry) notYet() *Error {
	return Errorf(ErrBusy, "node %s cannot be deleted yet: %s", e.ID, cmp.Or(e.Busy, "an earlier attempt may still take effect"))
}

// remove deletes machines that never booted.
func (r *resize) remove(ctx context.Context, batches [][]*entry) *Error {
	var (
		mu          sync.Mutex
		lost        []*entry
		cause, last *Error
		calls       errgroup.Group
	)
	ctx = transport.WithGate(ctx, stillUnbooted())
	calls.SetLimit(maxParallelRemoves)
	r.c.mu.RLock()
	ids := make([][]string, len(batches))
	for i, batch := range batches {
		ids[i] = idsOf(batch)
	}
	r.c.mu.RUnlock()
	for i, batch := range batches {
		calls.Go(func() error {
			went, failure := r.c.remove(ctx, r.g, ids[i])
			mu.Lock()
			defer mu.Unlock()
			switch {
			case went:
				r.moved -= len(batch)
			case failure == nil:
				last = cmp.Or(last, Errorf(ErrBusy, "a machine went by itself"))
			case failure.Is(ErrOutcomeUnknown):
				lost, cause = append(lost, batch...), failure
			default:
				last = failure
			}
			return nil
		})
	}
	_ = calls.Wait() // The calls report through the variables above.
	if cause != nil {
		return r.count(cause, doubt{removed: lost}, 0)
	}
	return last
}
