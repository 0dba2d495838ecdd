package datacrunch

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	shortageMemory = 3 * time.Minute
	// A create that is accepted and then fails cannot fall back, so the memory of it
	// must outlast the autoscaler's back-off for the next one to go elsewhere.
	lateShortageMemory = 20 * time.Minute
)

// offer is a way to buy an instance.
type offer struct {
	instanceType, location string
	spot                   bool
}

func (o offer) String() string {
	if o.spot {
		return "spot " + o.instanceType + " in " + o.location
	}
	return "on-demand " + o.instanceType + " in " + o.location
}

// shortages remembers the offers that ran out. They are tried last, not skipped,
// so that stock that has come back is never missed.
type shortages struct {
	mu    sync.Mutex
	until map[offer]time.Time
}

func (s *shortages) note(o offer) { s.keep(o, time.Now().Add(shortageMemory)) }

func (s *shortages) noteLate(o offer, ordered time.Time) { s.keep(o, ordered.Add(lateShortageMemory)) }

func (s *shortages) keep(o offer, until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[offer]time.Time{}
	}
	if until.After(s.until[o]) {
		s.until[o] = until
	}
}

// sort returns the offers in the order to try them, and how many at the start are
// not known to be short.
func (s *shortages) sort(offers []offer) (sorted []offer, hopeful int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.until, func(_ offer, until time.Time) bool { return !time.Now().Before(until) })
	sorted = slices.SortedStableFunc(slices.Values(offers), func(a, b offer) int { return s.until[a].Compare(s.until[b]) })
	for hopeful < len(sorted) && s.until[sorted[hopeful]].IsZero() {
		hopeful++
	}
	return sorted, hopeful
}
