package scaleway

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func forStock(r sim.Request) bool { return strings.HasSuffix(r.Path, "/availability") }

func (c cluster) quote(t *testing.T, group string) nodegroup.Quote {
	t.Helper()
	quotes, err := c.Quotes(t.Context(), group)
	require.NoError(t, err)
	require.Len(t, quotes, 1)
	return quotes[0]
}

func TestStockIsOnlyAHint(t *testing.T) {
	inCluster(t, scalewaysim.Face, 0, func(t *testing.T, c cluster) {
		assert.Equal(t, nodegroup.Quote{
			Offer: nodegroup.Offer{InstanceType: "PRO2-XXS", Zone: scalewaysim.Zone}, Price: nodegroup.Price{PerHour: 0.0561, Currency: "EUR"},
		}, c.quote(t, "a"))
		c.quote(t, "b")
		assert.Len(t, c.Requests(forStock), 2, "the zone's two pages, for both pools")

		c.rewrite(`"available"`, `"shortage"`)
		time.Sleep(time.Minute)
		c.quote(t, "a")
		synctest.Wait()
		assert.True(t, c.quote(t, "a").SoldOut)
		c.resize(t, nodegroup.By(1))
		assert.Len(t, c.Requests(forStock), 4, "a growth does not ask")
	})
}

func TestStockThatCannotBeRead(t *testing.T) {
	inCluster(t, scalewaysim.Face, 0, func(t *testing.T, c cluster) {
		c.Inject(sim.Fault{Match: forStock, Times: sim.Always, Effect: sim.Refuse, Status: http.StatusForbidden})
		quote := c.quote(t, "a")
		assert.False(t, quote.SoldOut)
		assert.Positive(t, quote.Price.PerHour)
	})
}

func TestNodesAreInTheirPoolsZone(t *testing.T) {
	inCluster(t, scalewaysim.Face, 1, func(t *testing.T, c cluster) {
		nodes, err := c.Nodes(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, scalewaysim.Zone, nodes[0].Zone)
	})
}

func TestRecordedStock(t *testing.T) {
	page := recorded[exchange](t, "server-availability-fr-par-1-page2")
	page.Headers["X-Total-Count"] = "50" // The other pages were not kept.
	for nodeType, want := range map[string]bool{"memory3_x32c_256g": true, "memory3_x2c_16g": false, "not_listed": false} {
		pool := recordedPool(t, "pool-size-zero")
		pool["node_type"] = nodeType
		r := newReplay(t, pool)
		r.Face().(*http.ServeMux).Handle("GET /instance/v1/zones/{zone}/products/servers/availability", page)
		assert.Equal(t, want, cluster{r.Cloud, r.client}.quote(t, r.id()).SoldOut, nodeType)
	}
}
