package snapshots

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// patience is how long the client gets for a read that the caller did not ask to wait for.
const patience = time.Second

// recorder makes snapshots from the answers of a client that has none. Groups and
// Refresh read every group, and a write reads its own.
type recorder struct {
	nodegroup.NodeGroupClient

	// clock numbers the reads as they begin, so that a slow one cannot undo a later one.
	clock    atomic.Uint64
	snapshot atomic.Pointer[nodegroup.Snapshot]
	// wasted is the time that lookups have waited in vain since the last list.
	wasted atomic.Int64
	// rereading is held for the read after a write, which concurrent writes share.
	rereading chan struct{}

	// mu guards what follows, and is held to replace the snapshot.
	mu     sync.Mutex
	groups map[string]record
	// listed is the number of the last list.
	listed uint64
}

// record is a group as the read with that number found it.
type record struct {
	group *nodegroup.GroupSnapshot
	read  uint64
}

func newRecorder(client nodegroup.NodeGroupClient) *recorder {
	r := &recorder{NodeGroupClient: client, rereading: make(chan struct{}, 1), groups: map[string]record{}}
	r.snapshot.Store(&nodegroup.Snapshot{})
	return r
}

func (r *recorder) Snapshot() *nodegroup.Snapshot { return r.snapshot.Load() }

func (r *recorder) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if own, ok := r.NodeGroupClient.(runner); ok {
		running.Go(func() { own.Run(ctx) })
	}
	poll(ctx, r)
}

func (r *recorder) Refresh(ctx context.Context) error {
	// A failure is not recorded, because it may be of one cloud among several.
	if err := r.NodeGroupClient.Refresh(ctx); err != nil {
		return err
	}
	_, err := r.Groups(ctx)
	return err
}

func (r *recorder) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	read, began := r.clock.Add(1), time.Now()
	listing, cancel := context.WithTimeout(ctx, ListTimeout)
	defer cancel()
	groups, err := r.NodeGroupClient.Groups(listing)
	if err != nil {
		r.fail(ctx, read, err)
		return nil, err
	}
	nodes, errs := make([][]nodegroup.Node, len(groups)), make([]error, len(groups))
	for i, group := range groups {
		if nodes[i], errs[i] = r.Nodes(listing, group.ID); errs[i] != nil && ctx.Err() != nil {
			return nil, errs[i]
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if read < r.listed {
		return groups, nil
	}
	for i, group := range groups {
		if errs[i] == nil {
			r.keep(read, group, nodes[i], began)
		} else if !errors.Is(errs[i], nodegroup.ErrNotFound) {
			r.keepUnreadable(read, group, errs[i])
		}
	}
	for id, kept := range r.groups {
		if kept.read < read {
			delete(r.groups, id)
		}
	}
	r.listed = read
	r.wasted.Store(0)
	r.publish(began, nil)
	return groups, nil
}

// fail records a failed list, unless it failed because its caller gave up.
func (r *recorder) fail(ctx context.Context, read uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil || read < r.listed {
		return
	}
	for _, kept := range r.groups {
		r.keepUnreadable(read, kept.group.Group, err)
	}
	r.listed = read
	r.publish(r.Snapshot().Observed, err)
}

// keep stores a group that was read, unless a later read came first. r.mu is held.
func (r *recorder) keep(read uint64, group nodegroup.Group, nodes []nodegroup.Node, began time.Time) {
	if group.Observed.IsZero() && group.Err == nil {
		group.Observed = began
	}
	r.store(read, group, nodes)
}

// keepUnreadable leaves a group as it was last read, if it ever was. r.mu is held.
func (r *recorder) keepUnreadable(read uint64, group nodegroup.Group, err error) {
	var nodes []nodegroup.Node
	group.Observed = time.Time{}
	if last := r.groups[group.ID].group; last != nil {
		group, nodes = last.Group, last.Nodes
	}
	r.store(read, Unreadable(group, err), nodes)
}

func (r *recorder) store(read uint64, group nodegroup.Group, nodes []nodegroup.Node) {
	last := r.groups[group.ID]
	if last.read > read {
		return
	}
	group.Aliases = slices.Clone(group.Aliases)
	next := &nodegroup.GroupSnapshot{Group: group, Nodes: nodes}
	if reflect.DeepEqual(last.group, next) {
		next = last.group
	}
	r.groups[group.ID] = record{next, read}
}

// publish replaces the snapshot. r.mu is held.
func (r *recorder) publish(observed time.Time, err error) {
	next := &nodegroup.Snapshot{Observed: observed, Err: err}
	for _, kept := range r.groups {
		next.Groups = append(next.Groups, kept.group)
	}
	slices.SortFunc(next.Groups, Compare)
	r.snapshot.Store(next)
}

func (r *recorder) Resize(ctx context.Context, group string, change nodegroup.Change, opts ...nodegroup.WriteOption) (nodegroup.Resized, error) {
	defer r.reread(ctx, group)
	return r.NodeGroupClient.Resize(ctx, group, change, opts...)
}

func (r *recorder) DeleteNodes(ctx context.Context, group string, nodes []nodegroup.NodeRef, opts ...nodegroup.WriteOption) ([]nodegroup.Deletion, error) {
	defer r.reread(ctx, group)
	return r.NodeGroupClient.DeleteNodes(ctx, group, nodes, opts...)
}

// reread makes a write show in the snapshot, also one that used up its caller's time.
// If the group cannot be read, the write shows after the next list.
func (r *recorder) reread(ctx context.Context, name string) {
	written := r.clock.Add(1)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	select {
	case r.rereading <- struct{}{}:
		defer func() { <-r.rereading }()
	case <-ctx.Done():
		return
	}
	r.mu.Lock()
	last := r.groups[name]
	r.mu.Unlock()
	if last.read > written && last.group.Err == nil {
		return
	}

	read, began := r.clock.Add(1), time.Now()
	group, err := r.Group(ctx, name)
	if err != nil {
		return
	}
	nodes, err := r.Nodes(ctx, group.ID)
	if err != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keep(read, group, nodes, began)
	r.publish(r.Snapshot().Observed, r.Snapshot().Err)
}

// Locate gives the client some time even if ctx has ended, because it may refuse such a
// context outright. It may also wait for a list at each unknown node, so the lookups
// that find nothing share one allowance from each list to the next, and in an outage none.
func (r *recorder) Locate(ctx context.Context, ref nodegroup.NodeRef) (nodegroup.Node, error) {
	outage := r.Snapshot().Err
	if allowance := patience - time.Duration(r.wasted.Load()); ctx.Err() != nil && allowance > 0 && outage == nil {
		began := time.Now()
		allowed, cancel := context.WithTimeout(context.WithoutCancel(ctx), allowance)
		defer cancel()
		node, err := r.NodeGroupClient.Locate(allowed, ref)
		if err != nil {
			r.wasted.Add(int64(time.Since(began)))
		}
		if err == nil || allowed.Err() == nil {
			return node, err
		}
	}
	node, err := r.NodeGroupClient.Locate(ctx, ref)
	if WouldWait(err) && outage != nil {
		err = outage
	}
	return node, err
}
