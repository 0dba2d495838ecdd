package huaweicloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	cce "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// network is what a cluster's networks mean for its nodes.
type network struct {
	// subnet is that of a node whose pool names none.
	subnet, podMode string
	// podMask is the prefix length of each node's pod addresses, in a VPC network.
	podMask int64
}

func (d *cceDriver) readNetwork(ctx context.Context) (network, error) {
	mode := func(r *model.ShowClusterResponse) string { return val(val(r.Spec).ContainerNetwork).Mode.Value() }
	reply, err := get(ctx, d.cce, "get cluster", (*cce.CceClient).ShowCluster, &model.ShowClusterRequest{ClusterId: d.config.ClusterID},
		func(r *model.ShowClusterResponse) bool { return mode(r) != "" })
	spec := val(reply.Spec)
	return network{subnet: val(spec.HostNetwork).Subnet, podMode: mode(&reply), podMask: count(val(val(spec.ExtendParam).AlphaCceFixPoolMask))}, err
}

// mostPods lowers pods to the addresses that the network gives a node.
func (n network) mostPods(pods int64, f flavor) int64 {
	switch {
	case n.podMode == "eni":
		return min(pods, cmp.Or(f.interfaces, pods))
	case n.podMode == "vpc-router" && n.podMask >= 16 && n.podMask <= 29:
		return min(pods, 1<<(32-n.podMask)-3)
	}
	return pods
}

// Template has, beside an error, all that could be found out: the user's override may supply the rest.
func (h *poolHandle) Template(ctx context.Context) (nodegroup.Template, error) {
	f, err := flavor{}, error(nodegroup.Errorf(errors.ErrUnsupported, "the pool has no default flavor: override the group's template"))
	if id := val(h.pool.node.Flavor); id != "" {
		f, err = h.flavors.get(ctx, id)
	}
	var n network
	if err == nil {
		n, err = h.networks.Get(ctx, "", h.readNetwork)
	}
	return h.pool.template(h.config.Region, f, n), err
}

func (p *pool) template(region string, f flavor, n network) nodegroup.Template {
	template := f.Template
	offer := p.offer()
	template.InstanceType, template.Region, template.Zone, template.Spot = offer.InstanceType, region, offer.Zone, offer.Spot
	template.Labels = p.labels(template, n)
	maps.Copy(template.Labels, p.node.K8sTags)
	for _, taint := range val(p.node.Taints) {
		template.Taints = append(template.Taints, nodegroup.Taint{Key: taint.Key, Value: val(taint.Value), Effect: taint.Effect.Value()})
	}

	set := val(p.node.ExtendParam)
	template.Capacity.Pods = p.kubeletSetting("max-pods", set.MaxPods)
	if f.Capacity.Memory > 0 {
		template.Capacity.Pods = n.mostPods(cmp.Or(template.Capacity.Pods, defaultPods(f.Capacity.Memory/mib)), f)
		template.Reserved = p.kubelet(f).Unavailable(f.Capacity)
	}
	nominal, formatted := p.kubeletDisk()
	template.Capacity.Disk = nominal
	// The kubelet evicts pods when less than a tenth is left.
	template.Reserved.Disk = nominal - formatted + formatted/10 + (amount(set.KubeReservedStorage)+amount(set.SystemReservedStorage))*gib
	return template
}

// kubelet has the CPU and memory that CCE reserves on a node of the flavor.
func (p *pool) kubelet(f flavor) kubelet.Config {
	ram, set, perPod := f.Capacity.Memory/mib, val(p.node.ExtendParam), int64(5)
	if p.runtime() == "docker" {
		perPod = 20
	}
	system := cmp.Or(p.kubeletSetting("system-reserved-mem", set.SystemReservedMem), 400+25*ram/1024)
	// It goes by the default number of pods, not by the pool's own.
	kube := cmp.Or(p.kubeletSetting("kube-reserved-mem", set.KubeReservedMem), 500+perPod*defaultPods(ram))
	config := kubelet.Default()
	config.Reserved.Memory = (system + kube) * mib
	config.Reserved.MilliCPU = cmp.Or(amount(set.KubeReservedCpu), reservedCPU(f.Capacity.MilliCPU/1000)) + amount(set.SystemReservedCpu)
	return config
}

// kubeletSetting is the pool's override of a setting, or else its parameter, or else 0.
func (p *pool) kubeletSetting(name string, parameter *int32) int64 {
	for _, component := range val(p.node.ConfigurationsOverride) {
		for _, item := range val(component.Configurations) {
			if val(component.Name) == "kubelet" && val(item.Name) == name {
				return cmp.Or(count(fmt.Sprint(val(item.Value))), amount(parameter))
			}
		}
	}
	return amount(parameter)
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
