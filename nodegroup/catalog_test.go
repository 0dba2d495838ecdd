package nodegroup_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestCatalog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var catalog nodegroup.Catalog[int64]
		var fetches atomic.Int64
		var failure error
		get := func(ctx context.Context, key string) (int64, error) {
			return catalog.Get(ctx, key, func(context.Context) (int64, error) {
				time.Sleep(time.Second)
				return fetches.Add(1), failure
			})
		}
		value := func() int64 {
			n, err := get(t.Context(), "k")
			require.NoError(t, err)
			time.Sleep(2 * time.Second)
			return n
		}

		brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := get(brief, "k")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.EqualValues(t, 1, value(), "the first caller's fetch serves the second")

		time.Sleep(time.Hour)
		assert.Equal(t, []int64{1, 2}, []int64{value(), value()}, "an old value is served while the new one is fetched")

		time.Sleep(time.Hour)
		failure = nodegroup.Errorf(nodegroup.ErrDenied, "no")
		assert.Equal(t, []int64{2, 2}, []int64{value(), value()}, "and kept if that fails")

		for range 3 {
			_, err = get(t.Context(), "denied")
			require.ErrorIs(t, err, nodegroup.ErrDenied)
		}
		assert.EqualValues(t, 4, fetches.Load(), "a refusal is not asked for again at once")
	})
}
