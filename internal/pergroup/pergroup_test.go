package pergroup

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type readFunc = func(context.Context) error

func failing(kind error) readFunc {
	return func(context.Context) error { return nodegroup.Errorf(kind, "no") }
}

// taking makes one request after another, each of which succeeds after a while.
func taking(requests int, each time.Duration) readFunc {
	return func(ctx context.Context) error {
		for range requests {
			select {
			case <-time.After(each):
				Answered(ctx)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
}

func TestRead(t *testing.T) {
	quick := taking(1, time.Second)
	for name, c := range map[string]struct {
		groups []readFunc
		// before is how long the list has taken so far.
		before, took time.Duration
		want         []error
		listErr      error
	}{
		"one is refused":          {groups: []readFunc{failing(nodegroup.ErrDenied), quick}, took: time.Second, want: []error{nodegroup.ErrDenied, nil}},
		"one has gone":            {groups: []readFunc{failing(nodegroup.ErrNotFound), quick}, took: time.Second, want: []error{nil}},
		"one hangs":               {groups: []readFunc{taking(1, time.Hour), quick}, took: 16 * time.Second, want: []error{nodegroup.ErrUnavailable, nil}},
		"one takes many requests": {groups: []readFunc{taking(60, time.Second), quick}, took: time.Minute, want: []error{nil, nil}},
		"all are slow":            {groups: []readFunc{taking(1, 25*time.Second), taking(1, 20*time.Second)}, took: 25 * time.Second, want: []error{nil, nil}},
		"the cloud is slow":       {groups: []readFunc{taking(1, 25*time.Second), quick}, before: 20 * time.Second, took: 25 * time.Second, want: []error{nil, nil}},
		"all are refused":         {groups: []readFunc{failing(nodegroup.ErrDenied), failing(nodegroup.ErrDenied)}, listErr: nodegroup.ErrDenied},
		"the caller gives up":     {groups: []readFunc{taking(600, time.Second), quick}, took: 2 * time.Minute, listErr: context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
				defer cancel()
				began := time.Now()
				readings, err := Read(ctx, began.Add(-c.before), len(c.groups), 4, func(ctx context.Context, i int) (nodegroup.Reading, error) {
					return nodegroup.Reading{}, c.groups[i](ctx)
				})
				require.ErrorIs(t, err, c.listErr)
				require.Len(t, readings, len(c.want))
				for i, want := range c.want {
					assert.ErrorIs(t, readings[i].Err, want)
				}
				assert.Equal(t, c.took, time.Since(began))
			})
		})
	}
}
