package autoscaler_test

import (
	"errors"
	"net/http"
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

func TestInstanceIDs(t *testing.T) {
	bubble(t, "are spelt as the Node spells them", func(t *testing.T) {
		_, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning), machine("b", "server-b", nodegroup.StateRunning))
		c := start(t, client)
		assert.Equal(t, "pool", c.groupOf(kubeNode("a", "odd://server-a")))
		assert.Equal(t, "pool", c.groupOf(unregistered("odd://server-b")), "a made-up Node teaches nothing")
		c.run(3 * time.Hour)
		assert.Equal(t, []autoscaler.Instance{
			{ID: "odd://server-a", State: autoscaler.InstanceRunning}, {ID: "server-b", State: autoscaler.InstanceRunning},
		}, c.instances("pool"))
	})
	bubble(t, "resolve long after their machine has gone, but not for ever", func(t *testing.T) {
		_, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning))
		c := start(t, client)
		node := unregistered(c.instances("pool")[0].ID)
		require.NoError(t, c.delete("pool", node))
		c.run(30 * time.Minute)
		assert.Equal(t, "pool", c.groupOf(node))
		c.run(time.Hour)
		assert.Empty(t, c.groupOf(node))
	})
	bubble(t, "come from the Node before the cloud has them", func(t *testing.T) {
		_, client := newOddCloud(t, machine("a", "", nodegroup.StateCreating))
		c := start(t, client)
		assert.Equal(t, []autoscaler.Instance{{ID: "a", State: autoscaler.InstanceCreating}}, c.instances("pool"))
		node := kubeNode("a", "rke2://a")
		node.Labels = map[string]string{"machine": "a"}
		assert.Equal(t, "pool", c.groupOf(node))
		assert.Equal(t, []autoscaler.Instance{{ID: "rke2://a", State: autoscaler.InstanceRunning}}, c.instances("pool"))
	})
	bubble(t, "of slots are stable and never reused", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Shortage: fake.FailedSlots, Groups: []fake.Group{{Name: "pool", MaxSize: 5}}})
		cloud.SetStock("pool", 0)
		c := start(t, client)
		seen := map[string]bool{}
		for range 3 {
			require.NoError(t, c.IncreaseSize(t.Context(), "pool", 2))
			first := c.instances("pool")
			c.run(time.Minute)
			for i, instance := range c.instances("pool") {
				assert.Equal(t, first[i].ID, instance.ID)
				seen[instance.ID] = true
			}
			require.NoError(t, c.delete("pool", c.failed("pool")...))
		}
		assert.Len(t, seen, 6)
	})
}

func TestFailures(t *testing.T) {
	for name, shortage := range map[string]sim.Shortage{"machines": sim.ShortageFailsMachine, "slots": sim.ShortageLeavesSlots} {
		bubble(t, "a late lack of stock fails "+name+", which go whatever the minimum", func(t *testing.T) {
			face := scalewaysim.Face.Vary(name, func(b *sim.Behavior) { b.Shortage = shortage })
			cloud, client, pool := scalewayCloud(t, face, sim.GroupSpec{Size: 1, Min: 3, Max: 5})
			cloud.SetStock(pool, 0, sim.ErrNoStock)
			c := start(t, client)
			require.NoError(t, c.IncreaseSize(t.Context(), pool, 2))
			for range 2 {
				if len(c.failed(pool)) == 0 {
					c.run(scanInterval)
				}
			}
			for _, instance := range c.instances(pool)[1:] {
				assert.Equal(t, autoscaler.InstanceCreating, instance.State)
				require.NotNil(t, instance.Error)
				assert.Equal(t, autoscaler.ClassOutOfResources, instance.Error.Class)
				assert.Equal(t, pool, c.groupOf(madeUp(instance.ID, "create-error")))
			}

			began := time.Now()
			require.NoError(t, c.delete(pool, c.failed(pool)...))
			assert.LessOrEqual(t, time.Since(began), time.Second, "the loop must not wait out the cloud's lag")
			assert.Equal(t, 1, c.target(pool))
			assert.Empty(t, c.failed(pool))
			c.run(time.Minute)
			assert.Equal(t, 1, cloud.Truth(pool).Target)
			assert.Empty(t, cloud.Casualties())
		})
	}
	bubble(t, "have a class and a code", func(t *testing.T) {
		quota, other := machine("q", "", nodegroup.StateFailed), machine("o", "", nodegroup.StateFailed)
		quota.Failure = nodegroup.Failure{Reason: nodegroup.ReasonQuota, Code: "Ecs.0113", Message: "too many"}
		cloud, client := newOddCloud(t, quota, other, machine("d", "", nodegroup.StateDeleting))
		cloud.set(func(c *oddCloud) { c.reading.TargetSize = 2 })
		instances := start(t, client).instances("pool")
		assert.Equal(t, &autoscaler.InstanceError{Class: 1, Code: "QUOTA_EXCEEDED", Message: "Ecs.0113: too many"}, instances[0].Error)
		assert.Equal(t, &autoscaler.InstanceError{Class: 99, Code: "CREATION_FAILED", Message: "other"}, instances[1].Error)
		assert.Equal(t, autoscaler.Instance{ID: "d", State: autoscaler.InstanceDeleting}, instances[2])
	})
	bubble(t, "are never reported of a machine that was seen as a Node", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateFailed))
		c := start(t, client)
		cached := c.failed("pool")
		require.Len(t, cached, 1)
		c.groupOf(kubeNode("a", "server-a"))
		assert.Empty(t, c.failed("pool"))
		require.ErrorIs(t, c.delete("pool", cached...), nodegroup.ErrWouldRemoveNodes)
		require.ErrorIs(t, c.DecreaseTargetSize(t.Context(), "pool", -1), nodegroup.ErrWouldRemoveNodes)
		c.run(time.Minute)
		_, removed := cloud.state()
		assert.Empty(t, removed)
	})
}

func TestLookups(t *testing.T) {
	strangers := []*corev1.Node{
		kubeNode("pi", "k3s://pi"), kubeNode("bare", ""), {}, kubeNode("odd", "scaleway://"), kubeNode("odder", "\x00://\xff"),
		kubeNode("gone", scalewaysim.ProviderID(sim.Machine{ServerID: sim.NewID()})), unregistered("slot-of-an-earlier-process"),
	}
	bubble(t, "cost no request each, and a stranger is no error", func(t *testing.T) {
		cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 50, Max: 50})
		c := start(t, client)
		loop := func() {
			for range 10 {
				for _, instance := range c.instances(pool) {
					require.Equal(t, pool, c.groupOf(nodeOf(instance)))
				}
				for _, node := range append(strangers, kubeNode("template-node-for-"+pool+"-"+sim.NewID(), "")) {
					require.Empty(t, c.groupOf(node))
				}
			}
		}
		loop()
		c.run(scanInterval)
		cloud.ClearLog()
		for range 4 {
			loop()
			c.run(scanInterval)
		}
		assert.Empty(t, cloud.Requests(nil))
	})
	for name, wrap := range wrappers {
		bubble(t, "of many new strangers do not each wait for a list, "+name, func(t *testing.T) {
			cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 1, Max: 5})
			c := start(t, wrap(client))
			cloud.SetLatency(200 * time.Millisecond)
			loop := func() time.Duration {
				began := time.Now()
				for range 200 {
					require.Empty(t, c.groupOf(kubeNode("stranger", scalewaysim.ProviderID(sim.Machine{ServerID: sim.NewID()}))))
				}
				assert.Equal(t, pool, c.groupOf(nodeOf(c.instances(pool)[0])))
				return time.Since(began)
			}
			assert.LessOrEqual(t, loop(), 2*time.Second, "in a first loop, only a few may wait")
			c.run(time.Minute)
			cloud.ClearLog()
			assert.LessOrEqual(t, loop(), time.Second)
			c.run(time.Minute)
			assert.Less(t, len(cloud.Requests(nil)), 20)
		})
		bubble(t, "of a Node that is newer than the snapshot find it in the next loop, "+name, func(t *testing.T) {
			cloud, client := newOddCloud(t)
			c := start(t, wrap(client))
			time.Sleep(time.Second)
			cloud.set(func(c *oddCloud) {
				c.reading.TargetSize, c.reading.Machines = 1, []nodegroup.Machine{machine("a", "server-a", nodegroup.StateRunning)}
			})
			c.groupOf(kubeNode("a", "server-a"))
			c.run(scanInterval)
			assert.Equal(t, "pool", c.groupOf(kubeNode("a", "server-a")))
		})
	}
	bubble(t, "in an outage never disown a node", func(t *testing.T) {
		cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 1, Max: 5})
		c := start(t, client)
		known := nodeOf(c.instances(pool)[0])
		assert.Empty(t, c.groupOf(kubeNode("bare", "")))
		cloud.Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		c.run(3 * time.Minute)

		assert.Equal(t, pool, c.groupOf(known))
		assert.Empty(t, c.groupOf(kubeNode("pi", "k3s://pi")))
		assert.Empty(t, c.groupOf(kubeNode("bare", "")))
		unlisted := kubeNode("new", scalewaysim.ProviderID(sim.Machine{ServerID: sim.NewID()}))
		_, _, err := c.GroupForNode(t.Context(), unlisted)
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		_, err = c.HasInstance(t.Context(), unlisted)
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
	})
	bubble(t, "leave alone a Node that fits two machines", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "twin", nodegroup.StateRunning), machine("b", "twin", nodegroup.StateRunning))
		c := start(t, client)
		assert.Empty(t, c.groupOf(kubeNode("twin", "odd://twin")))
		for i, id := range []string{"a", "b"} {
			assert.Equal(t, id, c.instances("pool")[i].ID, "one that matched the Node would be counted nowhere, and stall every loop")
			assert.Equal(t, "pool", c.groupOf(unregistered(id)))
			require.ErrorIs(t, c.delete("pool", unregistered(id)), nodegroup.ErrWouldRemoveNodes)
		}
		_, removed := cloud.state()
		assert.Empty(t, removed)
	})
	bubble(t, "tell a deleted machine from a foreign one", func(t *testing.T) {
		_, client := fakeCloud(t, fake.Config{DeleteTime: time.Minute, Groups: []fake.Group{{Name: "pool", Size: 1, MaxSize: 5}}})
		c := start(t, client)
		node := nodeOf(c.instances("pool")[0])
		has := func() bool {
			has, err := c.HasInstance(t.Context(), node)
			require.NoError(t, err)
			return has
		}
		assert.True(t, has())
		require.NoError(t, c.delete("pool", node))
		assert.False(t, has())
		c.run(2 * time.Minute)
		assert.False(t, has())
		assert.Empty(t, c.groupOf(node))
		_, err := c.HasInstance(t.Context(), kubeNode("pi", "k3s://pi"))
		require.ErrorIs(t, err, errors.ErrUnsupported)
	})
}
