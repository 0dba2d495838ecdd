package nodegroup

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/requester"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// This file reports each change of a group once, whoever has made it.

// maxToldWrites bounds the memory of other writers' writes. It is far above a journal's history.
const maxToldWrites = 1000

// audit is what has been reported of a group. Client.mu guards it.
type audit struct {
	// told holds the IDs of the others' writes that need no more logging. It is nil until
	// the journal has been read.
	told map[string]bool
	// target is the one that the log last accounted for, once read is set.
	target int
	read   bool
	// cause is the write that last accounted for the target. undone is one whose target has
	// since been changed at the cloud, so that a return to that value is not its doing.
	cause, undone string
}

// log returns a logger that names the group. It needs no lock.
func (g *groupState) log() *slog.Logger {
	return g.c.log.With("group", g.id, "groupName", g.name.Load())
}

// noteName tells the observer of a group that is new or renamed. Client.mu is held.
func (g *groupState) noteName() {
	name := g.group.Name
	if found := g.c.opts.observer.Group; g.name.Swap(name) != name && found != nil {
		g.c.afterUnlock(func() { found(g.c.traits.Cloud, g.id, name) })
	}
}

var writeKinds = map[ledger.Kind]WriteKind{ledger.Grow: WriteGrow, ledger.Shrink: WriteShrink, ledger.Remove: WriteDelete, ledger.Dismiss: WriteDismiss}

// writeAttrs describes a write.
func writeAttrs(w *ledger.Write, by, outcome string, nodes []string) []any {
	attrs := []any{"op", string(writeKinds[w.Kind]), "by", by, "outcome", outcome, "from", w.From, "to", w.To, "write", w.ID}
	if len(nodes) > 0 {
		attrs = append(attrs, "nodes", nodes)
	}
	return attrs
}

// namesOf returns the names of the nodes with these IDs, or the ID of one that has none.
// Client.mu is held.
func (g *groupState) namesOf(ids []string) []string {
	names := slices.Clone(ids)
	for i, id := range ids {
		if e, _ := g.c.nodes.find(NodeRef{ID: id}, nil); e != nil {
			names[i] = cmp.Or(e.node.Name, id)
		}
	}
	return names
}

// askedBy names those that the request is for.
func (req *request) askedBy() string {
	var all []string
	for _, call := range req.calls {
		all = append(all, cmp.Or(requester.Of(call.ctx), writerName()))
	}
	slices.Sort(all)
	return cmp.Or(strings.Join(slices.Compact(all), ", "), writerName())
}

// reportRequest logs and observes one of our own requests, once it has its reply. Client.mu is held.
func (r *round) reportRequest(req *request, sent bool) {
	names, failure := r.namesOf(req.machines), req.failure
	for _, m := range req.receipt.Created {
		names = append(names, cmp.Or(m.Name, m.ID))
	}
	outcome := WriteRefused
	switch {
	case failure == nil:
		outcome = WriteAccepted
	case req.reply == ledger.NoReply:
		outcome = WriteUnknown
	case !sent || errors.Is(failure, transport.ErrStale):
		// The cloud has not been asked, so there is nothing to count.
		r.c.afterUnlock(func() {
			r.log().Info("write held back", append(writeAttrs(&r.write, req.askedBy(), "not sent", names), "error", failure)...)
		})
		return
	}
	r.c.afterUnlock(func() {
		if attrs := writeAttrs(&r.write, req.askedBy(), string(outcome), names); failure == nil {
			r.log().Info("write accepted", attrs...)
		} else {
			r.log().Warn("write failed", append(attrs, "error", failure)...)
		}
		if kind, observe := writeKinds[r.write.Kind], r.c.opts.observer.Write; kind != WriteDismiss && observe != nil {
			observe(r.c.traits.Cloud, r.id, kind, outcome)
		}
	})
	if r.write.Kind == ledger.Grow && failure != nil && (failure.Is(ErrNoCapacity) || failure.Is(ErrQuota)) {
		r.reportFailure(failure.failure())
	}
}

// reportFailure logs and observes a machine that could not be had. Client.mu is held.
func (g *groupState) reportFailure(failure Failure) {
	g.c.afterUnlock(func() {
		g.log().Warn("failed to get a machine", "reason", failure.Reason, "code", failure.Code, "message", failure.Message)
		if observe := g.c.opts.observer.Failure; observe != nil {
			observe(g.c.traits.Cloud, g.id, failure)
		}
	})
}

// skipHistory marks the writes that the ledger has as known.
func (g *groupState) skipHistory() {
	g.audit.told = map[string]bool{}
	for _, w := range g.ledger.OthersWrites() {
		g.audit.told[w.ID] = true
	}
}

// reportOthersWrites logs what the journal shows of other writers. It comes before the nodes
// are replaced, which would lose the names of the deleted ones. Client.mu is held.
func (g *groupState) reportOthersWrites() {
	pending := false
	for _, w := range g.ledger.OthersWrites() {
		if g.audit.told[w.ID] {
			continue
		}
		if w.State == ledger.Intended {
			pending = true
			continue
		}
		attrs := writeAttrs(&w, w.By, string(outcomeOf(&w)), g.namesOf(machinesOf(&w)))
		g.audit.told[w.ID] = true
		g.c.afterUnlock(func() { g.log().Info("write by another writer", attrs...) })
	}
	if len(g.audit.told) > maxToldWrites && !pending {
		g.skipHistory()
	}
}

// reportOutsideChange logs a target that no write accounts for, and those of the nodes that
// have stopped running that no write has removed. Client.mu is held.
func (g *groupState) reportOutsideChange(stopped []*Node) {
	if g.gone {
		return
	}
	var lost []string
	for _, node := range stopped {
		// A machine may trade its ID for another, and keep the old one as an alias.
		e, _ := g.c.nodes.find(node.Ref(), nil)
		if (e == nil || e.node.State == StateDeleting) && !g.ledger.Removes(node.ID) {
			lost = append(lost, cmp.Or(node.Name, node.ID))
		}
	}
	a := &g.audit
	target, cause := g.ledger.Target()
	from := target
	if a.read && target != a.target && (cause == "" || cause == a.undone) {
		from, a.undone = a.target, a.cause
	}
	a.target, a.cause, a.read = target, cmp.Or(cause, a.cause), true
	if from == target && len(lost) == 0 {
		return
	}
	attrs := []any{"from", from, "to", target}
	if len(lost) > 0 {
		attrs = append(attrs, "nodes", lost)
	}
	g.c.afterUnlock(func() { g.log().Info("change at the cloud that no known writer made", attrs...) })
}
