package sim

import (
	"cmp"
	"slices"
	"time"
)

// reconcile is the cloud's controller: it makes the machines match the target.
func (f *Fleet) reconcile(g *group) {
	if f.frozen || f.byID[g.ID] != g {
		return
	}
	var live []*machine
	deleting := 0
	for _, m := range slices.Clone(g.machines) {
		if m.live() {
			live = append(live, m)
			continue
		}
		f.finishDeleting(g, m)
		if f.Behavior.CountsDeleting && m.gone.After(f.now) {
			deleting++
		}
	}
	want := max(0, g.Target-g.owed)
	if len(live) > want {
		slices.SortStableFunc(live, func(a, b *machine) int { return cmp.Compare(f.spared(a), f.spared(b)) })
		for _, victim := range live[:len(live)-want] {
			f.destroy(g, victim)
		}
	}
	var lack error
	for range want - len(live) - deleting {
		if lack = g.takeStock(); lack == nil || f.Behavior.Shortage == ShortageFailsMachine {
			f.order(g, "", lack)
			lack = nil
		}
	}
	if lack == nil {
		g.FailedAt = time.Time{}
	} else {
		g.FailedAt = f.now
	}
	g.Failure = lack
}

// spared ranks victims: marked machines first, then those whose loss hurts most.
func (f *Fleet) spared(m *machine) int {
	switch {
	case m.Marked:
		return 0
	case m.at(f.now).Ran:
		return 1
	}
	return 2
}

func (g *group) takeStock() error {
	if g.stock == 0 {
		return g.lack
	}
	if g.stock > 0 {
		g.stock--
	}
	return nil
}

func (f *Fleet) order(g *group, name string, failure error) *machine {
	f.serial++
	m := &machine{
		Machine: Machine{
			ID: f.NewID(), ServerID: f.NewID(), Name: cmp.Or(name, f.machineName(g.Name, f.serial)),
			Group: g.ID, Serial: f.serial, Created: f.now, Failure: failure,
		},
		server: f.now.Add(f.Behavior.ServerTime),
		ready:  f.now.Add(f.Behavior.BootTime),
	}
	g.machines, f.machines[m.ID] = append(g.machines, m), m
	if failure != nil && f.Behavior.ReplacesFailedAfter > 0 {
		f.after(f.Behavior.ServerTime+f.Behavior.ReplacesFailedAfter, func() {
			f.destroy(g, m)
			f.reconcile(g)
		})
	}
	return m
}

func (f *Fleet) destroy(g *group, m *machine) {
	if !m.live() {
		return
	}
	m.Deleted = f.now
	if seen := m.at(f.now); seen.Ran && !m.evicted {
		f.casualties = append(f.casualties, seen)
	}
	if !f.frozen {
		f.finishDeleting(g, m)
	}
}

func (f *Fleet) finishDeleting(g *group, m *machine) {
	if !m.gone.IsZero() {
		return
	}
	m.gone = f.now.Add(f.Behavior.DeleteTime)
	if f.Behavior.CountsDeleting && f.Behavior.DeleteTime > 0 {
		f.after(f.Behavior.DeleteTime, func() { f.reconcile(g) })
	}
	f.after(f.Behavior.DeleteTime+f.Behavior.ListLag, func() {
		g.machines = slices.DeleteFunc(g.machines, func(other *machine) bool { return other == m })
	})
	f.after(f.Behavior.DeleteTime+time.Hour, func() { delete(f.machines, m.ID) })
}
