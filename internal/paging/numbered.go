package paging

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// tries is how often a list that changes while it is read is begun.
	tries    = 4
	parallel = 16
	// settledAge is the age at which an item is sure to be listed. It allows for lists
	// that lag and for a clock that is ahead of the cloud's.
	settledAge = 5 * time.Minute
)

// Numbered is a list that is read by page number, and whose pages state the total.
//
// Pages are cut by position. When an item leaves between two requests, another moves
// to a page that has been read, and is missed. If a third arrives meanwhile, the totals
// still agree. So Read returns a list only with one of these proofs:
//
//   - It has as many items as the first page said, and all of them were there when the
//     first page was served. A list at rest needs no more than this.
//   - Its pages overlap without a gap from the start to the end. This takes a further
//     request across each boundary, and holds however much the list changes.
//   - It was the same twice in a row. This is for items that have no ID yet.
//
// Items must keep their order among themselves. Which order does not matter, but newest
// first is cheapest, since new items are then on the first page.
type Numbered[T any] struct {
	// PageSize is the largest page that the cloud serves.
	PageSize int
	// ID is empty for an item that has none.
	ID func(T) string
	// Created returns an RFC 3339 time. If it is nil, every item counts as old, which
	// suits a list whose items are not replaced, such as a catalogue.
	Created func(T) string
	// Fetch returns up to size items, from position page*size on.
	Fetch func(ctx context.Context, page, size int) (items []T, total int, err error)
}

// page is one request and its reply.
type page[T any] struct {
	number, size int
	items        []T
	total        int
}

func (p *page[T]) offset() int { return p.number * p.size }
func (p *page[T]) last() bool  { return len(p.items) > 0 && p.offset()+len(p.items) >= p.total }

// Read returns the whole list. After the first page, requests go in parallel.
func (l Numbered[T]) Read(ctx context.Context) ([]T, error) {
	ctx = AsOneList(ctx)
	var previous []string
	for range tries {
		settled := time.Now().Add(-settledAge)
		pages, err := l.readPages(ctx)
		if err != nil {
			return nil, err
		}
		if first := pages[0]; len(first.items) >= first.total {
			return first.items, nil
		}
		items := l.join(pages)
		ids := l.ids(items)
		addsUp := !slices.ContainsFunc(pages, func(p *page[T]) bool { return p.total != len(items) })
		if addsUp && (l.createdBefore(settled, pages[1:]) || slices.Equal(ids, previous)) {
			return items, nil
		}
		if previous = ids; len(items) == 0 || slices.Contains(ids, "") {
			continue
		}
		across := acrossBoundaries(pages)
		if err := l.fetchAll(ctx, across); err != nil {
			return nil, err
		}
		pages = append(pages, across...)
		// The count guards against a cloud whose order is not the same for each request.
		least := slices.MinFunc(pages, func(a, b *page[T]) int { return cmp.Compare(a.total, b.total) }).total
		if items := l.join(pages); len(items) >= least && l.overlap(pages) {
			return items, nil
		}
	}
	return nil, nodegroup.Errorf(nodegroup.ErrUnavailable, "a list kept changing, or fell short of its stated total")
}

// readPages reads the first page, and then as many more as its total calls for.
func (l Numbered[T]) readPages(ctx context.Context) (_ []*page[T], err error) {
	first := &page[T]{}
	if first.items, first.total, err = l.Fetch(ctx, 0, l.PageSize); err != nil {
		return nil, err
	}
	if first.total > maxItems || len(first.items) > 0 && first.total > maxPages*len(first.items) {
		return nil, tooLong()
	}
	// The cloud may serve smaller pages than it was asked for.
	first.size = len(first.items)
	pages := []*page[T]{first}
	for n := 1; first.size > 0 && n*first.size < first.total; n++ {
		pages = append(pages, &page[T]{number: n, size: first.size})
	}
	return pages, l.fetchAll(ctx, pages[1:])
}

func (l Numbered[T]) fetchAll(ctx context.Context, pages []*page[T]) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallel)
	for _, p := range pages {
		requests.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			p.items, p.total, err = l.Fetch(ctx, p.number, p.size)
			if err == nil && len(p.items) > max(p.size, l.PageSize) {
				return nodegroup.Errorf(nodegroup.ErrUnavailable, "a page of %d items has %d", p.size, len(p.items))
			}
			return err
		})
	}
	return requests.Wait()
}

// join returns each item once, as the latest of the pages that have it shows it.
func (l Numbered[T]) join(pages []*page[T]) (items []T) {
	index := make(map[string]int, pages[0].total)
	for _, p := range pages {
		for _, item := range p.items {
			if at, seen := index[l.ID(item)]; seen && l.ID(item) != "" {
				items[at] = item
			} else {
				index[l.ID(item)], items = len(items), append(items, item)
			}
		}
	}
	return items
}

func (l Numbered[T]) ids(items []T) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = l.ID(item)
	}
	return ids
}

func (l Numbered[T]) createdBefore(limit time.Time, pages []*page[T]) bool {
	return l.Created == nil || !slices.ContainsFunc(pages, func(p *page[T]) bool {
		return slices.ContainsFunc(p.items, func(item T) bool {
			created := lenient.Time(l.Created(item))
			return created.IsZero() || created.After(limit)
		})
	})
}

// acrossBoundaries returns a page to fetch across each boundary between these pages,
// and one across their end if the list has grown past it.
func acrossBoundaries[T any](pages []*page[T]) (across []*page[T]) {
	largest := pages[0].size
	for _, p := range pages {
		if p.last() {
			break
		}
		// A page can begin only at a multiple of its size. Take the size that leaves
		// the most room on both sides, for items to move in.
		boundary, best, room := p.offset()+p.size, largest, 0
		for size := largest; size > 2*room; size-- {
			if margin := min(boundary%size, size-boundary%size); margin > room {
				best, room = size, margin
			}
		}
		across = append(across, &page[T]{number: boundary / best, size: best})
	}
	return across
}

// overlap reports whether pages that share items lead from the first to the end of the
// list. Each page is a stretch of the list with no gap, so two that share an item are too.
func (l Numbered[T]) overlap(pages []*page[T]) bool {
	holders := map[string][]*page[T]{}
	for _, p := range pages {
		for _, item := range p.items {
			holders[l.ID(item)] = append(holders[l.ID(item)], p)
		}
	}
	if len(holders[""]) > 0 {
		return false
	}
	reached := map[*page[T]]bool{pages[0]: true}
	for queue := []*page[T]{pages[0]}; len(queue) > 0; queue = queue[1:] {
		if queue[0].last() {
			return true
		}
		for _, item := range queue[0].items {
			for _, next := range holders[l.ID(item)] {
				if !reached[next] {
					reached[next], queue = true, append(queue, next)
				}
			}
			delete(holders, l.ID(item)) // An item that is on every page is followed only once.
		}
	}
	return false
}
