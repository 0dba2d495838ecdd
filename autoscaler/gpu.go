package autoscaler

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// sharedGPULabel is what NVIDIA's GPU Operator puts on a node before it installs the driver.
const sharedGPULabel = "nvidia.com/gpu.present"

// cloudGPULabels holds the label that a cloud's GPU nodes register with.
var cloudGPULabels = map[string]string{
	"scaleway":    "k8s.scw.cloud/gpu",
	"huaweicloud": "accelerator",
	"datacrunch":  "verda.com/accelerator",
}

// DefaultGPULabel returns the label that GPU nodes of these clouds carry: the cloud's
// own if there is one cloud and it has one, and otherwise nvidia.com/gpu.present.
func DefaultGPULabel(clouds ...string) string {
	if len(clouds) == 0 || slices.ContainsFunc(clouds, func(cloud string) bool { return cloud != clouds[0] }) {
		return sharedGPULabel
	}
	if label, has := cloudGPULabels[clouds[0]]; has {
		return label
	}
	return sharedGPULabel
}

// GPULabel returns the label by which the autoscaler knows to wait for a node's GPU driver.
func (a *Adapter) GPULabel(ctx context.Context) string {
	if a.gpuLabel != "" {
		return a.gpuLabel
	}
	// With no groups, there is no node for a wrong label to matter to.
	_ = a.ensureListed(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.currentGPULabel()
}

// currentGPULabel is GPULabel for the holder of a.mu.
func (a *Adapter) currentGPULabel() string {
	return cmp.Or(a.gpuLabel, DefaultGPULabel(a.clouds...))
}

func gpuLabelValue(label string, template nodegroup.Template) string {
	if label == sharedGPULabel || template.GPUType == "" || len(validation.IsValidLabelValue(template.GPUType)) > 0 {
		return "true"
	}
	return template.GPUType
}

// GPUTypes returns the values that the groups' GPU nodes have for [Adapter.GPULabel].
// Groups that have no template are passed over.
func (a *Adapter) GPUTypes(ctx context.Context) ([]string, error) {
	groups, err := a.Groups(ctx)
	var types []string
	for _, g := range groups {
		if node, err := a.TemplateNode(ctx, g.ID); err == nil {
			if value, has := node.Labels[a.GPULabel(ctx)]; has {
				types = append(types, value)
			}
		}
	}
	slices.Sort(types)
	return slices.Compact(types), err
}

// checkGPULabel warns, once for a group, of a GPU node without the label. a.mu is held.
func (a *Adapter) checkGPULabel(g *group, node *corev1.Node) {
	if g.unlabelled || g.template == nil || g.template.Capacity.GPUs == 0 {
		return
	}
	label := a.currentGPULabel()
	if _, has := node.Labels[label]; !has {
		g.unlabelled = true
		a.log.Warn("a GPU node lacks the GPU label, and while it is new it counts as still to come: add the label to the group",
			"group", g.id, "groupName", g.name.Load(), "node", node.Name, "label", label)
	}
}
