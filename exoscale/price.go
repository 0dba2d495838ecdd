package exoscale

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/internal/pricehost"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	defaultPricesURL = "https://portal.exoscale.com/api/pricing/opencompute"
	defaultCurrency  = "eur"
)

// priceList is what Exoscale's portal publishes. It is in neither the SDK nor the API's specification.
type priceList struct {
	url string
	// http does not sign.
	http   *sdkcall.Transport
	cached nodegroup.Catalog[hourlyPrices]
}

// hourlyPrices holds decimal numbers by currency, in lower case, and then by product.
type hourlyPrices map[string]map[string]string

func newPriceList(url string, base transport.Config) (*priceList, error) {
	base.Cloud = cloudName
	client, err := pricehost.NewClient(base)
	return &priceList{url: url, http: &sdkcall.Transport{Client: client, Format: sdkcall.Format{LooseQuotes: true}}}, err
}

func (l *priceList) fetch(ctx context.Context) (hourlyPrices, error) {
	prices, err := sdkcall.Do(ctx, "list prices", transport.Read, func(ctx context.Context) (*hourlyPrices, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url, nil)
		if err != nil {
			return nil, err
		}
		resp, err := l.http.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		return new(hourlyPrices), resp.Body.Close()
	}, func(prices *hourlyPrices) bool { return len((*prices)[defaultCurrency]) > 0 })
	return prices, pricehost.Unknown(err)
}

// product is the list's name for a running instance of the type.
func product(machine v3.InstanceType) string {
	name := strings.TrimPrefix(string(machine.Family)+"_"+string(machine.Size), "standard_")
	return "running_" + strings.ReplaceAll(name, "-", "_")
}

// PriceOf leaves the disk out.
func (h *handle) PriceOf(ctx context.Context, _ nodegroup.Offer, currency string) (nodegroup.Price, error) {
	if h.prices.url == "" {
		return nodegroup.Price{}, nodegroup.Errorf(errors.ErrUnsupported, "the API is not the default one: set pricesURL, or configure a price for the group")
	}
	machine, err := h.instanceType(ctx)
	if errors.Is(err, nodegroup.ErrDenied) {
		err = pricehost.Unknown(err)
	}
	if err != nil {
		return nodegroup.Price{}, err
	}
	prices, err := h.prices.cached.Get(ctx, "", h.prices.fetch)
	if currency = strings.ToLower(currency); prices[currency][product(machine)] == "" {
		currency = defaultCurrency
	}
	perHour, _ := strconv.ParseFloat(prices[currency][product(machine)], 64) // 0 means unknown.
	return nodegroup.Price{PerHour: perHour, Currency: strings.ToUpper(currency)}, err
}
