package journal

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/envelope"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// maxSize is below a ConfigMap's 1 MiB, to leave room for what the API server adds.
const maxSize = 900 << 10

// entries is the ConfigMap's data: encoded envelopes, by [envelope.Name]. Once made,
// a value is shared and never changed.
type entries map[string]string

func (e entries) size() (total int) {
	for name, stored := range e {
		total += len(name) + len(stored)
	}
	return total
}

// dated is an entry with the time from which no writer needs it.
type dated struct {
	name string
	envelope.Envelope
	idleSince time.Time
}

// oldestFirst leaves out what it cannot read, since that may hold a pending write.
func (e entries) oldestFirst() []dated {
	var all []dated
	for name, stored := range e {
		entry, err := envelope.Decode([]byte(stored))
		if since, known := ledger.IdleSince(entry.Data); err == nil && known {
			all = append(all, dated{name, entry, since})
		}
	}
	slices.SortFunc(all, func(a, b dated) int { return cmp.Or(a.idleSince.Compare(b.idleSince), cmp.Compare(a.name, b.name)) })
	return all
}

// withoutExpired keeps what differs from before, since that is only now being saved.
func (e entries) withoutExpired(before entries, now time.Time) entries {
	kept := maps.Clone(e)
	for _, entry := range e.oldestFirst() {
		if now.Sub(entry.idleSince) > ledger.MaxIdle && e[entry.name] == before[entry.name] {
			delete(kept, entry.name)
		}
	}
	return kept
}

// with returns the entries with one added or replaced. To make room it drops history,
// and then other entries that are idle, but never a pending write.
func (e entries) with(added envelope.Envelope, now time.Time) (next entries, fits bool) {
	next = entries{}
	maps.Copy(next, e)
	next[envelope.Name(added.Key)] = string(added.Encode())
	// A ConfigMap that was over the limit already must still let its writes end.
	excess := next.size() - max(maxSize, e.size())
	if excess <= 0 {
		return next, true
	}
	all := next.oldestFirst()
	for _, entry := range all {
		if excess > 0 {
			// The version stays, so that the entry's own writer can still record its outcome.
			entry.Data = ledger.WithoutHistory(entry.Data)
			shorter := string(entry.Encode())
			excess -= len(next[entry.name]) - len(shorter)
			next[entry.name] = shorter
		}
	}
	for _, entry := range all {
		if excess > 0 && entry.idleSince.Before(now) && entry.Key != added.Key {
			excess -= len(entry.name) + len(next[entry.name])
			delete(next, entry.name)
		}
	}
	return next, excess <= 0
}
