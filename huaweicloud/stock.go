package huaweicloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// zoneStatus holds a flavor's status by zone. Under "" is that of the zones that it does not name.
type zoneStatus map[string]string

func stockOf(specs model.FlavorExtraSpec, spot bool) zoneStatus {
	region, zones := specs.Condoperationstatus, specs.Condoperationaz
	if spot {
		region, zones = specs.Condspotoperationstatus, specs.Condspotoperationaz
	}
	s := zoneStatus{"": val(region)}
	// The form is "az0(normal), az1(sellout)".
	for entry := range strings.SplitSeq(val(zones), ",") {
		if zone, status, found := strings.Cut(strings.TrimSpace(entry), "("); found && zone != "" {
			s[zone] = strings.TrimSuffix(status, ")")
		}
	}
	return s
}

// soldOut reports whether none of the zones has the flavor. No zones means all of the region's.
func (s zoneStatus) soldOut(zones []string) bool {
	if len(zones) == 0 {
		zones = slices.Collect(maps.Keys(s))
	}
	return !slices.ContainsFunc(zones, func(zone string) bool {
		status := cmp.Or(s[zone], s[""])
		return status != "sellout" && status != "obt_sellout" && status != "abandon"
	})
}

func (c *flavors) soldOut(ctx context.Context, id string, zones []string, spot bool) (bool, error) {
	specs, err := c.stocks.Get(ctx, id, func(ctx context.Context) (model.FlavorExtraSpec, error) {
		f, err := c.fetch(ctx, id)
		return val(f.OsExtraSpecs), err
	})
	return stockOf(specs, spot).soldOut(zones), err
}

func (h *poolHandle) SoldOut(ctx context.Context, offer nodegroup.Offer) (bool, error) {
	if offer.InstanceType == "" {
		return false, nil
	}
	return h.flavors.soldOut(ctx, offer.InstanceType, strings.Fields(offer.Zone), offer.Spot)
}

// SoldOut goes by the scaling configuration: AS tries each of its flavors, in each of the group's zones.
func (h *groupHandle) SoldOut(ctx context.Context, _ nodegroup.Offer) (bool, error) {
	launch, err := h.launch(ctx)
	if err != nil {
		return false, err
	}
	for _, id := range launch.flavors {
		if soldOut, err := h.flavors.soldOut(ctx, id, val(h.group.AvailableZones), launch.spot); err != nil || !soldOut {
			return false, err
		}
	}
	return true, nil
}
