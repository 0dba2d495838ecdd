package config

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// FormatOverride says how the file could override a group's template by more, on top of what it
// overrides already. It returns the group's key under "groups", or "" if it has none, and as YAML
// the whole "template" that belongs under that key. The group is as [Cloud.Connect]'s client has it.
func (c Cloud) FormatOverride(group nodegroup.Group, more nodegroup.Template) (key, text string, _ error) {
	// A group can have settings under several keys, of which the last wins.
	for _, name := range slices.Sorted(maps.Keys(c.templates)) {
		if name == group.ID || name == group.Name || slices.Contains(group.Aliases, name) {
			key = name
		}
	}
	t := c.templates[key].Merge(more)
	settings := struct {
		Template templateSettings `yaml:"template"`
	}{templateSettings{
		InstanceType: t.InstanceType, Region: t.Region, Zone: t.Zone, OS: t.OS, Arch: t.Arch,
		GPUType: t.GPUType, GPUMemory: amount(*resource.NewQuantity(t.GPUMemory, resource.BinarySI)), Spot: t.Spot,
		Capacity: listOf(t.Capacity), Reserved: listOf(t.Reserved), Labels: t.Labels, Taints: t.Taints,
	}}
	encoded, err := yaml.Dump(settings, yaml.WithIndent(2))
	return key, string(encoded), err
}

func listOf(resources nodegroup.Resources) resourceList {
	list := resourceList{
		"cpu":               amount(*resource.NewMilliQuantity(resources.MilliCPU, resource.DecimalSI)),
		"memory":            amount(*resource.NewQuantity(resources.Memory, resource.BinarySI)),
		"ephemeral-storage": amount(*resource.NewQuantity(resources.Disk, resource.BinarySI)),
		"pods":              amount(*resource.NewQuantity(resources.Pods, resource.DecimalSI)),
		"nvidia.com/gpu":    amount(*resource.NewQuantity(resources.GPUs, resource.DecimalSI)),
	}
	for name, n := range resources.Extended {
		format := resource.DecimalSI
		if strings.HasPrefix(name, "hugepages-") {
			format = resource.BinarySI
		}
		list[name] = amount(*resource.NewQuantity(n, format))
	}
	maps.DeleteFunc(list, func(_ string, a amount) bool { return a.IsZero() })
	return list
}

func (a amount) MarshalText() ([]byte, error) { return []byte((*resource.Quantity)(&a).String()), nil }

// IsZero is for omitempty.
func (a amount) IsZero() bool { return (*resource.Quantity)(&a).IsZero() }
