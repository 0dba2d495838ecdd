// Package paging reads paged lists whole, or fails. A list is whole if it holds every
// item that existed from the first request to the last.
package paging

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// These are far above any real list, and end one that never would.
const maxItems, maxPages = 200_000, 500

type workKey struct{}

// Work returns the count of what decoding a reply has cost. All the pages of a list share
// one, so that a limit on it holds however many pages there are.
func Work(ctx context.Context) *atomic.Int64 {
	if work, paged := ctx.Value(workKey{}).(*atomic.Int64); paged {
		return work
	}
	return new(atomic.Int64)
}

func shareWork(ctx context.Context) context.Context {
	return context.WithValue(ctx, workKey{}, Work(ctx))
}

// AsOneList has parallel requests share the limits on bytes and on [Work], as the pages of a list do.
func AsOneList(ctx context.Context) context.Context { return transport.WithSharedLimit(shareWork(ctx)) }

// Linked reads a list in which each page names the next, from the cursor "" until
// it comes back empty.
func Linked[T any](ctx context.Context, id func(T) string, fetch func(ctx context.Context, cursor string) (items []T, next string, err error)) ([]T, error) {
	ctx = shareWork(ctx)
	var all []T
	visited := map[string]bool{}
	for cursor := ""; !visited[cursor] && len(all) <= maxItems && len(visited) < maxPages; {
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
	return nodegroup.Errorf(nodegroup.ErrUnavailable, "a list does not end within %d items and %d pages", maxItems, maxPages)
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
