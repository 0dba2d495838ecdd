package nodegroup_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const scriptedLag = 10 * time.Second

// scripted is a driver whose readings a test sets by hand, for the replies that no
// well-behaved simulator gives. Its writes change nothing.
type scripted struct {
	mu          sync.Mutex
	readings    []nodegroup.Reading
	template    nodegroup.Template
	templateErr error
	writeErr    error
	writes      []string
}

// change edits the readings while a call is under way.
func (s *scripted) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

type scriptedHandle struct {
	*scripted
	id     string
	target int
}

func (*scripted) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: "scripted", Lag: scriptedLag}
}

func (s *scripted) List(context.Context, nodegroup.Hints) ([]nodegroup.Reading, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	readings := slices.Clone(s.readings)
	for i, reading := range readings {
		readings[i].Handle, readings[i].Machines = scriptedHandle{s, reading.ID, reading.TargetSize}, slices.Clone(reading.Machines)
	}
	return readings, nil
}

func (h scriptedHandle) Read(ctx context.Context) (nodegroup.Reading, error) {
	readings, _ := h.List(ctx, nodegroup.Hints{})
	if at := slices.IndexFunc(readings, func(r nodegroup.Reading) bool { return r.ID == h.id }); at >= 0 {
		return readings[at], nil
	}
	return nodegroup.Reading{}, nodegroup.Errorf(nodegroup.ErrNotFound, "gone")
}

func (h scriptedHandle) write(format string, args ...any) (nodegroup.Receipt, error) {
	h.writes = append(h.writes, fmt.Sprintf(format, args...))
	return nodegroup.Receipt{}, h.writeErr
}

func (h scriptedHandle) Grow(_ context.Context, n int) (nodegroup.Receipt, error) {
	return h.write("set %d", h.target+n)
}

func (h scriptedHandle) Shrink(_ context.Context, n int) (nodegroup.Receipt, error) {
	return h.write("set %d", h.target-n)
}

func (h scriptedHandle) Remove(_ context.Context, ids []string) (nodegroup.Receipt, error) {
	return h.write("remove %v", ids)
}

func (h scriptedHandle) Template(context.Context) (nodegroup.Template, error) {
	return h.template, h.templateErr
}

func machine(id string, state nodegroup.State) nodegroup.Machine {
	return nodegroup.Machine{Node: nodegroup.Node{ID: id, Name: "host-" + id, State: state}}
}

// reading is a group with that target, and a running machine for each ID.
func reading(id string, target int, running ...string) nodegroup.Reading {
	r := nodegroup.Reading{Group: nodegroup.Group{ID: id, Name: "name-" + id, MaxSize: 20, TargetSize: target}}
	for _, id := range running {
		r.Machines = append(r.Machines, machine(id, nodegroup.StateRunning))
	}
	return r
}

type script struct {
	*scripted
	*nodegroup.Client
	t *testing.T
}

func onScript(t *testing.T, first nodegroup.Reading, test func(script), opts ...nodegroup.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		driver := &scripted{readings: []nodegroup.Reading{first}}
		client, err := nodegroup.New(func(transport.Config) (nodegroup.Driver, error) { return driver, nil }, opts...)
		require.NoError(t, err)
		test(script{driver, client, t})
	})
}

func (s script) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
	s.t.Cleanup(cancel)
	return ctx
}

func (s script) resize(timeout time.Duration, change nodegroup.Change) error {
	_, err := s.Resize(s.within(timeout), "g", change)
	return err
}

func (s script) delete(timeout time.Duration, id string) error {
	_, err := s.DeleteNodes(s.within(timeout), "g", []nodegroup.NodeRef{{ID: id}})
	return err
}

func (s script) states() (states []nodegroup.State) {
	require.NoError(s.t, s.Refresh(s.t.Context()))
	nodes, err := s.Nodes(s.t.Context(), "g")
	require.NoError(s.t, err)
	for _, node := range nodes {
		states = append(states, node.State)
	}
	return states
}

func TestAWriteWaitsForAReadThatShowsTheLastOne(t *testing.T) {
	onScript(t, reading("g", 3, "1", "2", "3"), func(s script) {
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(3)))
		require.ErrorIs(s.t, s.resize(time.Second, nodegroup.By(1)), nodegroup.ErrBusy, "4 would kill two")

		// Even once it has shown, an older reply can still come.
		s.readings[0].TargetSize = 6
		assert.Len(s.t, s.states(), 6)
		s.readings[0].TargetSize = 3
		require.ErrorIs(s.t, s.resize(time.Second, nodegroup.By(1)), nodegroup.ErrBusy)
		assert.Equal(s.t, []string{"set 6"}, s.writes)

		require.NoError(s.t, s.resize(time.Minute, nodegroup.By(1)), "after the lag the cloud's word holds")
		assert.Equal(s.t, []string{"set 6", "set 4"}, s.writes)
	})
}

func TestAPendingChangeIsWaitedFor(t *testing.T) {
	pending := reading("g", 2, "1", "2")
	pending.Pending = "scaling"
	onScript(t, pending, func(s script) {
		require.ErrorContains(s.t, s.resize(time.Minute, nodegroup.By(1)), "busy: scaling")
		require.ErrorIs(s.t, s.delete(time.Minute, "1"), nodegroup.ErrBusy)
		assert.Empty(s.t, s.writes)
	})
}

func TestASlotIsGivenUpOnlyAfterTheLag(t *testing.T) {
	onScript(t, reading("g", 3, "1"), func(s script) {
		err := s.resize(time.Second, nodegroup.By(-1))
		require.ErrorIs(s.t, err, nodegroup.ErrBusy)
		typed, _ := errors.AsType[*nodegroup.Error](err)
		assert.Equal(s.t, scriptedLag, typed.RetryAfter)

		// A machine that arrives shows that the cloud is still filling, so the wait starts over.
		time.Sleep(scriptedLag - time.Second)
		s.readings[0] = reading("g", 3, "1", "2")
		began := time.Now()
		require.ErrorIs(s.t, s.resize(time.Minute, nodegroup.By(-2)), nodegroup.ErrWouldRemoveNodes)
		require.NoError(s.t, s.resize(time.Minute, nodegroup.By(-1)))
		assert.Equal(s.t, scriptedLag, time.Since(began))
		assert.Equal(s.t, []string{"set 2"}, s.writes)
	})
}

func TestADeletingMachinesPlaceIsNotGivenUp(t *testing.T) {
	draining := reading("g", 2, "1")
	draining.Machines = append(draining.Machines, machine("2", nodegroup.StateDeleting))
	onScript(t, draining, func(s script) {
		assert.Equal(s.t, []nodegroup.State{"running", "deleting", "unfilled"}, s.states())
		require.ErrorIs(s.t, s.resize(time.Minute, nodegroup.By(-1)), nodegroup.ErrBusy)
		assert.Empty(s.t, s.writes)
	})
}

func TestNothingIsDeletedWhileTheCloudHasASurplus(t *testing.T) {
	onScript(t, reading("g", 1, "old", "surge"), func(s script) {
		require.ErrorIs(s.t, s.delete(time.Minute, "old"), nodegroup.ErrBusy, "a target of 0 would cost both")
		group, err := s.Group(s.t.Context(), "g")
		require.NoError(s.t, err)
		assert.NotEmpty(s.t, group.CannotShrink)
		assert.Empty(s.t, s.writes)
	})
}

func TestGrowthNeverWritesFewerThanTheMachinesListed(t *testing.T) {
	onScript(t, reading("g", 1, "1", "2", "3"), func(s script) {
		require.ErrorIs(s.t, s.resize(time.Minute, nodegroup.By(1)), nodegroup.ErrBusy)
		assert.Empty(s.t, s.writes)
	})
}

func TestAMachineThatRanIsNeverFailed(t *testing.T) {
	onScript(t, reading("g", 2, "1", "2"), func(s script) {
		s.states()
		s.readings[0].Machines = []nodegroup.Machine{machine("1", nodegroup.StateFailed), machine("2", "something new")}
		assert.Equal(s.t, []nodegroup.State{"running", "running"}, s.states())
		require.ErrorIs(s.t, s.resize(time.Minute, nodegroup.By(-1)), nodegroup.ErrWouldRemoveNodes)
	})
}

func TestAMachineWithoutAnIDIsNotAnUnfilledSlot(t *testing.T) {
	onScript(t, reading("g", 3, "1", "", ""), func(s script) {
		require.ErrorIs(s.t, s.resize(time.Minute, nodegroup.By(-1)), nodegroup.ErrWouldRemoveNodes)
	})
}

func TestAFailureCondemnsOnlyOlderSlots(t *testing.T) {
	onScript(t, reading("g", 1), func(s script) {
		s.readings[0].Failure = nodegroup.Failure{Reason: nodegroup.ReasonQuota, Code: "quota", Time: time.Now()}
		assert.Equal(s.t, []nodegroup.State{"failed"}, s.states())
		time.Sleep(2 * time.Second)
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(1)))
		s.readings[0].TargetSize = 2
		time.Sleep(time.Hour)
		assert.Equal(s.t, []nodegroup.State{"failed", "unfilled"}, s.states())
		s.readings[0].Failure.Time = time.Now()
		assert.Equal(s.t, []nodegroup.State{"failed", "failed"}, s.states())
	})
}

func TestAnUnknownDeleteIsNotResentWithinTheLag(t *testing.T) {
	onScript(t, reading("g", 2, "1", "2"), func(s script) {
		s.writeErr = errors.New("the SDK could not decode the reply")
		require.ErrorIs(s.t, s.delete(2*time.Second, "1"), nodegroup.ErrOutcomeUnknown)
		s.writeErr = nil
		require.ErrorIs(s.t, s.delete(2*time.Second, "1"), nodegroup.ErrBusy)
		time.Sleep(time.Hour)
		assert.Len(s.t, s.writes, 1, "nobody was waiting, so nothing was resent")
		require.NoError(s.t, s.delete(2*time.Second, "1"))
	})
}

func TestALostResizeUnderAnotherWriterStaysUnknown(t *testing.T) {
	onScript(t, reading("g", 2, "1", "2"), func(s script) {
		s.writeErr = nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "lost")
		require.NoError(s.t, s.Refresh(s.t.Context()))
		done := make(chan error)
		go func() { done <- s.resize(time.Minute, nodegroup.By(1)) }()
		synctest.Wait()
		s.change(func() { s.readings[0].TargetSize = 7 })
		require.ErrorIs(s.t, <-done, nodegroup.ErrOutcomeUnknown)
		assert.Equal(s.t, []string{"set 3"}, s.writes)
	})
}

func TestAWaitingDeleteFollowsAMachineThatGetsItsRealID(t *testing.T) {
	joining := reading("g", 1, "stand-in")
	joining.Machines[0].Busy = "it is joining"
	onScript(t, joining, func(s script) {
		done := make(chan error)
		go func() { done <- s.delete(time.Minute, "stand-in") }()
		time.Sleep(time.Second)
		synctest.Wait()
		s.change(func() {
			s.readings[0] = reading("g", 1, "real")
			s.readings[0].Machines[0].Aliases = []string{"stand-in"}
		})
		require.NoError(s.t, <-done)
		assert.Equal(s.t, []string{"remove [real]"}, s.writes)
	})
}

func TestSharedNamesAreRefused(t *testing.T) {
	onScript(t, reading("g", 2, "1", "2"), func(s script) {
		twin := reading("twin", 1, "3")
		twin.Name, twin.Machines[0].Name = "name-g", "host-1"
		s.readings = append(s.readings, twin)
		_, err := s.Resize(s.t.Context(), "name-g", nodegroup.By(1))
		require.ErrorIs(s.t, err, nodegroup.ErrInvalid)
		require.ErrorIs(s.t, s.resize(time.Second, nodegroup.By(1)), errors.ErrUnsupported, "whose bounds are these?")
		_, err = s.Locate(s.t.Context(), nodegroup.NodeRef{Name: "host-1"})
		require.ErrorIs(s.t, err, nodegroup.ErrInvalid)
		assert.Empty(s.t, s.writes)
	}, nodegroup.WithBounds("name-g", 0, 5))
}

func TestTheCloudsOwnLimitsBeatTheUsers(t *testing.T) {
	limited := reading("g", 2, "1", "2")
	limited.Floor, limited.Ceiling = 2, 4
	limited.Machines[1].Protected = "it is prepaid"
	onScript(t, limited, func(s script) {
		require.ErrorIs(s.t, s.resize(time.Second, nodegroup.To(5)), nodegroup.ErrOutOfBounds)
		_, err := s.DeleteNodes(s.t.Context(), "g", []nodegroup.NodeRef{{ID: "1"}}, nodegroup.IgnoreMinimum())
		require.ErrorIs(s.t, err, nodegroup.ErrOutOfBounds)
		require.ErrorContains(s.t, s.delete(time.Second, "2"), "it is prepaid")
		assert.Empty(s.t, s.writes)
	}, nodegroup.WithBounds("g", 0, 10))
}

func TestAGroupThatGoesIsDropped(t *testing.T) {
	onScript(t, reading("g", 1, "1"), func(s script) {
		s.states()
		s.readings = nil
		require.ErrorIs(s.t, s.resize(time.Second, nodegroup.By(1)), nodegroup.ErrNotFound)
		groups, err := s.Groups(s.t.Context())
		require.NoError(s.t, err)
		assert.Empty(s.t, groups)
		_, err = s.Locate(s.t.Context(), nodegroup.NodeRef{ID: "1"})
		require.ErrorIs(s.t, err, nodegroup.ErrNotFound)
	})
}

func TestTemplateOverrides(t *testing.T) {
	const gib = 1 << 30
	override := nodegroup.Template{
		Arch: "arm64", Reserved: nodegroup.Resources{Memory: 3 * gib / 2},
		Labels: map[string]string{"a": "new"}, Taints: []nodegroup.Taint{{Key: "t", Effect: "NoExecute"}},
	}
	onScript(t, reading("g", 0), func(s script) {
		_, err := s.Template(s.t.Context(), "g")
		require.ErrorIs(s.t, err, errors.ErrUnsupported, "unknown CPU and memory are not 0")

		s.template = nodegroup.Template{
			Capacity: nodegroup.Resources{MilliCPU: 4000, Memory: 16 * gib}, Reserved: nodegroup.Resources{MilliCPU: 100, Memory: gib},
			Labels: map[string]string{"a": "old", "b": "kept"}, Taints: []nodegroup.Taint{{Key: "t", Effect: "NoSchedule"}},
		}
		template, err := s.Template(s.t.Context(), "g")
		require.NoError(s.t, err)
		assert.Equal(s.t, nodegroup.Resources{MilliCPU: 3900, Memory: 29 * gib / 2, Pods: 110}, template.Allocatable())
		assert.Equal(s.t, map[string]string{"a": "new", "b": "kept", "kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux"}, template.Labels)
		assert.Equal(s.t, override.Taints, template.Taints)

		s.templateErr = nodegroup.Errorf(nodegroup.ErrDenied, "no catalogue")
		_, err = s.Template(s.t.Context(), "g")
		require.NoError(s.t, err, "what is known is enough")
		s.templateErr = nodegroup.Errorf(nodegroup.ErrUnavailable, "outage")
		_, err = s.Template(s.t.Context(), "g")
		require.ErrorIs(s.t, err, nodegroup.ErrUnavailable)
	}, nodegroup.WithTemplate("name-g", override))
}
