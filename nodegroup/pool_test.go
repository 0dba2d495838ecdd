package nodegroup_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// pool is a cloud with one group "g" and an absolute size. Machines run at once, unless empty is set.
type pool struct {
	mu       sync.Mutex
	traits   nodegroup.Traits
	target   int
	next     int
	machines []string
	lost     []string
	empty    bool
	reads    int
	sets     []int
	onSet    func(ctx context.Context, size int) error
	onRemove func(ctx context.Context, ids []string) error
	onList   func([]nodegroup.Reading) ([]nodegroup.Reading, error)
}

type poolHandle struct {
	*pool
	read int
}

func newPool(n int) *pool {
	p := &pool{traits: nodegroup.Traits{Cloud: "p", Lag: 10 * time.Second}}
	p.set(n)
	return p
}

func (p *pool) set(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = n
	for len(p.machines) > n {
		p.lost, p.machines = append(p.lost, p.machines[0]), p.machines[1:]
	}
	for len(p.machines) < n && !p.empty {
		p.next++
		p.machines = append(p.machines, fmt.Sprint("m", p.next))
	}
}

func (p *pool) Traits() nodegroup.Traits { return p.traits }

func (p *pool) now() nodegroup.Reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reads++
	r := nodegroup.Reading{Group: nodegroup.Group{ID: "g", Name: "g", MaxSize: 50000, TargetSize: p.target}, Handle: poolHandle{p, p.target}}
	for _, id := range p.machines {
		r.Machines = append(r.Machines, machine(id, nodegroup.StateRunning))
	}
	return r
}

func (p *pool) List(context.Context, nodegroup.Hints) ([]nodegroup.Reading, error) {
	if p.onList != nil {
		return p.onList([]nodegroup.Reading{p.now()})
	}
	return []nodegroup.Reading{p.now()}, nil
}

func (h poolHandle) Read(context.Context) (nodegroup.Reading, error) { return h.now(), nil }

func (h poolHandle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	h.sets = append(h.sets, h.read+n)
	if h.onSet != nil {
		if err := h.onSet(ctx, h.read+n); err != nil {
			return nodegroup.Receipt{}, err
		}
	}
	h.set(h.read + n)
	return nodegroup.Receipt{}, nil
}

func (h poolHandle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return h.Grow(ctx, -n)
}

func (h poolHandle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	if h.onRemove != nil {
		if err := h.onRemove(ctx, ids); err != nil {
			return nodegroup.Receipt{}, err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.machines = slices.DeleteFunc(slices.Clone(h.machines), func(id string) bool { return slices.Contains(ids, id) })
	h.target -= len(ids)
	return nodegroup.Receipt{}, nil
}

func (h poolHandle) Template(context.Context) (nodegroup.Template, error) {
	return nodegroup.Template{}, nil
}

func (p *pool) client(t *testing.T, opts ...nodegroup.Option) *nodegroup.Client {
	c, err := nodegroup.New(func(transport.Config) (nodegroup.Driver, error) { return p, nil }, opts...)
	require.NoError(t, err)
	return c
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func refs(ids ...string) (r []nodegroup.NodeRef) {
	for _, id := range ids {
		r = append(r, nodegroup.NodeRef{ID: id})
	}
	return r
}

// failingJournal counts saves, and fails them while fail is set.
type failingJournal struct {
	nodegroup.Journal
	fail  atomic.Pointer[error]
	saves atomic.Int64
}

func (f *failingJournal) Save(ctx context.Context, k string, d []byte, v string) (string, error) {
	f.saves.Add(1)
	if err := f.fail.Load(); err != nil {
		return "", *err
	}
	return f.Journal.Save(ctx, k, d, v)
}

var once = nodegroup.WithRetry(transport.Policy{Attempts: 1})
