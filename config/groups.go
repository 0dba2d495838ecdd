package config

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// groupSettings is what the file can say about a group of any cloud.
type groupSettings struct {
	MinSize  *int              `json:"minSize"`
	MaxSize  *int              `json:"maxSize"`
	Price    *nodegroup.Price  `json:"price"`
	Template *templateSettings `json:"template"`
}

// templateSettings is a template with its resources as Kubernetes writes them.
type templateSettings struct {
	nodegroup.Template
	Capacity map[string]resource.Quantity `json:"capacity"`
	Reserved map[string]resource.Quantity `json:"reserved"`
}

func (g groupSettings) options(name string) (opts []nodegroup.Option, err error) {
	switch {
	case g.MinSize != nil && g.MaxSize != nil:
		opts = append(opts, nodegroup.WithBounds(name, *g.MinSize, *g.MaxSize))
	case g.MinSize != nil || g.MaxSize != nil:
		return nil, errors.New("set both minSize and maxSize, or neither")
	}
	if g.Price != nil {
		g.Price.Currency = strings.ToUpper(strings.TrimSpace(g.Price.Currency))
		opts = append(opts, nodegroup.WithPrice(name, *g.Price))
	}
	if g.Template == nil {
		return opts, nil
	}
	template := g.Template.Template
	var capacityErr, reservedErr error
	template.Capacity, capacityErr = resources(g.Template.Capacity)
	template.Reserved, reservedErr = resources(g.Template.Reserved)
	return append(opts, nodegroup.WithTemplate(name, template)), errors.Join(capacityErr, reservedErr, settings.Scheduling(template.Labels, template.Taints))
}

func resources(list map[string]resource.Quantity) (nodegroup.Resources, error) {
	amounts := nodegroup.Resources{Extended: map[string]int64{}}
	for name, quantity := range list {
		switch value := quantity.Value(); {
		case name == "cpu":
			amounts.MilliCPU = quantity.MilliValue()
		case (name == "memory" || name == "ephemeral-storage") && value > 0 && value < 1<<20:
			return amounts, fmt.Errorf("%s is %s bytes: add a unit, such as Gi", name, quantity.String())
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
			return amounts, fmt.Errorf("unknown resource %q: use cpu, memory, ephemeral-storage, pods, or a name such as nvidia.com/gpu", name)
		}
	}
	return amounts, nil
}
