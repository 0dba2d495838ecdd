package metrics

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// priceAge is how often a client is asked for a price. It answers from its catalogue.
	priceAge = 5 * time.Minute
	// A price that cannot be had may cost a request each time, so the pause doubles up to this.
	longestPricePause = time.Hour
)

// prices keeps each group's price, so that no scrape waits for one.
type prices struct {
	// pricer is nil if the client has no prices.
	pricer nodegroup.Pricer

	mu      sync.Mutex
	byGroup map[string]*groupPrice
}

type groupPrice struct {
	// price is zero while it is not known. It outlasts a failure to read it again.
	price nodegroup.Price
	due   time.Time
	pause time.Duration
}

// of returns the price that is known for each group, and asks for those that are due.
func (p *prices) of(groups []*nodegroup.GroupSnapshot) []nodegroup.Price {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, current := make([]nodegroup.Price, len(groups)), make(map[string]*groupPrice, len(groups))
	for i, group := range groups {
		g := cmp.Or(p.byGroup[group.ID], &groupPrice{})
		if p.pricer != nil && group.Err == nil && !time.Now().Before(g.due) {
			g.due = time.Now().Add(priceAge)
			if price, err := p.pricer.Price(snapshots.NoWait, group.ID); snapshots.WouldWait(err) {
				go p.fetch(group.ID, g)
			} else {
				g.note(price, err)
			}
		}
		known[i], current[group.ID] = g.price, g
	}
	p.byGroup = current
	return known
}

func (p *prices) fetch(group string, g *groupPrice) {
	ctx, cancel := context.WithTimeout(context.Background(), snapshots.ListTimeout)
	defer cancel()
	price, err := p.pricer.Price(ctx, group)
	p.mu.Lock()
	defer p.mu.Unlock()
	g.note(price, err)
}

func (g *groupPrice) note(price nodegroup.Price, err error) {
	if err == nil {
		g.price, g.pause = price, priceAge
	} else {
		g.pause = min(max(2*g.pause, priceAge), longestPricePause)
	}
	g.due = time.Now().Add(g.pause)
}

// costOf returns what the machines cost for an hour, by currency. If one has no price it returns
// nothing, since a part would pass for the whole.
func costOf(nodes []nodegroup.Node, groupPrice nodegroup.Price) []nodegroup.Price {
	switch cost := nodegroup.CostOf(nodes, groupPrice); {
	case len(cost.Unpriced) > 0:
		return nil
	case cost.Machines == 0 && groupPrice.PerHour > 0:
		return []nodegroup.Price{{Currency: groupPrice.Currency}}
	default:
		return cost.Sums
	}
}
