package sim

import (
	"fmt"
	"sync/atomic"
)

var lastID atomic.Uint64

// NewID returns a UUID that is unique in this process.
func NewID() string { return uuidOf(0, lastID.Add(1)) }

// NewID returns a UUID for something of the fleet's. It is unique in this process,
// or under [Behavior.RepeatsIDs] in this fleet.
func (f *Fleet) NewID() string {
	if f.Behavior.RepeatsIDs {
		return uuidOf(1, f.lastID.Add(1))
	}
	return NewID()
}

// NewGroupID is [Fleet.NewID] under [Behavior.IDSeed], for what a journal knows a group by.
func (f *Fleet) NewGroupID() string {
	if f.Behavior.IDSeed == 0 {
		return f.NewID()
	}
	return fmt.Sprintf("%08x%s", f.Behavior.IDSeed, f.NewID()[8:])
}

// uuidOf scrambles the start, so that IDs do not sort by age.
func uuidOf(series int, n uint64) string {
	return fmt.Sprintf("%08x-%04x-4000-8000-%012x", n*2654435761&0xffffffff, series, n)
}
