package multi

import (
	"context"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// grace is how long a cloud may keep the others waiting once one has answered.
	grace = 2 * time.Second
	// rest is how long a cloud that failed is left alone.
	rest = 5 * time.Second
)

// member is a [Member], and the list that callers share.
type member struct {
	client snapshots.Client
	// given is the client as the user gave it, with its optional methods.
	given  nodegroup.NodeGroupClient
	prefix prefix
	// scope begins the names of all its groups: the prefix, and the client's own.
	scope string

	mu   sync.Mutex
	last *list
}

func newMember(m Member) *member {
	scope := m.Prefix
	if client, ok := m.Client.(interface{ Prefix() string }); ok {
		scope += client.Prefix()
	}
	return &member{client: snapshots.Of(m.Client), given: m.Client, prefix: prefix(m.Prefix), scope: scope}
}

// list is one call of a member's Groups, which brings its snapshot up to date if that is due.
type list struct {
	began time.Time
	// done is closed once err and ended are set.
	done  chan struct{}
	err   error
	ended time.Time
}

func (l *list) running() bool {
	select {
	case <-l.done:
		return false
	default:
		return true
	}
}

// list starts a list, or returns the one that is under way or has just failed. It runs
// in the background, so that a slow cloud can finish after the others went on.
func (m *member) list(ctx context.Context) *list {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.last; l != nil && (l.running() || time.Since(l.ended) < rest && m.client.Snapshot().Err != nil) {
		return l
	}
	l := &list{began: time.Now(), done: make(chan struct{})}
	m.last = l
	go func() {
		defer close(l.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), snapshots.ListTimeout)
		defer cancel()
		_, err := m.client.Groups(ctx)
		l.err, l.ended = m.prefix.err(err), time.Now()
	}()
	return l
}

// listAll lists every member, and returns why each has not answered, or nil. It waits
// for all of them, but once one has answered, for no list that is older than the grace.
func (c *Client) listAll(ctx context.Context) []error {
	answered, signal := context.WithCancel(ctx)
	defer signal()
	return c.each(func(_ int, m *member) error {
		l := m.list(ctx)
		select {
		case <-l.done:
		case <-answered.Done():
			select {
			case <-l.done:
			case <-time.After(time.Until(l.began.Add(grace))):
			case <-ctx.Done():
			}
		}
		if l.running() {
			return &nodegroup.Error{Kind: nodegroup.ErrUnavailable, Message: "a cloud is slow to answer", Err: ctx.Err()}
		}
		if l.err == nil {
			signal()
		}
		return l.err
	})
}
