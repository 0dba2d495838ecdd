package exoscale

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	v3 "github.com/exoscale/egoscale/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

var (
	withPrices = Config{ClusterID: exoscalesim.ClusterID, PricesURL: sim.URL + exoscalesim.PricesPath}
	forPrices  = under(exoscalesim.PricesPath)
)

func TestPricesAreFetchedOnceAndOnlyWhenAskedFor(t *testing.T) {
	on(t, exoscalesim.SKS, append(workers(1), sim.GroupSpec{Name: "gpu"}), func(t *testing.T, b bench) {
		client := b.connect(withPrices)
		assert.Equal(t, exoscalesim.Zone, b.nodes(client, "workers")[0].Zone)
		_, err := client.Template(t.Context(), "workers")
		require.NoError(t, err)
		assert.Empty(t, b.Requests(forPrices))
		for group, want := range map[string]float64{"workers": 0.09333, "gpu": 1.0453} {
			price, err := client.Price(t.Context(), group)
			require.NoError(t, err)
			assert.Equal(t, nodegroup.Price{PerHour: want, Currency: "EUR"}, price)
		}
		assert.Len(t, b.Requests(forPrices), 1)

		b.answer(forPrices, http.StatusServiceUnavailable, "")
		for range 2 {
			time.Sleep(2 * time.Hour)
			price, err := client.Price(t.Context(), "gpu")
			require.NoError(t, err)
			assert.InDelta(t, 1.0453, price.PerHour, 0, "the old list serves while there is no new one")
		}
		settle()
	})
}

func TestPriceInTheChosenCurrency(t *testing.T) {
	on(t, exoscalesim.SKS, workers(0), func(t *testing.T, b bench) {
		for currency, want := range map[string]float64{"CHF": 3, "USD": 5, "GBP": 2} {
			b.answer(forPrices, http.StatusOK, `{"chf":{"running_large":"3.00"},"eur":{"running_large":"4.00"},"usd":{"running_large":"5.00"}}`)
			price, err := b.connect(withPrices, nodegroup.WithCurrency(currency, map[string]float64{"EUR": 0.5})).Price(t.Context(), "workers")
			require.NoError(t, err)
			assert.Equal(t, nodegroup.Price{PerHour: want, Currency: currency}, price)
		}
	})
}

func TestAFailingPriceListStopsNothingElse(t *testing.T) {
	for name, fault := range map[string]sim.Fault{
		"silent":    {Delay: time.Minute},
		"throttled": {Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"50"}}},
		"web page":  {Effect: sim.Refuse, Status: http.StatusOK, Body: "<html>"},
		"unlisted":  {Effect: sim.Refuse, Status: http.StatusOK, Body: `{"eur":{"volume":"0.1"}}`},
		"no number": {Effect: sim.Refuse, Status: http.StatusOK, Body: `{"eur":{"running_large":"NaN"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, exoscalesim.SKS, workers(1), func(t *testing.T, b bench) {
				fault.Match, fault.Times = forPrices, sim.Always
				b.Inject(fault)
				limiter, err := transport.NewLimiter(limits)
				require.NoError(t, err)
				client, began := b.connect(withPrices, nodegroup.WithLimiter(limiter)), time.Now()
				for range 3 {
					_, err := client.Price(t.Context(), "workers")
					require.ErrorIs(t, err, errors.ErrUnsupported)
				}
				_, err = client.Resize(t.Context(), "workers", nodegroup.By(1))
				require.NoError(t, err)
				assert.Less(t, time.Since(began), 6*time.Second)
				assert.Len(t, b.Requests(forPrices), 1)
			})
		})
	}
}

func TestOnlyTheDefaultAPIHasADefaultPriceList(t *testing.T) {
	key := nodegroup.SecretValue("key")
	for _, test := range []struct{ endpoint, environment, set, want string }{
		{want: defaultPricesURL},
		{environment: "api", want: defaultPricesURL},
		{environment: "ppapi"},
		{endpoint: sim.URL},
		{endpoint: sim.URL, set: sim.URL + "/prices", want: sim.URL + "/prices"},
	} {
		config, err := Config{
			Zone: exoscalesim.Zone, APIKey: key, APISecret: key, FollowNodes: true, APIEndpoint: test.endpoint, APIEnvironment: test.environment, PricesURL: test.set,
		}.checked()
		require.NoError(t, err)
		assert.Equal(t, test.want, config.PricesURL, test)
	}
	_, err := Config{Zone: exoscalesim.Zone, APIKey: key, APISecret: key, FollowNodes: true, PricesURL: "prices"}.checked()
	require.ErrorContains(t, err, "pricesURL is not a URL")
}

func TestARestrictedKeyHasNoPrice(t *testing.T) {
	on(t, restrictedSKS, workers(0), func(t *testing.T, b bench) {
		_, err := b.connect(withPrices).Price(t.Context(), "workers")
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "get-instance-type")
	})
}

func TestRecordedPrices(t *testing.T) {
	list, err := newPriceList(sim.URL, transport.Config{HTTPClient: answering(reference.Read(t, "exoscale", "pricing-opencompute-2026.json"))})
	require.NoError(t, err)
	var unpriced []v3.InstanceTypeFamily
	for _, item := range recordedItems(t, "instance-types") {
		h := &handle{driver: &driver{api: replaying(t, item), prices: list}}
		require.NoError(t, json.Unmarshal(item, &h.pool.InstanceType))
		price, err := h.PriceOf(t.Context(), nodegroup.Offer{}, "CHF")
		require.NoError(t, err)
		if price.PerHour <= 0 || price.Currency != "CHF" {
			unpriced = append(unpriced, h.pool.InstanceType.Family)
		}
	}
	assert.Equal(t, []v3.InstanceTypeFamily{"gpub300"}, unpriced)
}
