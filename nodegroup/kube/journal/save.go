package journal

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/envelope"
)

const (
	// saveTimeout ends the retries for callers that have no deadline.
	saveTimeout = 30 * time.Second
	// A retry waits up to pauseStep longer than the one before it, and at most maxPause.
	pauseStep = 5 * time.Millisecond
	maxPause  = 200 * time.Millisecond
)

// save is a call of Save.
type save struct {
	entry envelope.Envelope
	// replaces is the version that the stored entry must have.
	replaces string
	err      error
}

// saveAll patches the ConfigMap on condition that none of it has changed. If some of
// it has, that is a conflict only for the calls whose own entries did.
func (j *Journal) saveAll(ctx context.Context, calls []*save) {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	current, fresh := j.latest.Load(), false
	var err error
	for attempt := 0; ; attempt++ {
		if current == nil {
			if current, err = j.get(ctx); err != nil {
				break
			}
			fresh = true
		}
		next := j.withSaves(current.data, calls)
		// Only a ConfigMap that was read after the calls began can refuse one.
		if fresh || !slices.ContainsFunc(calls, func(call *save) bool { return call.err != nil }) {
			if err = j.write(ctx, current, next); err == nil {
				return
			}
			if !apierrors.IsConflict(err) && (!apierrors.IsNotFound(err) || !current.exists()) {
				err = j.api.Failure(theConfigMap, err)
				break
			}
		}
		current = nil
		select {
		case <-ctx.Done(): // The next request reports it.
		case <-time.After(rand.N(min(time.Duration(attempt)*pauseStep, maxPause) + 1)): //nolint:gosec // It only spreads out retries.
		}
	}
	for _, call := range calls {
		call.err = err
	}
}

// withSaves returns the entries as they are after the calls, and sets the error of
// each call that it leaves out.
func (j *Journal) withSaves(data entries, calls []*save) entries {
	now := time.Now()
	for _, call := range calls {
		stored, err := j.entry(data, call.entry.Key)
		switch call.err = err; {
		case err != nil:
		case stored.Version == call.entry.Version:
			// An earlier attempt was applied, though its reply did not say so.
		case stored.Version != call.replaces:
			call.err = nodegroup.ErrConflict
		default:
			if next, fits := data.with(call.entry, now); fits {
				data = next
			} else {
				call.err = nodegroup.Errorf(nodegroup.ErrUnavailable, "%s is full of entries that are in use, and has no room for %q", theConfigMap, call.entry.Key)
			}
		}
	}
	return data
}

// write stores next if the ConfigMap is still as it was read.
func (j *Journal) write(ctx context.Context, read *configMap, next entries) (err error) {
	if maps.Equal(read.data, next) {
		return nil
	}
	if !read.exists() {
		if read, err = j.api.create(ctx); err != nil {
			return err
		}
		if len(read.data) > 0 {
			return errCreatedByAnother
		}
	}
	written, err := j.api.patch(ctx, read, next.withoutExpired(read.data, time.Now()))
	if err == nil {
		j.latest.Store(written)
	}
	return err
}
