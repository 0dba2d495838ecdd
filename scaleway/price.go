package scaleway

import (
	"context"
	"net/url"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type product struct {
	SKU        string `json:"sku"`
	Properties struct {
		Instance struct {
			OfferID string `json:"offer_id"`
		} `json:"instance"`
	} `json:"properties"`
	Price struct {
		Retail struct {
			Currency string `json:"currency_code"`
			Units    int64  `json:"units"`
			Nanos    int64  `json:"nanos"`
		} `json:"retail_price"`
	} `json:"price"`
	Measure struct {
		Unit string `json:"unit"`
		Size int64  `json:"size"`
	} `json:"unit_of_measure"`
}

func (p *product) UnmarshalJSON(data []byte) error {
	type plain product
	return lenient.Unmarshal(data, (*plain)(p))
}

type productPage struct {
	Total    *int      `json:"total_count"`
	Products []product `json:"products"`
}

func (p *productPage) complete() bool { return p.Total != nil && p.Products != nil }

// unitsPerHour is needed because some GPUs are priced by the minute.
var unitsPerHour = map[string]int64{"second": 3600, "minute": 60, "hour": 1}

// listPrices reads the product catalogue. The server types have a price too, but
// it has been reported as 0 for all of them.
func (a *api) listPrices(ctx context.Context, zone string) (map[string]nodegroup.Price, error) {
	fetch := func(ctx context.Context, n, size int) ([]product, int, error) {
		var page productPage
		query := onPage(n, size, url.Values{"product_types": {"instance"}, "zone": {zone}})
		if err := a.get(ctx, "list prices", "/product-catalog/v2alpha1/public-catalog/products", query, &page); err != nil {
			return nil, 0, err
		}
		return page.Products, *page.Total, nil
	}
	products, err := paging.Numbered[product]{PageSize: pageSize, ID: func(p product) string { return p.SKU }, Fetch: fetch}.Read(ctx)
	prices := make(map[string]nodegroup.Price, len(products))
	for _, p := range products {
		retail := p.Price.Retail
		if nanos := (retail.Units*1e9 + retail.Nanos) * unitsPerHour[p.Measure.Unit]; nanos > 0 && p.Measure.Size > 0 {
			prices[typeName(p.Properties.Instance.OfferID)] = nodegroup.Price{PerHour: float64(nanos) / float64(p.Measure.Size*1e9), Currency: retail.Currency}
		}
	}
	return prices, err
}

func (h *handle) Price(ctx context.Context) (nodegroup.Price, error) {
	zone, err := h.zone()
	if err != nil {
		return nodegroup.Price{}, err
	}
	prices, err := h.prices.Get(ctx, zone, func(ctx context.Context) (map[string]nodegroup.Price, error) { return h.api.listPrices(ctx, zone) })
	return prices[typeName(h.pool.NodeType)], err
}
