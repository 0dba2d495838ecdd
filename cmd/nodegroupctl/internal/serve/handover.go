package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file decides when a cloud's new client may take over. An autoscaler that sees a group
// vanish or a target dip, even for one loop, forgets its scale-up and buys the nodes again.

const (
	// lastLook is how long the old client gets to catch up. Its key may no longer work.
	lastLook = 5 * time.Second
	// writeMemory is longer than a client counts a write that the cloud does not show.
	writeMemory = 5 * time.Minute
)

// errNotYet means that a handover has to wait, and that nothing is wrong.
var errNotYet = errors.New("the old client is busy")

// handOver tries once to put a new client for these entries in force.
func (r *reloader) handOver(ctx context.Context, e entries) error {
	if r.clients.runs.Load() == 0 {
		return errNotYet
	}
	check := func(*unit) error { return nil }
	old := r.clients.current.Load().unit(e.key())
	if old != nil {
		begun, ended := r.clients.writes(old)
		if !ended {
			return errNotYet
		}
		known := old.client.Snapshot()
		check = func(next *unit) error {
			if old.begun != begun {
				// The new client's list may be older than that write.
				return errNotYet
			}
			return checkContinuity(known, old.client.Snapshot(), next.client.Snapshot())
		}
	}
	next, err := r.connect(e)
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, snapshots.ListTimeout)
	defer cancel()
	if err := next.client.Refresh(listing); err != nil {
		return err
	}
	if old != nil {
		// The old client logs what others have changed, which to the new one is history.
		looking, cancel := context.WithTimeout(ctx, lastLook)
		defer cancel()
		_ = old.client.Refresh(looking)
	}
	return r.clients.replace(old, next, func() error { return errors.Join(ctx.Err(), check(next)) })
}

// checkContinuity compares the new client's groups with the old one's. known is what the old one
// had when the new one was made. A group of those that the new list lacks has been taken out of
// the configuration.
func checkContinuity(known, old, next *nodegroup.Snapshot) error {
	for _, was := range old.Groups {
		switch is := groupIn(next, was.ID); {
		case is == nil && groupIn(known, was.ID) == nil:
			return errNotYet
		case is == nil || was.Observed.IsZero():
		case is.Err != nil:
			return is.Err
		case is.TargetSize < was.TargetSize && time.Since(was.Observed) < writeMemory:
			return fmt.Errorf("the target of group %s would fall from %d to %d, as if a recent write were lost", was.Name, was.TargetSize, is.TargetSize)
		case was.Autoscaled && was.CannotGrow == "" && is.CannotGrow != "":
			// That is a mistake in the settings, such as bounds under a misspelt name.
			return fmt.Errorf("group %s could no longer grow: %s", was.Name, is.CannotGrow)
		}
	}
	return nil
}

// retire takes a unit out of force. Its writes finish all the same.
func (r *reloader) retire(ctx context.Context, old *unit) error {
	return r.clients.replace(old, nil, func() error {
		if len(r.clients.current.Load().units) == 1 {
			// The cloud that takes its place has not answered yet.
			return errNotYet
		}
		return ctx.Err()
	})
}
