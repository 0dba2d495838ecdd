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
}
