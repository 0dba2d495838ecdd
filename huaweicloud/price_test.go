package huaweicloud

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const ratings = "/bills/ratings/"

func forPrices(r sim.Request) bool { return strings.Contains(r.Path, ratings) }

func withBilling(c *Config) { c.BSSEndpoint, c.DomainID = sim.URL, huaweicloudsim.DomainID }

// launching gives AS groups this instance_config.
func (w *world) launching(servers string) {
	w.answer("/scaling_configuration/", `{"scaling_configuration":{"instance_config":`+servers+`}}`)
}

func TestPricesAreFetchedOnceAndOnlyWhenAskedFor(t *testing.T) {
	simulateBoth(t, quirks{}, append(sized(1), sim.GroupSpec{Name: "same", Max: 1}), func(w *world) {
		_, err := w.client.Price(w.ctx, work)
		require.ErrorIs(w, err, errors.ErrUnsupported)
		require.ErrorContains(w, err, "set bssEndpoint")

		w.connect(withBilling)
		w.template()
		assert.Empty(w, w.cloud.Requests(forPrices))
		for _, group := range []string{work, "same"} {
			price, err := w.client.Price(w.ctx, group)
			require.NoError(w, err)
			assert.Equal(w, nodegroup.Price{PerHour: 0.75, Currency: "CNY"}, price)
		}
		assert.Len(w, w.cloud.Requests(forPrices), 1)
	})
}

func TestAnASGroupCostsAsMuchAsItsDearestFlavor(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.launching(`{"flavorRef":"s7.xlarge.2, c7.large.8"}`)
		w.connect(withBilling)
		price, err := w.client.Price(w.ctx, work)
		require.NoError(w, err)
		assert.Equal(w, nodegroup.Price{PerHour: 1.25, Currency: "CNY"}, price)
	})
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.launching(`{"flavorRef":"s7.xlarge.2,kc1.xlarge.2"}`)
		w.connect(withBilling)
		_, err := w.client.Price(w.ctx, work)
		require.ErrorIs(w, err, errors.ErrUnsupported)
		require.ErrorContains(w, err, "Can not find product kc1.xlarge.2.linux")
	})
}

func TestAPrepaidPoolHasNoHourlyPrice(t *testing.T) {
	simulate(t, groupWith("spec/nodeTemplate/billingMode", 1).CCE(), sized(0), func(w *world) {
		w.connect(withBilling)
		_, err := w.client.Price(w.ctx, work)
		require.ErrorIs(w, err, errors.ErrUnsupported)
	})
}

func TestAFailingBillingServiceStopsNothingElse(t *testing.T) {
	ok := func(body string) sim.Fault { return sim.Fault{Effect: sim.Refuse, Status: http.StatusOK, Body: body} }
	for name, fault := range map[string]sim.Fault{
		"silent":      {Delay: time.Minute},
		"denied":      {Effect: sim.Refuse, Status: http.StatusForbidden, Body: `{"error_code":"CBC.0151"}`},
		"throttled":   {Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"50"}}},
		"no results":  ok(`{"currency":"USD","product_rating_results":[]}`),
		"free":        ok(`{"currency":"USD","product_rating_results":[{"amount":0}]}`),
		"absurd":      ok(`{"currency":"USD","product_rating_results":[{"amount":1e999999999}]}`),
		"no currency": ok(`{"product_rating_results":[{"amount":1}]}`),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, huaweicloudsim.CCE, sized(1), func(w *world) {
				fault.Match, fault.Times = forPrices, sim.Always
				w.cloud.Inject(fault)
				w.connect(withBilling)
				began := time.Now()
				for range 3 {
					_, err := w.client.Price(w.ctx, work)
					require.ErrorIs(w, err, errors.ErrUnsupported)
				}
				require.NoError(w, w.resize(1))
				assert.Less(w, time.Since(began), 6*time.Second)
				assert.Len(w, w.cloud.Requests(forPrices), 1)
			})
		})
	}
}

func TestOnlyTheDefaultEndpointsHaveADefaultBillingService(t *testing.T) {
	key := nodegroup.SecretValue("key")
	for _, test := range []struct{ region, others, set, want string }{
		{region: "cn-north-4", want: "https://bss.myhuaweicloud.com"},
		{region: "la-south-2", want: "https://bss-intl.myhuaweicloud.com"},
		{region: "eu-west-101", want: "https://bss.myhuaweicloud.eu"},
		{region: "cn-north-4", set: "bss-intl.myhuaweicloud.com/", want: bssInternational},
		{region: "eu-de", others: sim.URL},
		{region: "eu-de", others: sim.URL, set: sim.URL, want: sim.URL},
	} {
		config, err := Config{
			Region: test.region, ProjectID: huaweicloudsim.ProjectID, AccessKey: key, SecretKey: key, Groups: []string{work},
			ASEndpoint: test.others, ECSEndpoint: test.others, BSSEndpoint: test.set,
		}.checked()
		require.NoError(t, err)
		assert.Equal(t, test.want, config.BSSEndpoint, test)
	}
}
