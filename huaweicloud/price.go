package huaweicloud

import (
	"cmp"
	"context"
	"errors"
	"strings"

	// The sites' packages have the same call, so one serves for all.
	bss "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/bssintl/v2"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/bssintl/v2/model"
	"github.com/shopspring/decimal"

	"github.com/nodegroupkit/nodegroupkit/internal/pricehost"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// hours is the billing service's number for that unit.
const hours = 4

// impliedCurrency is what a site means by a price without one.
var impliedCurrency = map[string]string{bssChina: "CNY", bssInternational: "USD"}

// billing asks what the account pays for servers. It has no choice of currency.
type billing struct {
	bss      service[bss.BssintlClient]
	region   string
	byFlavor nodegroup.Catalog[nodegroup.Price]
}

func newBilling(config Config, base transport.Config) (*billing, error) {
	base.Sign = config.signGlobal
	client, err := pricehost.NewClient(base)
	http := &sdkcall.Transport{Client: client, Format: format}
	return &billing{bss: service[bss.BssintlClient]{http, config.BSSEndpoint, config.ProjectID, bss.NewBssintlClient}, region: config.Region}, err
}

var errNoBilling = nodegroup.Errorf(errors.ErrUnsupported, "the endpoints are not the default ones: set bssEndpoint, or configure a price for the group")

// price is that of a pay-per-use server, without its disks. A spot server costs no more.
func (b *billing) price(ctx context.Context, flavor string) (nodegroup.Price, error) {
	if b.bss.endpoint == "" {
		return nodegroup.Price{}, errNoBilling
	}
	// Each flavor has its own request, because one that is not sold would fail the others.
	return b.byFlavor.Get(ctx, flavor, func(ctx context.Context) (nodegroup.Price, error) {
		request := &model.ListOnDemandResourceRatingsRequest{Body: &model.RateOnDemandReq{ProjectId: b.bss.project, ProductInfos: []model.DemandProductInfo{{
			Id: "1", CloudServiceType: "hws.service.type.ec2", ResourceType: "hws.resource.type.vm", ResourceSpec: flavor + ".linux", Region: b.region,
			UsageFactor: "Duration", UsageValue: new(decimal.NewFromInt(1)), UsageMeasureId: hours, SubscriptionNum: 1,
		}}}}
		reply, err := get(ctx, b.bss, "get price", (*bss.BssintlClient).ListOnDemandResourceRatings, request,
			func(r *model.ListOnDemandResourceRatingsResponse) bool { return perHour(r) > 0 })
		return nodegroup.Price{PerHour: perHour(&reply), Currency: cmp.Or(strings.ToUpper(val(reply.Currency)), impliedCurrency[b.bss.endpoint])}, pricehost.Unknown(err)
	})
}

// perHour is the amount after the account's discounts, or 0.
func perHour(reply *model.ListOnDemandResourceRatingsResponse) float64 {
	results := val(reply.ProductRatingResults)
	if len(results) != 1 {
		return 0
	}
	// Converting 1e999999999 would write out all its digits.
	if amount := val(results[0].Amount); amount.Exponent() > -30 && amount.Exponent() < 30 {
		return amount.InexactFloat64()
	}
	return 0
}

func (h *poolHandle) Price(ctx context.Context) (nodegroup.Price, error) {
	flavor := val(h.pool.node.Flavor)
	if flavor == "" || val(h.pool.node.BillingMode).Value() != 0 {
		return nodegroup.Price{}, nodegroup.Errorf(errors.ErrUnsupported, "the pool is prepaid or has no default flavor: configure a price for it")
	}
	return h.billing.price(ctx, flavor)
}

// Price is that of the dearest flavor, since AS may pick any.
func (h *groupHandle) Price(ctx context.Context) (dearest nodegroup.Price, _ error) {
	if h.billing.bss.endpoint == "" {
		return nodegroup.Price{}, errNoBilling
	}
	launch, err := h.launch(ctx)
	if errors.Is(err, nodegroup.ErrDenied) {
		err = pricehost.Unknown(err)
	}
	if err != nil {
		return nodegroup.Price{}, err
	}
	for _, flavor := range launch.flavors {
		price, err := h.billing.price(ctx, flavor)
		if err != nil {
			return nodegroup.Price{}, err
		}
		if price.PerHour > dearest.PerHour {
			dearest = price
		}
	}
	return dearest, nil
}
