package datacrunch

import (
	"context"
	"errors"
	"regexp"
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
	// GPUMemory is that of all the cards together.
	GPUMemory struct {
		GB float64 `json:"size_in_gigabytes"`
	} `json:"gpu_memory"`

	Currency string `json:"currency"`
	prices
	ByLocation []prices `json:"location_prices"`
}

var errNoSuchType = errors.New("the cloud has no such instance type")

// instanceType returns the group's type, with its prices in that currency.
func (d *driver) instanceType(ctx context.Context, g *group, currency string) (instanceType, error) {
	if g.InstanceType == "" {
		return instanceType{}, nodegroup.Errorf(errors.ErrUnsupported, "the configuration does not define the group")
	}
	types, err := d.types.Get(ctx, currency, func(ctx context.Context) (map[string]instanceType, error) {
		all, _, err := list[instanceType](ctx, d.api, "list instance types", "/instance-types?currency="+strings.ToLower(currency))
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
	t, err := h.driver.instanceType(ctx, g, defaultCurrency)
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
	if template.Capacity.GPUs > 0 {
		template.GPUMemory = int64(t.GPUMemory.GB*(1<<30)) / max(template.Capacity.GPUs, t.GPU.Count)
	}
	template.Spot = g.Purchase != OnDemand
	return template, err
}
