package ledger

import (
	"slices"
	"strings"
)

// This file tells who has changed the group. It is for the log, and no rule depends on it.

// OthersWrites returns the writes of other writers, oldest first.
func (g Group) OthersWrites() []Write {
	var others []Write
	for i := range g.writes {
		if !strings.HasPrefix(g.writes[i].ID, g.writer.ID) {
			others = append(others, g.writes[i])
		}
	}
	return others
}

// Target returns the cloud's target once it shows the recent writes, and the ID of the write
// that accounts for that value, if one does.
func (g Group) Target() (target int, write string) {
	for _, w := range slices.Backward(g.writes) {
		// A removal lowers the target in steps, and a write that has failed may have been undone.
		partial := w.Kind == Remove && w.State != Seen || w.State == Failed
		switch {
		case w.Kind == Dismiss:
		case g.target == w.expected() || partial && w.passedThrough(g.target):
			return g.target, w.ID
		case w.State != Failed:
			return g.target, ""
		}
	}
	return g.target, ""
}

// Removes reports whether any known write has asked for the machine's removal.
func (g Group) Removes(id string) bool {
	return slices.ContainsFunc(g.writes, func(w Write) bool {
		_, named := w.subject(id)
		return w.Kind == Remove && named
	})
}
