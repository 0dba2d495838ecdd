package drivertest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
)

// This file is the model's part for orders. One writer acquires an all-or-nothing need, the
// next replaces a node, and the third is a rival that grows the same groups.

const (
	acquirer, replacer, rival = 0, 1, 2

	// The need is met from these groups, and the node is replaced in a third.
	firstChoice, secondChoice, replacedIn = work, empty, other
	// reruns is how often a call is repeated while there are faults.
	reruns = 3
)

var boughtFrom = []string{firstChoice, secondChoice, replacedIn}

type buyers struct {
	*model
	need capacity.Need
	old  nodegroup.Node
	// before holds each group as it began, and short whether its stock is limited.
	before map[string]sim.Group
	short  map[string]bool

	mu sync.Mutex
	// drained holds the IDs of the booted nodes that were taken back, and rivals those of
	// the nodes that the rival was told are its own.
	drained, rivals []string
	// grown is the rival's acknowledged growth in each group, and doubtful the rest of it.
	grown, doubtful map[string]int
}

func playBuyers(t *testing.T, h Harness, seed uint64) {
	t.Helper()
	h.within(t, func(t *testing.T) {
		b := &buyers{
			model:  newModel(t, h, seed, 3, boughtFrom),
			before: map[string]sim.Group{}, short: map[string]bool{}, grown: map[string]int{}, doubtful: map[string]int{},
		}
		defer b.stop()
		defer b.tellIfFailed(seed)
		b.use(replacer)
		b.old = b.nodes(replacedIn)[0]
		b.need = capacity.Need{
			Key: "job", Nodes: 1 + b.rng.IntN(4), Groups: []string{firstChoice, secondChoice}, Spot: true,
			OneGroup: b.rng.IntN(3) == 0, AllOrNothing: true,
		}
		b.history.add("the need is for %d, in one group: %t", b.need.Nodes, b.need.OneGroup)
		for _, group := range boughtFrom {
			b.before[group] = b.cloud.Truth(group)
			if b.short[group] = b.rng.IntN(4) > 0; b.short[group] {
				b.limitStock(group)
			}
		}
		b.strikeDuring(3, b.buy)
		b.rest()
		b.judgeBuyers()
	})
}

// buy plays one writer while there are faults.
func (b *buyers) buy(writer int, rng *rand.Rand) {
	for range reruns {
		time.Sleep(b.delay(rng) / 8)
		c := b.callerOf(writer, fmt.Sprint("buyer ", writer), seeded(rng.Uint64(), 0))
		c.group = oneOf(rng, boughtFrom...)
		result := make(chan error, 1)
		b.runners.Go(func() { result <- b.callOnce(writer, c) })
		select {
		case err := <-result:
			if writer != rival && err == nil {
				return
			}
		case <-c.ctx.Done():
			// The successor begins at once, while the call of the dead process unwinds.
		}
	}
}

func (b *buyers) callOnce(writer int, c caller) (err error) {
	ctx, cancel := c.patience()
	defer cancel()
	switch writer {
	case acquirer:
		_, err = b.acquire(ctx, c.process)
	case replacer:
		_, err = b.replace(ctx, c.process)
	case rival:
		b.growBeside(ctx, c)
	}
	return err
}

func (b *buyers) acquire(ctx context.Context, p *process) (capacity.Acquired, error) {
	drain := func(_ context.Context, node nodegroup.Node) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.drained = append(b.drained, node.ID)
		b.allow(node)
		return nil
	}
	got, err := capacity.Acquire(ctx, p.client, b.need, capacity.WithDrain(drain), capacity.WithProgress(func(a capacity.Attempt) {
		b.history.add("%s has tried %d of %s, and ordered %d: %v", p.name, a.Nodes, a.Group, a.Ordered, a.Err)
	}))
	b.history.add("%s has acquired %d, and kept %d: %v", p.name, len(got.Nodes), len(got.Kept), b.noted(err))
	if err == nil {
		assert.Len(b.t, got.Nodes, b.need.Nodes)
	}
	return got, err
}

func (b *buyers) replace(ctx context.Context, p *process) (nodegroup.Node, error) {
	fresh, err := nodegroup.Replace(ctx, p.client, replacedIn, b.old.Ref(), func(_ context.Context, old, fresh nodegroup.Node) error {
		machine, live := b.machine(replacedIn, fresh)
		assert.True(b.t, live && machine.Ran, "the old node is drained before the new one runs")
		assert.Equal(b.t, b.old.ID, old.ID)
		b.allow(old)
		return nil
	})
	b.history.add("%s has replaced with %q: %v", p.name, fresh.Name, b.noted(err))
	return fresh, err
}

func (b *buyers) growBeside(ctx context.Context, c caller) {
	n := 1 + c.rng.IntN(2)
	resized, err := c.client.Resize(context.WithValue(ctx, givesUpNothing{}, true), c.group, nodegroup.By(n))
	c.report(ctx, fmt.Sprintf("by %d went from %d to %d", n, resized.From, resized.To), err)
	nodes, _ := nodegroup.WaitOrder(ctx, c.client, resized.Order) // Those that run count, whatever became of the rest.

	b.mu.Lock()
	defer b.mu.Unlock()
	b.grown[c.group] += resized.To - resized.From
	if errors.Is(err, nodegroup.ErrOutcomeUnknown) {
		b.doubtful[c.group] += n - (resized.To - resized.From)
	}
	for _, node := range nodes {
		if node.State == nodegroup.StateRunning {
			b.rivals = append(b.rivals, node.ID)
		}
	}
}

// judgeBuyers runs each call once more, without faults, and holds the fleet against the results.
func (b *buyers) judgeBuyers() {
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Hour)
	defer cancel()
	got, acquireErr := b.acquire(ctx, b.writers[acquirer].Load())
	fresh, replaceErr := b.replace(ctx, b.writers[replacer].Load())
	b.rest()
	b.judge()
	b.judgeError(acquireErr, firstChoice, secondChoice)
	b.judgeError(replaceErr, replacedIn)
	if acquireErr != nil {
		assert.Empty(b.t, got.Nodes, "the need holds some of its nodes")
	}
	if b.need.OneGroup {
		assert.False(b.t, slices.ContainsFunc(got.Nodes, func(n nodegroup.Node) bool { return n.Group != got.Nodes[0].Group }), "the need is spread")
	}
	for _, id := range b.drained {
		machine, _ := b.cloud.Machine(id)
		wasThere := func(g sim.Group) bool {
			return slices.ContainsFunc(g.Machines, func(m sim.Machine) bool { return m.ID == machine.ID })
		}
		assert.False(b.t, slices.Contains(b.rivals, id) || wasThere(b.before[firstChoice]) || wasThere(b.before[secondChoice]), "somebody else's machine %s was taken back", machine.Name)
	}

	_, oldStays := b.machine(replacedIn, b.old)
	require.Equal(b.t, replaceErr != nil, oldStays, "whether the old node is still there")
	if replaceErr == nil {
		_, live := b.machine(replacedIn, fresh)
		assert.True(b.t, live, "the new node is not there")
	}
	b.judgeSizes(slices.Concat(got.Nodes, got.Kept))
}

// judgeError allows a call to fail only for lack of stock in all of its groups. Some clouds do
// not say why a machine has failed.
func (b *buyers) judgeError(err error, groups ...string) {
	if failure, failed := errors.AsType[*nodegroup.Error](err); failed {
		lacks := failure.Is(nodegroup.ErrNoCapacity) || failure.Is(nodegroup.ErrQuota) || failure.Is(nodegroup.ErrUnavailable) && failure.Err == nil
		hasStock := func(group string) bool { return !b.short[group] }
		assert.True(b.t, lacks && !slices.ContainsFunc(groups, hasStock), "only a shortage can stop a call now: %v", err)
	} else {
		assert.NoError(b.t, err)
	}
}

// judgeSizes checks that no group holds more than the rival's growth and the nodes that the need has reported.
func (b *buyers) judgeSizes(reported []nodegroup.Node) {
	b.use(rival)
	b.refresh()
	for _, name := range boughtFrom {
		group, err := b.client.Group(b.patient(), name)
		require.NoError(b.t, err)
		held := slices.DeleteFunc(slices.Clone(reported), func(n nodegroup.Node) bool { return n.Group != group.ID })
		seen := len(nodegroup.Order{ID: b.need.Key}.Nodes(b.nodes(name)))
		assert.Equal(b.t, len(held), seen, "the need's nodes in %s, as another process sees them", name)

		truth := b.cloud.Truth(name)
		low := b.before[name].Target + len(held) + b.grown[name]
		high := low + b.doubtful[name]
		behavior := b.h.Face.Behavior
		if behavior.Shortage == sim.ShortageFailsOperation {
			// The cloud takes back growth that it has accepted.
			low -= b.grown[name]
		}
		assert.True(b.t, low <= truth.Target && truth.Target <= high, "the target of %s is %d, but callers were told %d to %d", name, truth.Target, low, high)
		if name == replacedIn {
			assert.LessOrEqual(b.t, truth.Peak, high+1, "more than one node was bought for the old one")
		}
	}
}
