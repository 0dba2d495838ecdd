package ledger

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxReadingAge is the oldest reading that a write is planned on, and maxUnbootedAge
	// the oldest that is trusted to say that a slot is empty or a machine has not booted.
	maxReadingAge  = 2 * time.Minute
	maxUnbootedAge = 30 * time.Second
	// A write has sendTime to leave, and timePerMachine for each request of its own that
	// may queue at the rate limiter, but at most maxSendTime. Others wait that much longer
	// for a writer that has crashed.
	sendTime       = 15 * time.Second
	timePerMachine = time.Second
	maxSendTime    = 5 * time.Minute
	// unbootedSendTime is all the time there is to give up a slot or an unbooted machine.
	unbootedSendTime = 5 * time.Second
	// maxNodesInWrite is the most that one write takes away, which keeps a journal's entry small.
	maxNodesInWrite = 1000
)

// Limits are what a plan must keep to.
type Limits struct {
	// Min and Max are the group's bounds, and Floor is a minimum that the cloud enforces.
	Min, Max, Floor int
	// Removal is the most machines that one write may remove, or 0 for no limit.
	Removal int
	// Queueing is how long requests have lately waited to leave, as under throttling.
	Queueing time.Duration
}

// Plan is what to do about a reading.
type Plan struct {
	// Wishes are those given to Plan, in order, each now done, waiting or in the write.
	Wishes []Wish
	// Write is the one write to save and send, if Senders is not empty.
	Write Write
	// Senders are the places of the wishes that the write is for. If it cannot be saved,
	// they stay as they were before the plan.
	Senders []int
}

// planner builds a plan. Wishes are served in order: the first that can write decides the
// kind of write, and later ones join it if they need the same kind.
type planner struct {
	*Group
	limits Limits
	now    time.Time
	plan   Plan
	// current is the place of the wish that is being planned.
	current int

	// unansweredWrite is the last write that may yet be applied, or nil.
	unansweredWrite *Write
	// inDoubt holds the unanswered removal of each machine that has one.
	inDoubt map[string]*Write
	// spareSlots is how many empty slots may be given up; see [Group.heldPlaces].
	spareSlots int
	// spare is the result of expendable, once a wish has needed it.
	spare []Node
	// emptyUnproven is why a slot that looks empty may not be.
	emptyUnproven Wait
	// mayLackMachine means that the group may have a machine that the reading does not list.
	mayLackMachine bool
	// claimed holds the nodes that earlier wishes delete, and inWrite those in the write.
	claimed, inWrite map[string]bool
	// claimedRunning and claimedCounted count those that run, and those that the cloud's target counts.
	claimedRunning, claimedCounted int
	// exclusive means that no other wish may join the write.
	exclusive bool
}

// Plan decides what to send next for the wishes, given the last reading. The entry must not
// have changed since before that reading began.
func (g Group) Plan(wishes []Wish, limits Limits, now time.Time) Plan {
	p := planner{Group: &g, limits: limits, now: now, claimed: map[string]bool{}, inWrite: map[string]bool{}}
	p.findUnanswered()
	p.spareSlots = max(0, count(g.slots, slot.empty)-g.heldPlaces())
	p.emptyUnproven = g.waitForEmptySlots()
	unfilled := count(g.slots, func(s slot) bool { return s.empty() && !s.Failure.isSet() })
	p.mayLackMachine = p.emptyUnproven.isSet() && unfilled > g.heldPlaces() && !g.traits.Groupless
	p.plan.Wishes = make([]Wish, len(wishes))
	for i := range wishes {
		wish := &p.plan.Wishes[i]
		*wish, p.current = g.Review(wishes[i]), i
		wish.Wait = Wait{}
		switch {
		case wish.Done:
		case now.Sub(g.reading.Began) > maxReadingAge:
			wish.wait(poll(readingIsOld))
		case wish.Verb == Delete:
			p.planDelete(wish)
		default:
			p.planResize(wish)
		}
	}
	if len(p.plan.Senders) > 0 {
		p.finishWrite()
	}
	return p.plan
}

func (p *planner) findUnanswered() {
	p.inDoubt = map[string]*Write{}
	for i := range p.writes {
		w := &p.writes[i]
		if !w.unanswered() {
			continue
		}
		p.unansweredWrite = w
		for _, s := range w.Machines {
			if w.Kind == Remove && !s.answered() {
				p.inDoubt[s.ID] = w
			}
		}
	}
	// A machine that may be going counts against the minimum.
	doubtful := map[string]Node{}
	for id := range p.inDoubt {
		if node, found := p.node(id); found && node.live() {
			doubtful[id] = node
		}
	}
	p.claim(doubtful)
}

// join makes the current wish one of the write's senders, and starts the write if it is
// the first. If that cannot be, the wish ends or waits for the next plan.
func (p *planner) join(wish *Wish, kind Kind, unbooted bool) bool {
	w, senders := &p.plan.Write, p.plan.Senders
	joined := len(senders) > 0 && senders[len(senders)-1] == p.current
	switch {
	case wish.Stopped && kind != Dismiss:
		wish.refuse(Stop, "nothing more is sent")
		return false
	case len(senders) == 0:
		number := p.lastWrite + 1
		*w = Write{
			ID: p.writer.ID + "w" + strconv.Itoa(number), Number: number, By: p.writer.Name, Made: p.now,
			Kind: kind, Unbooted: unbooted, From: p.target, To: p.target,
		}
		p.exclusive = wish.Alone
	case w.Kind != kind || w.Unbooted != unbooted || !joined && (p.exclusive || wish.Alone):
		wish.wait(p.nextPlan())
		return false
	}
	if !joined {
		p.plan.Senders = append(p.plan.Senders, p.current)
	}
	return true
}

// nextPlan is the wait of a wish that needs only its turn.
func (p *planner) nextPlan() Wait {
	return Wait{Reason: "another write to the group is under way", Until: p.now}
}

// takeAway adds a node to a write that dismisses, shrinks or removes.
func (p *planner) takeAway(node Node) {
	if p.inWrite[node.ID] {
		return
	}
	p.inWrite[node.ID] = true
	w := &p.plan.Write
	if w.Kind != Dismiss {
		w.To--
	}
	if len(w.Machines) >= maxHistoryNodes {
		// Names are only for people, and must not keep a large removal from fitting the journal.
		node.Name = ""
	}
	switch {
	case w.Kind != Remove:
		w.Slots = append(w.Slots, node.slot.id)
	case node.slot != nil:
		w.Machines = append(w.Machines, Subject{ID: node.machineID, Name: node.Name, Slot: node.slot.id})
	default:
		w.Machines = append(w.Machines, Subject{ID: node.machineID, Name: node.Name})
	}
}

// kindFor returns the kind of write that takes the node away.
func kindFor(node Node) Kind {
	switch {
	case node.machineID != "":
		return Remove
	case node.slot.Uncounted:
		return Dismiss
	}
	return Shrink
}

// full reports whether the write has no room for another node.
func (p *planner) full() bool {
	w := &p.plan.Write
	switch nodes := len(p.inWrite); {
	case nodes >= maxNodesInWrite:
		return true
	case w.Kind == Shrink:
		return nodes >= p.spareSlots
	default:
		return w.Kind == Remove && p.limits.Removal > 0 && nodes >= p.limits.Removal
	}
}

func (p *planner) finishWrite() {
	w := &p.plan.Write
	if w.Kind == Dismiss {
		w.end(Seen, p.now)
		return
	}
	requests := len(w.Machines)
	if w.Kind == Remove {
		slices.SortFunc(w.Machines, func(a, b Subject) int { return strings.Compare(a.ID, b.ID) })
	} else if p.traits.Groupless {
		requests = w.To - w.From
		for i := range p.machines {
			w.Existing = append(w.Existing, p.machines[i].ID)
		}
	}
	allowed := min(sendTime+time.Duration(requests)*timePerMachine+2*p.limits.Queueing, maxSendTime)
	if w.Unbooted || w.Kind == Shrink {
		allowed = unbootedSendTime
	}
	w.becomeIntended(p.now.Add(allowed), p.now, p.traits.Lag)
}
