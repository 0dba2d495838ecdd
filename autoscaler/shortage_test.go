package autoscaler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func TestARefusalForStock(t *testing.T) {
	refused := func(t *testing.T) (*fake.Cloud, core) {
		cloud, client := fakeCloud(t, fake.Config{Shortage: fake.RefusedResize, Groups: []fake.Group{{Name: "pool", Size: 1, MaxSize: 5}}})
		cloud.SetStock("pool", 0)
		c := start(t, client)
		require.NoError(t, c.IncreaseSize(t.Context(), "pool", 3))
		assert.Equal(t, 4, c.target("pool"))
		assert.Len(t, c.instances("pool"), 4)
		return cloud, c
	}
	bubble(t, "shows as failed instances, which go without a request", func(t *testing.T) {
		cloud, c := refused(t)
		assert.Equal(t, autoscaler.ClassOutOfResources, c.instances("pool")[3].Error.Class)
		failed := c.failed("pool")
		require.Len(t, failed, 3)
		assert.Equal(t, "pool", c.groupOf(failed[0]))
		require.NoError(t, c.delete("pool", failed[:2]...))
		assert.Equal(t, 2, c.target("pool"))
		require.NoError(t, c.DecreaseTargetSize(t.Context(), "pool", -3))
		assert.Equal(t, 1, c.target("pool"))
		assert.Empty(t, cloud.Calls(fake.OpShrink, fake.OpRemove))
	})
	bubble(t, "is not shown for ever", func(t *testing.T) {
		_, c := refused(t)
		c.run(3 * time.Minute)
		assert.Equal(t, 1, c.target("pool"))
	})
}

func TestASoldOutGroupGoesLast(t *testing.T) {
	soldOut := func(t *testing.T, more ...fake.Group) (*fake.Cloud, core) {
		same := nodegroup.Template{InstanceType: "h100"}
		groups := append([]fake.Group{{Name: "a", MaxSize: 5, Template: same}, {Name: "b", MaxSize: 5, Template: same}}, more...)
		cloud, client := fakeCloud(t, fake.Config{Groups: groups})
		cloud.SetStock("a", 0)
		c := start(t, client)
		require.NoError(t, c.IncreaseSize(t.Context(), "a", 1))
		c.run(scanInterval)
		require.NoError(t, c.delete("a", c.failed("a")...))
		return cloud, c
	}
	// turns counts the loops in which the group can grow.
	turns := func(c core, group string, loops int) (n int) {
		for range loops {
			if c.run(scanInterval); c.bounds()[group][1] > c.target(group) {
				n++
			}
		}
		return n
	}
	other := fake.Group{Name: "other", MaxSize: 5}
	bubble(t, "with a turn each minute, and so does one that buys the same", func(t *testing.T) {
		_, c := soldOut(t, other)
		assert.Equal(t, 5, turns(c, "a", 30))
		assert.Equal(t, 5, turns(c, "b", 30))
		assert.Equal(t, 6, turns(c, "other", 6))
		c.run(10 * time.Minute)
		assert.Equal(t, 6, turns(c, "a", 6))
	})
	bubble(t, "until it has stock again", func(t *testing.T) {
		cloud, c := soldOut(t, other)
		cloud.SetStock("a", -1)
		require.NoError(t, c.IncreaseSize(t.Context(), "a", 1))
		assert.Equal(t, 6, turns(c, "b", 6))
	})
	bubble(t, "only if another can grow", func(t *testing.T) {
		_, c := soldOut(t)
		assert.Equal(t, 6, turns(c, "a", 6))
	})
}

func TestAFailureBesideNodesOnTheirWayIsNotReported(t *testing.T) {
	for name, config := range map[string]fake.Config{
		"a machine fails":   {Shortage: fake.FailedMachines},
		"a slot fails":      {Shortage: fake.FailedSlots},
		"a part is refused": {Shortage: fake.RefusedResize, Kind: fake.Groupless},
	} {
		bubble(t, name, func(t *testing.T) {
			config.BootTime, config.Groups = time.Hour, []fake.Group{{Name: "pool", MaxSize: 9}}
			cloud, client := fakeCloud(t, config)
			cloud.SetStock("pool", 3)
			c := start(t, client)
			require.NoError(t, c.IncreaseSize(t.Context(), "pool", 4))
			for range 20 {
				c.run(scanInterval)
				require.Empty(t, c.failed("pool"))
				require.Equal(t, 3, c.target("pool"))
				require.Equal(t, [2]int{0, 3}, c.bounds()["pool"])
			}
			assert.Equal(t, 3, client.Snapshot().Groups[0].TargetSize)
			c.run(2 * time.Minute)
			assert.Equal(t, [2]int{0, 9}, c.bounds()["pool"])
		})
	}
	bubble(t, "a later increase is denied", func(t *testing.T) {
		cloud, client := slowPool(t)
		c := start(t, client)
		require.NoError(t, c.IncreaseSize(t.Context(), "pool", 3))
		cloud.FailNext(fake.OpGrow, nodegroup.ErrDenied)
		require.NoError(t, c.IncreaseSize(t.Context(), "pool", 1))
		assert.Equal(t, [2]int{0, 3}, c.bounds()["pool"])
	})
}
