package datacrunch

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type instanceType struct {
	Name  string `json:"instance_type"`
	Model string `json:"model"`
	CPU   struct {
		Cores int64 `json:"number_of_cores"`
	} `json:"cpu"`
	Memory struct {
		GB float64 `json:"size_in_gigabytes"`
	} `json:"memory"`
	GPU struct {
		Count int64 `json:"number_of_gpus"`
	} `json:"gpu"`

	Currency string `json:"currency"`
	prices
	ByLocation []prices `json:"location_prices"`
}

// prices are each a number in quotes, a number or null.
type prices struct {
	Location string          `json:"location_code"`
	OnDemand json.RawMessage `json:"price_per_hour"`
	Spot     json.RawMessage `json:"spot_price"`
}

// perHour is 0 if the price is not known.
func (p prices) perHour(spot bool) float64 {
	text := p.OnDemand
	if spot {
		text = p.Spot
	}
	price, _ := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	return price
}

var errNoSuchType = errors.New("the cloud has no such instance type")

func (d *driver) instanceType(ctx context.Context, g *group) (instanceType, error) {
	if g.InstanceType == "" {
		return instanceType{}, nodegroup.Errorf(errors.ErrUnsupported, "the configuration does not define the group")
	}
	types, err := d.types.Get(ctx, "", func(ctx context.Context) (map[string]instanceType, error) {
		all, _, err := list[instanceType](ctx, d.api, "list instance types", "/instance-types")
		if err == nil && len(all) == 0 {
			err = nodegroup.Errorf(nodegroup.ErrUnavailable, "the list of instance types is empty")
		}
		types := map[string]instanceType{}
		for _, t := range all {
			types[strings.ToUpper(t.Name)] = t
		}
		return types, err
	})
	found, known := types[g.InstanceType]
	if err == nil && !known {
		err = &nodegroup.Error{Kind: nodegroup.ErrInvalid, Message: g.InstanceType, Err: errNoSuchType}
	}
	return found, err
}

// graceTypes have NVIDIA's Arm processor. The catalogue does not give the architecture.
var graceTypes = regexp.MustCompile(`^[0-9]+G[BH][0-9]{3}\b`)

func (h *handle) Template(ctx context.Context) (nodegroup.Template, error) {
	g := h.group
	t, err := h.driver.instanceType(ctx, g)
	template := nodegroup.Template{
		InstanceType: g.InstanceType, Region: g.Labels[regionLabel], Zone: g.Labels[zoneLabel], Labels: g.Labels, Taints: g.Taints,
		Capacity: nodegroup.Resources{MilliCPU: t.CPU.Cores * 1000, Memory: int64(t.Memory.GB * (1 << 30)), Disk: int64(g.DiskGB) << 30},
	}
	// The script sets the kubelet up, so only a user's override can tell what else it reserves.
	template.Reserved = kubelet.Default().Unavailable(template.Capacity)
	if graceTypes.MatchString(g.InstanceType) {
		template.Arch = "arm64"
	}
	if template.Capacity.GPUs = t.GPU.Count; g.GPUs != nil {
		template.Capacity.GPUs = int64(*g.GPUs)
	}
	if t.GPU.Count > 0 {
		template.GPUType = strings.Join(strings.Fields(t.Model), "-")
	}
	return template, err
}

// Price is that of the group's first choice of location and purchase.
func (h *handle) Price(ctx context.Context) (nodegroup.Price, error) {
	t, err := h.driver.instanceType(ctx, h.group)
	if err != nil {
		return nodegroup.Price{}, err
	}
	first := h.group.offers()[0]
	price := nodegroup.Price{PerHour: t.perHour(first.spot), Currency: strings.ToUpper(t.Currency)}
	for _, local := range t.ByLocation {
		if perHour := local.perHour(first.spot); perHour > 0 && strings.EqualFold(local.Location, first.location) {
			price.PerHour = perHour
		}
	}
	return price, nil
}
