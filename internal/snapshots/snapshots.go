// Package snapshots lets code that is written against [nodegroup.Snapshot] take any
// [nodegroup.NodeGroupClient], also one that has only the eight methods.
package snapshots

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// pollEvery is how often a client is read that does not keep its own snapshot fresh.
	pollEvery = 5 * time.Second
	// ListTimeout bounds a list that no caller waits for.
	ListTimeout = 2 * time.Minute
)

// Client is a client that hands out snapshots.
type Client interface {
	nodegroup.NodeGroupClient
	nodegroup.Snapshotter
}

// Of returns the client itself if it has snapshots of its own, and otherwise a wrapper that
// makes them. That wrapper's snapshot shows a write at once only if it went through the wrapper.
func Of(client nodegroup.NodeGroupClient) Client {
	if own, ok := client.(Client); ok && !embedsSnapshotter(client) {
		return own
	}
	return newRecorder(client)
}

// embedsSnapshotter reports whether the client may have its Snapshot method only from a
// client that it embeds. That method would go round the client's own Groups or Nodes, and
// could so offer the autoscaler a group that they hide.
func embedsSnapshotter(client nodegroup.NodeGroupClient) bool {
	outer := reflect.TypeOf(client)
	if outer.Kind() == reflect.Pointer {
		outer = outer.Elem()
	}
	if outer.Kind() != reflect.Struct {
		return false
	}
	snapshotter := reflect.TypeFor[nodegroup.Snapshotter]()
	for field := range outer.Fields() {
		if field.Anonymous && (field.Type.Implements(snapshotter) || reflect.PointerTo(field.Type).Implements(snapshotter)) {
			return true
		}
	}
	return false
}

type runner interface{ Run(context.Context) }

// Run keeps the client's snapshot fresh until ctx ends, with its Run method if it has one.
func Run(ctx context.Context, client Client) {
	if own, ok := client.(runner); ok {
		own.Run(ctx)
	} else {
		poll(ctx, client)
	}
}

func poll(ctx context.Context, client Client) {
	for ctx.Err() == nil {
		// A read asks the cloud only if that is due. A failure shows in the snapshot.
		_, _ = client.Groups(ctx)
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
		}
	}
}

// NoWait is a context that has ended, so that a client answers from what it knows.
var NoWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// WouldWait reports whether a call with [NoWait] failed only because it could not wait.
func WouldWait(err error) bool { return errors.Is(err, context.Canceled) }

// Unreadable returns the group as it is shown while err keeps it from being read.
func Unreadable(group nodegroup.Group, err error) nodegroup.Group {
	group.Err = err
	group.CannotGrow = cmp.Or(group.CannotGrow, err.Error())
	group.CannotShrink = cmp.Or(group.CannotShrink, err.Error())
	return group
}

// Compare is the order of the groups in a snapshot.
func Compare(a, b *nodegroup.GroupSnapshot) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
}
