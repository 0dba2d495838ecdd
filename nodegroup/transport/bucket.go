package transport

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// pauses are for refusals in a row. The first three ride out a blip within a
// second; the last outlasts a limit that is counted by the minute.
var pauses = [...]time.Duration{
	125 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	2 * time.Second, 8 * time.Second, 30 * time.Second, time.Minute,
}

// streakMemory is how long after its pause a refusal still counts as "in a row".
const streakMemory = 2 * time.Minute

// bucket is one rate limit and its waiters. The Limiter's mutex guards it.
//
// Waiters hold no reservation in tokens. Each takes its token just before it
// sends, so a pause or a new rate applies to all of them, and one that gives
// up costs nothing.
type bucket struct {
	tokens *rate.Limiter
	burst  int
	pace   pace
	queue  queue

	pausedUntil time.Time
	streak      int // refusals in a row
	// round advances with each refusal that counts. Refusals of requests from an
	// earlier round are old news, so parallel refusals count as one.
	round int
}

func newBucket(perSecond float64, burst int) *bucket {
	return &bucket{tokens: rate.NewLimiter(limitOf(perSecond), burst), burst: burst, pace: pace{configured: perSecond}}
}

func limitOf(perSecond float64) rate.Limit { return min(rate.Limit(perSecond), rate.Inf) }

func (b *bucket) pauseLeft(now time.Time) time.Duration { return max(b.pausedUntil.Sub(now), 0) }

// delay returns how long a request must wait if others go ahead of it.
func (b *bucket) delay(now time.Time, ahead int) time.Duration {
	b.followPace(now)
	pause := b.pauseLeft(now)
	if b.tokens.Limit() == rate.Inf {
		return pause
	}
	const longestSeconds = 1e9 // a tiny rate must not overflow a Duration
	missing := max(float64(ahead+1)-b.tokens.TokensAt(now.Add(pause)), 0)
	seconds := min(missing/float64(b.tokens.Limit()), longestSeconds)
	return pause + time.Duration(math.Round(seconds*float64(time.Second)))
}

// take spends a token. If there is none, later requests repay the debt.
func (b *bucket) take(now time.Time) { b.tokens.ReserveN(now, 1) }

func (b *bucket) followPace(now time.Time) {
	perSecond := b.pace.rate(now)
	if limitOf(perSecond) == b.tokens.Limit() {
		return
	}
	burst := b.burst
	if perSecond < b.pace.configured {
		burst = 1 // a burst after each pause would be refused again
	}
	b.tokens.SetLimitAt(now, limitOf(perSecond))
	b.tokens.SetBurstAt(now, burst)
}

func (b *bucket) accepted() {
	b.pace.current.accepted++
	b.streak = 0
}

// refused pauses the bucket, and reports whether the refusal starts a streak.
// Only that one calls for a lower rate: the rest show that the pause was short.
func (b *bucket) refused(now time.Time, round int, retryAfter time.Duration) (first bool) {
	pause := retryAfter
	if round == b.round {
		if now.Sub(b.pausedUntil) > streakMemory {
			b.streak = 0
		}
		first = b.streak == 0
		if retryAfter > 0 {
			pause = max(retryAfter, pauses[0])
		} else {
			pause = pauses[min(b.streak, len(pauses)-1)]
		}
		b.streak++
		b.round++
	}
	if until := now.Add(pause); until.After(b.pausedUntil) {
		b.pausedUntil = until
		b.queue.wakeAll() // some deadlines no longer fit
	}
	return first
}

// slow lowers the rate, and keeps it from recovering until the pause is over.
func (b *bucket) slow(now time.Time, cut bool) {
	if cut {
		b.pace.cut(now)
	}
	if b.pace.rate(now) < b.pace.configured {
		b.pace.resumeAt = b.pausedUntil
	}
	b.followPace(now)
}
