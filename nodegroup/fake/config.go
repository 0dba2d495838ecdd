package fake

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Config describes a cloud.
type Config struct {
	// Name is the cloud's name, and the scheme of its provider IDs. Default "fake".
	Name string
	// Kind defaults to [Plain].
	Kind   Kind
	Groups []Group
	// BootTime is how long a new machine is creating, and DeleteTime how long a
	// deleted one is deleting.
	BootTime, DeleteTime time.Duration
	// Shortage is how the end of a group's stock shows.
	Shortage Shortage
}

// Group is a group to begin with. Its name is also its ID.
type Group struct {
	Name string
	// Size is the number of running machines.
	Size, MinSize, MaxSize int
	// Template defaults to 2 CPUs and 8 GiB. Without a Price, the price is unknown. Its nodes
	// carry the price, and the template's Zone and Spot. Clients take a shortage for one of all
	// groups with the same InstanceType, Zone and Spot, if InstanceType is set.
	Template nodegroup.Template
	Price    nodegroup.Price
}

// Kind is a way in which real clouds differ. A program that is right on one kind can
// lose machines on another, so test on all [Kinds]. Their delays suit testing/synctest.
type Kind string

// The kinds of cloud.
const (
	// Plain keeps a target for each group, and its lists are never behind.
	Plain Kind = "plain"
	// Groupless keeps no target, like DataCrunch. Each machine is a request of its own, so a
	// growth can succeed in part, and a machine that is evicted is not replaced.
	Groupless Kind = "groupless"
	// Lagging lists its machines as they were 8 s ago.
	Lagging Kind = "lagging"
	// Replacing deletes a failed machine after 10 s and then tries another, like Rancher. So
	// during a shortage a group has more nodes than its target. DeleteTime defaults to 15 s.
	Replacing Kind = "replacing"
)

// Kinds returns every kind, for a test that runs on each.
func Kinds() []Kind { return []Kind{Plain, Groupless, Lagging, Replacing} }

// Shortage is a way in which a lack of stock shows.
type Shortage int

// The forms of a shortage. Real clouds have all three.
const (
	// FailedMachines accepts the resize, and then lists machines that failed.
	FailedMachines Shortage = iota
	// FailedSlots accepts the resize, and then lists failed slots with no machine.
	// A [Groupless] cloud has no slots, and lists failed machines.
	FailedSlots
	// RefusedResize fails the resize with [nodegroup.ErrNoCapacity].
	RefusedResize
)

func (c Config) behavior() (sim.Behavior, error) {
	shortage, known := map[Shortage]sim.Shortage{
		FailedMachines: sim.ShortageFailsMachine, FailedSlots: sim.ShortageLeavesSlots, RefusedResize: sim.ShortageRefuses,
	}[c.Shortage]
	if !known {
		return sim.Behavior{}, fmt.Errorf("%d is not a form of shortage", c.Shortage)
	}
	b := sim.Behavior{BootTime: c.BootTime, DeleteTime: c.DeleteTime, Shortage: shortage}
	switch cmp.Or(c.Kind, Plain) {
	case Plain:
	case Groupless:
		b.Groupless = true
	case Lagging:
		b.ListLag = 8 * time.Second
	case Replacing:
		b.ReplacesFailedAfter, b.CountsDeleting, b.DeleteTime = 10*time.Second, true, cmp.Or(c.DeleteTime, 15*time.Second)
	default:
		return b, fmt.Errorf("the kind %q is not one of %s", c.Kind, Kinds())
	}
	return b, nil
}
