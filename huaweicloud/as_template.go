package huaweicloud

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// launchReply is a scaling configuration.
type launchReply struct {
	Configuration struct {
		Instance struct {
			// Flavors are separated by commas.
			Flavors string `json:"flavorRef"`
			Disks   []struct {
				volume
				Type string `json:"disk_type"`
			} `json:"disk"`
		} `json:"instance_config"`
	} `json:"scaling_configuration"`
}

func (r launchReply) complete() bool { return r.Configuration.Instance.Flavors != "" }

type tagsReply struct {
	Tags list[tag] `json:"tags"`
}

func (r tagsReply) complete() bool { return r.Tags != nil }

type tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (h *groupHandle) Template(ctx context.Context) (nodegroup.Template, error) {
	template := nodegroup.Template{Region: h.config.Region, Labels: map[string]string{}}
	if len(h.group.Zones) > 0 {
		template.Zone = h.group.Zones[0]
	}
	tags, err := h.tags.Get(ctx, h.group.ID, func(ctx context.Context) (tagsReply, error) {
		return get[tagsReply](ctx, h.api, "list tags", h.groupURL("v1", "scaling_group_tag/%s/tags"), nil)
	})
	if err != nil {
		return template, err
	}
	for _, tag := range tags.Tags {
		tag.apply(&template)
	}
	launched, err := h.launched(ctx)
	return launched.Merge(template), err
}

// launched describes the servers of the group's scaling configuration.
func (h *groupHandle) launched(ctx context.Context) (template nodegroup.Template, err error) {
	id := h.group.Configuration
	if id == "" {
		return template, nodegroup.Errorf(errors.ErrUnsupported, "the group has no scaling configuration")
	}
	launch, err := h.launches.Get(ctx, id, func(ctx context.Context) (launchReply, error) {
		return get[launchReply](ctx, h.api, "get configuration", h.url("v1", "scaling_configuration/"+url.PathEscape(id)), nil)
	})
	if err != nil {
		return template, err
	}
	template.Reserved.Memory = evictionMemory
	for _, disk := range launch.Configuration.Instance.Disks {
		if disk.Type == "SYS" {
			template.Capacity.Disk = disk.GiB.or(0) * gib
			template.Reserved.Disk = evictionDisk(template.Capacity.Disk)
		}
	}
	least, err := h.leastOf(ctx, strings.Split(launch.Configuration.Instance.Flavors, ","))
	return least.Merge(template), err
}

// leastOf is what a node has whichever of the flavors AS picks, so that a pod that
// fits the template fits the node.
func (h *groupHandle) leastOf(ctx context.Context, flavors []string) (least nodegroup.Template, _ error) {
	for i, id := range flavors {
		f, err := h.flavor(ctx, strings.TrimSpace(id))
		if err != nil {
			return nodegroup.Template{}, err
		}
		next := f.template()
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
		least.InstanceType = ""
	}
	return least, nil
}

// taintTag is the prefix that the Cluster Autoscaler's own provider knows.
const taintTag = "k8s.io_cluster-autoscaler_node-template_taint_"

// apply adds the tag as a taint, whose value is VALUE:EFFECT, or else as a label.
// It skips a tag that no node could carry.
func (t tag) apply(template *nodegroup.Template) {
	key, isTaint := strings.CutPrefix(t.Key, taintTag)
	value, effect := t.Value, ""
	if isTaint {
		value, effect, _ = strings.Cut(t.Value, ":")
	}
	switch {
	case len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0:
	case !isTaint:
		template.Labels[key] = value
	case settings.IsTaintEffect(effect):
		template.Taints = append(template.Taints, nodegroup.Taint{Key: key, Value: value, Effect: effect})
	}
}
