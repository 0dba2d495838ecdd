package sim

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The refusals of a fleet, for a face to put in its cloud's words.
var (
	ErrNotFound    = errors.New("not found")
	ErrBusy        = errors.New("busy")
	ErrOutOfBounds = errors.New("out of bounds")
	ErrNoStock     = errors.New("out of stock")
	ErrQuota       = errors.New("quota exceeded")
)

// Fleet holds groups and machines. A group is named by its ID or its name.
type Fleet struct {
	Behavior Behavior

	lastID atomic.Uint64

	mu     sync.Mutex
	now    time.Time
	events []event
	// frozen stalls the cloud's controllers: targets move, machines do not.
	frozen     bool
	groups     []*group
	byID       map[string]*group
	machines   map[string]*machine
	operations map[string]*Operation
	serial     int
	casualties []Machine
}

// GroupSpec is a group to begin with.
type GroupSpec struct {
	Name string
	// Size is the number of running machines.
	Size, Min, Max int
	// Foreign groups are in the same account but belong to another cluster.
	Foreign bool
}

// Group is a group at one moment.
type Group struct {
	// ID is a UUID.
	ID, Name         string
	Min, Max, Target int
	Foreign          bool
	// Peak is the highest target that a write has set.
	Peak int
	// Changing says that an operation is running.
	Changing bool
	// Failure is why slots stay unfilled, since FailedAt.
	Failure  error
	FailedAt time.Time
	// IgnoredRemovals counts the removals that were accepted and lowered nothing, because
	// the machine had just begun to go.
	IgnoredRemovals int
	// Machines are in order of creation, without those that are gone.
	Machines []Machine
}

type group struct {
	Group
	machines []*machine
	// stock is how many more machines can be had, or -1, and lack what then fails.
	stock int
	lack  error
	// owed counts removals that have yet to lower the target.
	owed        int
	lastRemoval time.Time
	running     int
}

type event struct {
	at  time.Time
	run func()
}

// NewFleet returns an empty fleet.
func NewFleet(behavior Behavior) *Fleet {
	return &Fleet{Behavior: behavior, byID: map[string]*group{}, machines: map[string]*machine{}, operations: map[string]*Operation{}}
}

// lock brings the fleet up to the present and returns the unlock.
func (f *Fleet) lock() func() {
	f.mu.Lock()
	now := time.Now()
	for len(f.events) > 0 && !f.events[0].at.After(now) {
		next := f.events[0]
		f.events, f.now = f.events[1:], next.at
		next.run()
	}
	f.now = now
	return f.mu.Unlock
}

// after runs a step of the cloud's own work later, or now if there is no delay.
func (f *Fleet) after(delay time.Duration, run func()) {
	if delay <= 0 {
		run()
		return
	}
	at := f.now.Add(delay)
	i, _ := slices.BinarySearchFunc(f.events, at, func(e event, at time.Time) int {
		if e.at.After(at) {
			return 1
		}
		return -1
	})
	f.events = slices.Insert(f.events, i, event{at, run})
}

func (f *Fleet) find(name string) *group {
	if g := f.byID[name]; g != nil {
		return g
	}
	for _, g := range f.groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// AddGroup adds a group whose machines have long been running, and returns its ID.
func (f *Fleet) AddGroup(spec GroupSpec) string {
	defer f.lock()()
	g := &group{Group: Group{ID: f.NewID(), Name: spec.Name, Min: spec.Min, Max: spec.Max, Target: spec.Size, Foreign: spec.Foreign}, stock: -1}
	f.groups, f.byID[g.ID] = append(f.groups, g), g
	for i := range spec.Size {
		m := f.order(g, "", nil)
		m.Created = f.now.Add(-24*time.Hour + time.Duration(i)*time.Second)
		m.server, m.ready = m.Created, m.Created
	}
	return g.ID
}

// DropGroup deletes a group and its machines from outside.
func (f *Fleet) DropGroup(name string) {
	defer f.lock()()
	if g := f.find(name); g != nil {
		for _, m := range g.machines {
			delete(f.machines, m.ID)
		}
		delete(f.byID, g.ID)
		f.groups = slices.DeleteFunc(f.groups, func(other *group) bool { return other == g })
		g.Target, g.machines = 0, nil
	}
}

// Groups returns the groups as the cloud's lists show them.
func (f *Fleet) Groups() []Group {
	defer f.lock()()
	groups := make([]Group, len(f.groups))
	for i, g := range f.groups {
		groups[i] = f.view(g, f.Behavior.ListLag)
	}
	return groups
}

// Group returns one group as the cloud's lists show it.
func (f *Fleet) Group(name string) (Group, bool) {
	defer f.lock()()
	if g := f.find(name); g != nil {
		return f.view(g, f.Behavior.ListLag), true
	}
	return Group{}, false
}

// Truth returns a group as it really is, or zero.
func (f *Fleet) Truth(name string) Group {
	defer f.lock()()
	if g := f.find(name); g != nil {
		return f.view(g, 0)
	}
	return Group{}
}

// Machine returns a machine as it really is. Gone ones are known for an hour.
func (f *Fleet) Machine(id string) (Machine, bool) {
	defer f.lock()()
	if m := f.machines[id]; m != nil {
		return m.at(f.now), true
	}
	return Machine{}, false
}

// Casualties returns the machines that had run and were deleted since the last
// call, for whatever reason but [Fleet.Evict].
func (f *Fleet) Casualties() []Machine {
	defer f.lock()()
	casualties := f.casualties
	f.casualties = nil
	return casualties
}

func (f *Fleet) view(g *group, lag time.Duration) Group {
	view, then := g.Group, f.now.Add(-lag)
	view.Changing, view.Machines = g.running > 0, make([]Machine, 0, len(g.machines))
	for _, m := range g.machines {
		if seen := m.at(then); !then.Before(m.Created) && seen.Phase != Gone {
			view.Machines = append(view.Machines, seen)
		}
	}
	if f.Behavior.Groupless {
		view.Target = len(view.Live())
	}
	return view
}

// Live returns the machines that are not being deleted.
func (g Group) Live() []Machine {
	return slices.DeleteFunc(slices.Clone(g.Machines), func(m Machine) bool { return !m.Phase.Live() })
}
