package nodegroup

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Offer is one way to buy a node of a group. Most groups have one. It is zero if the cloud
// does not say.
type Offer struct {
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	Spot         bool   `json:"spot,omitempty"`
}

// Quote is an offer with what is known of its price and stock.
type Quote struct {
	Offer
	// Price is zero if it is not known.
	Price Price `json:"price,omitzero"`
	// SoldOut says that it has lately run out, or that the cloud says so. Stock comes back
	// without notice, so that is a reason to try it last, and not to rule it out.
	SoldOut bool `json:"soldOut,omitempty"`
}

// Quoter tells in which ways a group's nodes can be bought.
type Quoter interface {
	// Quotes returns at least one, in the order of the group's preference, with those that
	// are sold out last. A price or stock that cannot be had is no error. It only reads.
	Quotes(ctx context.Context, group string) ([]Quote, error)
}

// QuotesOf is [Quoter.Quotes] for any client. For one without that method it has one quote, with
// the price if the client is a [Pricer]. A group that has several offers refuses to buy from it.
func QuotesOf(ctx context.Context, client NodeGroupClient, group string) ([]Quote, error) {
	if quoter, can := client.(Quoter); can {
		return quoter.Quotes(ctx, group)
	}
	var quote Quote
	if pricer, can := client.(Pricer); can {
		quote.Price, _ = pricer.Price(ctx, group) // It is zero if it is not known.
	}
	return []Quote{quote}, nil
}

// stockTimeout is how long the cloud's word on its stock is waited for. It is only a hint.
const stockTimeout = time.Second

// Quotes implements [Quoter].
func (c *Client) Quotes(ctx context.Context, group string) ([]Quote, error) {
	ctx, call := c.begin(ctx, "quotes of", group)
	d, err := c.describe(ctx, group)
	if err != nil {
		return nil, call.end(err)
	}
	for i := range d.quotes {
		d.quotes[i].Price, _ = c.priceOf(ctx, d, d.quotes[i].Offer) // Price says why there is none.
	}
	if checker, can := d.handle.(StockChecker); can {
		ctx, cancel := context.WithTimeout(ctx, stockTimeout)
		defer cancel()
		for i := range d.quotes {
			if quote := &d.quotes[i]; !quote.SoldOut {
				soldOut, err := checker.SoldOut(ctx, quote.Offer)
				quote.SoldOut = soldOut && err == nil
			}
		}
		slices.SortStableFunc(d.quotes, func(a, b Quote) int { return rank(a.SoldOut) - rank(b.SoldOut) })
	}
	return d.quotes, call.end(nil)
}

func rank(last bool) int {
	if last {
		return 1
	}
	return 0
}

const (
	// refusalMemory is how long an offer counts as sold out after the cloud has refused it.
	refusalMemory = 3 * time.Minute
	// failureMemory is that time for a node that was accepted and then failed. Finding out again
	// is slow, and the memory must outlast the autoscaler's back-off to send its next try elsewhere.
	failureMemory = 20 * time.Minute
)

// shortages holds until when each offer counts as sold out. Client.mu guards it.
type shortages map[shortage]time.Time

// shortage is shared by the groups that buy the same thing. One that does not say what
// it buys has its own.
type shortage struct {
	Offer
	group string
}

func (g *groupState) shortageOf(offer Offer) shortage {
	if offer.InstanceType == "" {
		return shortage{offer, g.id}
	}
	return shortage{Offer: offer}
}

func (g *groupState) offers() []Offer {
	if len(g.reading.Offers) == 0 {
		return []Offer{{}}
	}
	return g.reading.Offers
}

// quotes returns the group's offers without prices, those that ran out last. If the caller has
// chosen some, they keep the caller's order.
func (g *groupState) quotes(chosen []Offer) []Quote {
	offers, now := g.offers(), time.Now()
	until := func(offer Offer) time.Time {
		if until := g.c.shortages[g.shortageOf(offer)]; until.After(now) {
			return until
		}
		return time.Time{}
	}
	// The zero offer of QuotesOf is clear only in a group with one way to buy.
	if len(offers) == 1 && slices.Equal(chosen, []Offer{{}}) {
		chosen = nil
	}
	if chosen != nil {
		offers = slices.DeleteFunc(slices.Clone(chosen), func(offer Offer) bool { return !slices.Contains(g.offers(), offer) })
	}
	quotes := make([]Quote, len(offers))
	for i, offer := range offers {
		quotes[i] = Quote{Offer: offer, SoldOut: !until(offer).IsZero()}
	}
	if chosen == nil {
		slices.SortStableFunc(quotes, func(a, b Quote) int { return until(a.Offer).Compare(until(b.Offer)) })
	}
	return quotes
}

func (g *groupState) noteShortage(offer Offer, until time.Time) {
	maps.DeleteFunc(g.c.shortages, func(_ shortage, until time.Time) bool { return time.Until(until) <= 0 })
	if key := g.shortageOf(offer); until.After(g.c.shortages[key]) {
		g.c.shortages[key] = until
		g.c.shortagesChanged()
	}
}

func (c *Client) shortagesChanged() {
	for _, g := range c.sorted {
		g.changed()
	}
}

// soldOutUntil returns when the first of the group's offers no longer counts as sold out.
func (g *groupState) soldOutUntil() (first time.Time) {
	for i, offer := range g.offers() {
		if until := g.c.shortages[g.shortageOf(offer)]; i == 0 || until.Before(first) {
			first = until
		}
	}
	return first
}

// noteFailedNode remembers the shortage that a node has failed of, if it has.
func (g *groupState) noteFailedNode(node *Node) {
	if !node.Failure.Reason.isShortage() {
		return
	}
	since := time.Now()
	if !node.Created.IsZero() && node.Created.Before(since) {
		since = node.Created
	}
	offers := g.offers()
	for _, offer := range offers {
		if len(offers) == 1 || offer.Zone == node.Zone && offer.Spot == node.Spot {
			g.noteShortage(offer, since.Add(failureMemory))
		}
	}
}

// noteStock remembers what has run out during a growth with these offers, and forgets that
// of the one that the cloud has accepted.
func (g *groupState) noteStock(offers []Quote, receipt Receipt, failure *Error) {
	soldOut := receipt.SoldOut
	if failure != nil && failure.failure().Reason.isShortage() {
		for _, quote := range offers {
			soldOut = append(slices.Clip(soldOut), quote.Offer)
		}
	}
	bought := slices.IndexFunc(offers, func(quote Quote) bool { return !slices.Contains(soldOut, quote.Offer) })
	if failure == nil && bought >= 0 && offers[bought].SoldOut {
		delete(g.c.shortages, g.shortageOf(offers[bought].Offer))
		g.c.shortagesChanged()
	}
	for _, offer := range soldOut {
		g.noteShortage(offer, time.Now().Add(refusalMemory))
	}
}
