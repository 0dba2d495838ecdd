package autoscaler_test

import (
	"context"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func TestIncreaseSize(t *testing.T) {
	bubble(t, "refuses what cannot be meant", func(t *testing.T) {
		_, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", Size: 1, MaxSize: 3}}})
		c := start(t, client)
		for delta, want := range map[int]error{0: nodegroup.ErrInvalid, -1: nodegroup.ErrInvalid, 3: nodegroup.ErrOutOfBounds} {
			require.ErrorIs(t, c.IncreaseSize(t.Context(), "pool", delta), want)
		}
		for _, delta := range []int{0, 1} {
			require.ErrorIs(t, c.DecreaseTargetSize(t.Context(), "pool", delta), nodegroup.ErrInvalid)
		}
		assert.Equal(t, 1, c.target("pool"))
	})
	inDoubt := func(t *testing.T, effect sim.Effect) (*sim.Cloud, core, string) {
		cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 1, Max: 10})
		c := start(t, client)
		cloud.Inject(sim.Fault{Match: sim.Writes, Delay: 8 * time.Second, Effect: effect})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		require.NoError(t, c.IncreaseSize(ctx, pool, 2), "an error would buy the nodes again elsewhere")
		assert.Equal(t, 3, c.target(pool))
		assert.Len(t, c.instances(pool), 3)
		return cloud, c, pool
	}
	bubble(t, "a slow write that lands is counted once", func(t *testing.T) {
		cloud, c, pool := inDoubt(t, "")
		for range 30 {
			c.run(scanInterval)
			require.Equal(t, 3, c.target(pool))
			require.Len(t, c.instances(pool), 3)
			require.Empty(t, c.failed(pool))
		}
		assert.Len(t, cloud.Requests(sim.Writes), 1)
	})
	bubble(t, "later writes do not revive a doubt that is settled", func(t *testing.T) {
		_, c, pool := inDoubt(t, "")
		c.run(3 * scanInterval)
		require.NoError(t, c.delete(pool, nodeOf(c.instances(pool)[0])))
		assert.Equal(t, 2, c.target(pool))
		require.NoError(t, c.IncreaseSize(t.Context(), pool, 3))
		assert.Equal(t, 5, c.target(pool))
	})
	bubble(t, "a slow write that is lost fails in the end, so that another group is tried", func(t *testing.T) {
		cloud, c, pool := inDoubt(t, sim.Drop)
		c.run(time.Minute)
		assert.Equal(t, 3, c.target(pool))
		assert.Empty(t, c.failed(pool))
		c.run(2 * time.Minute)
		failed := c.failed(pool)
		require.Len(t, failed, 2)
		assert.Equal(t, pool, c.groupOf(failed[0]))
		require.NoError(t, c.delete(pool, failed...))
		assert.Equal(t, 1, c.target(pool))
		assert.Len(t, c.instances(pool), 1)
		assert.Len(t, cloud.Requests(sim.Writes), 1)
	})
}

func TestALostIncreaseEndsAsFailedInstances(t *testing.T) {
	for _, face := range faces.All() {
		for name, wrap := range wrappers {
			bubble(t, face.Name+" "+name, func(t *testing.T) {
				cloud, client := simulated(t, face, sim.GroupSpec{Name: "pool", Size: 1, Max: 5})
				c := start(t, wrap(client))
				pool := c.groupOf(nodesOf(face, cloud, "pool")[0])
				// DataCrunch stores a startup script first, which orders nothing.
				orders := func(r sim.Request) bool { return r.Write && !strings.HasSuffix(r.Path, "/scripts") }
				cloud.Inject(sim.Fault{Match: orders, Times: sim.Always, Effect: sim.Drop})
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				require.NoError(t, c.IncreaseSize(ctx, pool, 1))
				assert.Equal(t, 2, c.target(pool))
				assert.Empty(t, c.failed(pool))

				cloud.Heal()
				cloud.ClearLog()
				c.run(10 * time.Minute)
				assert.Equal(t, 2, c.target(pool))
				failed := c.failed(pool)
				require.Len(t, failed, 1)
				require.NoError(t, c.delete(pool, failed...))
				c.run(time.Minute)
				assert.Equal(t, 1, c.target(pool))
				assert.Empty(t, cloud.Requests(orders))
			})
		}
	}
}

// stalled returns a Scaleway pool with one running machine and n unfilled slots.
func stalled(t *testing.T, n int) (*sim.Cloud, core, string) {
	cloud, client, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 1, Min: 1, Max: 1 + n})
	c := start(t, client)
	cloud.Freeze(true)
	require.NoError(t, c.IncreaseSize(t.Context(), pool, n))
	cloud.ClearLog()
	return cloud, c, pool
}

func TestDecreaseTargetSize(t *testing.T) {
	bubble(t, "gives up only what is unfilled, without waiting for the cloud's lag", func(t *testing.T) {
		cloud, c, pool := stalled(t, 2)
		began := time.Now()
		require.NoError(t, c.DecreaseTargetSize(t.Context(), pool, math.MinInt32))
		assert.LessOrEqual(t, time.Since(began), time.Second)
		assert.Equal(t, 1, c.target(pool))
		assert.Len(t, c.instances(pool), 1)
		assert.Equal(t, 3, cloud.Truth(pool).Target)

		c.run(2 * scanInterval)
		assert.Equal(t, 1, cloud.Truth(pool).Target)
		assert.Equal(t, 1, c.target(pool))
		require.ErrorIs(t, c.DecreaseTargetSize(t.Context(), pool, -1), nodegroup.ErrWouldRemoveNodes)
		assert.Empty(t, cloud.Casualties())
	})
	bubble(t, "outlasts an outage", func(t *testing.T) {
		cloud, c, pool := stalled(t, 2)
		cloud.Inject(sim.Reply(http.StatusBadGateway, nil, sim.Always))
		c.run(time.Minute)
		require.NoError(t, c.DecreaseTargetSize(t.Context(), pool, -1))
		c.run(10 * time.Minute)
		assert.Equal(t, 2, c.target(pool))
		assert.Len(t, c.instances(pool), 2)
		cloud.Heal()
		c.run(6 * time.Minute)
		assert.Equal(t, 2, cloud.Truth(pool).Target)
	})
	bubble(t, "shows a hidden slot again once it has filled", func(t *testing.T) {
		cloud, c, pool := stalled(t, 1)
		require.NoError(t, c.DecreaseTargetSize(t.Context(), pool, -1))
		cloud.Freeze(false)
		c.run(2 * time.Minute)
		assert.Equal(t, 2, c.target(pool))
		assert.Empty(t, cloud.Requests(sim.Writes))
	})
	bubble(t, "an increase takes hidden slots back instead of buying more", func(t *testing.T) {
		cloud, c, pool := stalled(t, 3)
		require.NoError(t, c.DecreaseTargetSize(t.Context(), pool, -3))
		assert.Equal(t, [2]int{1, 4}, c.bounds()[pool])
		require.NoError(t, c.IncreaseSize(t.Context(), pool, 2))
		assert.Equal(t, 3, c.target(pool))
		assert.Empty(t, cloud.Requests(sim.Writes))
		c.run(time.Minute)
		assert.Equal(t, 3, cloud.Truth(pool).Target)
		assert.Equal(t, 3, c.target(pool))
	})
	bubble(t, "an increase that fails leaves them hidden", func(t *testing.T) {
		cloud, c, pool := stalled(t, 2)
		require.NoError(t, c.DecreaseTargetSize(t.Context(), pool, -2))
		require.ErrorIs(t, c.IncreaseSize(t.Context(), pool, 3), nodegroup.ErrOutOfBounds)
		assert.Equal(t, 1, c.target(pool))
		c.run(time.Minute)
		assert.Equal(t, 1, cloud.Truth(pool).Target)
	})
	bubble(t, "Close lets a give-up finish", func(t *testing.T) {
		cloud, c, pool := stalled(t, 2)
		require.NoError(t, c.DecreaseTargetSize(t.Context(), pool, -2))
		c.Close(t.Context())
		assert.Equal(t, 1, cloud.Truth(pool).Target)
		assert.False(t, c.Polling())
	})
	bubble(t, "goes as far as the cloud's own minimum, and hides the rest", func(t *testing.T) {
		cloud, client := newOddCloud(t)
		cloud.set(func(c *oddCloud) { c.reading.TargetSize, c.reading.MinSize, c.reading.Floor = 5, 3, 1 })
		c := start(t, client)
		require.NoError(t, c.DecreaseTargetSize(t.Context(), "pool", -5))
		c.run(time.Hour)
		target, _ := cloud.state()
		assert.Equal(t, 1, target)
		assert.Zero(t, c.target("pool"))
		assert.Empty(t, c.instances("pool"))
	})
	bubble(t, "a failed machine that cannot go stops no other, and uses up the maximum", func(t *testing.T) {
		protected := machine("a", "", nodegroup.StateFailed)
		protected.Protected = "prepaid"
		cloud, client := newOddCloud(t, protected, machine("b", "", nodegroup.StateFailed))
		c := start(t, client)
		require.NoError(t, c.delete("pool", c.failed("pool")...))
		time.Sleep(time.Second)
		_, removed := cloud.state()
		assert.Equal(t, []string{"b"}, removed)
		assert.Zero(t, c.target("pool"))
		assert.Equal(t, [2]int{0, 9}, c.bounds()["pool"])
	})
	bubble(t, "cancels a machine that has no server, but not one that boots", func(t *testing.T) {
		ordered := machine("ordered", "", nodegroup.StateCreating)
		ordered.NeverBooted = true
		cloud, client := newOddCloud(t, ordered, machine("booting", "server", nodegroup.StateCreating))
		c := start(t, client)
		c.run(time.Minute)
		require.NoError(t, c.DecreaseTargetSize(t.Context(), "pool", -2))
		_, removed := cloud.state()
		assert.Equal(t, []string{"ordered"}, removed)
		assert.Equal(t, 1, c.target("pool"))
	})
	bubble(t, "cancels no more machines than it is asked to", func(t *testing.T) {
		first, second := machine("first", "", nodegroup.StateCreating), machine("second", "", nodegroup.StateCreating)
		first.NeverBooted, second.NeverBooted = true, true
		cloud, client := newOddCloud(t, machine("booting", "server", nodegroup.StateCreating), first, second)
		require.NoError(t, start(t, client).DecreaseTargetSize(t.Context(), "pool", -1))
		_, removed := cloud.state()
		require.Len(t, removed, 1)
		assert.NotEqual(t, "booting", removed[0])
	})
	bubble(t, "is not needed for a failed node beside a slot that may yet fill", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("failed", "", nodegroup.StateFailed))
		cloud.set(func(c *oddCloud) { c.reading.TargetSize = 2 })
		c := start(t, client)
		c.run(time.Minute)
		_, removed := cloud.state()
		assert.Equal(t, []string{"failed"}, removed)
		assert.Equal(t, 1, c.target("pool"))
	})
	bubble(t, "hides the slot beside a machine that hangs in deletion", func(t *testing.T) {
		cloud, client := newOddCloud(t, machine("a", "a", nodegroup.StateRunning), machine("hung", "hung", nodegroup.StateDeleting))
		c := start(t, client)
		c.run(time.Minute)
		require.Equal(t, 2, c.target("pool"))
		require.NoError(t, c.DecreaseTargetSize(t.Context(), "pool", -1))
		c.run(time.Minute)
		assert.Equal(t, 1, c.target("pool"), "or the autoscaler would skip every loop")

		cloud.set(func(c *oddCloud) { c.reading.Machines[1] = machine("b", "b", nodegroup.StateRunning) })
		c.run(time.Minute)
		assert.Equal(t, 2, c.target("pool"))
		assert.Contains(t, c.instances("pool"), autoscaler.Instance{ID: "b", State: autoscaler.InstanceRunning})
	})
}
