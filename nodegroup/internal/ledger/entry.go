package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// formatVersion is that of [Entry]. A field may be added, but a change of meaning
	// needs a new version.
	formatVersion = 1
	// maxHistoryNodes bounds the machines and slots that an entry's history names.
	maxHistoryNodes = 200
	// maxEndedSlots bounds the slots that a shrink names once it has ended.
	maxEndedSlots = 50
	// maxSlotRuns bounds an entry's slots where the cloud has a target. The rest are found
	// again from that, under new IDs.
	maxSlotRuns = 500
	// maxSavedMessage bounds the cloud's message in each of those.
	maxSavedMessage = 300
	// maxNodes is far above any real group, and keeps a damaged entry from using up memory.
	maxNodes = 200_000
)

// Entry is what the writers of one group share through the journal. It has no secret.
type Entry struct {
	Version int `json:"version"`
	// IdleSince is the time from which no writer needs the entry to be safe.
	IdleSince time.Time `json:"idleSince"`
	// LastWrite is the highest Number of a write.
	LastWrite int `json:"lastWrite,omitempty"`
	// History holds writes that no rule needs any more, and Writes the others.
	History []Write `json:"history,omitempty"`
	Writes  []Write `json:"writes,omitempty"`
	// Slots are the open ones.
	Slots []slotRun `json:"slots,omitempty"`
	// Named holds the deliveries of named orders, and Delivered the latest of the others.
	Named     []slot `json:"named,omitempty"`
	Delivered []slot `json:"delivered,omitempty"`
	// Contested holds the IDs of the growths whose machines may have come for something else.
	Contested []string `json:"contested,omitempty"`
}

// slotRun is a slot, and More that differ from it only in their numbers, which follow its own.
type slotRun struct {
	slot
	More int `json:"more,omitempty"`
}

// Decode reads an entry. No data is an empty entry.
func Decode(data []byte) (Entry, error) {
	var entry Entry
	if data == nil {
		return entry, nil
	}
	err := json.Unmarshal(data, &entry)
	switch {
	case entry.Version > formatVersion:
		return Entry{}, fmt.Errorf("it has format %d, from a later release than this one, which knows format %d", entry.Version, formatVersion)
	case err != nil:
		return Entry{}, err
	case entry.Version != formatVersion:
		return Entry{}, errors.New("it has no format version")
	}
	return entry, entry.check()
}

func (e *Entry) check() error {
	inRange := func(n int) bool { return 0 <= n && n <= maxNodes }
	for _, w := range slices.Concat(e.History, e.Writes) {
		knownKind := slices.Contains([]Kind{Grow, Shrink, Remove, Dismiss}, w.Kind)
		if w.ID == "" || !knownKind || progress(w.State) == 0 || !inRange(w.From) || !inRange(w.To) {
			return fmt.Errorf("its write %.40q makes no sense", w.ID)
		}
	}
	slots := 0
	for _, run := range e.Slots {
		if slots += 1 + run.More; run.Order == "" || !inRange(run.More) || !inRange(slots) {
			return errors.New("its slots make no sense")
		}
	}
	return nil
}

// Encode returns the entry as JSON.
func (e Entry) Encode() ([]byte, error) { return json.Marshal(e) }

// Has reports whether the entry has this very attempt of a write.
func (e Entry) Has(w Write) bool {
	return slices.ContainsFunc(slices.Concat(e.History, e.Writes), func(saved Write) bool {
		return saved.ID == w.ID && saved.Resends == w.Resends && saved.At.Equal(w.At)
	})
}

// Entry returns what to save.
func (g Group) Entry(now time.Time) Entry {
	entry := Entry{Version: formatVersion, IdleSince: now, LastWrite: g.lastWrite}
	// History ends at the first write that is needed, so that the writes stay in order.
	firstNeeded := slices.IndexFunc(g.writes, func(w Write) bool { return g.needed(&w) })
	historyNodes := 0
	for i, w := range slices.Backward(g.writes) {
		if idle := w.Until.Add(maxSkew); !w.Until.IsZero() && idle.After(entry.IdleSince) {
			entry.IdleSince = idle
		}
		// Times stay on the clock of the writer that set them, so that skew does not add up.
		w.shiftBy(-w.shift)
		if w.Kind == Shrink && w.ended() {
			// The entry's slots show by now which have gone.
			w.Slots = w.Slots[:min(len(w.Slots), maxEndedSlots)]
		}
		if firstNeeded >= 0 && i >= firstNeeded {
			entry.Writes = append(entry.Writes, w)
		} else if historyNodes += len(w.Machines) + len(w.Slots); historyNodes <= maxHistoryNodes {
			entry.History = append(entry.History, w)
		}
	}
	slices.Reverse(entry.Writes)
	slices.Reverse(entry.History)

	for _, s := range g.slots {
		if len(s.Failure.Message) > maxSavedMessage {
			s.Failure.Message = strings.ToValidUTF8(s.Failure.Message[:maxSavedMessage], "")
		}
		if n := len(entry.Slots); n > 0 && entry.Slots[n-1].at(entry.Slots[n-1].More+1).same(s) {
			entry.Slots[n-1].More++
		} else if n < maxSlotRuns || g.traits.Groupless || s.Named {
			entry.Slots = append(entry.Slots, slotRun{slot: s})
		}
	}
	for _, d := range g.deliveries {
		if d.Named {
			entry.Named = append(entry.Named, d)
		} else {
			entry.Delivered = append(entry.Delivered, d)
		}
	}
	entry.Delivered, entry.Contested = entry.Delivered[max(0, len(entry.Delivered)-maxSavedDeliveries):], g.contested
	return entry
}

func (w *Write) shiftBy(d time.Duration) {
	w.shift += d
	for _, t := range [...]*time.Time{&w.At, &w.SendBy, &w.Until} {
		if !t.IsZero() {
			*t = t.Add(d)
		}
	}
}

// at returns the run's nth slot.
func (r slotRun) at(n int) slot {
	s := r.slot
	s.Number += n
	s.id = slotID(s.Order, s.Number)
	return s
}

// same compares slots whose times may have been through JSON.
func (s slot) same(other slot) bool {
	sameTimes := s.Opened.Equal(other.Opened) && s.After.Equal(other.After) && s.Failure.equal(other.Failure)
	s.Opened, s.After, s.Failure = other.Opened, other.After, other.Failure
	return sameTimes && s == other
}

func (e *Entry) slots() (slots []slot) {
	for _, run := range e.Slots {
		for n := range run.More + 1 {
			slots = append(slots, run.at(n))
		}
	}
	return slots
}

// Unsaved reports whether readings have shown something that a new process might not find
// out by itself: how a lost write or an order ended.
func (g Group) Unsaved() bool {
	if len(g.slots)+len(g.saved.Slots)+len(g.saved.Writes) == 0 {
		return false
	}
	return summarize(g.Entry(time.Time{})) != summarize(g.saved)
}

type summary struct{ unanswered, ordered, failed, contested int }

func summarize(e Entry) summary {
	sum := summary{unanswered: count(e.Writes, func(w Write) bool { return w.unanswered() }), contested: len(e.Contested)}
	for _, run := range e.Slots {
		if run.Ordered {
			sum.ordered += 1 + run.More
		}
		if run.Failure.isSet() {
			sum.failed += 1 + run.More
		}
	}
	return sum
}

// Saved notes that the journal has taken this entry from [Group.Entry].
func (g Group) Saved(entry Entry) Group {
	g.saved = entry
	return g
}

// Load takes in the journal's entry, whoever saved it. What this process has learnt and not
// saved is kept. The view shows it after the next Observe or Record.
func (g Group) Load(entry Entry, now time.Time) Group {
	ours := byID(g.slots)
	g.writes, g.slots = g.mergeWrites(entry, now), g.mergeSlots(entry, ours)
	// Until the next reading, deliveries may share a machine, and g.delivered does not fit them.
	g.deliveries, g.delivered = g.mergeDeliveries(&entry), nil
	delivered := byID(g.deliveries)
	g.slots = slices.DeleteFunc(g.slots, func(s slot) bool { _, ended := delivered[s.id]; return ended })
	for _, write := range entry.Contested {
		g.contest(write)
	}
	g.saved, g.lastWrite = entry, max(g.lastWrite, entry.LastWrite)
	if slices.ContainsFunc(g.slots, func(s slot) bool { _, known := ours[s.id]; return !known }) {
		g.lastChange = now
	}
	g.indexSlots()
	return g
}

// progress orders the states by how much they say. It is 0 for a state that is not known.
func progress(state State) int {
	switch state {
	case Intended:
		return 1
	case Unknown:
		return 2
	case Accepted:
		return 3
	case Seen, Failed, Expired:
		return 4
	}
	return 0
}

func (g *Group) mergeWrites(entry Entry, now time.Time) []Write {
	saved := slices.Concat(entry.History, entry.Writes)
	at := make(map[string]int, len(saved))
	for i := range saved {
		// A write was made before we loaded it, and at most maxSkew after its writer says.
		// The earlier of those two times is safe, whichever clock is wrong.
		saved[i].shiftBy(min(now.Sub(saved[i].At), maxSkew))
		at[saved[i].ID] = i
	}
	var ours []Write
	for _, w := range g.writes {
		i, inEntry := at[w.ID]
		switch {
		case inEntry && w.supersedes(&saved[i]):
			saved[i] = w.withMachinesOf(&saved[i])
		case inEntry:
			saved[i] = saved[i].withMachinesOf(&w)
		case w.unanswered() && w.Number <= entry.LastWrite:
			// Another writer has seen it end, and it has since left the history.
		default:
			// It has left the history, or the journal was reset.
			ours = append(ours, w)
		}
	}
	return append(ours, saved...)
}

// supersedes reports whether our copy of a write says more than the saved one.
func (w *Write) supersedes(saved *Write) bool {
	if ahead := cmp.Or(cmp.Compare(w.Resends, saved.Resends), cmp.Compare(progress(w.State), progress(saved.State))); ahead != 0 {
		return ahead > 0
	}
	// Of two different ends the saved one holds. Otherwise ours has the better times, since
	// we loaded it sooner, unless another writer has since found a reason to wait longer.
	unchanged := w.At.Add(-w.shift).Equal(saved.At.Add(-saved.shift))
	return w.State == saved.State && (unchanged || !saved.Until.After(w.Until))
}

// withMachinesOf adds the machines that another copy of an unanswered growth has found. Its
// writer may have had a newer list than ours.
func (w Write) withMachinesOf(other *Write) Write {
	if w.Kind != Grow || !w.unanswered() {
		return w
	}
	w.Machines = slices.Clone(w.Machines)
	for _, found := range other.Machines {
		at := slices.IndexFunc(w.Machines, func(s Subject) bool { return s.ID == found.ID || s.Name != "" && s.Name == found.Name })
		switch {
		case !found.Done:
		case at >= 0 && !w.Machines[at].Done:
			w.Machines[at] = found
		case at < 0 && w.nameless():
			w.Machines = append(w.Machines, found)
		}
	}
	return w
}

// mergeSlots applies to our slots what others have changed since we last saw the entry.
func (g *Group) mergeSlots(entry Entry, ours map[string]slot) []slot {
	base, saved := byID(g.saved.slots()), entry.slots()
	var merged []slot
	for _, s := range saved {
		was, known := base[s.id]
		own, open := ours[s.id]
		switch {
		case known && !open:
			// We have seen it end.
		case known && was.same(s):
			merged = append(merged, own)
		default:
			merged = append(merged, s)
		}
	}
	// An entry with fewer writes than we know of has been reset, and says nothing of our slots.
	reset := entry.LastWrite < g.saved.LastWrite
	inEntry := byID(saved)
	for _, s := range g.slots {
		_, wasSaved := base[s.id]
		if _, isSaved := inEntry[s.id]; !isSaved && (!wasSaved || reset) {
			merged = append(merged, s)
		}
	}
	return merged
}

func byID(slots []slot) map[string]slot {
	index := make(map[string]slot, len(slots))
	for _, s := range slots {
		index[s.id] = s
	}
	return index
}
