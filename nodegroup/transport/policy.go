package transport

import (
	"math/rand/v2"
	"time"
)

// Policy bounds the retries of one call. Zero fields take the defaults.
type Policy struct {
	// Attempts counts the first one too, so 1 turns retries off. Default 8.
	Attempts int
	// MinWait is the longest back-off before the first retry. Default 100 ms.
	MinWait time.Duration
	// MaxWait caps the back-off. A call that is told to wait for longer fails
	// at once. Default 60 s.
	MaxWait time.Duration
	// AttemptTimeout runs from sending to the reply's last byte. Default 30 s.
	AttemptTimeout time.Duration
	// CallTimeout covers all attempts and waits. Default 2 minutes.
	CallTimeout time.Duration
	// Jitter is the source of the random back-offs. It must be safe for concurrent
	// use. The default is that of math/rand/v2.
	Jitter rand.Source
}

// WithDefaults returns p with a default in each field that is not positive.
func (p Policy) WithDefaults() Policy {
	return Policy{
		Attempts:       positiveOr(p.Attempts, 8),
		MinWait:        positiveOr(p.MinWait, 100*time.Millisecond),
		MaxWait:        positiveOr(p.MaxWait, time.Minute),
		AttemptTimeout: positiveOr(p.AttemptTimeout, 30*time.Second),
		CallTimeout:    positiveOr(p.CallTimeout, 2*time.Minute),
		Jitter:         p.Jitter,
	}
}

// Backoff returns a random wait to follow the given failed attempt, counted
// from 1. Its ceiling starts at MinWait and doubles until it reaches MaxWait.
func (p Policy) Backoff(attempt int) time.Duration {
	p = p.WithDefaults()
	ceiling := p.MaxWait
	if doublings := max(attempt, 1) - 1; p.MinWait <= p.MaxWait>>doublings {
		ceiling = p.MinWait << doublings
	}
	if p.Jitter != nil {
		return 1 + time.Duration(rand.New(p.Jitter).Int64N(int64(ceiling))) //nolint:gosec // Jitter is no secret.
	}
	return 1 + rand.N(ceiling) //nolint:gosec // Jitter is no secret.
}

func positiveOr[T int | float64 | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}
