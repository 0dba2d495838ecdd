package ledger

import (
	"encoding/json"
	"time"
)

// The functions here let a journal make room without knowing the rules. They leave
// alone an entry that they cannot read, since it may hold a pending write.

// MaxIdle is how long a journal keeps an entry that nobody writes to.
const MaxIdle = 30 * 24 * time.Hour

// IdleSince returns the time from which no writer needs the entry to be safe. It is
// in the future while a write is pending, and ok is false if that cannot be told.
func IdleSince(data []byte) (since time.Time, ok bool) {
	var entry struct {
		Version   int       `json:"version"`
		IdleSince time.Time `json:"idleSince"`
	}
	err := json.Unmarshal(data, &entry)
	return entry.IdleSince, err == nil && entry.Version == formatVersion
}

// WithoutHistory returns the entry without the writes that have ended, and without the machines
// that came for orders that nobody named.
func WithoutHistory(data []byte) []byte {
	var entry map[string]json.RawMessage
	if _, ok := IdleSince(data); !ok || json.Unmarshal(data, &entry) != nil {
		return data
	}
	delete(entry, "history")
	delete(entry, "delivered")
	shorter, err := json.Marshal(entry)
	if err != nil {
		return data
	}
	return shorter
}
