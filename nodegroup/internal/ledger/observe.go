package ledger

import (
	"cmp"
	"slices"
	"time"
)

// maxHistory is how many writes are kept once no rule needs them.
const maxHistory = 20

// Observe takes in a reading. Load the journal's entry first, and only after the reading
// has ended: the ledger must know of every write that the reading may show.
func (g Group) Observe(r Reading, now time.Time) Group {
	before := g
	if !r.Failure.equal(g.reading.Failure) {
		g.failureSince = r.Began
	}
	if r.Operation.Write != "" && !r.Operation.Done {
		r.Pending = cmp.Or(r.Pending, "the cloud is still carrying out the last change")
	}
	if r.Pending != "" || g.reading.Pending != "" {
		g.lastChange = now
	}
	r.Machines, g.listed = g.normalize(r.Machines)
	g.reading = r

	g.writes = slices.Clone(g.writes)
	for i := range g.writes {
		g.advance(&g.writes[i], now)
	}
	g.trimHistory()
	g.settle(&before, now)
	g.closeUndone(now)
	g.contested = g.contestedInUse()
	g.indexSlots()
	return g
}

// normalize drops repeats from a list, and takes every doubtful machine for a running one.
func (g *Group) normalize(listed []Machine) ([]Machine, map[string]int) {
	machines, index := make([]Machine, 0, len(listed)), make(map[string]int, len(listed))
	// Another writer may have seen a machine run that an older list still shows as booting.
	delivered := make(map[string]bool, len(g.deliveries))
	for i := range g.deliveries {
		delivered[g.deliveries[i].Machine] = true
	}
	for i, m := range listed {
		if _, repeated := index[m.ID]; repeated {
			continue
		}
		m.Listed = i
		earlier := g.machine(m.ID)
		m.ran = delivered[m.ID] || earlier != nil && earlier.ran
		switch {
		case m.Phase == PhaseDeleting:
		case m.ran || m.Phase != PhaseCreating && m.Phase != PhaseFailed:
			m.Phase, m.ran = PhaseRunning, true
		case m.Phase == PhaseFailed:
			m.NeverBooted, m.Failure.Reason = true, cmp.Or(m.Failure.Reason, ReasonOther)
		}
		if m.ran {
			m.NeverBooted, m.Failure = false, Failure{}
		}
		index[m.ID], machines = len(machines), append(machines, m)
	}
	return machines, index
}

// advance moves a write along its life cycle, as far as the reading allows.
func (g *Group) advance(w *Write, now time.Time) {
	if g.traits.Groupless && w.Kind == Grow && (g.recent(w) || w.unanswered()) {
		g.findCreated(w)
	}
	if w.unanswered() && w.Kind == Remove {
		g.findRemoved(w)
	}
	// While its writer may still send, a reading that looks like the write is somebody else's doing.
	if w.ended() || w.MaySend(g.reading.Began) {
		return
	}
	g.followOperation(w, now)
	if w.unanswered() && g.arrived(w) {
		w.becomeAccepted(now, now, g.traits.Lag)
	}
	switch {
	case w.State == Accepted && g.shows(w):
		w.becomeSeen(now, g.traits.Lag)
	case w.ended() || g.recent(w):
	case w.unanswered() && g.reading.Pending != "":
		// The target of a group that is changing says nothing of the write.
	case w.unanswered() && (g.traits.Groupless || g.reading.Target == w.From-w.done()):
		w.Failure = failureLost
		w.end(Failed, now)
	default:
		w.end(Expired, now)
	}
}

// followOperation counts a write's lag from when the cloud has finished with it.
func (g *Group) followOperation(w *Write, now time.Time) {
	op := g.reading.Operation
	ours := op.Write == w.ID
	if shown := now.Add(g.traits.Lag); (ours || g.reading.Pending != "" && g.recent(w)) && shown.After(w.Until) {
		w.setUntil(shown, now)
	}
	if ours && op.Done {
		w.Operation = false
		w.tookEffectBy(now, now, g.traits.Lag)
	}
	if !ours || !op.Failure.isSet() {
		return
	}
	switch w.Failure = op.Failure; {
	case w.Resends > 0:
		// An earlier copy may have been applied, so the readings must tell.
	case w.Kind == Grow:
		w.end(Failed, now)
	default:
		// A part of it may have been carried out, so Until stays and others wait.
		w.State, w.Machines = Failed, slices.Clone(w.Machines)
		for i := range w.Machines {
			w.Machines[i].Done = false
		}
	}
}

// findCreated looks for the machines of a groupless growth in the list.
func (g *Group) findCreated(w *Write) {
	w.Machines = slices.Clone(w.Machines)
	for i := range w.Machines {
		s := &w.Machines[i]
		at, listed := g.listed[s.ID]
		if !s.Done {
			at = slices.IndexFunc(g.reading.Machines, func(m Machine) bool { return m.Name == s.Name })
			listed = at >= 0
		}
		if listed {
			m := &g.reading.Machines[at]
			s.ID, s.Done, s.WentByItself = m.ID, true, s.WentByItself || m.Phase == PhaseFailed || m.Phase == PhaseDeleting
		}
	}
	if !w.nameless() {
		return
	}
	known := map[string]bool{}
	for _, id := range w.Existing {
		known[id] = true
	}
	for _, other := range g.writes {
		for _, s := range other.Machines {
			known[s.ID], known[s.Name] = true, s.Name != ""
		}
	}
	for _, m := range g.reading.Machines {
		// An older list may have a machine that had gone before the write.
		tooOld := !m.Created.IsZero() && m.Created.Before(w.At.Add(-w.shift-maxSkew)) && w.State == Intended
		if w.nameless() && m.live() && !known[m.ID] && !known[m.Name] && !tooOld {
			w.Machines = append(w.Machines, Subject{ID: m.ID, Name: m.Name, Done: true, WentByItself: m.Phase == PhaseFailed})
			g.contest(w.ID)
		}
	}
}

// findRemoved marks the machines of an unanswered removal that the cloud has taken. A
// machine can also go by itself, so the target must have dropped for each.
func (g *Group) findRemoved(w *Write) {
	created := g.recentlyCreated()
	going := func(s Subject) bool {
		// A list that is older than the machine lacks it too. None is, once the removal has had its time.
		_, listed := g.listed[s.ID]
		mayBeNewer := !listed && g.traits.Groupless && g.recent(w) && (created[s.ID] || g.reading.Began.Before(w.At))
		return !s.WentByItself && !g.listedLive(s.ID) && !mayBeNewer
	}
	if !g.traits.Groupless && !g.reached(w, w.From-count(w.Machines, going)) {
		return
	}
	w.Machines = slices.Clone(w.Machines)
	for i, s := range w.Machines {
		w.Machines[i].Done = s.Done || going(s)
	}
}

func (g *Group) recentlyCreated() map[string]bool {
	created := map[string]bool{}
	for i := range g.writes {
		if w := &g.writes[i]; w.Kind == Grow && g.recent(w) {
			for _, s := range w.Machines {
				created[s.ID] = true
			}
		}
	}
	return created
}

func (g *Group) listedLive(id string) bool {
	at, listed := g.listed[id]
	return listed && g.reading.Machines[at].live()
}

// reached reports whether the reading proves that the write has moved the target to this
// value. It does not if it could be an old reply, from the time of an earlier change.
func (g *Group) reached(w *Write, target int) bool {
	couldBeOld := func(earlier Write) bool {
		return earlier.ID != w.ID && g.recent(&earlier) && earlier.passedThrough(target) && target != w.From
	}
	return g.reading.Target == target && g.reading.Pending == "" && !slices.ContainsFunc(g.writes, couldBeOld)
}

// arrived reports whether the reading proves that all of an unanswered write got to the cloud.
func (g *Group) arrived(w *Write) bool {
	if w.Kind == Remove || g.traits.Groupless {
		return !w.nameless() && count(w.Machines, Subject.answered) == len(w.Machines)
	}
	return g.reached(w, w.To)
}

// shows reports whether the reading has caught up with an accepted write.
func (g *Group) shows(w *Write) bool {
	if g.reading.Pending != "" {
		return false
	}
	for _, s := range w.Machines {
		if _, listed := g.listed[s.ID]; w.Kind == Remove && g.listedLive(s.ID) || w.Kind == Grow && !listed {
			return false
		}
	}
	switch {
	case g.traits.Groupless:
		return true
	case w.Kind == Remove || w.Operation:
		// The target may move only a while after the cloud has taken the request.
		return g.reached(w, w.To)
	}
	return g.reading.Target == w.To || g.recent(w) && g.raisedByOthers()
}

// needed reports whether a rule may still depend on the write.
func (g *Group) needed(w *Write) bool { return !w.ended() || g.recent(w) }

func (g *Group) trimHistory() {
	excess := count(g.writes, func(w Write) bool { return !g.needed(&w) }) - maxHistory
	g.writes = slices.DeleteFunc(g.writes, func(w Write) bool {
		drop := excess > 0 && !g.needed(&w)
		if drop {
			excess--
		}
		return drop
	})
}
