package drivertest

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"
	"time"
)

// maxStepGap is the longest pause between two steps. It is short enough for parallel
// requests to overlap in the cloud.
const maxStepGap = 100 * time.Microsecond

// sequencer makes a run repeatable. Goroutines that wake at the same instant run in any
// order, so each waits here before it touches what others can see. They go on one at a
// time, at instants of their own, in an order that depends only on the seed.
type sequencer struct {
	rng     *rand.Rand
	arrived chan struct{}

	mu      sync.Mutex
	waiting []step
}

type step struct {
	// name tells the step from others that may wait with it.
	name    string
	ctx     context.Context
	proceed chan struct{}
}

func newSequencer(rng *rand.Rand) *sequencer {
	return &sequencer{rng: rng, arrived: make(chan struct{}, 1)}
}

// wait returns when every other goroutine is blocked, or soon after ctx ends. Without a
// sequencer, as in real time, it returns at once.
func (s *sequencer) wait(ctx context.Context, name string) {
	if s == nil {
		return
	}
	proceed := make(chan struct{})
	s.mu.Lock()
	s.waiting = append(s.waiting, step{name, ctx, proceed})
	s.mu.Unlock()
	select {
	case s.arrived <- struct{}{}:
	default:
	}
	<-proceed
}

// run lets the steps proceed until ctx ends.
func (s *sequencer) run(ctx context.Context) {
	for {
		select {
		case <-s.arrived:
		case <-ctx.Done():
			return
		}
		for s.anyWaits() {
			time.Sleep(time.Duration(1 + s.rng.Int64N(int64(maxStepGap))))
			synctest.Wait()
			s.releaseOne()
		}
	}
}

// anyWaits lets all goroutines come to rest, and reports whether one wants a turn.
// Contexts that end together do so in any order, so a step that has only just missed the
// end of its own must cost no turn.
func (s *sequencer) anyWaits() bool {
	for {
		synctest.Wait()
		s.mu.Lock()
		before := len(s.waiting)
		s.waiting = slices.DeleteFunc(s.waiting, func(waiter step) bool {
			ended := waiter.ctx.Err() != nil
			if ended {
				close(waiter.proceed)
			}
			return ended
		})
		after := len(s.waiting)
		s.mu.Unlock()
		if after == before {
			return after > 0
		}
	}
}

func (s *sequencer) releaseOne() {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.waiting, func(a, b step) int { return cmp.Compare(a.name, b.name) })
	at := s.rng.IntN(len(s.waiting))
	close(s.waiting[at].proceed)
	s.waiting = slices.Delete(s.waiting, at, at+1)
}
