package transport

import "slices"

type waiter struct {
	urgent bool
	woken  chan struct{}
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// queue holds urgent waiters before the others, each in order of arrival.
type queue struct{ waiters []*waiter }

func (q *queue) join(urgent bool) *waiter {
	w := &waiter{urgent: urgent, woken: make(chan struct{}, 1)}
	place := len(q.waiters)
	for urgent && place > 0 && !q.waiters[place-1].urgent {
		place--
	}
	q.waiters = slices.Insert(q.waiters, place, w)
	return w
}

func (q *queue) ahead(w *waiter) int { return slices.Index(q.waiters, w) }

func (q *queue) leave(w *waiter) {
	place := q.ahead(w)
	q.waiters = slices.Delete(q.waiters, place, place+1)
	if place == 0 {
		q.wakeFirst()
	}
}

func (q *queue) wakeFirst() {
	if len(q.waiters) > 0 {
		q.waiters[0].wake()
	}
}

func (q *queue) wakeAll() {
	for _, w := range q.waiters {
		w.wake()
	}
}
