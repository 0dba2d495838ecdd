package scaleway

import (
	"context"

	catalog "github.com/scaleway/scaleway-sdk-go/api/product_catalog/v2alpha1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type product = catalog.PublicCatalogProduct

// unitsPerHour is needed because some GPUs are priced by the minute.
var unitsPerHour = map[catalog.PublicCatalogProductUnitOfMeasureCountableUnit]int64{"second": 3600, "minute": 60, "hour": 1}

// listPrices reads the product catalogue. The server types have a price too, but
// it has been reported as 0 for all of them.
func (a *api) listPrices(ctx context.Context, zone string) (map[string]nodegroup.Price, error) {
	fetch := func(ctx context.Context, n, size int) ([]product, int, error) {
		page, err := send(ctx, "list prices", transport.Read, a.catalog.ListPublicCatalogProducts, &catalog.PublicCatalogAPIListPublicCatalogProductsRequest{
			ProductTypes: []catalog.ListPublicCatalogProductsRequestProductType{catalog.ListPublicCatalogProductsRequestProductTypeInstance},
			Zone:         new(scw.Zone(zone)), Page: new(int32(n + 1)), PageSize: new(uint32(size)),
		}, func(r *catalog.ListPublicCatalogProductsResponse) bool { return isPage(r.Products, r.TotalCount) })
		return values(page.Products), int(page.TotalCount), err
	}
	products, err := paging.Numbered[product]{PageSize: pageSize, ID: func(p product) string { return p.Sku }, Fetch: fetch}.Read(ctx)
	prices := make(map[string]nodegroup.Price, len(products))
	for _, p := range products {
		retail, measure := sdkcall.Value(sdkcall.Value(p.Price).RetailPrice), sdkcall.Value(p.UnitOfMeasure)
		if nanos := (retail.Units*1e9 + int64(retail.Nanos)) * unitsPerHour[measure.Unit]; nanos > 0 && sdkcall.Count(measure.Size) > 0 {
			offer := sdkcall.Value(sdkcall.Value(p.Properties).Instance).OfferID
			prices[typeName(offer)] = nodegroup.Price{PerHour: float64(nanos) / float64(measure.Size*1e9), Currency: retail.CurrencyCode}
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
