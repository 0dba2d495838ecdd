package nodegroup

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
)

// Journal keeps each group's pending writes where other writers can see them.
// Clients that share one never overwrite each other, and a client that follows a
// crashed one does not buy its machines again. It is safe for concurrent use.
//
// A Journal may also have the method ResetHint(key string) string, which tells a
// person how to delete an entry that cannot be understood.
type Journal interface {
	// Load returns the entry as the last successful Save left it. A key that has
	// none gives nil data, the version "" and no error.
	Load(ctx context.Context, key string) (data []byte, version string, err error)
	// Save replaces the entry if it still has that version, and otherwise fails with
	// [ErrConflict]. No version is ever used again for a key, even after a reset.
	Save(ctx context.Context, key string, data []byte, version string) (newVersion string, err error)
}

// ErrConflict is the error of [Journal.Save] when another writer saved first. A
// [Client] then reads again, and never returns it.
var ErrConflict = errors.New("the journal's entry has changed")

// WithJournal shares pending writes with every client that has the same journal.
// By default a client has a [MemoryJournal] of its own.
func WithJournal(journal Journal) Option {
	return func(o *options) error {
		if journal == nil {
			return Errorf(ErrInvalid, "the journal is nil")
		}
		o.journal = journal
		return nil
	}
}

// MemoryJournal is a [Journal] for the clients of one process. The zero value is
// ready to use.
type MemoryJournal struct {
	mu      sync.Mutex
	entries map[string]memoryEntry
	saves   int
}

type memoryEntry struct {
	data    []byte
	version string
}

// Load implements [Journal].
func (j *MemoryJournal) Load(_ context.Context, key string) ([]byte, string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries[key].data), j.entries[key].version, nil
}

// Save implements [Journal].
func (j *MemoryJournal) Save(_ context.Context, key string, data []byte, version string) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.entries[key].version != version {
		return "", ErrConflict
	}
	if j.entries == nil {
		j.entries = map[string]memoryEntry{}
	}
	j.saves++
	j.entries[key] = memoryEntry{slices.Clone(data), strconv.Itoa(j.saves)}
	return j.entries[key].version, nil
}
