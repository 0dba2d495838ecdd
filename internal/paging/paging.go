// Package paging reads paged lists whole, or fails.
package paging

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// maxItems is far above any real list, and ends one that never would.
	maxItems = 200_000
	// tries is how often a list that changes while it is read is begun.
	tries    = 4
	parallel = 16
)

// Numbered reads a list whose pages, counted from 0, each state the total. The
// first page tells how many there are, and the rest are fetched in parallel. If
// the list changes meanwhile, items may have moved between pages, so it starts over.
func Numbered[T any](ctx context.Context, id func(T) string, fetch func(ctx context.Context, page int) (items []T, total int, err error)) ([]T, error) {
	for range tries {
		first, total, err := fetch(ctx, 0)
		if err != nil {
			return nil, err
		}
		if total > maxItems {
			return nil, tooLong()
		}
		if len(first) >= total {
			return first, nil
		}
		if len(first) == 0 {
			continue
		}
		// The cloud may serve smaller pages than it was asked for.
		pages := make([][]T, (total+len(first)-1)/len(first))
		totals := make([]int, len(pages))
		pages[0], totals[0] = first, total
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallel)
		for page := 1; page < len(pages); page++ {
			group.Go(func() (err error) {
				pages[page], totals[page], err = fetch(ctx, page)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if all := distinct(slices.Concat(pages...), id); len(all) == total && slices.Min(totals) == slices.Max(totals) {
			return all, nil
		}
	}
	return nil, nodegroup.Errorf(nodegroup.ErrUnavailable, "a list kept changing, or fell short of its stated total")
}

// Linked reads a list in which each page names the next, from the cursor "" until
// it comes back empty.
func Linked[T any](ctx context.Context, id func(T) string, fetch func(ctx context.Context, cursor string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	visited := map[string]bool{}
	for cursor := ""; !visited[cursor] && len(all)+len(visited) <= maxItems; {
		visited[cursor] = true
		items, next, err := fetch(ctx, cursor)
		if err != nil {
			return nil, err
		}
		if all = append(all, items...); next == "" {
			return distinct(all, id), nil
		}
		cursor = next
	}
	return nil, tooLong()
}

func tooLong() error {
	return nodegroup.Errorf(nodegroup.ErrUnavailable, "a list does not end within %d items", maxItems)
}

// distinct drops repeats. Items without an ID are all kept.
func distinct[T any](items []T, id func(T) string) []T {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		key := id(item)
		repeat := seen[key]
		seen[key] = key != ""
		return repeat
	})
}
