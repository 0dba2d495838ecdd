package datacrunch

import (
	"maps"
	"sync"
	"time"
)

// recordLife leaves time for two sweeps after a machine has failed to show. The older a
// record is, the likelier it is that a user has taken the volume over.
const recordLife = lag + 2*sweepEvery

// record is a set of things that this process did lately. It is safe for concurrent use.
type record struct {
	mu    sync.Mutex
	added map[string]time.Time
}

func (r *record) add(keys ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.added == nil {
		r.added = map[string]time.Time{}
	}
	for _, key := range keys {
		r.added[key] = time.Now()
	}
}

func (r *record) drop(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.added, key)
}

func (r *record) addedSince(then time.Time) bool {
	for _, added := range r.current() {
		if !added.Before(then) {
			return true
		}
	}
	return false
}

// current forgets what is older than recordLife, and returns when each of the rest was added.
func (r *record) current() map[string]time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.added, func(_ string, added time.Time) bool { return time.Since(added) > recordLife })
	return maps.Clone(r.added)
}
