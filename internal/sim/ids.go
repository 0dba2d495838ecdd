package sim

import (
	"fmt"
	"sync/atomic"
)

var lastID atomic.Uint64

// NewID returns a UUID that is unique in this process.
func NewID() string { return uuidOf(0, 0, lastID.Add(1)) }

// NewID returns a UUID for something of the fleet's. It is unique in this process,
// or under [Behavior.RepeatsIDs] in this fleet.
func (f *Fleet) NewID() string {
	if f.Behavior.RepeatsIDs {
		return uuidOf(f.Behavior.IDSeed, 1, f.lastID.Add(1))
	}
	return uuidOf(f.Behavior.IDSeed, 0, lastID.Add(1))
}

// machineName is the name of a machine for which its buyer has chosen none.
func (f *Fleet) machineName(group string, serial int) string {
	if f.Behavior.SeedsNames {
		return fmt.Sprintf("%s-%d-%06x", group, serial, f.Behavior.IDSeed>>8)
	}
	return fmt.Sprintf("%s-%d", group, serial)
}

// uuidOf scrambles the start, so that IDs do not sort by age.
func uuidOf(seed uint32, series int, n uint64) string {
	return fmt.Sprintf("%08x-%04x-4000-8000-%012x", uint32(n*2654435761)^seed, series, n)
}
