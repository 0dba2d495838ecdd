package drivertest

import "github.com/nodegroupkit/nodegroupkit/internal/sim"

// The parts of the simulator that a face is written with.
type (
	// Cloud is a fleet of groups and machines behind a faulty network. A face reads
	// it with Groups, Group and Machine, changes it with SetTarget, Remove and
	// Create, and checks credentials against Secret.
	Cloud = sim.Cloud
	// Face has a Name, the fleet's Behavior, and a Handler that serves a Cloud.
	Face = sim.Face
	// Behavior sets a fleet's delays and quirks. The zero value acts at once.
	Behavior = sim.Behavior
	// Group is a group of the fleet at one moment.
	Group = sim.Group
	// Machine is a machine of the fleet at one moment.
	Machine = sim.Machine
	// Phase is the stage of a machine's life.
	Phase = sim.Phase
)

// URL is the address to give a driver under test. No socket is opened.
const URL = sim.URL

// The phases of a machine. An ordered one has no server yet.
const (
	Ordered  = sim.Ordered
	Booting  = sim.Booting
	Running  = sim.Running
	Failed   = sim.Failed
	Deleting = sim.Deleting
	Gone     = sim.Gone
)

// The values of a Behavior's Shortage: how a lack of stock or quota shows.
const (
	ShortageRefuses        = sim.ShortageRefuses
	ShortageFailsMachine   = sim.ShortageFailsMachine
	ShortageLeavesSlots    = sim.ShortageLeavesSlots
	ShortageFailsOperation = sim.ShortageFailsOperation
)

// The refusals of a fleet, for a face to put in its cloud's words.
var (
	ErrNotFound    = sim.ErrNotFound
	ErrBusy        = sim.ErrBusy
	ErrOutOfBounds = sim.ErrOutOfBounds
	ErrNoStock     = sim.ErrNoStock
	ErrQuota       = sim.ErrQuota
)
