package nodegroup_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onFake runs a test on a group "a" of 3, with the real snapshot ages.
func onFake(t *testing.T, opts []nodegroup.Option, test func(*testing.T, *fake.Cloud, *nodegroup.Client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Config{BootTime: time.Minute, DeleteTime: 10 * time.Second, Groups: []fake.Group{{Name: "a", Size: 3, MinSize: 2, MaxSize: 9}}})
		client, err := cloud.Client(append(opts, nodegroup.WithSnapshotAge(time.Minute, 5*time.Second))...)
		require.NoError(t, err)
		test(t, cloud, client)
	})
}

func run(t *testing.T, client *nodegroup.Client) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { client.Run(ctx) })
	synctest.Wait()
	return func() { cancel(); running.Wait() }
}

func TestRunPollsSlowlyAtRestAndQuicklyInMotion(t *testing.T) {
	onFake(t, nil, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		defer run(t, client)()
		time.Sleep(10*time.Minute + time.Second)
		assert.Len(t, cloud.Calls(fake.OpList), 11)

		_, err := client.Resize(t.Context(), "a", nodegroup.By(1))
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Len(t, cloud.Calls(fake.OpList), 11+12)
		time.Sleep(time.Minute)
		assert.Len(t, cloud.Calls(fake.OpList), 11+12+1)
	})
}

func TestRunServesTheLastGoodViewAndSaysSo(t *testing.T) {
	onFake(t, nil, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		defer run(t, client)()
		seen := time.Now()
		cloud.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		time.Sleep(61 * time.Second)
		group, err := client.Group(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, seen, group.Observed)
		assert.Contains(t, group.CannotShrink, "the last refresh failed")
		_, err = client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: "fake://new"})
		require.ErrorIs(t, err, nodegroup.ErrUnavailable, "an outage is not \"not ours\"")

		time.Sleep(5 * time.Second)
		group, err = client.Group(t.Context(), "a")
		require.NoError(t, err)
		assert.Empty(t, group.CannotShrink)
	})
}

func TestAFailedReadIsNotRemembered(t *testing.T) {
	onFake(t, nil, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		cloud.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		_, err := client.Groups(t.Context())
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		_, err = client.Groups(t.Context())
		require.NoError(t, err)
	})
}

func TestAnUnknownNodeDoesNotRefreshEveryLoop(t *testing.T) {
	onFake(t, nil, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		for range 30 {
			_, err := client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: "fake://unknown"})
			require.ErrorIs(t, err, nodegroup.ErrNotFound)
			time.Sleep(10 * time.Second)
		}
		assert.Len(t, cloud.Calls(fake.OpList), 5+1)
	})
}

func TestTheMinimumProtectsOnlyRunningMachines(t *testing.T) {
	onFake(t, []nodegroup.Option{nodegroup.WithBounds("a", 4, 9)}, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		cloud.SetStock("a", 0)
		_, err := client.Resize(t.Context(), "a", nodegroup.To(4))
		require.NoError(t, err)
		nodes, err := nodegroup.Wait(t.Context(), client, "a")
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		running, failed := []nodegroup.NodeRef{nodes[0].Ref()}, []nodegroup.NodeRef{nodes[3].Ref()}

		_, err = client.DeleteNodes(t.Context(), "a", running)
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		_, err = client.DeleteNodes(t.Context(), "a", failed)
		require.NoError(t, err)
		_, err = client.DeleteNodes(t.Context(), "a", running, nodegroup.IgnoreMinimum())
		require.NoError(t, err)
		assert.Equal(t, []string{nodes[0].ID}, cloud.Deleted())
	})
}

func TestFailedNodesDoNotMakeUpTheMinimum(t *testing.T) {
	onFake(t, []nodegroup.Option{nodegroup.WithBounds("a", 3, 9)}, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		cloud.SetStock("a", 0)
		_, err := client.Resize(t.Context(), "a", nodegroup.To(6))
		require.NoError(t, err)
		nodes, err := nodegroup.Wait(t.Context(), client, "a")
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		_, err = client.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{nodes[0].Ref()})
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		assert.Empty(t, cloud.Deleted())
	})
}

func TestAMergedGrowthThatIsRefusedIsTriedInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Config{Shortage: fake.RefusedResize, Groups: []fake.Group{{Name: "a", MaxSize: 20}}})
		cloud.SetStock("a", 2)
		client, err := cloud.Client()
		require.NoError(t, err)
		var callers sync.WaitGroup
		for n, want := range map[int]error{1: nil, 10: nodegroup.ErrNoCapacity, 5: nodegroup.ErrNoCapacity} {
			callers.Go(func() {
				_, err := client.Resize(t.Context(), "a", nodegroup.By(n))
				assert.ErrorIs(t, err, want, "by %d", n)
			})
		}
		callers.Wait()
	})
}

func TestAnOrderThatAnotherWriterUndoesFailsAndIsNotFought(t *testing.T) {
	onScript(t, reading("g", 1, "1"), func(s script) {
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(1)))
		s.readings[0].TargetSize = 2
		assert.Equal(s.t, []nodegroup.State{"running", "unfilled"}, s.states())
		s.readings[0].TargetSize = 1
		nodes, err := nodegroup.Wait(s.within(time.Minute), s.Client, "g")
		require.ErrorContains(s.t, err, "OrderUndone")
		require.NoError(s.t, s.delete(time.Second, nodes[1].ID))
		assert.Equal(s.t, []nodegroup.State{"running"}, s.states())
		assert.Equal(s.t, []string{"set 2"}, s.writes)
	})
}

func TestConcurrentDeletesBecomeOneRequest(t *testing.T) {
	onFake(t, []nodegroup.Option{nodegroup.WithBounds("a", 0, 9)}, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		nodes, err := client.Nodes(t.Context(), "a")
		require.NoError(t, err)
		var callers sync.WaitGroup
		for i, node := range nodes {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * 5 * time.Millisecond)
				_, err := client.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{node.Ref()})
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		require.Len(t, cloud.Calls(fake.OpRemove), 1)
		assert.Len(t, cloud.Deleted(), 3)
	})
}

func TestALostReplyIsReadBackNotResent(t *testing.T) {
	onFake(t, nil, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		cloud.LoseNextReply(fake.OpGrow)
		resized, err := client.Resize(t.Context(), "a", nodegroup.By(2))
		require.NoError(t, err)
		assert.Equal(t, []int{3, 5, 2}, []int{resized.From, resized.To, resized.Order.Size})
		assert.Len(t, cloud.Calls(fake.OpGrow), 1)
	})
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	onFake(t, nil, func(t *testing.T, _ *fake.Cloud, client *nodegroup.Client) {
		_, err := client.Resize(t.Context(), "a", nodegroup.To(10))
		require.EqualError(t, err, "fake: resize a: out of bounds: 10 is above the maximum of 9")
		typed, _ := errors.AsType[*nodegroup.Error](err)
		assert.Equal(t, []string{"fake", "resize", "a"}, []string{typed.Cloud, typed.Op, typed.Group})
	})
}

func TestTheObserverHearsOfEachFailureOnce(t *testing.T) {
	var failures []nodegroup.Reason
	observer := nodegroup.Observer{Failure: func(_, _ string, failure nodegroup.Failure) { failures = append(failures, failure.Reason) }}
	onFake(t, []nodegroup.Option{nodegroup.WithObserver(observer)}, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		cloud.SetStock("a", 1)
		_, err := client.Resize(t.Context(), "a", nodegroup.By(3))
		require.NoError(t, err)
		for range 3 {
			require.NoError(t, client.Refresh(t.Context()))
		}
		assert.Equal(t, []nodegroup.Reason{nodegroup.ReasonNoCapacity, nodegroup.ReasonNoCapacity}, failures)
	})
}

func TestWatch(t *testing.T) {
	onFake(t, nil, func(t *testing.T, cloud *fake.Cloud, client *nodegroup.Client) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		cloud.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		time.AfterFunc(6*time.Second, func() {
			_, err := client.Resize(ctx, "a", nodegroup.By(1))
			assert.NoError(t, err)
		})
		var seen []string
		for event, err := range nodegroup.Watch(ctx, client) {
			if err != nil {
				seen = append(seen, "error")
				continue
			}
			seen = append(seen, string(event.Type)+" "+string(event.Node.State))
		}
		assert.Equal(t, []string{
			"error", "added ", "added running", "added running", "added running", "synced ",
			"changed ", "added unfilled", "added creating", "removed unfilled", "changed running",
		}, seen)
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, opt := range []nodegroup.Option{
		nodegroup.WithBounds("a", 3, 2), nodegroup.WithBounds("a", -1, 2), nodegroup.WithBounds("", 1, 2),
		nodegroup.WithPrice("a", nodegroup.Price{Currency: "EUR"}), nodegroup.WithPrice("a", nodegroup.Price{PerHour: 1}),
		nodegroup.WithTemplate("a", nodegroup.Template{Reserved: nodegroup.Resources{Memory: -1}}),
		nodegroup.WithSnapshotAge(time.Minute, 0),
	} {
		_, err := fake.New(fake.Config{}).Client(opt)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
	}
}
