package journal

import (
	"context"
	"slices"
	"sync"
)

// batcher runs calls in batches, one batch at a time. A call never joins a batch that
// has begun, so what it learns is newer than the call.
type batcher[C any] struct {
	// run serves the calls, and puts the results in them.
	run func(ctx context.Context, calls []*C)

	mu sync.Mutex
	// next gathers the calls that have not begun. It is nil if there are none.
	next    *batch[C]
	running bool
}

type batch[C any] struct {
	// calls holds those whose callers still wait.
	calls  []*C
	cancel context.CancelFunc
	done   chan struct{}
}

// do waits until the call has been served. It fails only if ctx ends first: the call
// may then still be served, and must not be read.
func (b *batcher[C]) do(ctx context.Context, call *C) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch[C]{cancel: func() {}, done: make(chan struct{})}
	}
	joined := b.next
	joined.calls = append(joined.calls, call)
	if !b.running {
		b.running = true
		go b.drain()
	}
	b.mu.Unlock()

	select {
	case <-joined.done:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// One caller's leaving must not fail the others, so only the last one cancels.
	if joined.calls = slices.DeleteFunc(joined.calls, func(c *C) bool { return c == call }); len(joined.calls) == 0 {
		joined.cancel()
	}
	return ctx.Err()
}

func (b *batcher[C]) drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.next != nil {
		ctx, cancel := context.WithCancel(context.Background())
		current, calls := b.next, slices.Clone(b.next.calls)
		current.cancel, b.next = cancel, nil
		b.mu.Unlock()
		if len(calls) > 0 {
			b.run(ctx, calls)
		}
		cancel()
		close(current.done)
		b.mu.Lock()
	}
	b.running = false
}
