package scaleway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// bareSDK is the SDK with nothing of ours under it, and a cloud that has one answer.
func bareSDK(t *testing.T, status int, body string) (*k8s.API, *sim.Cloud) {
	cloud := sim.New(sim.Behavior{})
	cloud.Inject(sim.Fault{Times: sim.Always, Effect: sim.Refuse, Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: body})
	sdk, err := scw.NewClient(scw.WithHTTPClient(cloud.HTTPClient()), scw.WithAPIURL(sim.URL), scw.WithoutAuth(), scw.WithDefaultRegion(scalewaysim.Region))
	require.NoError(t, err)
	return k8s.NewAPI(sdk), cloud
}

// When one of these fails, the SDK has improved, and some of internal/sdkcall can go.
func TestWhatTheSDKDoesByItself(t *testing.T) {
	list := func(body string) (*k8s.ListPoolsResponse, *sim.Cloud, error) {
		sdk, cloud := bareSDK(t, http.StatusOK, body)
		page, err := sdk.ListPools(&k8s.ListPoolsRequest{ClusterID: scalewaysim.ClusterID}, scw.WithContext(t.Context()))
		return page, cloud, err
	}
	page, cloud, err := list(`{"total_count":1,"pools":[{"id":"a"}]}`)
	require.NoError(t, err)
	assert.Zero(t, page.Pools[0].Size, "a missing size reads as 0")
	assert.Equal(t, "/metadata", cloud.Requests(nil)[1].Path, "it adds a request")

	_, _, err = list(`{"total_count":2,"pools":[{"id":"a"},{"id":"b","updated_at":""}]}`)
	require.Error(t, err, "one unused field fails the list")
	assert.Panics(t, func() { _, _, _ = list(`{"total_count":1,"pools":[null]}`) })
}

func TestTheRequestsOnTheWire(t *testing.T) {
	inCluster(t, scalewaysim.Face, 2, func(t *testing.T, c cluster) {
		pool := c.Truth("a")
		_, err := c.Template(t.Context(), "a")
		require.NoError(t, err)
		_, err = c.Price(t.Context(), "a")
		require.NoError(t, err)
		_, err = c.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{{ID: pool.Machines[0].ID}})
		require.NoError(t, err)
		c.resize(t, nodegroup.By(2))

		short := strings.NewReplacer("/k8s/v1/regions/fr-par", "", scalewaysim.ClusterID, "C", pool.Machines[0].ID, "N", pool.ID, "P")
		sent := map[string]bool{}
		for _, r := range c.Requests(nil) {
			sent[short.Replace(r.Method+" "+r.Path+"?"+r.Query+r.Body)] = true
		}
		assert.Equal(t, map[string]bool{
			"GET /clusters/C/pools?order_by=created_at_desc&page=1&page_size=100&status=unknown":                              true,
			"GET /clusters/C/nodes?order_by=created_at_desc&page=1&page_size=100&status=unknown":                              true,
			"GET /clusters/C/nodes?order_by=created_at_desc&page=1&page_size=100&pool_id=P&status=unknown":                    true,
			"GET /instance/v1/zones/fr-par-2/products/servers?page=1&per_page=100":                                            true,
			"GET /instance/v1/zones/fr-par-2/products/servers?page=2&per_page=100":                                            true,
			"GET /product-catalog/v2alpha1/public-catalog/products?page=1&page_size=100&product_types=instance&zone=fr-par-2": true,
			"GET /pools/P?": true, `PATCH /pools/P?{"size":3}`: true, "DELETE /nodes/N?skip_drain=false": true,
		}, sent)
	})
}

func TestAPageWithoutItsTotalIsNotTheWholeList(t *testing.T) {
	inCluster(t, scalewaysim.Face, 150, func(t *testing.T, c cluster) {
		c.rewrite(`,"total_count":151`, "")
		require.ErrorIs(t, c.Refresh(t.Context()), nodegroup.ErrUnavailable)
	})
}

func TestAnEmptyPageWithoutItsTotalCostsNoNode(t *testing.T) {
	for _, body := range []string{`{"nodes":[]}`, `{"nodes":[],"total_count":null}`, `{"nodes":[],"total_count":"3"}`, `{"nodes":[],"total_count":-3}`} {
		inCluster(t, scalewaysim.Face, 3, func(t *testing.T, c cluster) {
			nodes := func(r sim.Request) bool { return strings.HasSuffix(r.Path, "/nodes") }
			c.Inject(sim.Fault{Match: nodes, Times: sim.Always, Effect: sim.Refuse, Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body})
			_, err := c.Resize(t.Context(), "a", nodegroup.By(-1))
			assert.Empty(t, c.Casualties(), body)
			require.ErrorIs(t, err, nodegroup.ErrUnavailable, body)
		})
	}
}

func TestAnIDCannotLeadUpThePath(t *testing.T) {
	inCluster(t, scalewaysim.Face, 2, func(t *testing.T, c cluster) {
		c.rewrite(`"id":"`+c.Truth("a").Machines[0].ID, `"id":"..`)
		_, err := c.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{{ID: ".."}})
		assert.Empty(t, c.Requests(sim.Writes))
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
	})
}

func TestWildTargetsInManyPoolsFailTheList(t *testing.T) {
	inCluster(t, scalewaysim.Face, 1, func(t *testing.T, c cluster) {
		var pools string
		for _, id := range "vwxyz" {
			pools += `{"id":"` + string(id) + `","cluster_id":"` + scalewaysim.ClusterID + `","size":50000},`
		}
		c.rewrite(`"pools":[`, `"pools":[`+pools)
		require.ErrorContains(t, c.Refresh(t.Context()), "250000 unfilled slots")
	})
}

func TestAnOddServerTypeOrProductCostsNoOther(t *testing.T) {
	inCluster(t, scalewaysim.Face, 1, func(t *testing.T, c cluster) {
		c.rewrite(`"ncpus":1`, `"ncpus":0.5`)
		c.rewrite(`"products":[`, `"products":[null,{"price":7},`)
		c.rewrite(`"total_count":1}`, `"total_count":3}`)
		template, err := c.Template(t.Context(), "a")
		require.NoError(t, err)
		assert.EqualValues(t, 2000, template.Capacity.MilliCPU)
		price, err := c.Price(t.Context(), "a")
		require.NoError(t, err)
		assert.Positive(t, price.PerHour)
	})
}

func TestAnIDFromAReplyStaysInItsPlaceInThePath(t *testing.T) {
	inCluster(t, scalewaysim.Face, 2, func(t *testing.T, c cluster) {
		id := c.Truth("a").Machines[0].ID
		c.rewrite(`"id":"`+id, `"id":"`+id+"#x")
		_, _ = c.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{{ID: id + "#x"}}) // The cloud has no such node.
		assert.NotEmpty(t, c.Requests(sim.Writes))
		assert.Empty(t, c.Casualties())
	})
}
