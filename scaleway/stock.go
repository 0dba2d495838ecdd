package scaleway

import (
	"context"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// listSoldOut says which of the zone's server types have run out. One that is "scarce" can still be had.
func (a *api) listSoldOut(ctx context.Context, zone string) (map[string]bool, error) {
	type stock struct {
		name  string
		level instance.ServerTypesAvailability
	}
	fetch := func(ctx context.Context, n, size int) (stocks []stock, _ int, _ error) {
		page, err := send(ctx, "list stock", transport.Read, a.instance.GetServerTypesAvailability, &instance.GetServerTypesAvailabilityRequest{
			Zone: scw.Zone(zone), Page: new(int32(n + 1)), PerPage: new(uint32(size)),
		}, func(r *instance.GetServerTypesAvailabilityResponse) bool {
			return r.Servers != nil && sdkcall.Count(r.TotalCount) > 0
		})
		for name, server := range page.Servers {
			stocks = append(stocks, stock{name, sdkcall.Value(server).Availability})
		}
		return stocks, int(page.TotalCount), err
	}
	all, err := paging.Numbered[stock]{PageSize: pageSize, ID: func(s stock) string { return s.name }, Fetch: fetch}.Read(ctx)
	soldOut := make(map[string]bool, len(all))
	for _, s := range all {
		soldOut[typeName(s.name)] = s.level == instance.ServerTypesAvailabilityShortage
	}
	return soldOut, err
}

func (h *handle) SoldOut(ctx context.Context, offer nodegroup.Offer) (bool, error) {
	zone, err := h.zone()
	if err != nil {
		return false, err
	}
	soldOut, err := h.soldOut.Get(ctx, zone, func(ctx context.Context) (map[string]bool, error) { return h.api.listSoldOut(ctx, zone) })
	return soldOut[offer.InstanceType], err
}
