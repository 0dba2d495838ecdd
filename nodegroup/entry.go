package nodegroup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// This file keeps a group's ledger and its entry in the journal in step.

const (
	// readJournalTimeout is how long a list waits for the journal. Then it does without.
	readJournalTimeout = 2 * time.Second
	// writeJournalTimeout is how long a write waits for it.
	writeJournalTimeout = 10 * time.Second
	// saveTries is how often a result is saved again after another writer got in first.
	saveTries = 5
)

// writerName tells a person which process made a write.
var writerName = sync.OnceValue(func() string {
	host, _ := os.Hostname() // The name can do without it.
	program, _ := os.Executable()
	return strings.TrimPrefix(cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"))+"@"+host, "@") + " (" + filepath.Base(program) + ")"
})

func (c *Client) newWriter(key string) ledger.Writer {
	writer := ledger.Writer{ID: strings.ToLower(rand.Text()[:12]), Name: writerName(), Seed: key}
	if c.opts.journal == nil {
		// Without a shared journal, a slot's ID must mean nothing to another process.
		writer.Seed = writer.ID
	}
	return writer
}

// loaded is an entry as the journal had it.
type loaded struct {
	key, version string
	entry        ledger.Entry
}

// load reads the group's entry. It is decoded only if the ledger does not have it yet.
func (g *groupState) load(ctx context.Context) (loaded, *Error) {
	ctx, cancel := context.WithTimeout(ctx, writeJournalTimeout)
	defer cancel()
	g.c.mu.RLock()
	key, known := g.key, g.version
	g.c.mu.RUnlock()
	data, version, err := g.c.journal.Load(ctx, key)
	if err != nil {
		return loaded{}, journalError("nothing is sent, because the journal cannot be read", err)
	}
	result := loaded{key: key, version: version}
	if version == known {
		return result, nil
	}
	if data == nil && version != "" {
		data = []byte{}
	}
	if result.entry, err = ledger.Decode(data); err != nil {
		hint := "delete its entry " + key
		if resetter, ok := g.c.journal.(interface{ ResetHint(key string) string }); ok {
			hint = resetter.ResetHint(key)
		}
		return loaded{}, Errorf(ErrInvalid, "nothing is sent, because the journal cannot be understood: %v. "+
			"Once nothing has written to the group for 10 minutes, reset it: %s", err, hint)
	}
	return result, nil
}

// journalError keeps the kind of a journal's error, unless that would say something of the group.
func journalError(what string, err error) *Error {
	failure := classify(err)
	if !failure.Is(ErrDenied) && !failure.Is(ErrInvalid) {
		failure.Kind = ErrUnavailable
	}
	failure.Message, failure.retryable = strings.TrimSuffix(what+": "+failure.Message, ": "), false
	return failure
}

// applyEntry hands the ledger an entry that was loaded under the journal's turn. Client.mu is held.
func (g *groupState) applyEntry(l loaded) {
	if l.key == g.key && l.version != g.version {
		g.ledger, g.version = g.ledger.Load(l.entry, time.Now()), l.version
	}
	if l.key == g.key && g.audit.told == nil {
		g.skipHistory()
	}
}

// follow brings the ledger up to the journal. The caller has the journal's turn.
func (g *groupState) follow(ctx context.Context) *Error {
	l, failure := g.load(ctx)
	if failure != nil {
		return failure
	}
	g.c.mu.Lock()
	defer g.c.unlock()
	if l.version != g.version {
		g.written = g.c.now().tick
	}
	g.applyEntry(l)
	return nil
}

// save stores an entry over the version that the ledger has. The caller has the journal's turn.
func (g *groupState) save(ctx context.Context, entry ledger.Entry) (version string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, writeJournalTimeout)
	defer cancel()
	data, err := entry.Encode()
	if err != nil {
		return "", err
	}
	g.c.mu.RLock()
	key, version := g.key, g.version
	g.c.mu.RUnlock()
	return g.c.journal.Save(ctx, key, data, version)
}

// errOvertaken means that another writer has saved since the cloud was read.
var errOvertaken = Errorf(ErrBusy, "another writer is changing the group")

// saveIntent puts a write in the journal and the ledger. Only after success may it be sent.
// The caller has the journal's turn.
func (g *groupState) saveIntent(ctx context.Context, w ledger.Write, entry ledger.Entry) *Error {
	version, err := g.save(ctx, entry)
	if errors.Is(err, ErrConflict) {
		return errOvertaken
	}
	if err == nil {
		g.c.mu.Lock()
		defer g.c.unlock()
		g.ledger, g.version = g.ledger.Intend(w).Saved(entry), version
		return nil
	}

	// Perhaps only the reply was lost.
	l, unreadable := g.load(context.WithoutCancel(ctx))
	g.c.mu.Lock()
	defer g.c.unlock()
	if unreadable == nil && l.entry.Has(w) {
		g.applyEntry(l)
		return nil
	}
	// Should the save land after all, our next one says that a new write was never sent.
	if w.Kind != ledger.Dismiss && w.Resends == 0 {
		g.ledger = g.ledger.Intend(w).Record(w, ledger.Unsent(w), time.Now())
	}
	return journalError("nothing is sent, because the journal cannot be written", err)
}

// saveLedger stores what the ledger has learnt. The caller has the journal's turn.
func (g *groupState) saveLedger(ctx context.Context) *Error {
	for range saveTries {
		g.c.mu.RLock()
		entry := g.ledger.Entry(time.Now())
		g.c.mu.RUnlock()
		version, err := g.save(ctx, entry)
		if err == nil {
			g.c.mu.Lock()
			defer g.c.unlock()
			g.ledger, g.version = g.ledger.Saved(entry), version
			return nil
		}
		if !errors.Is(err, ErrConflict) {
			return classify(err)
		}
		if failure := g.follow(ctx); failure != nil {
			return failure
		}
	}
	return errOvertaken
}

// saveFindings stores how lost writes and orders have ended, if readings have shown that.
func (g *groupState) saveFindings(ctx context.Context) *Error {
	g.c.mu.RLock()
	// The executor saves for itself, and a save from here would make it read again.
	due := !g.queue.serving && g.ledger.Unsaved()
	g.c.mu.RUnlock()
	if !due {
		return nil
	}
	return g.saveLedger(ctx)
}

// inTurn runs a step with the journal's turn.
func (g *groupState) inTurn(ctx context.Context, step func(*groupState, context.Context) *Error) *Error {
	if err := g.journalTurn.take(ctx); err != nil {
		return classify(err)
	}
	defer g.journalTurn.release()
	return step(g, ctx)
}

// withJournal runs a list's step for all groups at once. Reads go on if it fails.
func (c *Client) withJournal(ctx context.Context, groups []*groupState, step func(*groupState, context.Context) *Error) {
	if c.opts.journal == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readJournalTimeout)
	defer cancel()
	var steps sync.WaitGroup
	for _, g := range groups {
		steps.Go(func() {
			if failure := g.inTurn(ctx, step); failure != nil {
				g.log().Debug("a list goes on without the journal", "error", failure)
			}
		})
	}
	steps.Wait()
}
