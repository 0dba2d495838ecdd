package transport

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBackoffSpreadsOverACappedCeiling(t *testing.T) {
	policy := Policy{MinWait: time.Second, MaxWait: 10 * time.Second}
	for attempt, seconds := range map[int]time.Duration{-1: 1, 1: 1, 2: 2, 4: 8, 5: 10, 64: 10, math.MaxInt: 10} {
		ceiling := seconds * time.Second
		shortest, longest := ceiling, time.Duration(0)
		for range 1000 {
			wait := policy.Backoff(attempt)
			shortest, longest = min(shortest, wait), max(longest, wait)
		}
		assert.True(t, 0 < shortest && shortest < ceiling/10, "attempt %d: shortest %v", attempt, shortest)
		assert.True(t, ceiling*9/10 < longest && longest <= ceiling, "attempt %d: longest %v", attempt, longest)
	}
}

func TestBackoffRepeatsWithItsSource(t *testing.T) {
	first := func(seed uint64) time.Duration { return Policy{Jitter: rand.NewPCG(seed, 0)}.Backoff(1) }
	want := first(1)
	assert.Equal(t, want, first(1))
	assert.NotEqual(t, want, first(2))
	assert.LessOrEqual(t, want, 100*time.Millisecond)
}

func TestWithDefaultsFillsOnlyWhatIsMissing(t *testing.T) {
	want := Policy{Attempts: 2, MinWait: 100 * time.Millisecond, MaxWait: time.Minute, AttemptTimeout: 30 * time.Second, CallTimeout: 2 * time.Minute}
	assert.Equal(t, want, Policy{Attempts: 2}.WithDefaults())
}
