package transport

import (
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limits are the most that an account is sent. A rate may be +Inf.
type Limits struct {
	// Rate is in requests a second, writes included. Default 10.
	Rate float64
	// Burst is how many may go at once after a quiet time. Default: two
	// seconds' worth, and at least 1.
	Burst int
	// WriteRate, if positive, is a further limit on writes alone.
	WriteRate float64
	// WriteBurst is to WriteRate what Burst is to Rate.
	WriteBurst int
}

// Limiter holds an account's rate limits, pause and retry budget. Clients that
// use one account should share one. Make it with [NewLimiter]. It is safe for
// concurrent use.
type Limiter struct {
	budget retryBudget
	// polls is the share of the reads with [WithPolling]. They pass it, and then the account.
	polls *rate.Limiter

	mu      sync.Mutex
	account *bucket
	// writes is there even with no WriteRate, so that refused writes keep
	// backing off while reads succeed.
	writes *bucket
	// heldUntil keeps a write token for an Overwrite that is reading again.
	heldUntil time.Time
}

// NewLimiter returns a limiter, or an error if a limit is negative or NaN.
func NewLimiter(limits Limits) (*Limiter, error) {
	if lowest := min(limits.Rate, limits.WriteRate, float64(limits.Burst), float64(limits.WriteBurst)); lowest < 0 || math.IsNaN(lowest) {
		return nil, fmt.Errorf("rate limits must not be negative or NaN: %+v", limits)
	}
	accountRate := positiveOr(limits.Rate, 10)
	writeRate := positiveOr(limits.WriteRate, math.Inf(1))
	burst := positiveOr(limits.Burst, defaultBurst(accountRate))
	return &Limiter{
		polls:   rate.NewLimiter(rate.Limit(min(accountRate/4, math.MaxFloat64)), max(1, burst/4)),
		account: newBucket(accountRate, burst),
		writes:  newBucket(writeRate, positiveOr(limits.WriteBurst, defaultBurst(writeRate))),
	}, nil
}

func defaultBurst(perSecond float64) int { return int(math.Ceil(min(2*perSecond, math.MaxInt32))) }

func (l *Limiter) limitsWrites() bool { return !math.IsInf(l.writes.pace.configured, 1) }

// ticket records when a request was let through, to judge its reply by.
type ticket struct {
	write                    bool
	accountRound, writeRound int
}

// accepted records a reply that was not Throttled.
func (l *Limiter) accepted(t ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.account.accepted()
	if t.write {
		l.writes.accepted()
	}
}

// refused records a Throttled reply, and returns how long its sender is paused.
func (l *Limiter) refused(t ticket, retryAfter time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if !t.write {
		l.account.slow(now, l.account.refused(now, t.accountRound, retryAfter))
		l.writes.queue.wakeAll()
		return l.account.pauseLeft(now)
	}
	// The limit may be on writes alone, so only writes back off further with
	// each refusal. If it is not, reads will be refused in their turn.
	first := l.account.refused(now, t.accountRound, max(retryAfter, pauses[0]))
	firstWrite := l.writes.refused(now, t.writeRound, retryAfter)
	l.account.slow(now, first && firstWrite)
	l.writes.slow(now, firstWrite && l.limitsWrites())
	return max(l.account.pauseLeft(now), l.writes.pauseLeft(now))
}

// charge counts a request that went out without asking.
func (l *Limiter) charge() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.account.take(time.Now())
}
