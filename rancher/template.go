package rancher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// capacityPrefix begins the annotations of the autoscaler's Cluster API provider.
const capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"

// Template lays the pool's own labels and taints over its annotations, and those over
// its machine config.
func (p *pool) Template(ctx context.Context) (nodegroup.Template, error) {
	annotated, invalid := annotatedTemplate(p.spec.Annotations)
	shape, unread := p.shape(ctx)
	template := nodegroup.Template{Capacity: shape}.Merge(annotated).Merge(nodegroup.Template{Labels: p.spec.Labels, Taints: p.spec.Taints})
	template.OS, template.Arch = cmp.Or(template.Labels["kubernetes.io/os"], p.spec.MachineOS), template.Labels["kubernetes.io/arch"]

	switch {
	case unread != nil && !forbidden(unread) && !errors.Is(unread, nodegroup.ErrNotFound):
		return template, unread
	case invalid != nil:
		return template, nodegroup.Errorf(nodegroup.ErrInvalid, "%s", strings.ReplaceAll(invalid.Error(), "\n", "; "))
	case template.Capacity.MilliCPU > 0 && template.Capacity.Memory > 0:
		return template, nil
	}
	advice := fmt.Sprintf("the CPU and memory of its nodes are unknown: add %[1]sresource-cpu and %[1]sresource-memory "+
		"to the pool's machineDeploymentAnnotations, or override the group's template", providerPrefix)
	if unread != nil {
		advice += fmt.Sprintf(", or let its machine config be read (%v)", unread)
	}
	return template, nodegroup.Errorf(errors.ErrUnsupported, "%s", advice)
}

// annotations reads a pool's annotations, and gathers what is wrong with them.
type annotations struct {
	values map[string]string
	faults []error
}

func annotatedTemplate(values map[string]string) (nodegroup.Template, error) {
	a := annotations{values: values}
	template := nodegroup.Template{Labels: map[string]string{}, Capacity: nodegroup.Resources{
		MilliCPU: a.amount(resource.Milli, 0, providerPrefix+"resource-cpu", capacityPrefix+"cpu"),
		Memory:   a.amount(0, mebibyte, providerPrefix+"resource-memory", capacityPrefix+"memory"),
		Disk:     a.amount(0, mebibyte, providerPrefix+"resource-ephemeral-storage", capacityPrefix+"ephemeral-disk"),
		Pods:     a.amount(0, 0, capacityPrefix+"maxPods"),
	}}
	// The type is the name of a resource, and not a model.
	gpus := a.amount(0, 0, capacityPrefix+"gpu-count")
	if name := strings.TrimSpace(values[capacityPrefix+"gpu-type"]); name == "" || name == "nvidia.com/gpu" {
		template.Capacity.GPUs = gpus
	} else if gpus > 0 {
		template.Capacity.Extended = map[string]int64{name: gpus}
	}
	a.list(capacityPrefix+"labels", "KEY=VALUE", func(item string) bool {
		key, value, ok := strings.Cut(item, "=")
		if ok = ok && key != ""; ok {
			template.Labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		return ok
	})
	a.list(capacityPrefix+"taints", "KEY=VALUE:EFFECT", func(item string) bool {
		pair, effect, _ := strings.Cut(item, ":")
		key, value, _ := strings.Cut(pair, "=")
		ok := key != "" && settings.IsTaintEffect(effect)
		if ok {
			template.Taints = append(template.Taints, nodegroup.Taint{Key: key, Value: value, Effect: effect})
		}
		return ok
	})
	return template, errors.Join(a.faults...)
}

// plainQuantity keeps out signs, and exponents that take minutes to expand.
var plainQuantity = regexp.MustCompile(`^[0-9.]{1,24}([a-zA-Z]{1,2}|[eE][0-9]{1,2})?$`)

// amount returns the quantity in the first of the annotations that is set, or 0. One
// below least has lost its unit.
func (a *annotations) amount(scale resource.Scale, least int64, keys ...string) int64 {
	for _, key := range keys {
		text := strings.TrimSpace(a.values[key])
		if text == "" {
			continue
		}
		if plainQuantity.MatchString(text) {
			if quantity, err := resource.ParseQuantity(text); err == nil && quantity.CmpInt64(1<<50) < 0 {
				if amount := quantity.ScaledValue(scale); amount == 0 || amount >= least {
					return amount
				}
			}
		}
		a.faults = append(a.faults, fmt.Errorf("annotation %s is %.40q: need a quantity such as 4, or 16Gi for bytes", key, text))
		break
	}
	return 0
}

// list hands each item of a list with commas to take, which says whether it has the form.
func (a *annotations) list(key, form string, take func(item string) bool) {
	for item := range strings.SplitSeq(a.values[key], ",") {
		if item = strings.TrimSpace(item); item != "" && !take(item) {
			a.faults = append(a.faults, fmt.Errorf("annotation %s has %.80q: need %s", key, item, form))
		}
	}
}
