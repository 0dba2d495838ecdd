package nodegroup

import (
	"cmp"
	"slices"
	"time"
)

// deletePlan is what one round does.
type deletePlan struct {
	// calls are the round's, and earnest those that are neither refused nor dry runs.
	calls, earnest []*deleteCall
	writes         []deleteWrite
}

// deleteWrite is one call of the driver, with the items that wait for it.
type deleteWrite struct {
	nodes []*entry
	items []*deleteItem
	// unbooted is a further gate for callers who want only such machines deleted.
	unbooted func() error
}

func planDeletes(g *groupState) deletePlan {
	var plan deletePlan
	var ready []*entry
	taken, waiting := map[*entry]bool{}, map[*entry][]*deleteItem{}
	for _, call := range g.deletes.calls {
		if call.ctx.Err() != nil {
			continue
		}
		plan.calls, call.setback = append(plan.calls, call), nil
		if !call.admit(g, taken) {
			continue
		}
		plan.earnest = append(plan.earnest, call)
		var phantoms []*entry
		for _, item := range call.open() {
			e := item.entry
			if e.phantom {
				phantoms = append(phantoms, e)
				item.close(OutcomeAccepted)
				continue
			}
			taken[e] = true
			if wait := g.obstacle(e); wait != nil {
				call.setback = wait
				continue
			}
			if time.Now().Before(call.resting) {
				continue
			}
			if waiting[e] = append(waiting[e], item); len(waiting[e]) == 1 {
				ready = append(ready, e)
			}
		}
		g.dropSlots(phantoms)
	}

	var batches [][]*entry
	// A new target is a number, so it cannot share a reading with removals.
	if _, slots, machines := sortOut(ready); len(machines) > 0 {
		batches = g.batches(machines)
	} else if len(slots) > 0 {
		batches = [][]*entry{slots}
	}
	for _, batch := range batches {
		write := deleteWrite{nodes: batch, unbooted: stillUnbooted()}
		for _, e := range batch {
			write.items = append(write.items, waiting[e]...)
		}
		plan.writes = append(plan.writes, write)
	}
	return plan
}

// admit checks a call against a fresh reading, and reports whether it may write.
func (call *deleteCall) admit(g *groupState, taken map[*entry]bool) bool {
	refusal := cmp.Or(g.refusal(call.group), call.resolve(g))
	if refusal == nil {
		call.review(g)
		refusal = call.refusal(g, taken)
	}
	if !call.opts.dryRun && len(call.open()) > 0 {
		refusal = cmp.Or(refusal, g.tooLate(call.ctx))
	}
	if refusal == nil && call.opts.dryRun && len(call.open()) > 0 && g.surplus() != "" {
		refusal = Errorf(ErrBusy, "%s", g.surplus())
	}
	switch {
	case refusal != nil:
		call.fail(refusal)
	case call.opts.dryRun:
		for _, item := range call.items {
			item.close(OutcomeAccepted)
		}
	}
	return refusal == nil && !call.opts.dryRun
}

// obstacle says why e cannot be deleted on this reading.
func (g *groupState) obstacle(e *entry) *Error {
	switch {
	case e.Busy != "" || g.inDoubt(e):
		return e.notYet()
	case g.surplus() != "":
		return Errorf(ErrBusy, "%s", g.surplus())
	case e.slot:
		return cmp.Or(g.unsettled(), g.unproven())
	}
	return g.unsettled()
}

// pause ends the calls that cannot wait out their setback, and returns how soon
// the most eager of the rest wants the next round.
func (plan *deletePlan) pause() time.Duration {
	var pauses []time.Duration
	for _, call := range plan.calls {
		if len(call.open()) == 0 || call.ctx.Err() != nil {
			continue
		}
		if call.setback == nil {
			pauses = append(pauses, max(0, time.Until(call.resting)))
		} else if pause, again := call.patience.after(call.ctx, call.setback); again {
			if pauses = append(pauses, pause); call.setback.classified && !call.setback.Is(ErrOutcomeUnknown) {
				call.resting = time.Now().Add(pause)
			}
		} else {
			call.fail(call.setback)
		}
	}
	if len(pauses) == 0 {
		return 0
	}
	return slices.Min(pauses)
}
