package transport

import (
	"cmp"
	"context"
	"time"
)

// overwriteHold is how long a write token is kept for an Overwrite that was
// told to read again. Without it, queued writes would win the token each time.
const overwriteHold = 5 * time.Second

// admit waits until op may be sent, asks its gate, and spends its tokens.
func (l *Limiter) admit(ctx context.Context, op operation) (ticket, *Error) {
	if op.replay == Overwrite {
		return l.admitOverwrite(ctx, op)
	}
	if op.polling {
		if l.polls.Wait(ctx) != nil {
			return ticket{}, &Error{Verdict: Throttled, Retryable: true, Err: cmp.Or(ctx.Err(), errNoTurn)}
		}
		op.announce()
	}
	// A write keeps its place among writes until it has both tokens.
	var place *waiter
	if op.writes() {
		place = l.join(l.writes, false)
		defer l.leave(l.writes, place)
	}
	for {
		if op.writes() {
			if err := l.await(ctx, l.writes, place, l.writeDelay); err != nil {
				return ticket{}, err
			}
			op.announce()
		}
		if t, ok, err := l.passAccount(ctx, op); ok || err != nil {
			return t, err
		}
	}
}

// passAccount is not ok if a pause began or a token went while the gate ran.
func (l *Limiter) passAccount(ctx context.Context, op operation) (t ticket, ok bool, err *Error) {
	place := l.join(l.account, op.priority || op.writes())
	defer l.leave(l.account, place)
	if err := l.await(ctx, l.account, place, l.account.delay); err != nil {
		return ticket{}, false, err
	}
	if err := op.askGate(); err != nil {
		return ticket{}, false, err
	}
	t, ok = l.take(op)
	return t, ok, nil
}

func (l *Limiter) admitOverwrite(ctx context.Context, op operation) (ticket, *Error) {
	if err := op.askGate(); err != nil {
		return ticket{}, err
	}
	if t, ok := l.take(op); ok {
		return t, nil
	}
	// Scarce write tokens go in order of arrival. Otherwise only a pause is in the way.
	place := l.join(l.writes, !l.limitsWrites())
	defer l.leave(l.writes, place)
	if err := l.await(ctx, l.writes, place, l.overwriteDelay); err != nil {
		return ticket{}, err
	}
	if l.limitsWrites() {
		l.mu.Lock()
		l.heldUntil = time.Now().Add(overwriteHold)
		l.mu.Unlock()
	}
	return ticket{}, staleError()
}

func staleError() *Error { return &Error{Verdict: Throttled, Retryable: true, Err: ErrStale} }

func (l *Limiter) overwriteDelay(now time.Time, ahead int) time.Duration {
	return max(l.writes.delay(now, ahead), l.account.pauseLeft(now), l.heldUntil.Sub(now))
}

func (l *Limiter) writeDelay(now time.Time, ahead int) time.Duration {
	if ahead == 0 {
		// The first write waits for its account token in that queue, ahead of polling.
		return l.overwriteDelay(now, 0)
	}
	return max(l.overwriteDelay(now, ahead), l.account.delay(now, ahead))
}

// take spends op's tokens if it may go now. An Overwrite borrows from the account.
func (l *Limiter) take(op operation) (ticket, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	wait := l.account.delay(now, 0)
	if op.replay == Overwrite {
		wait = l.account.pauseLeft(now)
	}
	if wait > 0 || op.writes() && l.writes.delay(now, 0) > 0 {
		return ticket{}, false
	}
	l.account.take(now)
	if op.writes() {
		l.writes.take(now)
	}
	if op.replay == Overwrite {
		l.heldUntil = time.Time{}
		l.writes.queue.wakeFirst()
	}
	return ticket{write: op.writes(), accountRound: l.account.round, writeRound: l.writes.round}, true
}

// await returns when w is first in b's queue and has no delay left, or as soon
// as its delay is seen to pass the deadline.
func (l *Limiter) await(ctx context.Context, b *bucket, w *waiter, delay func(now time.Time, ahead int) time.Duration) *Error {
	for {
		l.mu.Lock()
		ahead := b.queue.ahead(w)
		wait := delay(time.Now(), ahead)
		l.mu.Unlock()

		switch {
		case ctx.Err() != nil:
			return &Error{Verdict: Throttled, Retryable: true, RetryAfter: wait, Err: ctx.Err()}
		case wait > 0 && !fitsDeadline(ctx, wait):
			return &Error{Verdict: Throttled, Retryable: true, RetryAfter: wait, Err: errNoTurn}
		case ahead == 0 && wait == 0:
			return nil
		}

		var due <-chan time.Time
		if ahead == 0 {
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-w.woken:
		case <-ctx.Done():
		}
	}
}

func (l *Limiter) join(b *bucket, urgent bool) *waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	return b.queue.join(urgent)
}

func (l *Limiter) leave(b *bucket, w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.queue.leave(w)
}

func fitsDeadline(ctx context.Context, wait time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return !ok || wait < time.Until(deadline)
}
