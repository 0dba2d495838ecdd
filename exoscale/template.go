package exoscale

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	v3 "github.com/exoscale/egoscale/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

type instanceType struct {
	ref
	Family string `json:"family"`
	Size   string `json:"size"`
	CPUs   int64  `json:"cpus"`
	Memory int64  `json:"memory"`
	GPUs   int64  `json:"gpus"`
}

// kubelet is how a nodepool sets its nodes up. A plain pool says nothing of this:
// its labels are tags in the cloud.
type kubelet struct {
	Labels         map[string]string    `json:"labels"`
	Taints         v3.SKSNodepoolTaints `json:"taints"`
	MaxPods        int64                `json:"kubelet-max-pods"`
	KubeReserved   v3.ReservedResources `json:"kube-reserved"`
	SystemReserved v3.ReservedResources `json:"system-reserved"`
	DRADriver      bool                 `json:"nvidia-dra-driver"`
	MIG            v3.NvidiaMigProfiles `json:"nvidia-mig-profiles"`
}

// migPartitions has the MIG profiles of which a GPU holds more than one.
var migPartitions = map[string]int64{
	"1g.6gb": 4, "2g.12gb": 2, "1g.24gb": 4, "2g.48gb": 2, "1g.34gb": 7, "1g.67gb": 4, "2g.67gb": 3, "3g.135gb": 2,
}

// devices is how many nvidia.com/gpu a node offers for each GPU of that family.
func (k *kubelet) devices(family string) int64 {
	if k.DRADriver {
		return 0
	}
	profile := map[string]string{
		"gpua30": string(k.MIG.A3024gb), "gpurtx6000pro": string(k.MIG.Rtxpro600096gb), "gpub300": string(k.MIG.B300269gb),
	}[family]
	return max(1, migPartitions[strings.TrimSuffix(strings.TrimSuffix(profile, "+gfx"), "-me")])
}

// gpuModels has the families that are not named after their GPU.
var gpuModels = map[string]string{"gpu": "P100", "gpu2": "V100", "gpu3": "A40"}

func (h *handle) Template(ctx context.Context) (nodegroup.Template, error) {
	template, id := h.template(h.config.Zone), h.shape().InstanceType.ID
	if id == "" {
		return template, nodegroup.Errorf(errors.ErrUnsupported, "the pool has no instance type: override the group's template")
	}
	// The list of types can leave out one that a pool uses.
	machine, err := h.instanceTypes.Get(ctx, id, func(ctx context.Context) (instanceType, error) {
		machine, err := get[instanceType](ctx, h.api, "instance-type", id)
		if errors.Is(err, nodegroup.ErrNotFound) {
			err = nodegroup.Errorf(errors.ErrUnsupported, "Exoscale has no instance type %s: override the group's template", id)
		}
		return machine, err
	})
	if err != nil {
		return template, err
	}
	template.InstanceType = machine.Family + "." + machine.Size
	template.Capacity.MilliCPU, template.Capacity.Memory = machine.CPUs*1000, machine.Memory
	// The kernel keeps some memory from the kubelet. This estimate errs on the small side.
	template.Reserved.Memory += machine.Memory / 20
	if machine.GPUs > 0 {
		template.GPUType = cmp.Or(gpuModels[machine.Family], strings.ToUpper(strings.TrimPrefix(machine.Family, "gpu")))
	}
	if template.Capacity.GPUs = machine.GPUs; h.nodepool != nil {
		template.Capacity.GPUs *= h.nodepool.devices(machine.Family)
	}
	return template, nil
}

// template is what the group says by itself.
func (g *group) template(zone string) nodegroup.Template {
	template := nodegroup.Template{Region: zone, Zone: zone, Labels: map[string]string{}}
	var set kubelet
	if g.nodepool != nil {
		set = g.nodepool.kubelet
		maps.Copy(template.Labels, set.Labels)
		template.Labels["node.exoscale.net/nodepool-id"] = g.nodepool.ID
		if slices.Contains(g.cluster.Addons, "exoscale-container-storage-interface") {
			template.Labels["topology.csi.exoscale.com/zone"] = zone
		}
	}
	for _, key := range slices.Sorted(maps.Keys(set.Taints)) {
		template.Taints = append(template.Taints, nodegroup.Taint{Key: key, Value: set.Taints[key].Value, Effect: string(set.Taints[key].Effect)})
	}
	template.Capacity = nodegroup.Resources{Disk: max(g.shape().DiskGiB, 0) * gibibyte, Pods: max(set.MaxPods, 0)}
	// The defaults are those of Exoscale's Karpenter provider. The last terms are the
	// kubelet's eviction thresholds.
	kube, system := set.KubeReserved, set.SystemReserved
	template.Reserved = nodegroup.Resources{
		MilliCPU: quantity(kube.CPU, "200m").MilliValue() + quantity(system.CPU, "100m").MilliValue(),
		Memory:   quantity(kube.Memory, "300Mi").Value() + quantity(system.Memory, "100Mi").Value() + 100*mebibyte,
		Disk:     quantity(kube.EphemeralStorage, "1Gi").Value() + quantity(system.EphemeralStorage, "3Gi").Value() + template.Capacity.Disk/10,
	}
	return template
}

func quantity(text, fallback string) *resource.Quantity {
	if parsed, err := resource.ParseQuantity(text); err == nil && parsed.Sign() >= 0 {
		return &parsed
	}
	return new(resource.MustParse(fallback))
}
