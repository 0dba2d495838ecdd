package datacrunch

import (
	"context"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file has the price and the stock of each way to buy.

// The catalogue can also be had in euros, but an instance's own price cannot.
const defaultCurrency = "USD"

type prices struct {
	Location string `json:"location_code"`
	OnDemand amount `json:"price_per_hour"`
	Spot     amount `json:"spot_price"`
}

// amount is a number, with or without quotes. Anything else is 0, for unknown.
type amount float64

func (a *amount) UnmarshalJSON(text []byte) error {
	parsed, _ := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*a = amount(parsed)
	return nil
}

func (p prices) perHour(spot bool) float64 {
	if spot {
		return float64(p.Spot)
	}
	return float64(p.OnDemand)
}

// PriceOf leaves the volumes out.
func (h *handle) PriceOf(ctx context.Context, offer nodegroup.Offer, currency string) (nodegroup.Price, error) {
	if currency != "EUR" {
		currency = defaultCurrency
	}
	t, err := h.driver.instanceType(ctx, h.group, currency)
	price := nodegroup.Price{PerHour: t.perHour(offer.Spot), Currency: strings.ToUpper(t.Currency)}
	for _, local := range t.ByLocation {
		if perHour := local.perHour(offer.Spot); perHour > 0 && strings.EqualFold(local.Location, offer.Zone) {
			price.PerHour = perHour
		}
	}
	return price, err
}

// SoldOut goes by a list that says whether there is any stock, and leaves out a location with none.
func (h *handle) SoldOut(ctx context.Context, offer nodegroup.Offer) (bool, error) {
	type location struct {
		Code  string   `json:"location_code"`
		Types []string `json:"availabilities"`
	}
	spot := strconv.FormatBool(offer.Spot)
	inStock, err := h.driver.stock.Get(ctx, spot, func(ctx context.Context) (map[nodegroup.Offer]bool, error) {
		locations, _, err := list[location](ctx, h.driver.api, "list stock", "/instance-availability?is_spot="+spot)
		inStock := map[nodegroup.Offer]bool{}
		for _, l := range locations {
			for _, name := range l.Types {
				inStock[nodegroup.Offer{InstanceType: strings.ToUpper(name), Zone: strings.ToLower(l.Code), Spot: offer.Spot}] = true
			}
		}
		return inStock, err
	})
	return !inStock[offer], err
}
