package serve

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodegroupkit/nodegroupkit/internal/requester"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/metrics"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

// lineup is the units in force, as one client. It never changes.
type lineup struct {
	units  []*unit
	client cloudClient
	// groups collects their metrics. A new one asks for the prices anew.
	groups prometheus.Collector
	// replaced is closed when another lineup is in force.
	replaced chan struct{}
}

func newLineup(units []*unit) (*lineup, error) {
	members := make([]multi.Member, len(units))
	for i, u := range units {
		members[i].Client = u.client
	}
	joined, err := multi.New(members...)
	if err != nil {
		return nil, err
	}
	l := &lineup{units: units, client: joined, replaced: make(chan struct{})}
	if len(units) == 1 {
		l.client = units[0].client
	}
	l.groups = metrics.Groups(l.client)
	return l, nil
}

// unit returns the one with that key, or nil.
func (l *lineup) unit(key cloudKey) *unit {
	for _, u := range l.units {
		if u.key() == key {
			return u
		}
	}
	return nil
}

// switcher is the adapter's one client, whose units a reload replaces. It embeds no client,
// or the adapter would not use its snapshot.
type switcher struct {
	current atomic.Pointer[lineup]
	// runs counts the calls of Run. While there is none, nothing may be sent for a reload.
	runs atomic.Int32

	// mu is held to replace the lineup, and to begin a list or a write.
	mu sync.Mutex
	// used says that the autoscaler has asked for the groups, and so may know some.
	used bool
}

var _ cloudClient = (*switcher)(nil)

func newSwitcher(units []*unit) (*switcher, error) {
	first, err := newLineup(units)
	if err != nil {
		return nil, err
	}
	s := &switcher{}
	s.install(first)
	return s, nil
}

// install puts the lineup in force. s.mu is held.
func (s *switcher) install(next *lineup) {
	for _, u := range next.units {
		u.inForce.Store(true)
	}
	if last := s.current.Swap(next); last != nil {
		close(last.replaced)
	}
}

// replaceIfUnused replaces all units at once, if there is nothing yet that could be lost.
func (s *switcher) replaceIfUnused(units []*unit) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	next, err := newLineup(units)
	if s.used || err != nil {
		return false
	}
	s.install(next)
	return true
}

// replace puts next in the place of old, unless check objects. Either may be nil. No write
// begins between the check and the change.
func (s *switcher) replace(old, next *unit, check func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := check(); err != nil {
		return err
	}
	current := s.current.Load()
	units := slices.DeleteFunc(slices.Clone(current.units), func(u *unit) bool { return u == old })
	if next != nil {
		units = append(units, next)
	}
	l, err := newLineup(units)
	if err != nil {
		return err
	}
	// Groups with one ID would both be left out.
	owners := map[string]*unit{}
	for _, u := range units {
		for _, group := range u.client.Snapshot().Groups {
			if owners[group.ID] != nil && groupIn(current.client.Snapshot(), group.ID) != nil {
				return fmt.Errorf("groups of several clouds have the ID %q: give one of the clouds a prefix", group.ID)
			}
			owners[group.ID] = u
		}
	}
	s.install(l)
	return nil
}

// writes returns how many writes the unit has begun, and whether all have ended.
func (s *switcher) writes(u *unit) (begun int, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return u.begun, u.begun == u.ended
}

// beginWrite returns the client for a write, whose unit stays in force until end is called.
func (s *switcher) beginWrite(ctx context.Context, group string) (_ context.Context, _ cloudClient, end func()) {
	if requester.Of(ctx) == "" {
		ctx = requester.With(ctx, "the autoscaler, which has given up these slots")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.current.Load()
	units := current.units
	if at := slices.IndexFunc(units, func(u *unit) bool { return groupIn(u.client.Snapshot(), group) != nil }); at >= 0 {
		units = units[at : at+1]
	}
	for _, u := range units {
		u.begun++
	}
	return ctx, current.client, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, u := range units {
			u.ended++
		}
	}
}

func (s *switcher) now() cloudClient { return s.current.Load().client }

func (s *switcher) use() cloudClient {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = true
	return s.now()
}

// Run runs each unit for as long as it is in force.
func (s *switcher) Run(ctx context.Context) {
	s.use()
	s.runs.Add(1)
	defer s.runs.Add(-1)
	var all sync.WaitGroup
	defer all.Wait()
	running := map[*unit]context.CancelFunc{}
	for ctx.Err() == nil {
		current := s.current.Load()
		for _, u := range current.units {
			if running[u] == nil {
				ctx, stop := context.WithCancel(ctx) //nolint:gosec // It is stopped below, or ends with its parent.
				running[u] = stop
				all.Go(func() { u.client.Run(ctx) })
			}
		}
		for u, stop := range running {
			if !slices.Contains(current.units, u) {
				stop()
				delete(running, u)
			}
		}
		select {
		case <-current.replaced:
		case <-ctx.Done():
		}
	}
}

func (s *switcher) Resize(ctx context.Context, group string, change nodegroup.Change, opts ...nodegroup.WriteOption) (nodegroup.Resized, error) {
	ctx, client, end := s.beginWrite(ctx, group)
	defer end()
	return client.Resize(ctx, group, change, opts...)
}

func (s *switcher) DeleteNodes(ctx context.Context, group string, nodes []nodegroup.NodeRef, opts ...nodegroup.WriteOption) ([]nodegroup.Deletion, error) {
	ctx, client, end := s.beginWrite(ctx, group)
	defer end()
	return client.DeleteNodes(ctx, group, nodes, opts...)
}

func (s *switcher) Refresh(ctx context.Context) error { return s.use().Refresh(ctx) }

func (s *switcher) Groups(ctx context.Context) ([]nodegroup.Group, error) { return s.use().Groups(ctx) }

func (s *switcher) Snapshot() *nodegroup.Snapshot { return s.now().Snapshot() }

func (s *switcher) RefreshGroup(ctx context.Context, group string) error {
	return s.now().RefreshGroup(ctx, group)
}

func (s *switcher) Group(ctx context.Context, group string) (nodegroup.Group, error) {
	return s.now().Group(ctx, group)
}

func (s *switcher) Nodes(ctx context.Context, group string) ([]nodegroup.Node, error) {
	return s.now().Nodes(ctx, group)
}

func (s *switcher) Locate(ctx context.Context, ref nodegroup.NodeRef) (nodegroup.Node, error) {
	return s.now().Locate(ctx, ref)
}

func (s *switcher) Template(ctx context.Context, group string) (nodegroup.Template, error) {
	return s.now().Template(ctx, group)
}

func (s *switcher) Price(ctx context.Context, group string) (nodegroup.Price, error) {
	return s.now().Price(ctx, group)
}

func (s *switcher) Quotes(ctx context.Context, group string) ([]nodegroup.Quote, error) {
	return s.now().Quotes(ctx, group)
}
