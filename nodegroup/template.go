package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

// Template says what a new node of a group would look like.
type Template struct {
	InstanceType string `json:"instanceType,omitempty"`
	Region       string `json:"region,omitempty"`
	Zone         string `json:"zone,omitempty"`
	// OS and Arch are spelt as in Kubernetes, and default to linux and amd64.
	OS   string `json:"os,omitempty"`
	Arch string `json:"arch,omitempty"`
	// GPUType is the model of the GPUs, if there are any, and GPUMemory the bytes of memory that
	// each has. With MIG, that is the memory of a part.
	GPUType   string `json:"gpuType,omitempty"`
	GPUMemory int64  `json:"gpuMemory,omitempty"`
	// Spot says that the cloud may take a new node away at any time.
	Spot bool `json:"spot,omitempty"`

	Capacity Resources `json:"capacity"`
	// Reserved is the part of Capacity that pods cannot have.
	Reserved Resources `json:"reserved"`

	// Labels include the well-known Kubernetes labels for the fields above.
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// Resources are amounts of what a node offers.
type Resources struct {
	MilliCPU int64 `json:"milliCPU,omitempty"`
	// Memory and Disk (ephemeral storage) are in bytes.
	Memory int64 `json:"memory,omitempty"`
	Disk   int64 `json:"disk,omitempty"`
	Pods   int64 `json:"pods,omitempty"`
	// GPUs counts nvidia.com/gpu.
	GPUs int64 `json:"gpus,omitempty"`
	// Extended holds other devices by their Kubernetes resource name.
	Extended map[string]int64 `json:"extended,omitempty"`
}

// Taint is a Kubernetes taint.
type Taint struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
	// Effect is NoSchedule, PreferNoSchedule or NoExecute.
	Effect string `json:"effect"`
}

// Allocatable returns Capacity less Reserved.
func (t Template) Allocatable() Resources {
	return combine(t.Capacity, t.Reserved, func(capacity, reserved int64) int64 { return max(0, capacity-reserved) })
}

// Merge returns a copy of t with the fields of over that are not zero. Labels,
// taints and extended resources merge by key.
func (t Template) Merge(over Template) Template {
	override := func(base, over int64) int64 { return cmp.Or(over, base) }
	merged := Template{
		InstanceType: cmp.Or(over.InstanceType, t.InstanceType),
		Region:       cmp.Or(over.Region, t.Region),
		Zone:         cmp.Or(over.Zone, t.Zone),
		OS:           cmp.Or(over.OS, t.OS),
		Arch:         cmp.Or(over.Arch, t.Arch),
		GPUType:      cmp.Or(over.GPUType, t.GPUType),
		GPUMemory:    cmp.Or(over.GPUMemory, t.GPUMemory),
		Spot:         over.Spot || t.Spot,
		Capacity:     combine(t.Capacity, over.Capacity, override),
		Reserved:     combine(t.Reserved, over.Reserved, override),
		Labels:       map[string]string{},
	}
	maps.Copy(merged.Labels, t.Labels)
	maps.Copy(merged.Labels, over.Labels)
	for _, taint := range t.Taints {
		if !slices.ContainsFunc(over.Taints, func(o Taint) bool { return o.Key == taint.Key }) {
			merged.Taints = append(merged.Taints, taint)
		}
	}
	merged.Taints = append(merged.Taints, over.Taints...)
	return merged
}

func combine(a, b Resources, pick func(a, b int64) int64) Resources {
	out := Resources{
		MilliCPU: pick(a.MilliCPU, b.MilliCPU),
		Memory:   pick(a.Memory, b.Memory),
		Disk:     pick(a.Disk, b.Disk),
		Pods:     pick(a.Pods, b.Pods),
		GPUs:     pick(a.GPUs, b.GPUs),
	}
	for _, extended := range []map[string]int64{a.Extended, b.Extended} {
		for name := range extended {
			if out.Extended == nil {
				out.Extended = map[string]int64{}
			}
			out.Extended[name] = pick(a.Extended[name], b.Extended[name])
		}
	}
	return out
}

func (r Resources) negative() bool {
	amounts := slices.AppendSeq([]int64{r.MilliCPU, r.Memory, r.Disk, r.Pods, r.GPUs}, maps.Values(r.Extended))
	return slices.Min(amounts) < 0
}

// labelled returns t with the well-known labels for its fields. Labels that t
// has already win, and an empty one says that the nodes lack it.
func (t Template) labelled() Template {
	known := map[string]string{
		"node.kubernetes.io/instance-type": t.InstanceType,
		"topology.kubernetes.io/region":    t.Region,
		"topology.kubernetes.io/zone":      t.Zone,
		"kubernetes.io/os":                 t.OS,
		"kubernetes.io/arch":               t.Arch,
	}
	t = Template{Labels: known}.Merge(t)
	maps.DeleteFunc(t.Labels, func(key, value string) bool { _, isKnown := known[key]; return isKnown && value == "" })
	return t
}

// olderLabels are the names that most clouds still set beside the well-known ones.
var olderLabels = map[string]string{
	"node.kubernetes.io/instance-type": "beta.kubernetes.io/instance-type",
	"topology.kubernetes.io/region":    "failure-domain.beta.kubernetes.io/region",
	"topology.kubernetes.io/zone":      "failure-domain.beta.kubernetes.io/zone",
}

// overridden is Merge for a user's override, in which a label stands for its older name too.
func (t Template) overridden(over Template) Template {
	over = over.labelled()
	for current, older := range olderLabels {
		if over.Labels[current] != "" && over.Labels[older] == "" && t.Labels[older] != "" {
			over.Labels[older] = over.Labels[current]
		}
	}
	return t.Merge(over)
}

// Template implements [NodeGroupClient].
func (c *Client) Template(ctx context.Context, group string) (Template, error) {
	ctx, call := c.begin(ctx, "template of", group)
	d, err := c.describe(ctx, group)
	if err != nil {
		return Template{}, call.end(err)
	}
	override := d.settings.template
	described, err := d.handle.Template(ctx)
	// An outage must not pass for a template with parts missing.
	if err != nil && (override == nil || !lasting(err)) {
		return Template{}, call.end(err)
	}
	template := Template{OS: "linux", Arch: "amd64", Capacity: Resources{Pods: 110}}.Merge(described).labelled()
	if override != nil {
		template = template.overridden(*override)
	}
	if template.Capacity.MilliCPU <= 0 || template.Capacity.Memory <= 0 {
		if err == nil {
			err = Errorf(errors.ErrUnsupported, "the CPU and memory of its nodes are unknown: override the group's template")
		}
		return Template{}, call.end(err)
	}
	return template, call.end(nil)
}

// description is what it takes to say, outside the lock, what a group's new nodes would be.
type description struct {
	handle   Handle
	settings groupOptions
	quotes   []Quote
}

func (c *Client) describe(ctx context.Context, group string) (d description, err error) {
	err = c.readGroup(ctx, group, func(g *groupState) { d = description{g.reading.Handle, g.settings, g.quotes(nil)} })
	return d, err
}

// lasting reports whether asking again soon would fail the same way.
func lasting(err error) bool {
	flat := classify(err)
	return flat.Is(ErrDenied) || flat.Is(ErrNotFound) || flat.Is(ErrInvalid) || flat.Is(errors.ErrUnsupported)
}
