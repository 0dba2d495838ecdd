package nodegroup

import (
	"context"
	"errors"
	"math"
	"strings"
)

// Pricer tells what nodes cost.
type Pricer interface {
	// Price returns the price of one node of the group, bought in the way that the next would
	// be. An unknown price is an error that matches [errors.ErrUnsupported], never 0. It only reads.
	Price(ctx context.Context, group string) (Price, error)
}

// Price is the cost of one node for one hour.
type Price struct {
	PerHour float64 `json:"perHour"`
	// Currency is an ISO 4217 code such as "EUR".
	Currency string `json:"currency"`
}

func (p Price) known() bool { return p.PerHour > 0 && !math.IsInf(p.PerHour, 0) && p.Currency != "" }

// WithPrice sets the price of a group's nodes, in place of the cloud's.
func WithPrice(group string, price Price) Option {
	return func(o *options) error {
		if !price.known() {
			return Errorf(ErrInvalid, "price of group %q: need an amount above 0 and a currency", group)
		}
		return o.addGroup(groupOptions{name: group, price: &price})
	}
}

// WithCurrency has prices given in one currency. The cloud's own price in it is used where
// there is one. Otherwise a price is converted by its currency's rate, which is what one unit
// of that is worth in the chosen one. A price without a rate stays as it is.
func WithCurrency(currency string, rates map[string]float64) Option {
	chosen := exchange{currency: strings.ToUpper(strings.TrimSpace(currency)), rates: map[string]float64{}}
	for other, rate := range rates {
		chosen.rates[strings.ToUpper(strings.TrimSpace(other))] = rate
	}
	return func(o *options) error {
		if len(chosen.currency) != 3 {
			return Errorf(ErrInvalid, "the currency %q is not a code such as EUR", currency)
		}
		for other, rate := range chosen.rates {
			if len(other) != 3 || !(Price{rate, other}).known() {
				return Errorf(ErrInvalid, "the rate of %q: need a code such as USD, and a number above 0", other)
			}
		}
		o.exchange = chosen
		return nil
	}
}

// exchange is what WithCurrency has set.
type exchange struct {
	currency string
	rates    map[string]float64
}

func (e exchange) convert(price Price) Price {
	if rate, known := e.rates[price.Currency]; known && price.Currency != e.currency {
		return Price{price.PerHour * rate, e.currency}
	}
	return price
}

// Price implements [Pricer].
func (c *Client) Price(ctx context.Context, group string) (Price, error) {
	ctx, call := c.begin(ctx, "price of", group)
	d, err := c.describe(ctx, group)
	if err != nil {
		return Price{}, call.end(err)
	}
	price, err := c.priceOf(ctx, d, d.quotes[0].Offer)
	return price, call.end(err)
}

var errNoPrice = Errorf(errors.ErrUnsupported, "the cloud gives no price: configure one for the group")

func (c *Client) priceOf(ctx context.Context, d description, offer Offer) (price Price, err error) {
	if d.settings.price != nil {
		price = *d.settings.price
	} else if pricer, can := d.handle.(OfferPricer); can {
		price, err = pricer.PriceOf(ctx, offer, c.opts.exchange.currency)
	} else if priced, can := d.handle.(Priced); can {
		price, err = priced.Price(ctx)
	}
	switch {
	case err != nil:
		return Price{}, err
	case !price.known():
		return Price{}, errNoPrice
	}
	return c.opts.exchange.convert(price), nil
}
