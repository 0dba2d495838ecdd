package sim

import "time"

// Phase is the stage of a machine's life.
type Phase string

// The phases of a machine.
const (
	// Ordered has no server yet.
	Ordered  Phase = "ordered"
	Booting  Phase = "booting"
	Running  Phase = "running"
	Failed   Phase = "failed"
	Deleting Phase = "deleting"
	Gone     Phase = "gone"
)

// Live reports whether the machine holds a place in its group.
func (p Phase) Live() bool { return p != Deleting && p != Gone }

// Machine is a machine at one moment.
type Machine struct {
	// ID and ServerID are UUIDs. ServerID is empty while there is no server.
	ID, ServerID string
	Name         string
	// Group is the group's ID.
	Group string
	// Serial counts the fleet's machines from 1.
	Serial  int
	Phase   Phase
	Created time.Time
	// Deleted is when its deletion began.
	Deleted time.Time
	// Ran says that it reached [Running].
	Ran bool
	// Failure is [ErrNoStock] or [ErrQuota] if it failed to come up.
	Failure error
	// Marked machines go first when the target drops.
	Marked bool
}

// machine is a whole life, so that it can be seen as it was at any moment.
type machine struct {
	Machine
	// server is when it gets its server or fails, and ready when it runs.
	server, ready, gone time.Time
	// evicted machines were ended from outside, so no client is to blame.
	evicted bool
}

func (m *machine) live() bool { return m.Deleted.IsZero() }

func (m *machine) at(now time.Time) Machine {
	view := m.Machine
	deleting := !m.live() && !now.Before(m.Deleted)
	lived := now
	if deleting {
		lived = m.Deleted
	} else {
		view.Deleted = time.Time{}
	}
	switch {
	case lived.Before(m.server):
		view.Phase, view.ServerID, view.Failure = Ordered, "", nil
	case m.Failure != nil:
		view.Phase, view.ServerID = Failed, ""
	case lived.Before(m.ready):
		view.Phase = Booting
	default:
		view.Phase, view.Ran = Running, true
	}
	if deleting {
		view.Phase = Deleting
		if !m.gone.IsZero() && !now.Before(m.gone) {
			view.Phase = Gone
		}
	}
	return view
}
