//go:build !race

package ledger

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"
)

// fingerprint tells the states of the exhaustive check apart. Times count from now, and those
// that are further back than any rule looks count as one, so that the states are finite.
type fingerprint struct {
	undoes bool
	bytes  []byte
	now    time.Time
	// slots holds the IDs of slots in the order in which they were met. Only that order counts.
	slots []string
}

var fingerprintSeed = maphash.MakeSeed()

// longAgo is further back than a reading may be planned on.
const longAgo = maxReadingAge + tick

func (f *fingerprint) of(w *world) uint64 {
	f.bytes, f.slots, f.now = f.bytes[:0], f.slots[:0], w.now
	f.undoes = slices.ContainsFunc(w.calls[:], func(c call) bool { return c.request != nil && c.request.undoes })
	c := &w.cloud
	f.ints(int(c.target), int(c.owed), int(c.min), w.faults, w.drift, w.operationOf)
	f.bools(c.soldOut, c.retried, c.surging, w.inexact, w.heldBack, w.operationFailed[0], w.operationFailed[1], c.leaving > 0 && w.now.After(epoch))
	f.bools(c.repairing, c.rolling, c.operation.queued)
	f.servers(&c.servers)
	f.message(c.operation)
	for _, s := range c.oldStatuses {
		f.ints(int(s.target))
		f.bools(s.pending, s.outOfStock)
	}
	f.ints(-1)
	for i := range c.oldLists {
		f.servers(&c.oldLists[i])
	}
	f.ints(-1)
	for _, m := range w.delayed {
		f.message(m)
	}
	f.entry(&w.entry)
	for i := range w.writers {
		f.writer(&w.writers[i], w.version)
	}
	for i := range w.calls {
		f.call(&w.calls[i])
	}
	return maphash.Bytes(fingerprintSeed, f.bytes)
}

func (f *fingerprint) ints(values ...int) {
	for _, v := range values {
		f.bytes = append(f.bytes, byte(v))
	}
}

func (f *fingerprint) bools(values ...bool) {
	bits := 0
	for i, v := range values {
		if v {
			bits |= 1 << i
		}
	}
	f.ints(bits)
}

func (f *fingerprint) strings(values ...string) {
	for _, v := range values {
		if !strings.HasPrefix(v, slotPrefix) {
			f.bytes = append(append(f.bytes, v...), 0)
			continue
		}
		if !slices.Contains(f.slots, v) {
			f.slots = append(f.slots, v)
		}
		f.ints(1, slices.Index(f.slots, v))
	}
	f.ints(-1)
}

// times go by whole ticks, rounded up, since they are only ever compared with whole ticks.
func (f *fingerprint) times(values ...time.Time) {
	for _, t := range values {
		f.ints(int((max(t.Sub(f.now), -longAgo) + longAgo + tick - 1) / tick))
	}
}

// deadline is for a time that matters only until it has passed by the clock of every writer.
func (f *fingerprint) deadline(t time.Time, passed time.Time) {
	if t.After(passed) {
		f.times(t)
	} else {
		f.ints(-1)
	}
}

func (f *fingerprint) servers(all *servers) {
	for _, s := range all {
		f.ints(int(s.stage), int(s.name))
		f.bools(s.doomed, s.removed, s.justFilled, s.forOrder)
	}
}

func (f *fingerprint) message(m message) {
	f.strings(string(m.kind))
	f.ints(int(m.size), int(m.machines), int(m.machines>>8), int(m.named), int(m.age))
	f.bools(m.forOrder)
}

// write leaves out the times of a write that no reading from `since` on can contradict.
func (f *fingerprint) write(w *Write, since time.Time) {
	f.strings(w.ID, string(w.Kind), string(w.State), w.Failure.Code)
	f.ints(w.Resends, w.From, w.To, len(w.Existing))
	f.strings(w.Slots...)
	for _, s := range w.Machines {
		f.strings(s.ID, s.Name, s.Slot)
		f.bools(s.Done, s.WentByItself)
	}
	if f.bools(w.Unbooted, w.Operation); w.Until.After(since) {
		f.times(w.At, w.Until)
		f.deadline(w.SendBy, f.now.Add(-maxSkew))
		f.ints(int(w.shift / tick))
	}
}

func (f *fingerprint) slot(s *slot, since time.Time) {
	f.strings(s.id, s.Machine, s.KnownAs, s.Name, s.Failure.Code)
	f.ints(s.After.Nanosecond())
	f.bools(s.Ordered, s.Uncounted)
	if s.empty() && !s.Failure.isSet() {
		f.deadline(s.Opened, since.Add(-2*tick))
	}
}

func (f *fingerprint) entry(e *Entry) {
	since := f.now.Add(-maxSkew)
	for _, writes := range [...][]Write{e.History, e.Writes} {
		for i := range writes {
			f.write(&writes[i], since)
		}
	}
	for i := range e.Slots {
		f.slot(&e.Slots[i].slot, since)
		f.ints(e.Slots[i].More)
	}
	f.orders(slices.Concat(e.Named, e.Delivered), e.Contested, since)
}

func (f *fingerprint) orders(deliveries []slot, contested []string, since time.Time) {
	for i := range deliveries {
		d := &deliveries[i]
		if f.strings(d.id, d.Machine); d.Named {
			f.deadline(d.Opened, since.Add(-tick-maxSkew))
		}
	}
	// Only a call that undoes an order asks what is contested.
	if f.ints(-1); f.undoes {
		f.strings(contested...)
	}
}

func (f *fingerprint) reading(r *Reading) {
	f.ints(r.Target)
	f.strings(r.Pending, r.Failure.Code)
	for i := range r.Machines {
		m := &r.Machines[i]
		f.strings(m.ID, string(m.Phase))
		f.bools(m.ran)
	}
}

func (f *fingerprint) writer(p *writer, version int) {
	f.ints(int(p.stage))
	f.bools(p.frozen, p.version == version, p.stage == hasRead && p.readVersion == version)
	f.strings(p.operation)
	// No reading that it has yet to take in is from before this.
	since := f.now.Add(p.ahead)
	switch p.stage {
	case hasRead:
		since = p.reading.Began
		f.times(since)
		f.reading(&p.reading)
		f.bools(p.reading.Operation.Done, p.reading.Operation.Failure.isSet())
	case hasSaved, hasSent:
		f.write(&p.write, time.Time{})
		f.ints(p.senders...)
		f.ints(int(p.result.Reply), len(p.result.Created))
		for _, s := range p.write.Machines {
			f.ints(int(p.result.Removed[s.ID]))
		}
		for _, s := range p.result.Created {
			f.strings(s.ID)
		}
	default:
	}
	g := p.ledger
	if g == nil {
		return
	}
	f.strings(g.writer.ID)
	f.ints(g.lastWrite)
	f.reading(&g.reading)
	f.deadline(g.lastChange, since.Add(-tick))
	if g.reading.Failure.isSet() {
		f.times(g.failureSince)
	}
	for i := range g.writes {
		f.write(&g.writes[i], since)
		f.bools(g.recent(&g.writes[i]))
	}
	for i := range g.slots {
		f.slot(&g.slots[i], since)
	}
	f.orders(g.deliveries, g.contested, since)
	for i := range g.machines {
		if d, deleting := g.deleting[g.machines[i].ID]; deleting && d.counted {
			f.deadline(d.since, since.Add(-tick))
		}
		f.strings(string(g.machines[i].Phase))
	}
	if p.version != version {
		f.entry(&g.saved)
	}
}

func (f *fingerprint) call(c *call) {
	wish := &c.wish
	f.ints(int(c.stage), c.uncounted, wish.Moved, int(wish.Refusal.Cause))
	for _, d := range wish.Nodes {
		f.strings(d.ID, d.Machine)
		f.ints(int(d.Outcome))
	}
	if c.stage != waiting {
		return
	}
	for _, s := range [...]share{wish.share, wish.lost} {
		f.strings(s.write)
		f.ints(s.first, s.count, s.credited)
	}
	f.ints(wish.From, wish.Held)
	f.bools(wish.Stopped, len(wish.Nodes) > 0 && wish.Nodes[0].found)
}
