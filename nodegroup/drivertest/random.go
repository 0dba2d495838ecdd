package drivertest

import (
	"math/rand/v2"
	"sync"
	"time"
)

// seeded returns a generator that is safe for concurrent use.
func seeded(seed, stream uint64) *rand.Rand {
	return rand.New(&lockedSource{source: rand.NewPCG(seed, stream)}) //nolint:gosec // It must be repeatable.
}

type lockedSource struct {
	mu     sync.Mutex
	source rand.Source
}

func (s *lockedSource) Uint64() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source.Uint64()
}

// clockSource draws from the time, so it does not matter who draws first.
type clockSource struct{}

func (clockSource) Uint64() uint64 {
	now := uint64(time.Now().UnixNano()) //nolint:gosec // Any bits will do.
	return rand.NewPCG(now, now).Uint64()
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// upTo returns a positive duration of at most limit.
func upTo(rng *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(1 + rng.Int64N(int64(limit)))
}
