package huaweicloud

import (
	"context"
	"errors"
	"maps"
	"strings"

	as "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func (h *groupHandle) Template(ctx context.Context) (nodegroup.Template, error) {
	template := nodegroup.Template{Region: h.config.Region, Labels: map[string]string{}}
	if zones := val(h.group.AvailableZones); len(zones) > 0 {
		template.Zone = zones[0]
	}
	tags, err := h.tags.Get(ctx, h.group.id(), func(ctx context.Context) ([]model.TagsSingleValue, error) {
		request := &model.ListScalingTagInfosByResourceIdRequest{
			ResourceType: model.GetListScalingTagInfosByResourceIdRequestResourceTypeEnum().SCALING_GROUP_TAG, ResourceId: h.group.id(),
		}
		reply, err := get(ctx, h.as, "list tags", (*as.AsClient).ListScalingTagInfosByResourceId, request,
			func(r *model.ListScalingTagInfosByResourceIdResponse) bool { return r.Tags != nil })
		return val(reply.Tags), err
	})
	if err != nil {
		return template, err
	}
	for _, tag := range tags {
		applyTag(&template, tag)
	}
	launched, err := h.launched(ctx)
	return launched.Merge(template), err
}

// launch is what is kept of a scaling configuration. The rest has the servers' password and user data.
type launch struct {
	// flavors has at least one.
	flavors    []string
	systemDisk int64
	spot       bool
}

func (h *groupHandle) launch(ctx context.Context) (launch, error) {
	id := val(h.group.ScalingConfigurationId)
	if id == "" {
		return launch{}, nodegroup.Errorf(errors.ErrUnsupported, "the group has no scaling configuration")
	}
	return h.launches.Get(ctx, id, func(ctx context.Context) (launch, error) {
		reply, err := get(ctx, h.as, "get configuration", (*as.AsClient).ShowScalingConfig, &model.ShowScalingConfigRequest{ScalingConfigurationId: id},
			func(r *model.ShowScalingConfigResponse) bool {
				return val(val(val(r.ScalingConfiguration).InstanceConfig).FlavorRef) != ""
			})
		servers := val(val(reply.ScalingConfiguration).InstanceConfig)
		l := launch{spot: val(servers.MarketType) == "spot"}
		for flavor := range strings.SplitSeq(val(servers.FlavorRef), ",") {
			l.flavors = append(l.flavors, strings.TrimSpace(flavor))
		}
		for _, disk := range val(servers.Disk) {
			if val(disk.DiskType).Value() == "SYS" {
				l.systemDisk = amount(disk.Size) * gib
			}
		}
		return l, err
	})
}

// launched describes the servers of the group's scaling configuration.
func (h *groupHandle) launched(ctx context.Context) (nodegroup.Template, error) {
	launch, err := h.launch(ctx)
	if err != nil {
		return nodegroup.Template{}, err
	}
	template, err := h.leastOf(ctx, launch.flavors)
	template.Capacity.Disk, template.Spot = launch.systemDisk, launch.spot
	// AS knows nothing of Kubernetes, so what the kubelet reserves is for the user to override.
	template.Reserved = kubelet.Default().Unavailable(template.Capacity)
	return template, err
}

// leastOf is what a node has whichever of the flavors AS picks, so that a pod that
// fits the template fits the node.
func (h *groupHandle) leastOf(ctx context.Context, flavors []string) (least nodegroup.Template, _ error) {
	for i, id := range flavors {
		f, err := h.flavors.get(ctx, id)
		if err != nil {
			return nodegroup.Template{}, err
		}
		next := f.Template
		if i == 0 {
			least = next
			continue
		}
		if next.Arch != least.Arch || next.GPUType != least.GPUType || !maps.Equal(next.Capacity.Extended, least.Capacity.Extended) {
			return nodegroup.Template{}, nodegroup.Errorf(errors.ErrUnsupported,
				"its flavors %s differ in architecture or accelerators: override the group's template", strings.Join(flavors, ", "))
		}
		have := &least.Capacity
		have.MilliCPU, have.Memory, have.GPUs = min(have.MilliCPU, next.Capacity.MilliCPU), min(have.Memory, next.Capacity.Memory), min(have.GPUs, next.Capacity.GPUs)
		least.InstanceType, least.GPUMemory = "", min(least.GPUMemory, next.GPUMemory)
	}
	return least, nil
}

// taintTag is the prefix that the Cluster Autoscaler's own provider knows.
const taintTag = "k8s.io_cluster-autoscaler_node-template_taint_"

// applyTag adds the tag as a taint, whose value is VALUE:EFFECT, or else as a label.
// It skips a tag that no node could carry.
func applyTag(template *nodegroup.Template, tag model.TagsSingleValue) {
	key, isTaint := strings.CutPrefix(tag.Key, taintTag)
	value, effect := val(tag.Value), ""
	if isTaint {
		value, effect, _ = strings.Cut(val(tag.Value), ":")
	}
	switch {
	case len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0:
	case !isTaint:
		template.Labels[key] = value
	case settings.IsTaintEffect(effect):
		template.Taints = append(template.Taints, nodegroup.Taint{Key: key, Value: value, Effect: effect})
	}
}
