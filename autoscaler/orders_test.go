package autoscaler_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/exoscale"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func slowPool(t *testing.T) (*fake.Cloud, *nodegroup.Client) {
	return fakeCloud(t, fake.Config{BootTime: 5 * time.Minute, Groups: []fake.Group{{Name: "pool", MaxSize: 20}}})
}

func TestNodesOnTheirWayAreNotBoughtAgain(t *testing.T) {
	grow := func(c core, n int) int {
		require.NoError(c.t, c.IncreaseSize(c.t.Context(), "pool", n))
		return c.target("pool")
	}
	bubble(t, "those that were asked for do not count", func(t *testing.T) {
		_, client := slowPool(t)
		c := start(t, client)
		assert.Equal(t, 3, grow(c, 3))
		c.run(time.Minute)
		assert.Equal(t, 5, grow(c, 2))
		assert.Equal(t, 6, grow(c, 1))
	})
	bubble(t, "a person's count once", func(t *testing.T) {
		cloud, client := slowPool(t)
		c := start(t, client)
		require.NoError(t, cloud.SetTarget("pool", 3))
		c.run(2 * time.Minute)
		assert.Equal(t, 3, grow(c, 2))
		assert.Equal(t, 4, grow(c, 2))
		assert.Equal(t, 6, grow(c, 2))
	})
	bubble(t, "after a restart of the server", func(t *testing.T) {
		cloud, client := slowPool(t)
		assert.Equal(t, 3, grow(start(t, client), 3))
		client, err := cloud.Client()
		require.NoError(t, err)
		assert.Equal(t, 3, grow(start(t, client), 3))
	})
	bubble(t, "after a restart of the autoscaler", func(t *testing.T) {
		_, client := slowPool(t)
		c := start(t, client)
		assert.Equal(t, 3, grow(c, 3))
		c.Restarted()
		assert.Equal(t, 3, grow(c, 3))
	})
	bubble(t, "their group goes first after a restart, even at its maximum", func(t *testing.T) {
		_, client := fakeCloud(t, fake.Config{BootTime: time.Hour, Groups: []fake.Group{{Name: "pool", MaxSize: 3}, {Name: "other", MaxSize: 5}}})
		c := start(t, client)
		assert.Equal(t, 3, grow(c, 3))
		c.run(time.Minute)
		usual := map[string][2]int{"pool": {0, 3}, "other": {0, 5}}
		assert.Equal(t, usual, c.bounds())

		for _, asksAgain := range []bool{true, false} {
			c.Restarted()
			c.refresh()
			assert.Equal(t, map[string][2]int{"pool": {0, 3}, "other": {0, 0}}, c.bounds())
			assert.Zero(t, c.target("pool"), "a group that lacks nodes for no known reason would count as unhealthy")
			if asksAgain {
				assert.Equal(t, 3, grow(c, 3))
			} else {
				c.refresh()
			}
			c.refresh()
			assert.Equal(t, usual, c.bounds())
		}
	})
	bubble(t, "those that are Nodes do not count", func(t *testing.T) {
		cloud, client := slowPool(t)
		require.NoError(t, cloud.SetTarget("pool", 2))
		time.Sleep(6 * time.Minute)
		c := start(t, client)
		c.groupOf(nodeOf(c.instances("pool")[0]))
		c.run(time.Minute)
		assert.Equal(t, 3, grow(c, 2))
	})
	bubble(t, "a group that goes first can buy nothing", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{BootTime: time.Hour, Groups: []fake.Group{{Name: "pool", MaxSize: 20}, {Name: "other", MaxSize: 5}}})
		require.NoError(t, cloud.SetTarget("pool", 1))
		assert.Equal(t, map[string][2]int{"pool": {0, 1}, "other": {0, 0}}, start(t, client).bounds())
	})
	bubble(t, "nor does it if its machines turn out to be Nodes", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", MaxSize: 3}, {Name: "other", MaxSize: 5}}})
		require.NoError(t, cloud.SetTarget("pool", 3))
		time.Sleep(time.Minute)
		c := start(t, client)
		assert.Equal(t, map[string][2]int{"pool": {0, 3}, "other": {0, 0}}, c.bounds())
		for _, instance := range c.instances("pool") {
			c.groupOf(nodeOf(instance))
		}
		assert.Equal(t, 3, grow(c, 1))
		c.refresh()
		assert.Equal(t, map[string][2]int{"pool": {0, 3}, "other": {0, 5}}, c.bounds())
	})
	bubble(t, "after a restart, a Node that may still be starting counts once", func(t *testing.T) {
		c, _, _ := joined(t, nodegroup.Template{})
		c.Restarted()
		c.refresh()
		assert.Equal(t, 2, grow(c, 1))
		c.refresh()
		assert.Equal(t, 3, grow(c, 1))
	})
}

func TestAFirstLoopThatLacksAGroupIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		face := exoscalesim.Pools
		cloud := face.Open(sim.GroupSpec{Name: "a", Size: 1, Max: 5}, sim.GroupSpec{Name: "b", Size: 1, Max: 5})
		t.Cleanup(cloud.Drain)
		client, err := exoscale.New(exoscale.Config{
			Zone: exoscalesim.Zone, APIKey: nodegroup.SecretValue(exoscalesim.APIKey), APISecret: nodegroup.SecretValue(cloud.Secret()),
			APIEndpoint: sim.URL, FollowNodes: true,
		}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err)
		c := start(t, client)
		for _, pool := range []string{"a", "b"} {
			node := nodesOf(face, cloud, pool)[0]
			_, _, err := c.GroupForNode(t.Context(), node)
			require.ErrorIs(t, err, nodegroup.ErrBusy)
			c.refresh()
			assert.Equal(t, cloud.Truth(pool).ID, c.groupOf(node))
		}
	})
}

func TestAYoungOrderIsReadAsEachLoopBegins(t *testing.T) {
	bubble(t, "and other groups are not", func(t *testing.T) {
		face := huaweicloudsim.AS
		face.Behavior.BootTime = time.Hour
		groups := []sim.GroupSpec{{Name: "a", Max: 5}, {Name: "b", Size: 1, Max: 5}, {Name: "c", Size: 1, Max: 5}, {Name: "d", Size: 1, Max: 5}}
		cloud, client := simulated(t, face, groups...)
		c := start(t, client)
		require.NoError(t, c.IncreaseSize(t.Context(), cloud.Truth("a").ID, 1))
		readsIn := func(d time.Duration) map[string]int {
			reads, last := map[string]int{}, client.Snapshot()
			for end := time.Now().Add(d); time.Now().Before(end); last = client.Snapshot() {
				time.Sleep(time.Second)
				c.refresh()
				for i, g := range client.Snapshot().Groups {
					if g.Observed != last.Groups[i].Observed {
						reads[g.Name]++
					}
				}
			}
			return reads
		}
		cloud.ClearLog()
		first := readsIn(50 * time.Second)
		assert.Greater(t, first["a"], 30)
		assert.Zero(t, first["b"])
		const share, burst = 10.0 / 4, 60 / 4
		assert.LessOrEqual(t, len(cloud.Requests(nil)), int(50*share+burst))

		readsIn(time.Minute)
		later := readsIn(time.Minute)
		assert.InDelta(t, 12, later["a"], 2)
		assert.Equal(t, 1, later["b"])
	})
}
