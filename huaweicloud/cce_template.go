package huaweicloud

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// nodeSpec is how a pool makes its nodes.
type nodeSpec struct {
	Flavor      string            `json:"flavor"`
	Zone        string            `json:"az"`
	BillingMode number            `json:"billingMode"`
	Labels      map[string]string `json:"k8sTags"`
	Taints      []nodegroup.Taint `json:"taints"`
	Runtime     struct {
		Name string `json:"name"`
	} `json:"runtime"`
	RootVolume  volume   `json:"rootVolume"`
	DataVolumes []volume `json:"dataVolumes"`
	Storage     storage  `json:"storage"`
	// Kubelet has CPU in millicores, memory in MiB and storage in GiB.
	Kubelet struct {
		MaxPods       number `json:"maxPods"`
		KubeCPU       number `json:"kubeReservedCpu"`
		SystemCPU     number `json:"systemReservedCpu"`
		KubeMemory    number `json:"kubeReservedMem"`
		SystemMemory  number `json:"systemReservedMem"`
		KubeStorage   number `json:"kubeReservedStorage"`
		SystemStorage number `json:"systemReservedStorage"`
	} `json:"extendParam"`
}

type volume struct {
	GiB number `json:"size"`
}

// storage says which disks make up which volume groups, and how those are divided.
type storage struct {
	Selectors []struct {
		Name  string `json:"name"`
		Type  string `json:"storageType"`
		Match struct {
			GiB   number `json:"size"`
			Count number `json:"count"`
		} `json:"matchLabels"`
	} `json:"storageSelectors"`
	Groups []struct {
		Selectors []string `json:"selectorNames"`
		Spaces    []struct {
			Name string `json:"name"`
			// Share is a percentage, such as "10%".
			Share string `json:"size"`
		} `json:"virtualSpaces"`
	} `json:"storageGroups"`
}

type clusterReply struct {
	Spec struct {
		Network struct {
			Mode string `json:"mode"`
		} `json:"containerNetwork"`
		Extend struct {
			PodMask number `json:"alpha.cce/fixPoolMask"`
		} `json:"extendParam"`
	} `json:"spec"`
}

func (c clusterReply) complete() bool { return c.Spec.Network.Mode != "" }

// mostPods lowers pods to the addresses that the cluster's network gives a node.
func (c clusterReply) mostPods(pods int64, f *flavor) int64 {
	switch mask := c.Spec.Extend.PodMask; {
	case c.Spec.Network.Mode == "eni":
		return min(pods, f.Specs.Interfaces.or(pods))
	case c.Spec.Network.Mode == "vpc-router" && mask >= 16 && mask <= 29:
		return min(pods, 1<<(32-mask)-3)
	}
	return pods
}

func (h *poolHandle) Template(ctx context.Context) (nodegroup.Template, error) {
	spec := &h.pool.Spec.Node
	template := spec.template(h.pool.Metadata.Name, h.config.Region)
	if spec.Flavor == "" {
		return template, nodegroup.Errorf(errors.ErrUnsupported, "the pool has no default flavor: override the group's template")
	}
	f, err := h.flavor(ctx, spec.Flavor)
	if err != nil {
		return template, err
	}
	template = spec.sized(&f).Merge(template)
	cluster, err := h.networks.Get(ctx, "", func(ctx context.Context) (clusterReply, error) {
		return get[clusterReply](ctx, h.api, "get cluster", h.cluster, nil)
	})
	template.Capacity.Pods = cluster.mostPods(template.Capacity.Pods, &f)
	return template, err
}

// template is what the pool says by itself.
func (s *nodeSpec) template(pool, region string) nodegroup.Template {
	disk := s.kubeletDisk()
	template := nodegroup.Template{
		InstanceType: s.Flavor, Region: region, Taints: s.Taints,
		Labels:   map[string]string{"cce.cloud.com/cce-nodepool": pool},
		Capacity: nodegroup.Resources{Disk: disk, Pods: s.Kubelet.MaxPods.or(0)},
		Reserved: nodegroup.Resources{Disk: evictionDisk(disk) + (s.Kubelet.KubeStorage.or(0)+s.Kubelet.SystemStorage.or(0))*gib},
	}
	if s.Zone != "random" {
		template.Zone = s.Zone
	}
	maps.Copy(template.Labels, s.Labels)
	return template
}

// The kubelet evicts pods when less than this is left.
const evictionMemory = 100 * mib

func evictionDisk(disk int64) int64 { return disk / 10 }

// sized is the flavor's template with what CCE reserves of it.
func (s *nodeSpec) sized(f *flavor) nodegroup.Template {
	template, ram := f.template(), f.RAM.or(0)
	perPod := int64(5)
	if s.Runtime.Name == "docker" {
		perPod = 20
	}
	// The reservation goes by the default number of pods, not by the pool's own.
	template.Capacity.Pods = defaultPods(ram)
	system, kube := s.Kubelet.SystemMemory.or(400+25*ram/1024), s.Kubelet.KubeMemory.or(500+perPod*defaultPods(ram))
	template.Reserved.Memory = (system+kube)*mib + evictionMemory
	template.Reserved.MilliCPU = s.Kubelet.KubeCPU.or(reservedCPU(f.CPUs.or(0))) + s.Kubelet.SystemCPU.or(0)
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
func (s *nodeSpec) kubeletDisk() int64 {
	for _, group := range s.Storage.Groups {
		for _, space := range group.Spaces {
			percent, err := strconv.ParseUint(strings.TrimSuffix(space.Share, "%"), 10, 7)
			if err == nil && (space.Name == "kubernetes" || space.Name == "share") {
				return s.selectedGiB(group.Selectors) * gib * int64(percent) / 100
			}
		}
	}
	if len(s.DataVolumes) == 0 {
		return s.RootVolume.GiB.or(0) * gib
	}
	return s.DataVolumes[0].GiB.or(0) * gib / 10
}

// selectedGiB adds up the disks of a volume group.
func (s *nodeSpec) selectedGiB(names []string) (total int64) {
	var first volume
	if len(s.DataVolumes) > 0 {
		first = s.DataVolumes[0]
	}
	for _, selector := range s.Storage.Selectors {
		switch {
		case !slices.Contains(names, selector.Name):
		case selector.Type == "system":
			total += s.RootVolume.GiB.or(0)
		default:
			total += selector.Match.GiB.or(first.GiB.or(0)) * selector.Match.Count.or(1)
		}
	}
	return total
}
