package autoscaler_test

import (
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

func TestAPriorityRuleCanNameAGroup(t *testing.T) {
	bubble(t, "and rules with IDs go on working", func(t *testing.T) {
		var specs []sim.GroupSpec
		for _, name := range []string{"named", "plain", "both"} {
			specs = append(specs, sim.GroupSpec{Name: name, Size: 1, Max: 5})
		}
		cloud, client := simulated(t, scalewaysim.Face, specs...)
		var opts autoscaler.Options
		for _, rule := range []string{".*", "^named$", "^both$", cloud.Truth("both").ID} {
			opts.PriorityRules = append(opts.PriorityRules, regexp.MustCompile(rule))
		}
		c := adapt(t, client, opts)
		c.refresh()
		assert.ElementsMatch(t, []string{"named", cloud.Truth("plain").ID, cloud.Truth("both").ID}, slices.Collect(maps.Keys(c.bounds())))

		node := nodesOf(scalewaysim.Face, cloud, "named")[0]
		assert.Equal(t, "named", c.groupOf(node))
		model, err := c.TemplateNode(t.Context(), "named")
		require.NoError(t, err)
		price, err := c.NodePrice(t.Context(), model, time.Now(), time.Now().Add(time.Hour))
		require.NoError(t, err)
		assert.Positive(t, price)
		require.NoError(t, c.IncreaseSize(t.Context(), "named", 2))
		require.NoError(t, c.delete("named", node))
		assert.Equal(t, 2, cloud.Truth("named").Target)
	})
	bubble(t, "and a later group with that name as its ID is kept apart", func(t *testing.T) {
		cloud, client := simulated(t, scalewaysim.Face, sim.GroupSpec{Name: "pool", Size: 1, Max: 5})
		late, lateClient := newOddCloud(t)
		late.set(func(c *oddCloud) { c.down = true })
		c := adapt(t, join(t, client, lateClient), autoscaler.Options{PriorityRules: []*regexp.Regexp{regexp.MustCompile("pool")}})
		c.refresh()
		late.set(func(c *oddCloud) { c.down = false })
		c.run(time.Minute)
		assert.Equal(t, map[string][2]int{"pool": {0, 5}, "odd/pool": {0, 10}}, c.bounds())

		require.NoError(t, c.IncreaseSize(t.Context(), "pool", 1))
		require.NoError(t, c.IncreaseSize(t.Context(), "odd/pool", 3))
		target, _ := late.state()
		assert.Equal(t, 3, target)
		assert.Equal(t, 2, cloud.Truth("pool").Target)
	})
}
