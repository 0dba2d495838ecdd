package autoscaler_test

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// plain hides a client's Run, Snapshot and Price methods, as a decorator would.
type plain struct{ nodegroup.NodeGroupClient }

var wrappers = map[string]func(nodegroup.NodeGroupClient) nodegroup.NodeGroupClient{
	"with Run":    func(client nodegroup.NodeGroupClient) nodegroup.NodeGroupClient { return client },
	"without Run": func(client nodegroup.NodeGroupClient) nodegroup.NodeGroupClient { return plain{client} },
}

func TestOfferedGroups(t *testing.T) {
	for name, change := range map[string]func(*oddCloud){
		"not autoscaled": func(c *oddCloud) { c.reading.Autoscaled = false },
		"read-only":      func(c *oddCloud) { c.reading.ReadOnly = "prepaid" },
	} {
		bubble(t, "a group that is "+name+" is out of reach", func(t *testing.T) {
			cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning))
			cloud.set(change)
			c := start(t, client)
			assert.Empty(t, c.bounds())
			assert.Empty(t, c.groupOf(kubeNode("a", "server-a")))
			require.ErrorIs(t, c.IncreaseSize(t.Context(), "pool", 1), nodegroup.ErrNotFound)
			require.ErrorIs(t, c.delete("pool", kubeNode("a", "server-a")), nodegroup.ErrNotFound)
		})
	}
	bubble(t, "another cluster's is never offered", func(t *testing.T) {
		cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Max: 3})
		cloud.AddGroup(sim.GroupSpec{Name: "theirs", Size: 1, Max: 3, Foreign: true})
		c := start(t, client)
		assert.Empty(t, c.groupOf(kubeNode("theirs", scalewaysim.ProviderID(cloud.Truth("theirs").Machines[0]))))
		c.run(time.Minute)
		assert.Equal(t, map[string][2]int{pool: {0, 3}}, c.bounds())
	})
	bubble(t, "one that vanishes lasts to the end of the loop", func(t *testing.T) {
		cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Max: 3})
		c := start(t, client)
		cloud.DropGroup(pool)
		require.NoError(t, client.Refresh(t.Context()))
		assert.Equal(t, 2, c.target(pool))
		c.refresh()
		assert.Empty(t, c.bounds())
	})
}

func TestBoundsKeepNodesFromBeingDrainedInVain(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*nodegroup.Reading)
		want   [2]int
	}{
		"free":                          {func(*nodegroup.Reading) {}, [2]int{0, 10}},
		"in a rollout":                  {func(r *nodegroup.Reading) { r.CannotShrink = "rollout" }, [2]int{2, 10}},
		"in a rollout, above its limit": {func(r *nodegroup.Reading) { r.CannotShrink, r.MaxSize = "rollout", 1 }, [2]int{2, 2}},
		"unable to grow":                {func(r *nodegroup.Reading) { r.CannotGrow = "paused" }, [2]int{0, 2}},
		"unable to reach its minimum":   {func(r *nodegroup.Reading) { r.CannotGrow, r.MinSize = "paused", 3 }, [2]int{2, 2}},
		"at the cloud's own minimum":    {func(r *nodegroup.Reading) { r.Floor = 2 }, [2]int{2, 10}},
	} {
		bubble(t, name, func(t *testing.T) {
			cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning), machine("b", "server-b", nodegroup.StateRunning))
			cloud.set(func(c *oddCloud) { test.change(&c.reading) })
			c := start(t, client)
			assert.Equal(t, test.want, c.bounds()["pool"])
			group, _, err := c.GroupForNode(t.Context(), kubeNode("a", "server-a"))
			require.NoError(t, err)
			assert.Equal(t, test.want, [2]int{group.MinSize, group.MaxSize})
		})
	}
}

func TestTheMinimumIsRaisedByNodesThatDoNotRun(t *testing.T) {
	// Three nodes run and two do not. Each case maps the group's minimum to the reported one.
	for minimum, want := range map[int]int{0: 0, 1: 3, 3: 5, 4: 5, 7: 7} {
		bubble(t, strconv.Itoa(minimum), func(t *testing.T) {
			cloud, client := newOddCloud(t,
				machine("a", "a", nodegroup.StateRunning), machine("b", "b", nodegroup.StateRunning), machine("c", "c", nodegroup.StateRunning),
				machine("d", "d", nodegroup.StateFailed), machine("e", "e", nodegroup.StateFailed))
			cloud.set(func(c *oddCloud) { c.reading.MinSize = minimum })
			c := start(t, client)
			assert.Equal(t, [2]int{want, 10}, c.bounds()["pool"])

			running := []*corev1.Node{kubeNode("a", "a"), kubeNode("b", "b"), kubeNode("c", "c")}
			allowed := min(max(0, 5-want), len(running))
			for _, node := range running[:allowed] {
				require.NoError(t, c.delete("pool", node), "it was drained in vain")
			}
			for _, node := range running[allowed:] {
				require.ErrorIs(t, c.delete("pool", node), nodegroup.ErrOutOfBounds)
			}
		})
	}
}

func TestOutage(t *testing.T) {
	for name, wrap := range wrappers {
		bubble(t, "is answered from the last good view, "+name, func(t *testing.T) {
			cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Min: 1, Max: 5})
			c := start(t, wrap(client))
			before := c.instances(pool)
			c.groupOf(nodeOf(before[0]))
			cloud.Inject(sim.Fault{Times: sim.Always, Delay: 20 * time.Second, Effect: sim.Drop})
			c.run(5 * time.Minute)

			began := time.Now()
			c.refresh()
			assert.Equal(t, [2]int{2, 2}, c.bounds()[pool])
			assert.Equal(t, 2, c.target(pool))
			assert.Equal(t, before, c.instances(pool))
			for range 100 {
				assert.Equal(t, pool, c.groupOf(nodeOf(before[0])))
			}
			_, err := c.TemplateNode(t.Context(), pool)
			require.NoError(t, err)
			assert.LessOrEqual(t, time.Since(began), time.Second)

			cloud.Heal()
			c.run(2 * time.Minute)
			assert.Equal(t, [2]int{1, 5}, c.bounds()[pool])
		})
	}
	bubble(t, "from the start is an error, not an empty cluster", func(t *testing.T) {
		cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Max: 5})
		cloud.Inject(sim.Reply(http.StatusForbidden, nil, sim.Always))
		c := adapt(t, client, autoscaler.Options{})
		require.ErrorIs(t, c.Refresh(t.Context()), nodegroup.ErrDenied)
		_, err := c.Groups(t.Context())
		require.ErrorIs(t, err, nodegroup.ErrDenied)
		_, err = c.TargetSize(t.Context(), pool)
		require.ErrorIs(t, err, nodegroup.ErrDenied)
	})
	for name, fromTheStart := range map[string]bool{"later": false, "from the start": true} {
		bubble(t, "of one cloud "+name+" does not stop another", func(t *testing.T) {
			odd, oddClient := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning))
			_, other := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "burst", MaxSize: 5}}})
			odd.set(func(c *oddCloud) { c.down = fromTheStart })
			c := start(t, join(t, oddClient, other))
			odd.set(func(c *oddCloud) { c.down = true })
			c.run(2 * time.Minute)

			want := map[string][2]int{"pool": {1, 1}, "burst": {0, 5}}
			if fromTheStart {
				delete(want, "pool")
			}
			assert.Equal(t, want, c.bounds())
			assert.Empty(t, c.groupOf(kubeNode("control-plane", "rke2://could-be-of-the-odd-cloud")))
			require.NoError(t, c.IncreaseSize(t.Context(), "burst", 1))
			c.run(scanInterval)
			assert.Equal(t, "burst", c.groupOf(nodeOf(c.instances("burst")[0])))

			odd.set(func(c *oddCloud) { c.down = false })
			c.run(3 * scanInterval)
			assert.Equal(t, [2]int{0, 10}, c.bounds()["pool"])
		})
	}
}

func TestFirstLoop(t *testing.T) {
	for name, test := range map[string]struct {
		latency time.Duration
		groups  int
	}{"waits for a slow cloud": {3 * time.Second, 2}, "goes on without a cloud that hangs": {time.Minute, 1}} {
		bubble(t, name, func(t *testing.T) {
			slow, slowClient, _ := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 1, Max: 5})
			slow.SetLatency(test.latency)
			_, other := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "burst", MaxSize: 5}}})
			began := time.Now()
			assert.Len(t, start(t, join(t, slowClient, other)).bounds(), test.groups)
			assert.Less(t, time.Since(began), 15*time.Second)
			time.Sleep(5 * time.Minute) // Requests that nobody waits for end.
		})
	}
	bubble(t, "leaves time to answer within the default timeout", func(t *testing.T) {
		slow, slowClient, _ := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 1, Max: 5})
		slow.SetLatency(time.Minute)
		_, other := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "burst", MaxSize: 5}}})
		c := adapt(t, join(t, slowClient, other), autoscaler.Options{})
		ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
		defer cancel()
		require.NoError(t, c.Refresh(ctx))
		assert.Equal(t, map[string][2]int{"burst": {0, 5}}, c.bounds())
		time.Sleep(5 * time.Minute)
	})
	bubble(t, "costs one list", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", MaxSize: 5}}})
		start(t, client)
		assert.Len(t, cloud.Calls(fake.OpList), 1)
	})
}

func TestPolling(t *testing.T) {
	for name, wrap := range wrappers {
		bubble(t, "lasts only while the autoscaler calls, "+name, func(t *testing.T) {
			cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Max: 5})
			c := adapt(t, wrap(client), autoscaler.Options{})
			time.Sleep(time.Hour)
			assert.Empty(t, cloud.Requests(nil))
			c.refresh()
			assert.True(t, c.Polling())
			time.Sleep(4 * time.Minute)
			assert.False(t, c.Polling())
			cloud.ClearLog()
			_, err := cloud.SetTarget(pool, 4)
			require.NoError(t, err)
			time.Sleep(time.Hour)
			assert.Empty(t, cloud.Requests(nil))

			cloud.SetLatency(100 * time.Millisecond)
			require.NoError(t, c.Refresh(t.Context()))
			assert.Equal(t, 4, c.target(pool), "the first loop after the pause sees the present")
			assert.Equal(t, [2]int{0, 5}, c.bounds()[pool])
		})
		bubble(t, "nothing is done on a view from before a pause, "+name, func(t *testing.T) {
			cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Max: 5})
			c := start(t, wrap(client))
			time.Sleep(time.Hour)
			cloud.SetLatency(3 * time.Second)
			// Once polling has resumed, the client answers at once from its old snapshot.
			assert.Equal(t, 2, c.target(pool))
			synctest.Wait()
			require.NoError(t, c.Refresh(t.Context()))
			assert.Equal(t, [2]int{2, 2}, c.bounds()[pool])
			c.run(2 * scanInterval)
			assert.Equal(t, [2]int{0, 5}, c.bounds()[pool])
		})
	}
}
