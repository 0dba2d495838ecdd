package paging

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type item struct{ id, created string }

// server serves pages of at most 20 items, and calls change after each.
type server struct {
	mu       sync.Mutex
	items    []item
	made     int
	requests int
	change   func()
}

func serverOf(n int) *server {
	s := &server{change: func() {}}
	for range n {
		s.items = append(s.items, s.newItem(time.Hour))
	}
	return s
}

func (s *server) newItem(age time.Duration) item {
	s.made++
	return item{fmt.Sprint(s.made), time.Now().Add(-age).Format(time.RFC3339)}
}

func (s *server) fetch(_ context.Context, page, size int) ([]item, int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.change()
	s.requests++
	size = min(size, 20)
	return slices.Clone(sim.Page(s.items, page*size, size)), len(s.items), nil
}

func (s *server) list() Numbered[item] {
	return Numbered[item]{PageSize: 100, ID: func(i item) string { return i.id }, Created: func(i item) string { return i.created }, Fetch: s.fetch}
}

func TestRequestsForAListThatDoesNotChange(t *testing.T) {
	for name, c := range map[string]struct {
		size, requests int
		edit           func(*server)
	}{
		"empty":                      {0, 1, func(*server) {}},
		"one full page":              {20, 1, func(*server) {}},
		"three pages":                {60, 3, func(*server) {}},
		"a new item on the first":    {45, 3, func(s *server) { s.items[0] = s.newItem(0) }},
		"a new item on the last":     {45, 5, func(s *server) { s.items[44] = s.newItem(0) }},
		"an item of unknown age":     {45, 5, func(s *server) { s.items[30].created = "" }},
		"new items that have no IDs": {45, 6, func(s *server) { s.items[30], s.items[44] = item{}, item{} }},
	} {
		s := serverOf(c.size)
		c.edit(s)
		got, err := s.list().Read(t.Context())
		require.NoError(t, err, name)
		assert.Equal(t, s.items, got, name)
		assert.Equal(t, c.requests, s.requests, name)
	}
}

func TestAnItemThatMovesToAPageAlreadyReadIsListed(t *testing.T) {
	for _, hasID := range []bool{true, false} {
		s := serverOf(45)
		moved := s.items[20]
		s.change = sync.OnceFunc(func() {
			if s.items = append(s.items[1:], s.newItem(0)); !hasID {
				s.items[44].id = ""
			}
		})
		got, err := s.list().Read(t.Context())
		require.NoError(t, err)
		assert.Contains(t, got, moved)
	}
}

func TestAListThatKeepsChangingIsWholeOrFails(t *testing.T) {
	places := map[string]func(*rand.Rand, int) int{
		"newest first": func(*rand.Rand, int) int { return 0 },
		"oldest first": func(_ *rand.Rand, n int) int { return n },
		"by ID":        func(rng *rand.Rand, n int) int { return rng.IntN(n + 1) },
	}
	for order, place := range places {
		// A page has 20 items, so the last rate outruns any overlap.
		for _, perRequest := range []int{1, 4, 25} {
			const lists = 500
			rng, failed := rand.New(rand.NewPCG(1, uint64(perRequest))), 0
			for range lists {
				s := serverOf(21 + rng.IntN(100))
				var lasting []item
				s.change = func() {
					if lasting == nil {
						lasting = slices.Clone(s.items)
					}
					for range rng.IntN(perRequest + 1) {
						s.items = slices.Insert(s.items, place(rng, len(s.items)), s.newItem(0))
					}
					for range min(len(s.items), rng.IntN(perRequest+1)) {
						at := rng.IntN(len(s.items))
						lasting = slices.DeleteFunc(lasting, func(i item) bool { return i == s.items[at] })
						s.items = slices.Delete(s.items, at, at+1)
					}
				}
				got, err := s.list().Read(t.Context())
				if err != nil {
					require.ErrorIs(t, err, nodegroup.ErrUnavailable)
					failed++
					continue
				}
				require.Empty(t, slices.DeleteFunc(lasting, func(i item) bool { return slices.Contains(got, i) }), "missed, %s", order)
			}
			if perRequest == 1 {
				assert.Less(t, failed, lists/50, order)
			}
		}
	}
}

func TestAListIsNeverShort(t *testing.T) {
	s, failure := serverOf(45), errors.New("page 2 failed")
	list := s.list()
	list.Fetch = func(ctx context.Context, page, size int) ([]item, int, error) {
		if page == 1 {
			return nil, 0, failure
		}
		return s.fetch(ctx, page, size)
	}
	_, err := list.Read(t.Context())
	require.ErrorIs(t, err, failure)

	for _, c := range []struct{ size, total int }{{45, 46}, {45, 1 << 40}, {0, 1}, {1, 2}} {
		s = serverOf(c.size)
		list.Fetch = func(ctx context.Context, page, size int) ([]item, int, error) {
			items, _, err := s.fetch(ctx, page, size)
			return items, c.total, err
		}
		_, err = list.Read(t.Context())
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
	}

	s = serverOf(45)
	list.Fetch = func(ctx context.Context, _, size int) ([]item, int, error) { return s.fetch(ctx, 0, size) }
	_, err = list.Read(t.Context())
	require.ErrorIs(t, err, nodegroup.ErrUnavailable, "a cloud that serves the first page whatever is asked")
}
