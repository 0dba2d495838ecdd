package paging

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func numbers(from, to int) (all []int) {
	for n := from; n < to; n++ {
		all = append(all, n)
	}
	return all
}

// pagesOf20 serves the list, and calls between once, after the first page.
func pagesOf20(list *[]int, between func()) func(context.Context, int) ([]int, int, error) {
	var once sync.Once
	return func(_ context.Context, page int) ([]int, int, error) {
		items, total := slices.Clone(sim.Page(*list, page*20, 20)), len(*list)
		once.Do(between)
		return items, total, nil
	}
}

func TestNumberedStartsOverWhenTheListMoves(t *testing.T) {
	for name, next := range map[string][]int{"unchanged": numbers(0, 45), "shorter": numbers(1, 45), "shifted": numbers(-1, 44)} {
		list := numbers(0, 45)
		got, err := Numbered(t.Context(), strconv.Itoa, pagesOf20(&list, func() { list = next }))
		require.NoError(t, err)
		assert.Equal(t, next, got, name)
	}
}

func TestNumberedIsNeverShort(t *testing.T) {
	list, failure := numbers(0, 45), errors.New("page 2 failed")
	pages := pagesOf20(&list, func() {})
	_, err := Numbered(t.Context(), strconv.Itoa, func(ctx context.Context, page int) ([]int, int, error) {
		if page == 1 {
			return nil, 0, failure
		}
		return pages(ctx, page)
	})
	require.ErrorIs(t, err, failure)

	for _, total := range []int{46, 1 << 40} {
		_, err = Numbered(t.Context(), strconv.Itoa, func(ctx context.Context, page int) ([]int, int, error) {
			items, _, err := pages(ctx, page)
			return items, total, err
		})
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
	}
}

func TestLinked(t *testing.T) {
	next := map[string]string{"": "b", "b": ""}
	fetch := func(_ context.Context, cursor string) ([]int, string, error) {
		return []int{len(cursor), 1}, next[cursor], nil
	}
	got, err := Linked(t.Context(), strconv.Itoa, fetch)
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1}, got)

	next["b"] = "b"
	_, err = Linked(t.Context(), strconv.Itoa, fetch)
	require.ErrorIs(t, err, nodegroup.ErrUnavailable, "a cursor that goes in a circle")
}
