package nodegroup_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// loseGrowth has the client ask for 4 machines, in a request that never arrives.
func loseGrowth(t *testing.T, p *pool, client *nodegroup.Client) {
	t.Helper()
	p.onSet = func(context.Context, int) error { return errLost }
	_, err := client.Resize(within(t, time.Second), "g", nodegroup.To(4))
	require.ErrorIs(t, err, nodegroup.ErrOutcomeUnknown)
}

func TestAResendThatWasNotSavedDoesNotHideAnotherWritersResend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, shared := newPool(3), new(nodegroup.MemoryJournal)
		journal := &failingJournal{Journal: shared}
		a, b := p.client(t, nodegroup.WithJournal(journal), once), p.client(t, nodegroup.WithJournal(shared), once)
		loseGrowth(t, p, a)
		journal.fail.Store(new(errors.New("the leader changed")))
		_, err := a.Resize(within(t, time.Second), "g", nodegroup.To(4))
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		journal.fail.Store(nil)

		time.Sleep(100 * time.Second)
		p.onSet = func(_ context.Context, n int) error { time.AfterFunc(time.Minute, func() { p.set(n) }); return errLost }
		_, err = b.Resize(within(t, time.Second), "g", nodegroup.To(4))
		require.ErrorIs(t, err, nodegroup.ErrOutcomeUnknown, "its own request is out")
		p.onSet = nil
		time.Sleep(35 * time.Second)
		_, err = a.Resize(within(t, 10*time.Second), "g", nodegroup.To(7))
		require.ErrorIs(t, err, nodegroup.ErrBusy)
		time.Sleep(2 * time.Minute)
		assert.Empty(t, p.lost)
	})
}

func TestRefusedResendsDoNotKeepAGroupBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, journal := newPool(3), nodegroup.WithJournal(new(nodegroup.MemoryJournal))
		loseGrowth(t, p, p.client(t, journal, once))
		p.onSet = func(context.Context, int) error { return nodegroup.Errorf(nodegroup.ErrQuota, "no more") }
		for range 8 {
			_, err := p.client(t, journal).Resize(within(t, time.Second), "g", nodegroup.To(4))
			require.Error(t, err)
			time.Sleep(30 * time.Second)
		}
		_, err := p.client(t, journal).DeleteNodes(within(t, time.Second), "g", refs("m1"))
		require.NoError(t, err)
	})
}

func TestConflictsAreTriedAgainAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, journal := newPool(1), &failingJournal{Journal: new(nodegroup.MemoryJournal)}
		journal.fail.Store(&nodegroup.ErrConflict)
		_, err := p.client(t, nodegroup.WithJournal(journal)).Resize(within(t, time.Minute), "g", nodegroup.By(1))
		require.ErrorIs(t, err, nodegroup.ErrBusy)
		assert.Less(t, p.reads, 150)
		assert.Empty(t, p.sets)
	})
}

func TestANodeThatMayBeOfAnUnreadableGroupIsNotGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(3)
		p.onList = func(r []nodegroup.Reading) ([]nodegroup.Reading, error) {
			return append(r, nodegroup.Reading{Group: nodegroup.Group{ID: "h", Name: "h", Err: errDown}, Handle: r[0].Handle}), nil
		}
		deletions, err := p.client(t).DeleteNodes(t.Context(), "g", refs("h1", "m1"))
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		assert.Equal(t, nodegroup.OutcomeKept, deletions[0].Outcome)
		assert.Equal(t, nodegroup.OutcomeAccepted, deletions[1].Outcome)
	})
}

func TestARefusedToLeavesTheFailedNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(3)
		c := p.client(t, once, nodegroup.WithBounds("g", 0, 9))
		p.onSet = func(context.Context, int) error { return errLost }
		_, _ = c.Resize(within(t, time.Second), "g", nodegroup.To(5))
		time.Sleep(5 * time.Minute)
		before, _ := c.Group(t.Context(), "g")
		r, err := c.Resize(t.Context(), "g", nodegroup.To(100))
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		after, _ := c.Group(t.Context(), "g")
		assert.Equal(t, before.TargetSize, after.TargetSize, "refused with %+v", r)
	})
}

func TestAGroupMayGoAndComeBackUnreadableDuringAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(3)
		c := p.client(t)
		p.onSet = func(context.Context, int) error {
			p.onList = func([]nodegroup.Reading) ([]nodegroup.Reading, error) { return nil, nil }
			_ = c.Refresh(t.Context())
			p.onList = func(r []nodegroup.Reading) ([]nodegroup.Reading, error) {
				r[0].Machines, r[0].Err = nil, errDown
				return r, nil
			}
			_ = c.Refresh(t.Context())
			return nil
		}
		_, err := c.Resize(t.Context(), "g", nodegroup.By(1))
		require.NoError(t, err)
	})
}

func TestAReadingWithoutAHandleIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(3)
		p.onList = func([]nodegroup.Reading) ([]nodegroup.Reading, error) {
			return []nodegroup.Reading{{Group: nodegroup.Group{ID: "g", Name: "g", Err: errDown}}}, nil
		}
		_, err := p.client(t).Resize(t.Context(), "g", nodegroup.By(1))
		require.Error(t, err)
	})
}

func TestAMachineThatIsNotListedYetIsNotGone(t *testing.T) {
	for _, ref := range []nodegroup.NodeRef{{ID: "m4"}, {Name: "host-m4"}} {
		synctest.Test(t, func(t *testing.T) {
			p := newPool(3)
			p.empty = true
			c := p.client(t)
			_, _ = c.Resize(t.Context(), "g", nodegroup.By(1))
			time.AfterFunc(5*time.Second, func() { p.mu.Lock(); p.empty = false; p.mu.Unlock(); p.set(4) })
			d, err := c.DeleteNodes(t.Context(), "g", []nodegroup.NodeRef{ref})
			time.Sleep(time.Minute)
			assert.Equal(t, nodegroup.OutcomeAccepted, d[0].Outcome, "%v %v; machines %v", ref, err, p.machines)
		})
	}
}

func TestOneCallersBadNodeDoesNotFailAnothers(t *testing.T) {
	for _, kind := range []error{nodegroup.ErrNotFound, nodegroup.ErrInvalid} {
		t.Run(kind.Error(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(5)
				c := p.client(t)
				began := time.Now()
				if errors.Is(kind, nodegroup.ErrNotFound) { // m1 has gone, and the list shows it within the lag
					time.AfterFunc(9*time.Second, func() { p.mu.Lock(); p.machines = append(p.machines[1:], "new"); p.mu.Unlock() })
				}
				p.onRemove = func(_ context.Context, ids []string) error {
					if slices.Contains(ids, "m1") {
						return nodegroup.Errorf(kind, "m1")
					}
					return nil
				}
				var wg sync.WaitGroup
				wg.Go(func() { _, _ = c.DeleteNodes(t.Context(), "g", refs("m1")) })
				d, err := c.DeleteNodes(t.Context(), "g", refs("m2"))
				assert.NoError(t, err, "m2 is %s after %v", d[0].Outcome, time.Since(began))
				wg.Wait()
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestAShortageCostsAHundredCallersFewWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(0)
		p.onSet = func(context.Context, int) error {
			time.Sleep(100 * time.Millisecond)
			return nodegroup.Errorf(nodegroup.ErrNoCapacity, "sold out")
		}
		client := p.client(t)
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() {
				_, err := client.Resize(t.Context(), "g", nodegroup.By(1))
				assert.ErrorIs(t, err, nodegroup.ErrNoCapacity)
			})
		}
		callers.Wait()
		assert.LessOrEqual(t, len(p.sets), 4)
	})
}

func TestDeletingASlotIsSafeToRepeatFromANewProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j := newPool(1), nodegroup.WithJournal(new(nodegroup.MemoryJournal))
		p.empty = true
		p.set(3)
		nodes, _ := p.client(t, j).Nodes(t.Context(), "g")
		_, err := p.client(t, j).DeleteNodes(t.Context(), "g", refs(nodes[2].ID))
		require.NoError(t, err)
		_, err = p.client(t, j).DeleteNodes(t.Context(), "g", refs(nodes[2].ID))
		require.NoError(t, err)
	})
}

func TestOneStrayNotFoundDoesNotHideAGroup(t *testing.T) {
	onFake(t, nil, func(t *testing.T, cloud *fake.Cloud, c *nodegroup.Client) {
		defer run(t, c)()
		cloud.FailNext(fake.OpRead, nodegroup.ErrNotFound)
		_, _ = c.Resize(t.Context(), "a", nodegroup.By(1), nodegroup.DryRun())
		time.Sleep(50 * time.Second)
		groups, err := c.Groups(t.Context())
		assert.Len(t, groups, 1, "err %v", err)
	})
}
