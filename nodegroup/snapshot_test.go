package nodegroup_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func TestASnapshotNeverChanges(t *testing.T) {
	onFake(t, nil, func(t *testing.T, _ *fake.Cloud, client *nodegroup.Client) {
		assert.Zero(t, client.Snapshot().Observed)
		require.NoError(t, client.Refresh(t.Context()))
		before := client.Snapshot()
		assert.Same(t, before, client.Snapshot())

		_, err := client.Resize(t.Context(), "a", nodegroup.By(2))
		require.NoError(t, err)
		for size, snapshot := range map[int]*nodegroup.Snapshot{3: before, 5: client.Snapshot()} {
			assert.Equal(t, size, snapshot.Groups[0].TargetSize)
			assert.Len(t, snapshot.Groups[0].Nodes, size)
		}
	})
}

func TestUnderRunANewMachineIsFound(t *testing.T) {
	onScript(t, reading("g", 1, "1"), func(s script) {
		defer run(s.t, s.Client)()
		s.change(func() { s.readings[0] = reading("g", 2, "1", "2") })
		time.Sleep(40 * time.Second)

		ended, cancel := context.WithCancel(s.t.Context())
		cancel()
		_, err := s.Locate(ended, nodegroup.NodeRef{ID: "3"})
		require.ErrorIs(s.t, err, nodegroup.ErrUnavailable, "no list has begun since the question")
		_, err = s.Locate(s.t.Context(), nodegroup.NodeRef{ID: "2"})
		require.NoError(s.t, err)
		_, err = s.Locate(ended, nodegroup.NodeRef{ID: "3"})
		require.ErrorIs(s.t, err, nodegroup.ErrNotFound)
	})
}

func TestUnderRunRevokedCredentialsEndAWaitAndShowInAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, oneByOne, reading("g", 1))
		var revoked atomic.Bool
		d.read = func(context.Context) error {
			if revoked.Load() {
				return nodegroup.Errorf(nodegroup.ErrDenied, "revoked")
			}
			return nil
		}
		defer run(t, s.Client)()
		revoked.Store(true)
		_, err := nodegroup.Wait(s.within(10*time.Second), s.Client, "g")
		require.ErrorIs(t, err, nodegroup.ErrDenied)
		require.ErrorIs(t, s.Snapshot().Err, nodegroup.ErrDenied)

		for _, err = range nodegroup.Watch(s.within(time.Second), s.Client) {
			break
		}
		require.ErrorIs(t, err, nodegroup.ErrDenied)
	})
}

func TestRefreshIsFreshWhileAWriteIsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, oneByOne, reading("g", 2, "1", "2"))
		d.remove = func([]string) error { time.Sleep(25 * time.Second); return nil }
		done := make(chan error)
		go func() { done <- s.delete(time.Minute, "1") }()
		time.Sleep(22 * time.Second)
		s.change(func() { s.readings[0].Machines[1].Name = "renamed" })
		require.NoError(t, s.Refresh(t.Context()))
		group := s.Snapshot().Groups[0]
		assert.Equal(t, time.Now(), group.Observed)
		assert.Equal(t, "renamed", group.Nodes[1].Name)
		require.NoError(t, <-done)
	})
}

func TestASlowListServesTheReadsThatFollowIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := hook(t, oneByOne, reading("g", 1))
		lists := 0
		d.read = func(context.Context) error { lists++; time.Sleep(6 * time.Second); return nil }
		for range 11 {
			_, err := s.Nodes(t.Context(), "g")
			require.NoError(t, err)
		}
		assert.Equal(t, 1, lists)
	})
}

func TestOneUnreadableGroupStopsNoOther(t *testing.T) {
	onScript(t, reading("g", 1, "1"), func(s script) {
		s.readings = append(s.readings, reading("sick", 1, "2"))
		s.states()
		s.readings[1] = reading("sick", 0)
		s.readings[1].Err = nodegroup.Errorf(nodegroup.ErrDenied, "not this one")
		s.states()

		sick := s.Snapshot().Groups[1]
		require.ErrorIs(s.t, sick.Err, nodegroup.ErrDenied)
		assert.Len(s.t, sick.Nodes, 1, "it stays as it was last seen")
		assert.NotEmpty(s.t, sick.CannotGrow)
		_, err := s.Locate(s.t.Context(), nodegroup.NodeRef{ID: "3"})
		require.ErrorIs(s.t, err, nodegroup.ErrDenied, "the node may be in that group")
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(1)))
	})
}

func TestACallerThatCannotOutwaitALostWriteIsToldAtOnce(t *testing.T) {
	onScript(t, reading("g", 2, "1", "2"), func(s script) {
		s.writeErr = errLost
		require.ErrorIs(s.t, s.delete(time.Minute, "1"), nodegroup.ErrOutcomeUnknown)
		s.writeErr = nil
		began := time.Now()
		err := s.resize(time.Minute, nodegroup.By(1))
		require.ErrorIs(s.t, err, nodegroup.ErrBusy)
		assert.Zero(s.t, time.Since(began))

		busy, _ := errors.AsType[*nodegroup.Error](err)
		time.Sleep(busy.RetryAfter)
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(1)))
	})
}
