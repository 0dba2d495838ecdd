package nodegroup_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// hooked is scripted with its own traits and answers.
type hooked struct {
	*scripted
	traits nodegroup.Traits
	read   func(context.Context) error
	grow   func(n int) (nodegroup.Receipt, error)
	remove func(ids []string) error
}

type hookedHandle struct {
	nodegroup.Handle
	d *hooked
}

func (d *hooked) Traits() nodegroup.Traits { return d.traits }

func (d *hooked) List(ctx context.Context, hints nodegroup.Hints) ([]nodegroup.Reading, error) {
	if err := d.read(ctx); err != nil {
		return nil, err
	}
	readings, err := d.scripted.List(ctx, hints)
	for i := range readings {
		readings[i].Handle = hookedHandle{readings[i].Handle, d}
	}
	return readings, err
}

func (h hookedHandle) Read(ctx context.Context) (nodegroup.Reading, error) {
	if err := h.d.read(ctx); err != nil {
		return nodegroup.Reading{}, err
	}
	r, err := h.Handle.Read(ctx)
	r.Handle = hookedHandle{r.Handle, h.d}
	return r, err
}

func (h hookedHandle) Grow(_ context.Context, n int) (nodegroup.Receipt, error) { return h.d.grow(n) }

func (h hookedHandle) Remove(_ context.Context, ids []string) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.d.remove(ids)
}

func hook(t *testing.T, traits nodegroup.Traits, first nodegroup.Reading, opts ...nodegroup.Option) (*hooked, script) {
	traits.Lag = scriptedLag
	d := &hooked{scripted: &scripted{readings: []nodegroup.Reading{first}}, traits: traits, read: func(context.Context) error { return nil }}
	client, err := nodegroup.New(func(transport.Config) (nodegroup.Driver, error) { return d, nil }, opts...)
	require.NoError(t, err)
	return d, script{d.scripted, client, t}
}

var (
	groupless = nodegroup.Traits{Groupless: true}
	oneByOne  = nodegroup.Traits{BatchSize: 1, ParallelRemoves: true}
	errLost   = nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "lost")
	errDown   = nodegroup.Errorf(nodegroup.ErrUnavailable, "down")
)

func created(id, name string) nodegroup.Receipt {
	return nodegroup.Receipt{Created: []nodegroup.Machine{{Node: nodegroup.Node{ID: id, Name: name}}}}
}

func TestAnOlderListDoesNotBuyAMachineTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, groupless, reading("g", 0))
		bought := 0
		d.grow = func(int) (nodegroup.Receipt, error) {
			bought++
			return created(fmt.Sprint(bought), fmt.Sprint("host-", bought)), nil
		}
		require.NoError(t, s.resize(time.Second, nodegroup.To(1)))
		s.readings[0] = reading("g", 1, "1")
		s.states()
		s.readings[0] = reading("g", 0)
		require.NoError(t, s.resize(time.Second, nodegroup.To(1)))
		assert.Equal(t, 1, bought)
	})
}

func TestToDoesNotCountALostCreateAsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, groupless, reading("g", 0))
		d.grow = func(int) (nodegroup.Receipt, error) { return created("", "host-lost"), errLost }
		require.ErrorIs(t, s.resize(time.Second, nodegroup.To(1)), nodegroup.ErrOutcomeUnknown)
		accepted := 0
		d.grow = func(int) (nodegroup.Receipt, error) { accepted++; return created("1", "host-1"), nil }
		require.NoError(t, s.resize(3*time.Minute, nodegroup.To(1)))
		assert.Equal(t, 1, accepted, "success, and the cloud never took a create")
	})
}

func TestALostDeleteCountsAgainstTheMinimum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, groupless, reading("g", 2, "1", "2"), nodegroup.WithBounds("g", 1, 5))
		var removed []string
		d.remove = func(ids []string) error { removed = append(removed, ids...); return errLost }
		require.ErrorIs(t, s.delete(time.Second, "1"), nodegroup.ErrOutcomeUnknown)
		require.Error(t, s.delete(time.Second, "2"))
		assert.Equal(t, []string{"1"}, removed)
	})
}

func TestANamelessLostCreateStaysUnknownWhenTheReadFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, groupless, reading("g", 0))
		d.grow = func(int) (nodegroup.Receipt, error) {
			d.read = func(context.Context) error { return errDown }
			return nodegroup.Receipt{}, errors.New("the SDK could not decode the reply")
		}
		require.ErrorIs(t, s.resize(time.Minute, nodegroup.By(1)), nodegroup.ErrOutcomeUnknown)
	})
}

func TestABusyMachineNeitherSpinsNorStarvesASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, oneByOne, reading("g", 2, "1"))
		nodes, err := s.Nodes(t.Context(), "g")
		require.NoError(t, err)
		time.Sleep(scriptedLag)
		tries := 0
		d.read = func(context.Context) error { time.Sleep(50 * time.Millisecond); return nil }
		d.remove = func([]string) error { tries++; return nodegroup.Errorf(nodegroup.ErrBusy, "transient_state") }
		done := make(chan error)
		go func() { done <- s.delete(time.Minute, "1") }()
		synctest.Wait()
		assert.NoError(t, s.delete(30*time.Second, nodes[1].ID))
		require.ErrorIs(t, <-done, nodegroup.ErrBusy)
		assert.Less(t, tries, 50)
	})
}

func TestALostDeleteBesideASlowOneIsNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, oneByOne, reading("g", 3, "1", "2", "3"))
		d.remove = func(ids []string) error {
			if ids[0] == "1" {
				return errLost
			}
			time.Sleep(3 * time.Second)
			s.change(func() { s.readings[0] = reading("g", 2, "1", "3") })
			return nil
		}
		_, err := s.DeleteNodes(s.within(4*time.Second), "g", []nodegroup.NodeRef{{ID: "1"}, {ID: "2"}})
		require.ErrorIs(t, err, nodegroup.ErrOutcomeUnknown)
		time.Sleep(7500 * time.Millisecond)
		require.ErrorIs(t, s.resize(3*time.Minute, nodegroup.To(1)), nodegroup.ErrWouldRemoveNodes, "two run, and the target is 2")
	})
}

func twoClouds(t *testing.T) (a, b *hooked, both *multi.Client) {
	a, first := hook(t, oneByOne, reading("a", 2, "a1", "a2"))
	b, second := hook(t, oneByOne, reading("b", 1, "b1"))
	both, err := multi.New(multi.Member{Client: first.Client}, multi.Member{Client: second.Client})
	require.NoError(t, err)
	_, err = both.Groups(t.Context())
	require.NoError(t, err)
	return a, b, both
}

func TestAHangingCloudDoesNotStopADeleteInAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, both := twoClouds(t)
		a.remove = func([]string) error { return nil }
		b.read = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		time.Sleep(2 * time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		_, err := both.DeleteNodes(ctx, "a", []nodegroup.NodeRef{{ID: "a1"}})
		assert.NoError(t, err)
		_, err = both.DeleteNodes(ctx, "a", []nodegroup.NodeRef{{ID: "gone"}})
		assert.NoError(t, err)
		time.Sleep(time.Hour)
	})
}

func TestLocateRecoversWithTheCloud(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, b, both := twoClouds(t)
		b.read = func(context.Context) error { return errDown }
		require.Error(t, both.Refresh(t.Context()))
		b.read = func(context.Context) error { return nil }
		var err error
		for range 10 {
			time.Sleep(10 * time.Minute)
			_, err = both.Locate(t.Context(), nodegroup.NodeRef{ID: "b1"})
		}
		require.NoError(t, err)
	})
}

func TestWatchGoesOnBesideACloudThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, both := twoClouds(t)
		b.read = func(context.Context) error { return errDown }
		a.readings[0] = reading("a", 3, "a1", "a2", "a3")
		time.Sleep(2 * time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		for event := range nodegroup.Watch(ctx, both) {
			if event.Node.ID == "a3" {
				return
			}
		}
		t.Error("five minutes with no event of the healthy cloud")
	})
}

func TestAMachineThatWasGoingAnywayStillHoldsItsPlace(t *testing.T) {
	onScript(t, reading("g", 2, "1", "2"), func(s script) {
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(1)))
		s.readings[0] = reading("g", 3, "1", "2", "3")
		s.writeErr = nodegroup.Errorf(nodegroup.ErrNotFound, "going already")
		require.NoError(s.t, s.delete(time.Second, "1"))
		s.writeErr, s.readings[0].Machines[0].State = nil, nodegroup.StateDeleting
		assert.Equal(s.t, []nodegroup.State{"deleting", "running", "running", "unfilled"}, s.states())
		assert.ErrorIs(s.t, s.resize(time.Minute, nodegroup.By(-1)), nodegroup.ErrBusy)
		assert.Equal(s.t, []string{"set 3", "remove [1]"}, s.writes)
	})
}

// slowSweep is a driver whose groups are swept, and whose replies to Read are slow.
type slowSweep struct{ *scripted }

type sweptHandle struct{ nodegroup.Handle }

func (slowSweep) Traits() nodegroup.Traits { return nodegroup.Traits{SweepEvery: time.Hour} }

func (d slowSweep) List(ctx context.Context, hints nodegroup.Hints) ([]nodegroup.Reading, error) {
	readings, err := d.scripted.List(ctx, hints)
	for i := range readings {
		readings[i].Handle = sweptHandle{readings[i].Handle}
	}
	return readings, err
}

func (h sweptHandle) Read(ctx context.Context) (nodegroup.Reading, error) {
	defer time.Sleep(500 * time.Millisecond)
	return h.Handle.Read(ctx)
}

func (sweptHandle) Tidy(context.Context, []nodegroup.Node, bool) error { return nil }

func TestAGroupThatGoesDuringASweepLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := slowSweep{&scripted{readings: []nodegroup.Reading{reading("g", 1, "1")}}}
		client, err := nodegroup.New(func(transport.Config) (nodegroup.Driver, error) { return d, nil })
		require.NoError(t, err)
		go client.Run(t.Context())
		synctest.Wait()
		d.change(func() { d.readings = nil })
		require.NoError(t, client.Refresh(t.Context()))
		time.Sleep(10 * time.Minute)
		_, err = client.Locate(t.Context(), nodegroup.NodeRef{ID: "1"})
		require.ErrorIs(t, err, nodegroup.ErrNotFound)
	})
}

func TestANameIsNotTrustedBesideACloudThatHasNeverAnswered(t *testing.T) {
	for prefix, want := range map[string]error{"": nodegroup.ErrUnavailable, "other/": nil} {
		synctest.Test(t, func(t *testing.T) {
			_, healthy := hook(t, oneByOne, reading("a", 0))
			b, down := hook(t, oneByOne, reading("b", 0), nodegroup.WithPrefix(prefix))
			b.read = func(context.Context) error { return errDown }
			both, err := multi.New(multi.Member{Client: healthy.Client}, multi.Member{Client: down.Client})
			require.NoError(t, err)
			for range 2 {
				_, err = both.Group(t.Context(), "name-a")
				require.ErrorIs(t, err, want, "the other cloud may have a group of that name")
				_, err = both.Group(t.Context(), "a")
				require.NoError(t, err)
			}
		})
	}
}
