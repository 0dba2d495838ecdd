package huaweicloud

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func forFlavors(r sim.Request) bool { return strings.HasSuffix(r.Path, "/flavors") }

func (w *world) quote() nodegroup.Quote {
	w.Helper()
	quotes, err := w.client.Quotes(w.ctx, work)
	require.NoError(w, err)
	require.Len(w, quotes, 1)
	return quotes[0]
}

func (w *world) flavorSays(specs string) {
	w.answer("/flavors", `{"flavors":[{"id":"s7.xlarge.2","vcpus":"4","ram":8192,"os_extra_specs":`+specs+`},{"id":"c7.large.8"}]}`)
}

func TestStockByZone(t *testing.T) {
	// It is the example in the SDK's description of the field.
	const example = `{"cond:operation:status":"abandon","cond:operation:az":"az0(normal), az1(sellout), az2(obt), az3(normal)"}`
	for _, test := range []struct {
		specs, zones string
		soldOut      bool
	}{
		{example, "az0", false},
		{example, "az1", true},
		{example, "az2", false},
		{example, "az9", true},
		{example, "az1 az3", false},
		{example, "", false},
		{`{"cond:operation:status":"sellout"}`, "", true},
		{`{"cond:operation:az":"az0(obt_sellout)"}`, "az0", true},
		{`{"cond:operation:az":"az0(sellout)"}`, "", false},
		{`{"cond:operation:az":"az0,(sellout),az0(new)"}`, "az0", false},
		{`{}`, "az0", false},
	} {
		assert.Equal(t, test.soldOut, stockOf(decoded[model.FlavorExtraSpec](test.specs), false).soldOut(strings.Fields(test.zones)), test)
	}
}

func TestStockIsOnlyAHint(t *testing.T) {
	simulateBoth(t, quirks{}, sized(0), func(w *world) {
		assert.False(w, w.quote().SoldOut)
		w.flavorSays(`{"cond:operation:az":"cn-north-4a(sellout)"}`)
		assert.False(w, w.quote().SoldOut, "the answer is kept")
		time.Sleep(time.Minute)
		w.quote()
		synctest.Wait()
		assert.True(w, w.quote().SoldOut)
		require.NoError(w, w.resize(1))
		assert.Len(w, w.cloud.Requests(forFlavors), 2)
	})
	simulateBoth(t, quirks{}, sized(0), func(w *world) {
		w.cloud.Inject(sim.Fault{Match: forFlavors, Times: sim.Always, Effect: sim.Refuse, Status: http.StatusForbidden})
		assert.False(w, w.quote().SoldOut)
	})
}

func TestAnASGroupHasStockWhileAnyFlavorDoes(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.launching(`{"flavorRef":"s7.xlarge.2,c7.large.8"}`)
		w.flavorSays(`{"cond:operation:status":"sellout"}`)
		assert.False(w, w.quote().SoldOut)
	})
}

func TestSpot(t *testing.T) {
	const noSpotStock = `{"cond:operation:status":"normal","cond:spot:operation:status":"sellout"}`
	spot := groupWith("spec/nodeTemplate/extendParam/marketType", "spot")
	spot.EditNode = firstNodeWith("spec/extendParam", sim.Object{"marketType": "spot"}).EditNode
	simulate(t, spot.CCE(), sized(2), func(w *world) {
		w.flavorSays(noSpotStock)
		assert.True(w, w.template().Spot)
		offer := nodegroup.Offer{InstanceType: huaweicloudsim.Flavor, Zone: huaweicloudsim.Zone, Spot: true}
		assert.Equal(w, nodegroup.Quote{Offer: offer, SoldOut: true}, w.quote())
		nodes := w.nodes()
		assert.Equal(w, []any{true, false, huaweicloudsim.Zone}, []any{nodes[0].Spot, nodes[1].Spot, nodes[1].Zone})
	})
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.flavorSays(noSpotStock)
		w.launching(`{"flavorRef":"s7.xlarge.2","market_type":"spot"}`)
		assert.True(w, w.template().Spot)
		assert.True(w, w.quote().SoldOut)
	})
}
