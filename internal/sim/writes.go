package sim

import "time"

// Operation is a write that the cloud carries out in its own time.
type Operation struct {
	// ID is a UUID.
	ID   string
	Done bool
	// Failure is why it failed, once done.
	Failure error
}

// Operation returns an operation of the last hour.
func (f *Fleet) Operation(id string) (Operation, bool) {
	defer f.lock()()
	if op := f.operations[id]; op != nil {
		return *op, true
	}
	return Operation{}, false
}

// SetTarget sets a group's target. If that is below the number of machines, the
// cloud picks the victims that hurt most.
func (f *Fleet) SetTarget(group string, target int) (Operation, error) {
	defer f.lock()()
	g, err := f.writable(group)
	if err != nil {
		return Operation{}, err
	}
	if target < 0 || f.Behavior.EnforcesBounds && (target < g.Min || target > g.Max) {
		return Operation{}, ErrOutOfBounds
	}
	short := g.stock >= 0 && target > g.Target && target-g.Target > g.stock
	if short && f.Behavior.Shortage == ShortageRefuses {
		return Operation{}, g.lack
	}
	if short && f.Behavior.Shortage == ShortageFailsOperation {
		return f.operate(g, g.lack, func() {}), nil
	}
	return f.operate(g, nil, func() {
		g.Target, g.Peak = target, max(g.Peak, target)
		f.reconcile(g)
	}), nil
}

// Remove deletes machines by ID and lowers the target by as many, or does nothing.
func (f *Fleet) Remove(group string, ids ...string) (Operation, error) {
	defer f.lock()()
	g, err := f.writable(group)
	if err != nil {
		return Operation{}, err
	}
	var doomed []*machine
	for _, id := range ids {
		m := f.machines[id]
		switch repeat := f.Behavior.RepeatedDelete; {
		case m == nil || m.Group != g.ID || m.at(f.now).Phase == Gone, !m.live() && repeat == RepeatNotFound:
			return Operation{}, ErrNotFound
		case !m.live() && repeat == RepeatBusy:
			return Operation{}, ErrBusy
		case m.live() || repeat == RepeatDecrements:
			doomed = append(doomed, m)
		default:
			g.IgnoredRemovals++
		}
	}
	if f.Behavior.EnforcesBounds && g.Target-g.owed-len(doomed) < g.Min {
		return Operation{}, ErrOutOfBounds
	}
	return f.operate(g, nil, func() { f.remove(g, doomed) }), nil
}

// overlap is how close two removals must be for one decrement to be lost.
const overlap = time.Millisecond

func (f *Fleet) remove(g *group, doomed []*machine) {
	n := 0
	for _, m := range doomed {
		if m.live() || f.Behavior.RepeatedDelete == RepeatDecrements {
			n++
		}
		f.destroy(g, m)
	}
	if f.Behavior.LosesDecrements && f.now.Sub(g.lastRemoval) < overlap {
		n = 0
	}
	g.lastRemoval = f.now
	g.owed += n
	f.after(f.Behavior.DecrementDelay, func() {
		g.owed -= n
		g.Target = max(0, g.Target-n)
		f.reconcile(g)
	})
}

// Create orders one machine on a groupless cloud. Names may repeat.
func (f *Fleet) Create(group, name string) (Machine, error) {
	defer f.lock()()
	g := f.find(group)
	if g == nil {
		return Machine{}, ErrNotFound
	}
	lack := g.takeStock()
	if lack != nil && f.Behavior.Shortage == ShortageRefuses {
		return Machine{}, lack
	}
	g.Target++
	g.Peak = max(g.Peak, g.Target)
	return f.order(g, name, lack).at(f.now), nil
}

// Destroy deletes a machine and leaves the target, so that it is replaced.
func (f *Fleet) Destroy(id string) { f.end(id, false) }

// Evict is Destroy by an outside cause, such as a spot eviction.
func (f *Fleet) Evict(id string) { f.end(id, true) }

func (f *Fleet) end(id string, evicted bool) {
	defer f.lock()()
	m := f.machines[id]
	if m == nil || !m.live() {
		return
	}
	g := f.byID[m.Group]
	m.evicted = evicted
	f.destroy(g, m)
	if f.Behavior.Groupless {
		g.Target--
	}
	f.reconcile(g)
}

// Mark sets whether a machine goes first when its group's target drops.
func (f *Fleet) Mark(id string, marked bool) {
	defer f.lock()()
	if m := f.machines[id]; m != nil {
		m.Marked = marked
	}
}

// SetStock sets how many more machines a group can get, or lifts the limit if n
// is negative. After that they fail with lack: [ErrNoStock] or [ErrQuota].
func (f *Fleet) SetStock(group string, n int, lack error) {
	defer f.lock()()
	if g := f.find(group); g != nil {
		g.stock, g.lack = max(n, -1), lack
		f.reconcile(g)
	}
}

// Freeze stalls or resumes the cloud's controllers. While stalled, a new target
// makes and picks no machines, and deletions do not finish.
func (f *Fleet) Freeze(frozen bool) {
	defer f.lock()()
	f.frozen = frozen
	for _, g := range f.groups {
		f.reconcile(g)
	}
}

func (f *Fleet) writable(name string) (*group, error) {
	g := f.find(name)
	if g == nil {
		return nil, ErrNotFound
	}
	if g.running > 0 && f.Behavior.BusyWhileChanging {
		return nil, ErrBusy
	}
	return g, nil
}

func (f *Fleet) operate(g *group, failure error, apply func()) Operation {
	op := &Operation{ID: f.NewID()}
	f.operations[op.ID] = op
	g.running++
	if !f.Behavior.AppliesLate {
		apply()
	}
	f.after(f.Behavior.OperationTime, func() {
		if f.Behavior.AppliesLate {
			apply()
		}
		g.running--
		op.Done, op.Failure = true, failure
	})
	f.after(time.Hour, func() { delete(f.operations, op.ID) })
	return *op
}
