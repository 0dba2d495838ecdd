package autoscaler_test

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"testing"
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

func TestDeletingDrainedNodes(t *testing.T) {
	bubble(t, "concurrent calls are merged", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", Size: 12, MaxSize: 20}}})
		c := start(t, client)
		instances := c.instances("pool")
		var calls sync.WaitGroup
		for _, instance := range instances[:10] {
			calls.Go(func() { assert.NoError(t, c.delete("pool", nodeOf(instance))) })
		}
		calls.Wait()
		assert.Len(t, cloud.Calls(fake.OpRemove), 1)
		assert.Equal(t, 2, c.target("pool"))
		c.run(scanInterval)
		assert.Equal(t, instances[10:], c.instances("pool"))
		require.NoError(t, c.delete("pool", nodeOf(instances[0])), "it is safe to repeat")
		assert.Len(t, cloud.Deleted(), 10)
	})
	bubble(t, "succeeds if any node goes", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("stuck", "s", nodegroup.StateRunning), machine("a", "a", nodegroup.StateRunning))
		c := start(t, client)
		require.ErrorIs(t, c.delete("pool", kubeNode("s", "s")), nodegroup.ErrDenied)
		require.NoError(t, c.delete("pool", kubeNode("s", "s"), kubeNode("a", "a")))
		_, removed := cloud.state()
		assert.Equal(t, []string{"a"}, removed)
	})
	bubble(t, "succeeds if the reply is lost, so that no pod returns to a doomed node", func(t *testing.T) {
		for _, effect := range []sim.Effect{"", sim.Drop} {
			cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Max: 5})
			c := start(t, client)
			node := nodeOf(c.instances(pool)[0])
			cloud.Inject(sim.Fault{Match: sim.Writes, Delay: 8 * time.Second, Effect: effect})
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			require.NoError(t, c.DeleteNodes(ctx, pool, []*corev1.Node{node}))
			cancel()
			c.run(5 * time.Minute)
			require.NoError(t, c.delete(pool, node), "the autoscaler asks again if the Node stays")
			c.run(5 * time.Minute)
			assert.Len(t, cloud.Truth(pool).Live(), 1)
		}
	})
	bubble(t, "the minimum refuses the whole call, unless it is forced", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", Size: 3, MinSize: 2, MaxSize: 5}}})
		c := start(t, client)
		nodes := []*corev1.Node{nodeOf(c.instances("pool")[0]), nodeOf(c.instances("pool")[1])}
		require.ErrorIs(t, c.delete("pool", nodes...), nodegroup.ErrOutOfBounds)
		assert.Empty(t, cloud.Deleted())
		require.NoError(t, c.ForceDeleteNodes(t.Context(), "pool", nodes))
		assert.Len(t, cloud.Deleted(), 2)
	})
	bubble(t, "a node that is not the group's refuses the whole call", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", Size: 2, MaxSize: 5}, {Name: "other", Size: 1, MaxSize: 5}}})
		c := start(t, client)
		own, theirs := c.instances("pool"), c.instances("other")[0]
		for _, wrong := range []*corev1.Node{nodeOf(theirs), unregistered(theirs.ID), {}, kubeNode("template-node-for-pool-7", own[1].ID)} {
			require.ErrorIs(t, c.delete("pool", nodeOf(own[0]), wrong), nodegroup.ErrInvalid)
		}
		assert.Empty(t, cloud.Deleted())
	})
	bubble(t, "nothing starts once the call has ended", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "a", nodegroup.StateRunning), machine("f", "", nodegroup.StateFailed))
		cloud.set(func(c *oddCloud) { c.reading.Pending = "rolling" })
		c := start(t, client)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(5*time.Second, cancel)
		require.Error(t, c.DeleteNodes(ctx, "pool", append(c.failed("pool"), kubeNode("a", "a"))))
		cloud.set(func(c *oddCloud) { c.reading.Pending = "" })
		c.run(5 * time.Minute)
		_, removed := cloud.state()
		assert.Empty(t, removed)
	})
	bubble(t, "a delete that would be answered too late is not sent", func(t *testing.T) {
		cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Max: 5})
		c := start(t, client)
		// Reading the pool and writing take 3 s each, every time.
		cloud.Inject(sim.Fault{Times: sim.Always, Delay: 3 * time.Second, Match: func(r sim.Request) bool {
			return r.Write || strings.Contains(r.Path, "/pools/")
		}})
		instances := c.instances(pool)
		require.NoError(t, c.delete(pool, nodeOf(instances[0])), "with no deadline there is time")
		cloud.ClearLog()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		require.ErrorIs(t, c.DeleteNodes(ctx, pool, []*corev1.Node{nodeOf(instances[1])}), nodegroup.ErrUnavailable)
		assert.Empty(t, cloud.Requests(sim.Writes))
	})
}

func TestDeletingWithoutADrain(t *testing.T) {
	bubble(t, "removes a machine that never registered", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning), machine("b", "", nodegroup.StateCreating))
		c := start(t, client)
		for _, instance := range c.instances("pool") {
			require.NoError(t, c.delete("pool", unregistered(instance.ID)))
		}
		_, removed := cloud.state()
		assert.Equal(t, []string{"a", "b"}, removed)
	})
	bubble(t, "spares a slot that has filled", func(t *testing.T) {
		for _, wait := range []time.Duration{0, 2 * time.Minute} {
			cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Max: 5})
			c := start(t, client)
			cloud.Freeze(true)
			require.NoError(t, c.IncreaseSize(t.Context(), pool, 1))
			c.run(time.Minute)
			slot := unregistered(c.instances(pool)[0].ID)
			cloud.Freeze(false)
			c.run(wait)
			assert.Equal(t, pool, c.groupOf(slot))
			require.NoError(t, c.delete(pool, slot))
			c.run(5 * time.Minute)
			assert.Len(t, cloud.Truth(pool).Live(), 1)
			assert.Equal(t, 1, c.target(pool))
		}
	})
	for name, becomeReal := range map[string]func(core){
		"that the snapshot does not show yet": func(core) {},
		"that the snapshot shows":             func(c core) { c.run(scanInterval) },
		"that was seen as a Node":             func(c core) { c.run(scanInterval); c.groupOf(kubeNode("a", "server-a")) },
	} {
		bubble(t, "spares a machine with a new provider ID "+name, func(t *testing.T) {
			cloud, client := newOddCloud(t, machine("a", "", nodegroup.StateCreating))
			c := start(t, client)
			cached := unregistered(c.instances("pool")[0].ID)
			cloud.set(func(c *oddCloud) { c.reading.Machines[0] = machine("a", "server-a", nodegroup.StateRunning) })
			becomeReal(c)
			assert.Equal(t, "pool", c.groupOf(cached))
			require.ErrorIs(t, c.delete("pool", cached), nodegroup.ErrWouldRemoveNodes)
			_, removed := cloud.state()
			assert.Empty(t, removed)
		})
	}
	bubble(t, "spares a Node that has no provider ID", func(t *testing.T) {
		_, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning))
		c := start(t, client)
		assert.Equal(t, "pool", c.groupOf(kubeNode("name-a", "")))
		require.ErrorIs(t, c.delete("pool", unregistered(c.instances("pool")[0].ID)), nodegroup.ErrWouldRemoveNodes)
	})
	bubble(t, "spares a failed machine that has come up after all", func(t *testing.T) {
		for _, wait := range []time.Duration{0, 2 * time.Minute} {
			cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateFailed))
			c := start(t, client)
			cached := c.failed("pool")
			cloud.set(func(c *oddCloud) { c.reading.Machines[0].State = nodegroup.StateRunning })
			c.run(wait)
			_ = c.delete("pool", cached...)
			c.run(time.Minute)
			_, removed := cloud.state()
			assert.Empty(t, removed)
			assert.Equal(t, 1, c.target("pool"))
		}
	})
	bubble(t, "spares a failed machine that registers while its delete waits", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateFailed))
		cloud.set(func(c *oddCloud) { c.reading.Pending = "rolling" })
		c := start(t, client)
		require.NoError(t, c.delete("pool", c.failed("pool")...))
		c.groupOf(kubeNode("a", "server-a"))
		cloud.set(func(c *oddCloud) { c.reading.Pending = "" })
		c.run(time.Minute)
		_, removed := cloud.state()
		assert.Empty(t, removed)
		assert.Equal(t, 1, c.target("pool"))
	})
	for name, node := range map[string]*corev1.Node{
		"name":           kubeNode("name-a", "k3s://other"),
		"qualified name": kubeNode("NAME-A.example.com", "k3s://other"),
		"address":        kubeNode("10.0.0.7", "k3s://other"),
		"ID":             kubeNode("other", "openstack:///SERVER-A"),
	} {
		for _, state := range []nodegroup.State{nodegroup.StateRunning, nodegroup.StateFailed} {
			bubble(t, "spares a "+string(state)+" machine whose "+name+" an unmatched Node has", func(t *testing.T) {
				a, b := machine("a", "server-a", state), machine("b", "server-b", nodegroup.StateRunning)
				a.Addresses, b.Addresses = []netip.Addr{netip.MustParseAddr("10.0.0.7")}, []netip.Addr{netip.MustParseAddr("10.0.0.8")}
				cloud, client := newOddCloud(t, a, b)
				c := start(t, client)
				assert.Empty(t, c.groupOf(node))
				assert.Empty(t, c.failed("pool"))
				require.NoError(t, c.delete("pool", unregistered("server-a"), unregistered("server-b")))
				_, removed := cloud.state()
				assert.Equal(t, []string{"b"}, removed)
			})
		}
	}
	bubble(t, "removes a machine only once its Node has been deleted", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning), machine("b", "server-b", nodegroup.StateRunning))
		c := start(t, client)
		node, ambiguous := kubeNode("worker", ""), kubeNode("worker", "server-b")
		node.Labels = map[string]string{"machine": "a"}
		ambiguous.Labels = node.Labels
		for _, present := range []*corev1.Node{node, ambiguous} {
			for range 100 {
				c.run(scanInterval)
				c.groupOf(present)
				require.ErrorIs(t, c.delete("pool", unregistered(c.instances("pool")[0].ID)), nodegroup.ErrWouldRemoveNodes)
			}
		}
		c.run(time.Minute)
		require.ErrorIs(t, c.delete("pool", unregistered("server-a")), nodegroup.ErrWouldRemoveNodes)
		c.run(14 * time.Minute)
		require.NoError(t, c.delete("pool", unregistered("server-a")))
		_, removed := cloud.state()
		assert.Equal(t, []string{"a"}, removed)
	})
	bubble(t, "after a restart in the middle of a loop, spares what may be a Node", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning), machine("f", "server-f", nodegroup.StateFailed))
		c := adapt(t, client, autoscaler.Options{})
		require.ErrorIs(t, c.delete("pool", append(c.failed("pool"), unregistered("server-a"))...), nodegroup.ErrWouldRemoveNodes)
		require.ErrorIs(t, c.DecreaseTargetSize(t.Context(), "pool", -1), nodegroup.ErrWouldRemoveNodes)
		c.run(time.Minute)
		_, removed := cloud.state()
		assert.Empty(t, removed)
	})
	bubble(t, "after a restart, trusts no instance that another process gave out", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning), machine("f", "", nodegroup.StateFailed))
		c := start(t, client)
		require.ErrorIs(t, c.delete("pool", unregistered("server-a")), nodegroup.ErrWouldRemoveNodes)
		require.NoError(t, c.delete("pool", unregistered("slot-of-old"), madeUp("f", "create-error")))
		time.Sleep(time.Second)
		_, removed := cloud.state()
		assert.Equal(t, []string{"f"}, removed)
	})
}
