package exoscale

import (
	"context"
	"errors"
	"maps"
	"slices"

	v3 "github.com/exoscale/egoscale/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/internal/quantity"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const gibibyte = 1 << 30

func (h *handle) Template(ctx context.Context) (nodegroup.Template, error) {
	// Without the instance type, what the group says can still complete an override.
	machine, err := h.instanceType(ctx)
	return h.template(h.config.Zone, machine), err
}

func (h *handle) instanceType(ctx context.Context) (v3.InstanceType, error) {
	id := sdkcall.Value(h.shape().instanceType).ID
	if id == "" {
		return v3.InstanceType{}, nodegroup.Errorf(errors.ErrUnsupported, "the pool has no instance type: override the group's template")
	}
	// The list of types can leave out one that a pool uses.
	return h.instanceTypes.Get(ctx, id.String(), func(ctx context.Context) (v3.InstanceType, error) {
		machine, err := get(ctx, "get-instance-type", h.api.sdk.GetInstanceType, id, func(t *v3.InstanceType) v3.UUID { return t.ID })
		if errors.Is(err, nodegroup.ErrNotFound) {
			err = nodegroup.Errorf(errors.ErrUnsupported, "Exoscale has no instance type %s: override the group's template", id)
		}
		return machine, err
	})
}

func (g *group) template(zone string, machine v3.InstanceType) nodegroup.Template {
	// A plain pool says nothing of its kubelet, and its labels are tags in the cloud.
	nodepool, config, family := sdkcall.Value(g.nodepool), kubelet.Default(), string(machine.Family)
	template := nodegroup.Template{
		Region: zone, Zone: zone,
		Capacity: nodegroup.Resources{
			MilliCPU: max(machine.Cpus, 0) * 1000, Memory: max(machine.Memory, 0),
			Disk: max(g.shape().diskGiB, 0) * gibibyte, Pods: max(sdkcall.Value(nodepool.KubeletMaxPods), 0),
		},
		// The cloud controller still sets the beta labels.
		Labels: map[string]string{"failure-domain.beta.kubernetes.io/region": zone, "failure-domain.beta.kubernetes.io/zone": zone},
	}
	if family != "" {
		template.InstanceType = family + "." + string(machine.Size)
		template.Labels["beta.kubernetes.io/instance-type"] = template.InstanceType
	}
	if machine.Gpus > 0 {
		devices, memory := partition(nodepool, family)
		template.GPUType, template.GPUMemory, template.Capacity.GPUs = gpuModel(family), memory, machine.Gpus*devices
	}
	if g.nodepool != nil {
		config.Reserved = reserved(nodepool)
		maps.Copy(template.Labels, nodepool.Labels)
		template.Labels["node.exoscale.net/nodepool-id"] = nodepool.ID.String()
		if slices.Contains(g.cluster.Addons, "exoscale-container-storage-interface") {
			template.Labels["topology.csi.exoscale.com/zone"] = zone
		}
	}
	for _, key := range slices.Sorted(maps.Keys(nodepool.Taints)) {
		template.Taints = append(template.Taints, nodegroup.Taint{Key: key, Value: nodepool.Taints[key].Value, Effect: string(nodepool.Taints[key].Effect)})
	}
	template.Reserved = config.Unavailable(template.Capacity)
	return template
}

// reserved adds up kube-reserved and system-reserved. The defaults are those of Exoscale's
// Karpenter provider, and the real node in the tests has their sums.
func reserved(nodepool v3.SKSNodepool) nodegroup.Resources {
	kube, system := sdkcall.Value(nodepool.KubeReserved), sdkcall.Value(nodepool.SystemReserved)
	return nodegroup.Resources{
		MilliCPU: amount(kube.CPU, "200m").MilliValue() + amount(system.CPU, "100m").MilliValue(),
		Memory:   amount(kube.Memory, "300Mi").Value() + amount(system.Memory, "100Mi").Value(),
		Disk:     amount(kube.EphemeralStorage, "1Gi").Value() + amount(system.EphemeralStorage, "3Gi").Value(),
	}
}

func amount(text, fallback string) *resource.Quantity {
	if parsed, err := quantity.Parse(text); err == nil {
		return &parsed
	}
	return new(resource.MustParse(fallback))
}
