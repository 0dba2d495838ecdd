package multi

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// grace is how long a cloud may keep the others waiting once one has answered.
	grace = 2 * time.Second
	// rest is how long a cloud that failed is left alone.
	rest = 5 * time.Second
	// listTimeout bounds a list that its callers no longer wait for.
	listTimeout = 2 * time.Minute
)

// member is a Member with what was last seen of it.
type member struct {
	Member

	mu sync.Mutex
	// groups are the last good list, with the prefix, and names finds them.
	groups []nodegroup.Group
	names  map[string][]int
	// err is the failure of the last list, which ended at ended.
	err   error
	ended time.Time
	// listing is closed when the list under way, begun at began, ends.
	listing chan struct{}
	began   time.Time
}

func (m *member) exportGroup(g nodegroup.Group) nodegroup.Group {
	g.ID, g.Name, g.Aliases = m.Prefix+g.ID, m.Prefix+g.Name, slices.Clone(g.Aliases)
	for i, alias := range g.Aliases {
		g.Aliases[i] = m.Prefix + alias
	}
	return g
}

// begin starts a list of the member's groups, or joins the one under way. It is
// not the caller's own, so that a slow cloud can finish after the others went on.
func (m *member) begin(ctx context.Context, force bool) (done <-chan struct{}, began time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listing != nil {
		return m.listing, m.began
	}
	listing := make(chan struct{})
	if !force && m.err != nil && time.Since(m.ended) < rest {
		close(listing)
		return listing, m.began
	}
	m.listing, m.began = listing, time.Now()
	go func() {
		defer close(listing)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout)
		defer cancel()
		m.keep(m.Client.Groups(ctx))
	}()
	return listing, m.began
}

func (m *member) list(ctx context.Context, force bool) {
	done, _ := m.begin(ctx, force)
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (m *member) keep(groups []nodegroup.Group, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listing, m.err, m.ended = nil, err, time.Now(); err != nil {
		return
	}
	m.groups, m.names = groups, make(map[string][]int, 2*len(groups))
	for i := range groups {
		groups[i] = m.exportGroup(groups[i])
		for _, name := range append([]string{groups[i].ID, groups[i].Name}, groups[i].Aliases...) {
			if !slices.Contains(m.names[name], i) {
				m.names[name] = append(m.names[name], i)
			}
		}
	}
}

func (m *member) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err, m.ended = err, time.Now()
}

// trouble says why the member's last list may not be the truth. m.mu is held.
func (m *member) trouble() error {
	if m.err == nil && m.listing != nil && (m.names == nil || time.Since(m.began) >= grace) {
		return nodegroup.Errorf(nodegroup.ErrUnavailable, "a cloud is slow to answer")
	}
	return m.err
}

// lastSeen returns the caller's own copy of the groups, and any trouble.
func (m *member) lastSeen() ([]nodegroup.Group, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	groups, err := slices.Clone(m.groups), m.trouble()
	for i := range groups {
		g := &groups[i]
		if g.Aliases = slices.Clone(g.Aliases); err != nil {
			g.CannotGrow, g.CannotShrink = cmp.Or(g.CannotGrow, err.Error()), cmp.Or(g.CannotShrink, err.Error())
		}
	}
	return groups, err
}

// ids returns the IDs of the groups that answered to name at the last good list,
// and whether there has been one.
func (m *member) ids(name string) (ids []string, listed bool, trouble error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, i := range m.names[name] {
		ids = append(ids, m.groups[i].ID)
	}
	return ids, m.names != nil, m.trouble()
}

func (m *member) down() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.trouble()
}
