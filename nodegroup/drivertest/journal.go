package drivertest

import (
	"context"
	"errors"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// journalRisk is the chance that a call of the journal fails, in each of the ways that it can.
const journalRisk = 0.01

var errJournal = errors.New("the journal does not answer")

// journalLink is a process's way to the shared journal.
type journalLink struct{ *process }

func (j journalLink) Load(ctx context.Context, key string) (data []byte, version string, _ error) {
	err := j.call(ctx, "load "+key, false, func() (err error) {
		data, version, err = j.m.journal.Load(ctx, key)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return data, version, nil
}

func (j journalLink) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	// A save that lands late sets this after the call has returned.
	var saved string
	err := j.call(ctx, "save "+key, true, func() (err error) {
		if saved, err = j.m.journal.Save(ctx, key, data, version); err == nil {
			j.m.history.addWith(lastWrite(data), "    %s saves %s", j.name, key)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return saved, nil
}

// lastWrite describes the newest write of an entry.
func lastWrite(data []byte) string {
	entry, err := ledger.Decode(data)
	if err != nil || len(entry.Writes) == 0 {
		return ""
	}
	return entry.Writes[len(entry.Writes)-1].String()
}

// call makes one call of the journal. Once begun it takes effect, however long a freeze is.
func (j journalLink) call(ctx context.Context, name string, writes bool, apply func() error) error {
	m := j.m
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := j.step(ctx, name); err != nil {
		return err
	}
	if j.strike("before "+name, writes, maxFreeze) > 0 || j.ctx.Err() != nil {
		if err := j.step(context.Background(), name); err != nil {
			return err
		}
	}
	switch {
	case m.chance(journalRisk / 2):
		m.history.add("%s fails to %s", j.name, name)
		return errJournal
	case writes && m.chance(journalRisk):
		late := upTo(m.rng, oneOf(m.rng, modelLatency, 10*time.Second))
		m.history.add("%s fails to %s, which lands %s later", j.name, name, late)
		time.AfterFunc(late, func() { _ = apply() }) // Nobody hears the result.
		return errJournal
	}

	result := apply()
	if writes && m.chance(2*journalRisk) {
		m.history.add("%s loses the reply to %s", j.name, name)
		result = errJournal
	}
	if j.strike("after "+name, writes, maxFreeze) > 0 || j.ctx.Err() != nil {
		if err := j.step(ctx, name); err != nil {
			return err
		}
	}
	return result
}
