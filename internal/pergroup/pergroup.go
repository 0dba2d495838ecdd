// Package pergroup makes the requests that a list needs for each group, so that one
// group's trouble stops no other.
package pergroup

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// leastPatience outlasts the retries of a request that fails quickly.
const leastPatience = 15 * time.Second

// Read calls read for each of n groups, at most limit at a time. read returns the
// group's reading also beside an error, with at least its ID, name and handle. The error
// becomes the reading's Err, except that a group which is not found is left out. If
// no group can be read, the trouble is the cloud's and the list fails.
//
// Once one group has been read, the rest are given up if no request is [Answered] for a
// while. began is when the list began: a cloud that has been slow so far gets longer.
func Read(ctx context.Context, began time.Time, n, limit int, read func(ctx context.Context, i int) (nodegroup.Reading, error)) ([]nodegroup.Reading, error) {
	watched, giveUp := context.WithCancel(paging.AsOneList(ctx))
	defer giveUp()
	w := &watch{patience: max(leastPatience, 2*time.Since(began)), giveUp: giveUp}
	watched = context.WithValue(watched, watchKey{}, w)

	readings := make([]nodegroup.Reading, n)
	var reads errgroup.Group
	reads.SetLimit(limit)
	for i := range n {
		reads.Go(func() error {
			reading, err := read(watched, i)
			if err == nil {
				w.start()
			} else if reading.Machines = nil; watched.Err() != nil {
				err = nodegroup.Errorf(nodegroup.ErrUnavailable, "its requests got no good reply for %v", w.patience.Round(time.Second))
			}
			reading.Err = err
			readings[i] = reading
			return nil
		})
	}
	_ = reads.Wait() // Each group has its own error.
	if w.timer != nil {
		w.timer.Stop()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	readings = slices.DeleteFunc(readings, func(r nodegroup.Reading) bool { return errors.Is(r.Err, nodegroup.ErrNotFound) })
	if len(readings) > 0 && !slices.ContainsFunc(readings, func(r nodegroup.Reading) bool { return r.Err == nil }) {
		return nil, readings[0].Err
	}
	return readings, nil
}

// Answered says that a request made with ctx has succeeded. It keeps [Read] waiting for
// a group that takes many requests, or whose requests queue for the rate limit.
func Answered(ctx context.Context) {
	if w, watched := ctx.Value(watchKey{}).(*watch); watched {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.timer != nil {
			w.timer.Reset(w.patience)
		}
	}
}

type watchKey struct{}

// watch calls giveUp when its timer has been started, and then left alone for patience.
type watch struct {
	patience time.Duration
	giveUp   func()

	mu    sync.Mutex
	timer *time.Timer
}

func (w *watch) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.timer = time.AfterFunc(w.patience, w.giveUp)
	}
}
