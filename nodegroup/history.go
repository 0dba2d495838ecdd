package nodegroup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// Historian tells who has changed a group.
type Historian interface {
	// History returns the group's last writes, about 20, oldest first. It has those of every
	// writer that shares the [Journal], and none made at the cloud's console. It only reads.
	History(ctx context.Context, group string) ([]Write, error)
}

// Write is one change of a group, as the [Journal] has it.
type Write struct {
	// ID is the one in the writer's log.
	ID string `json:"id"`
	// Time is by the writer's clock.
	Time time.Time `json:"time"`
	// By is the user, host and program, as the writer gave them.
	By   string    `json:"by"`
	Kind WriteKind `json:"kind"`
	// From and To are the cloud's target before and after it.
	From int `json:"from"`
	To   int `json:"to"`
	// Nodes names the machines that it deleted, or that it created on a cloud that says so.
	Nodes []string `json:"nodes,omitempty"`
	// Outcome is also [WriteUnknown] while the write is on its way, and if somebody else changed
	// the group before a reading had shown the write.
	Outcome WriteOutcome `json:"outcome"`
	// Failure is set if the write came to nothing after it was sent, and it is known why.
	Failure Failure `json:"failure,omitzero"`
}

// History implements [Historian].
func (c *Client) History(ctx context.Context, group string) ([]Write, error) {
	ctx, call := c.begin(ctx, "history of", group)
	var key string
	if err := c.readGroup(ctx, group, func(g *groupState) { key = g.key }); err != nil {
		return nil, call.end(err)
	}
	// A list goes on without a journal that fails, so the ledger may lack writes and not know it.
	data, _, err := c.journal.Load(ctx, key)
	if err != nil {
		return nil, call.end(journalError("the journal cannot be read", err))
	}
	entry, err := ledger.Decode(data)
	if err != nil {
		return nil, call.end(Errorf(ErrInvalid, "the journal cannot be understood: %v", err))
	}
	var writes []Write
	for _, w := range slices.Concat(entry.History, entry.Writes) {
		writes = append(writes, Write{
			ID: w.ID, Time: cmp.Or(w.Made, w.At), By: w.By, Kind: writeKinds[w.Kind], From: w.From, To: w.To,
			Nodes: machinesOf(&w), Outcome: outcomeOf(&w), Failure: failureOf(w.Failure),
		})
	}
	return writes, call.end(nil)
}

func outcomeOf(w *ledger.Write) WriteOutcome {
	switch w.State {
	case ledger.Accepted, ledger.Seen:
		return WriteAccepted
	case ledger.Failed:
		return WriteRefused
	default:
		return WriteUnknown
	}
}

func machinesOf(w *ledger.Write) (names []string) {
	for _, m := range w.Machines {
		names = append(names, cmp.Or(m.Name, m.ID))
	}
	return names
}
