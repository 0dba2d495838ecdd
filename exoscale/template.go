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

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// migPartitions has the MIG profiles of which a GPU holds more than one.
var migPartitions = map[string]int64{
	"1g.6gb": 4, "2g.12gb": 2, "1g.24gb": 4, "2g.48gb": 2, "1g.34gb": 7, "1g.67gb": 4, "2g.67gb": 3, "3g.135gb": 2,
}

// devices is how many nvidia.com/gpu a node offers for each GPU of that family.
func devices(nodepool v3.SKSNodepool, family string) int64 {
	if sdkcall.Value(nodepool.NvidiaDraDriver) {
		return 0
	}
	mig := sdkcall.Value(nodepool.NvidiaMigProfiles)
	profile := map[string]string{
		"gpua30": string(mig.A3024gb), "gpurtx6000pro": string(mig.Rtxpro600096gb), "gpub300": string(mig.B300269gb),
	}[family]
	return max(1, migPartitions[strings.TrimSuffix(strings.TrimSuffix(profile, "+gfx"), "-me")])
}

// gpuModels has the families that are not named after their GPU.
var gpuModels = map[string]string{"gpu": "P100", "gpu2": "V100", "gpu3": "A40"}

func (h *handle) Template(ctx context.Context) (nodegroup.Template, error) {
	template, id := h.template(h.config.Zone), sdkcall.Value(h.shape().instanceType).ID
	if id == "" {
		return template, nodegroup.Errorf(errors.ErrUnsupported, "the pool has no instance type: override the group's template")
	}
	// The list of types can leave out one that a pool uses.
	machine, err := h.instanceTypes.Get(ctx, id.String(), func(ctx context.Context) (v3.InstanceType, error) {
		machine, _, err := get(ctx, "get-instance-type", h.api.sdk.GetInstanceType, id, func(t v3.InstanceType) v3.UUID { return t.ID })
		if errors.Is(err, nodegroup.ErrNotFound) {
			err = nodegroup.Errorf(errors.ErrUnsupported, "Exoscale has no instance type %s: override the group's template", id)
		}
		return machine, err
	})
	if err != nil {
		return template, err
	}
	family := string(machine.Family)
	template.InstanceType = family + "." + string(machine.Size)
	template.Capacity.MilliCPU, template.Capacity.Memory = machine.Cpus*1000, machine.Memory
	// The kernel keeps some memory from the kubelet. This estimate errs on the small side.
	template.Reserved.Memory += machine.Memory / 20
	if machine.Gpus > 0 {
		template.GPUType = cmp.Or(gpuModels[family], strings.ToUpper(strings.TrimPrefix(family, "gpu")))
	}
	if template.Capacity.GPUs = machine.Gpus; h.nodepool != nil {
		template.Capacity.GPUs *= devices(*h.nodepool, family)
	}
	return template, nil
}

// template is what the group says by itself.
func (g *group) template(zone string) nodegroup.Template {
	template := nodegroup.Template{Region: zone, Zone: zone, Labels: map[string]string{}}
	set := sdkcall.Value(g.nodepool)
	if g.nodepool != nil {
		maps.Copy(template.Labels, set.Labels)
		template.Labels["node.exoscale.net/nodepool-id"] = set.ID.String()
		if slices.Contains(g.cluster.Addons, "exoscale-container-storage-interface") {
			template.Labels["topology.csi.exoscale.com/zone"] = zone
		}
	}
	for _, key := range slices.Sorted(maps.Keys(set.Taints)) {
		template.Taints = append(template.Taints, nodegroup.Taint{Key: key, Value: set.Taints[key].Value, Effect: string(set.Taints[key].Effect)})
	}
	template.Capacity = nodegroup.Resources{Disk: max(g.shape().diskGiB, 0) * gibibyte, Pods: max(sdkcall.Value(set.KubeletMaxPods), 0)}
	// The defaults are those of Exoscale's Karpenter provider. The last terms are the
	// kubelet's eviction thresholds.
	kube, system := sdkcall.Value(set.KubeReserved), sdkcall.Value(set.SystemReserved)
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
