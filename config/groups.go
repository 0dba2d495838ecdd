package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/internal/quantity"
	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// groupSettings is what the file can say about a group of any cloud.
type groupSettings struct {
	MinSize     *int                   `yaml:"minSize"`
	MaxSize     *int                   `yaml:"maxSize"`
	Price       *priceSettings         `yaml:"price"`
	Template    *templateSettings      `yaml:"template"`
	Autoscaling *nodegroup.Autoscaling `yaml:"autoscaling"`
}

type priceSettings struct {
	PerHour  float64 `yaml:"perHour"`
	Currency string  `yaml:"currency"`
}

// templateSettings is a template with its resources as Kubernetes writes them.
type templateSettings struct {
	InstanceType string            `yaml:"instanceType,omitempty"`
	Region       string            `yaml:"region,omitempty"`
	Zone         string            `yaml:"zone,omitempty"`
	OS           string            `yaml:"os,omitempty"`
	Arch         string            `yaml:"arch,omitempty"`
	GPUType      string            `yaml:"gpuType,omitempty"`
	GPUMemory    amount            `yaml:"gpuMemory,omitempty"`
	Spot         bool              `yaml:"spot,omitempty"`
	Capacity     resourceList      `yaml:"capacity,omitempty"`
	Reserved     resourceList      `yaml:"reserved,omitempty"`
	Labels       map[string]string `yaml:"labels,omitempty"`
	Taints       []nodegroup.Taint `yaml:"taints,omitempty"`
}

type resourceList map[string]amount

type amount resource.Quantity

func (a *amount) UnmarshalText(text []byte) error {
	parsed, err := quantity.Parse(string(text))
	*a = amount(parsed)
	return err
}

func (g groupSettings) options(at yamlfile.Place, name string) (opts []nodegroup.Option, err error) {
	switch {
	case g.MinSize == nil && g.MaxSize == nil:
	case g.MinSize == nil || g.MaxSize == nil:
		return nil, at.Errorf("set both minSize and maxSize, or neither")
	case *g.MinSize < 0 || *g.MinSize > *g.MaxSize:
		return nil, at.In("minSize").Errorf("bounds need 0 <= minimum <= maximum")
	default:
		opts = append(opts, nodegroup.WithBounds(name, *g.MinSize, *g.MaxSize))
	}
	if g.Price != nil {
		price := nodegroup.Price{PerHour: g.Price.PerHour, Currency: strings.ToUpper(strings.TrimSpace(g.Price.Currency))}
		if price.PerHour <= 0 || price.Currency == "" {
			return nil, at.In("price").Errorf("it needs a perHour above 0, and a currency")
		}
		opts = append(opts, nodegroup.WithPrice(name, price))
	}
	if g.Autoscaling != nil {
		if err := g.Autoscaling.Validate(); err != nil {
			return nil, at.In("autoscaling").Errorf("%v", err)
		}
		opts = append(opts, nodegroup.WithAutoscaling(name, *g.Autoscaling))
	}
	return opts, nil
}

func (t templateSettings) template(at yamlfile.Place) (nodegroup.Template, error) {
	capacity, capacityErr := t.Capacity.resources(at.In("capacity"))
	reserved, reservedErr := t.Reserved.resources(at.In("reserved"))
	gpuMemory := resource.Quantity(t.GPUMemory)
	if bytes := gpuMemory.Value(); bytes > 0 && bytes < 1<<20 {
		return nodegroup.Template{}, at.In("gpuMemory").Errorf("that is %d bytes: add a unit, such as Gi", bytes)
	}
	return nodegroup.Template{
		GPUMemory: gpuMemory.Value(), Spot: t.Spot,
		InstanceType: t.InstanceType, Region: t.Region, Zone: t.Zone, OS: t.OS, Arch: t.Arch, GPUType: t.GPUType,
		Capacity: capacity, Reserved: reserved, Labels: t.Labels, Taints: t.Taints,
	}, errors.Join(capacityErr, reservedErr, placed(at, settings.Scheduling(t.Labels, t.Taints)))
}

func (list resourceList) resources(at yamlfile.Place) (nodegroup.Resources, error) {
	amounts := nodegroup.Resources{Extended: map[string]int64{}}
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := resource.Quantity(list[name])
		switch value := quantity.Value(); {
		case name == "cpu":
			amounts.MilliCPU = quantity.MilliValue()
		case (name == "memory" || name == "ephemeral-storage") && value > 0 && value < 1<<20:
			return amounts, at.In(name).Errorf("that is %s bytes: add a unit, such as Gi", quantity.String())
		case name == "memory":
			amounts.Memory = value
		case name == "ephemeral-storage":
			amounts.Disk = value
		case name == "pods":
			amounts.Pods = value
		case name == "nvidia.com/gpu":
			amounts.GPUs = value
		case strings.Contains(name, "/") || strings.HasPrefix(name, "hugepages-"):
			amounts.Extended[name] = value
		default:
			return amounts, at.In(name).Errorf("unknown resource: use cpu, memory, ephemeral-storage, pods, or a name such as nvidia.com/gpu")
		}
	}
	return amounts, nil
}
