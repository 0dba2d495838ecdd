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
	refused := func(t *testing.T, kind fake.Kind, stock int) (*fake.Cloud, core) {
		cloud, client := fakeCloud(t, fake.Config{Kind: kind, Shortage: fake.RefusedResize, Groups: []fake.Group{{Name: "pool", Size: 1, MaxSize: 5}}})
		cloud.SetStock("pool", stock)
		c := start(t, client)
		require.NoError(t, c.IncreaseSize(t.Context(), "pool", 3))
		assert.Equal(t, 4, c.target("pool"))
		assert.Len(t, c.instances("pool"), 4)
		return cloud, c
	}
	bubble(t, "shows as failed instances, which go without a request", func(t *testing.T) {
		cloud, c := refused(t, fake.Plain, 0)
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
	bubble(t, "of a part fails only that part", func(t *testing.T) {
		_, c := refused(t, fake.Groupless, 1)
		assert.Len(t, c.failed("pool"), 2)
	})
	bubble(t, "is not shown for ever", func(t *testing.T) {
		_, c := refused(t, fake.Plain, 0)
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
