package nodegroup

import (
	"maps"
	"slices"
	"time"
)

// promises are our writes that readings may not show yet. Each stands for the
// cloud's whole lag, even once seen, because a later reply may be an older one.
// Then the cloud's word is adopted.
type promises struct {
	target  *targetPromise
	removed map[string]promise
	created []*creation

	operation *operation
	// straggler is until when a second copy of a write may still arrive.
	straggler time.Time
}

type promise struct {
	// sure is false if the write's reply was lost.
	sure  bool
	until time.Time
	// uncounted marks the removal of a machine that was going anyway, and so is
	// no part of the promised target.
	uncounted bool
}

type targetPromise struct {
	promise
	// want is the target once every write, sure or not, has been applied.
	want int
	// highest is the largest target that an old reply could show.
	highest int
	// failure is that of the operation that was to raise the target.
	failure Failure
}

type creation struct {
	promise
	Machine
	listed bool
}

func (g *groupState) promise(sure bool) promise {
	return promise{sure: sure, until: time.Now().Add(g.c.traits.Lag)}
}

func (g *groupState) expired(p promise) bool {
	return g.promised.operation == nil && !g.readAt.Before(p.until)
}

func (g *groupState) promiseTarget(want int, sure bool) {
	if g.c.traits.Groupless {
		return
	}
	highest := max(want, g.reading.TargetSize)
	if earlier := g.promised.target; earlier != nil {
		highest = max(highest, earlier.highest)
	}
	g.promised.target = &targetPromise{promise: g.promise(sure), want: want, highest: highest}
}

// promiseRemoval records a removal. counted is false if the machines were going anyway.
func (g *groupState) promiseRemoval(ids []string, sure, counted bool) {
	if g.promised.removed == nil {
		g.promised.removed = map[string]promise{}
	}
	for _, id := range ids {
		removal := g.promise(sure)
		removal.uncounted = !counted
		g.promised.removed[id] = removal
		if e := g.byID[id]; e != nil {
			e.survived = Failure{}
			e.removals++
		}
	}
	if !counted {
		return
	}
	base := g.reading.TargetSize
	if g.promised.target != nil {
		base = g.promised.target.want
	}
	g.promiseTarget(base-len(ids), true)
}

func (g *groupState) promiseCreation(m Machine) *creation {
	created := &creation{promise: g.promise(m.ID != ""), Machine: m}
	created.State, created.NeverBooted, created.Busy = StateCreating, false, "the cloud does not list it yet"
	if !created.sure {
		created.ID, created.ProviderID, created.Aliases, created.State = newSlotID(), "", nil, StateUnfilled
	}
	g.promised.created = append(g.promised.created, created)
	return created
}

// reviewPromises holds a new reading against the promises.
func (g *groupState) reviewPromises() {
	p := &g.promised
	if t := p.target; t != nil {
		t.sure = t.sure || g.reading.TargetSize == t.want
		// More than we ever asked for is another writer's, and safe to build on.
		if g.expired(t.promise) || p.operation == nil && t.sure && g.reading.TargetSize > t.highest {
			g.endTargetPromise()
		}
	}
	if len(p.removed) == 0 && len(p.created) == 0 {
		return
	}
	states := make(map[string]State, len(g.reading.Machines))
	names := map[string]*Machine{}
	for i, m := range g.reading.Machines {
		states[m.ID] = m.State
		if len(p.created) > 0 {
			names[m.Name] = &g.reading.Machines[i]
		}
	}
	// The promised target counts on a doubtful removal, so the two end together.
	maps.DeleteFunc(p.removed, func(_ string, removal promise) bool { return g.expired(removal) && (removal.sure || p.target == nil) })
	for id, removal := range p.removed {
		if state, listed := states[id]; !listed || state == StateDeleting {
			removal.sure = true
			p.removed[id] = removal
		}
	}
	for _, created := range p.created {
		if m := names[created.Name]; m != nil && !created.sure {
			created.ID, created.ProviderID, created.State, created.sure = m.ID, m.ProviderID, StateCreating, true
		}
		_, created.listed = states[created.ID]
	}
	p.created = slices.DeleteFunc(p.created, func(created *creation) bool {
		// Only a machine on its way out may vanish within the lag.
		_, removed := p.removed[created.ID]
		return removed || states[created.ID] == StateDeleting || states[created.ID] == StateFailed || g.expired(created.promise)
	})
}

func (g *groupState) endTargetPromise() {
	ended := g.promised.target
	g.promised.target = nil
	// The caller was told of these slots, so they stay, failed, until deleted.
	lost := ended.want - g.reading.TargetSize
	for _, slot := range slices.Backward(g.slots) {
		slot.leaving = false
		if ended.failure != (Failure{}) && slot.State == StateUnfilled {
			g.condemn(slot, ended.failure)
			slot.phantom = lost > 0
			lost--
		}
	}
}

// promisedTarget returns the cloud's target with our sure writes counted.
func (g *groupState) promisedTarget() int {
	if g.c.traits.Groupless {
		return g.live
	}
	t := g.promised.target
	if t == nil || !t.sure {
		return g.reading.TargetSize
	}
	target := t.want
	for _, removal := range g.promised.removed {
		if !removal.sure {
			target++
		}
	}
	return target
}

// behind says why the reading has not caught up with our last write.
func (g *groupState) behind() string {
	const lagging = "the cloud does not show the last change yet"
	p := &g.promised
	switch {
	case g.c.traits.Groupless:
		// Creating and removing single machines builds on no earlier number.
		return ""
	case p.operation != nil:
		return "the cloud is still carrying out the last change"
	case p.target != nil && p.target.want != g.reading.TargetSize:
		return lagging
	case len(p.removed) > 0:
		for i := range g.reading.Machines {
			m := &g.reading.Machines[i]
			if _, removed := p.removed[m.ID]; removed && m.State != StateDeleting {
				return lagging
			}
		}
	}
	return ""
}

// unsettled says why a write that builds on the reading must wait.
func (g *groupState) unsettled() *Error {
	if reason := g.behind(); reason != "" {
		return Errorf(ErrBusy, "%s", reason)
	}
	if g.reading.Pending != "" {
		return Errorf(ErrBusy, "%s", g.reading.Pending)
	}
	if g.readAt.Before(g.promised.straggler) {
		wait := Errorf(ErrBusy, "an earlier write whose reply was lost may still arrive")
		wait.RetryAfter = max(time.Until(g.promised.straggler), time.Nanosecond)
		return wait
	}
	return nil
}

// inDoubt reports whether a write may have removed e and nobody knows yet.
func (g *groupState) inDoubt(e *entry) bool {
	removal, removed := g.promised.removed[e.ID]
	return e.leaving || removed && !removal.sure
}
