package nodegroup

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	catalogAge = time.Hour
	// catalogRetry spaces out requests for what is denied, missing or merely old.
	catalogRetry = time.Minute
)

// Catalog keeps what a driver fetches for templates and prices: machine types,
// price lists, launch settings. The zero value is ready to use.
type Catalog[V any] struct {
	// Age is how long a value is kept before it is fetched again. The default is an hour.
	Age time.Duration

	flights singleflight.Group
	mu      sync.Mutex
	entries map[string]catalogEntry[V]
}

type catalogEntry[V any] struct {
	value V
	err   error
	due   time.Time
}

// Get returns the value for key, which is shared and must not be changed. The
// first callers wait for one call of fetch. After its age the value is fetched
// again in the background, and kept if that fails.
func (c *Catalog[V]) Get(ctx context.Context, key string, fetch func(context.Context) (V, error)) (V, error) {
	entry, known := c.entry(key)
	if known && time.Now().Before(entry.due) {
		return entry.value, entry.err
	}
	// The fetch is shared, so it must outlive whichever caller started it.
	flight := c.flights.DoChan(key, func() (any, error) { return nil, c.renew(context.WithoutCancel(ctx), key, fetch) })
	if known && entry.err == nil {
		return entry.value, nil
	}
	select {
	case result := <-flight:
		entry, _ = c.entry(key)
		return entry.value, result.Err
	case <-ctx.Done():
		return entry.value, ctx.Err()
	}
}

func (c *Catalog[V]) entry(key string) (catalogEntry[V], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, known := c.entries[key]
	return entry, known
}

func (c *Catalog[V]) renew(ctx context.Context, key string, fetch func(context.Context) (V, error)) error {
	entry, known := c.entry(key)
	if known && time.Now().Before(entry.due) {
		return entry.err
	}
	value, err := fetch(ctx)
	switch {
	case err == nil:
		entry = catalogEntry[V]{value: value, due: time.Now().Add(cmp.Or(c.Age, catalogAge))}
	case known && entry.err == nil:
		entry.due, err = time.Now().Add(catalogRetry), nil
	case lasting(err):
		entry = catalogEntry[V]{err: err, due: time.Now().Add(catalogRetry)}
	default:
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]catalogEntry[V]{}
	}
	c.entries[key] = entry
	return err
}
