package huaweicloud

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	cce "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// network is what a cluster's container network means for its nodes.
type network struct {
	mode string
	// podMask is the prefix length of each node's pod addresses, in a VPC network.
	podMask int64
}

func (d *cceDriver) readNetwork(ctx context.Context) (network, error) {
	mode := func(r *model.ShowClusterResponse) string { return val(val(r.Spec).ContainerNetwork).Mode.Value() }
	cluster, err := get(ctx, d.cce, "get cluster", (*cce.CceClient).ShowCluster, &model.ShowClusterRequest{ClusterId: d.config.ClusterID},
		func(r *model.ShowClusterResponse) bool { return mode(r) != "" })
	return network{mode: mode(&cluster), podMask: count(val(val(val(cluster.Spec).ExtendParam).AlphaCceFixPoolMask))}, err
}

// mostPods lowers pods to the addresses that the network gives a node.
func (n network) mostPods(pods int64, f flavor) int64 {
	switch {
	case n.mode == "eni":
		return min(pods, cmp.Or(f.interfaces, pods))
	case n.mode == "vpc-router" && n.podMask >= 16 && n.podMask <= 29:
		return min(pods, 1<<(32-n.podMask)-3)
	}
	return pods
}

func (h *poolHandle) Template(ctx context.Context) (nodegroup.Template, error) {
	template := h.pool.template(h.config.Region)
	if template.InstanceType == "" {
		return template, nodegroup.Errorf(errors.ErrUnsupported, "the pool has no default flavor: override the group's template")
	}
	f, err := h.flavors.get(ctx, template.InstanceType)
	if err != nil {
		return template, err
	}
	template = h.pool.sized(f).Merge(template)
	network, err := h.networks.Get(ctx, "", h.readNetwork)
	template.Capacity.Pods = network.mostPods(template.Capacity.Pods, f)
	return template, err
}

// template is what the pool says by itself.
func (p *pool) template(region string) nodegroup.Template {
	disk, set := p.kubeletDisk(), val(p.node.ExtendParam)
	template := nodegroup.Template{
		InstanceType: val(p.node.Flavor), Region: region,
		Labels:   map[string]string{"cce.cloud.com/cce-nodepool": p.name},
		Capacity: nodegroup.Resources{Disk: disk, Pods: amount(set.MaxPods)},
		Reserved: nodegroup.Resources{Disk: evictionDisk(disk) + (amount(set.KubeReservedStorage)+amount(set.SystemReservedStorage))*gib},
	}
	if zone := val(p.node.Az); zone != "random" {
		template.Zone = zone
	}
	maps.Copy(template.Labels, p.node.K8sTags)
	for _, taint := range val(p.node.Taints) {
		template.Taints = append(template.Taints, nodegroup.Taint{Key: taint.Key, Value: val(taint.Value), Effect: taint.Effect.Value()})
	}
	return template
}

// The kubelet evicts pods when less than this is left.
const evictionMemory = 100 * mib

func evictionDisk(disk int64) int64 { return disk / 10 }

// sized is the flavor's template with what CCE reserves of it.
func (p *pool) sized(f flavor) nodegroup.Template {
	template, ram, set := f.Template, f.Capacity.Memory/mib, val(p.node.ExtendParam)
	perPod := int64(5)
	if val(val(p.node.Runtime).Name).Value() == "docker" {
		perPod = 20
	}
	// The reservation goes by the default number of pods, not by the pool's own.
	template.Capacity.Pods = defaultPods(ram)
	system, kube := cmp.Or(amount(set.SystemReservedMem), 400+25*ram/1024), cmp.Or(amount(set.KubeReservedMem), 500+perPod*defaultPods(ram))
	template.Reserved.Memory = (system+kube)*mib + evictionMemory
	template.Reserved.MilliCPU = cmp.Or(amount(set.KubeReservedCpu), reservedCPU(f.Capacity.MilliCPU/1000)) + amount(set.SystemReservedCpu)
	if template.Capacity.GPUs > 0 {
		template.Labels = map[string]string{"accelerator": template.GPUType}
	}
	return template
}

func defaultPods(ramMiB int64) int64 {
	switch {
	case ramMiB < 8<<10:
		return 20
	case ramMiB < 16<<10:
		return 40
	case ramMiB < 32<<10:
		return 60
	case ramMiB < 64<<10:
		return 80
	}
	return 110
}

// reservedCPU is, in millicores, 6% of the first core, 1% of the second, 0.5% of
// the next two and 0.25% of the rest.
func reservedCPU(cores int64) int64 {
	within := func(from, to int64) int64 { return max(0, min(cores, to)-from) }
	return 60*within(0, 1) + 10*within(1, 2) + 5*within(2, 4) + (5*within(4, cores)+1)/2
}

// kubeletDisk is the size of the space that holds pods' ephemeral storage.
func (p *pool) kubeletDisk() int64 {
	for _, group := range val(p.node.Storage).StorageGroups {
		for _, space := range group.VirtualSpaces {
			if percent := count(strings.TrimSuffix(space.Size, "%")); percent <= 100 && (space.Name == "kubernetes" || space.Name == "share") {
				return p.selectedGiB(group.SelectorNames) * gib * percent / 100
			}
		}
	}
	if data := val(p.node.DataVolumes); len(data) > 0 {
		return amount(&data[0].Size) * gib / 10
	}
	return amount(new(val(p.node.RootVolume).Size)) * gib
}

// selectedGiB adds up the disks of a volume group.
func (p *pool) selectedGiB(names []string) (total int64) {
	var first int64
	if data := val(p.node.DataVolumes); len(data) > 0 {
		first = amount(&data[0].Size)
	}
	for _, selector := range p.node.Storage.StorageSelectors {
		switch match := val(selector.MatchLabels); {
		case !slices.Contains(names, selector.Name):
		case selector.StorageType == "system":
			total += amount(new(val(p.node.RootVolume).Size))
		default:
			total += cmp.Or(count(val(match.Size)), first) * cmp.Or(count(val(match.Count)), 1)
		}
	}
	return total
}
