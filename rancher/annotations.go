package rancher

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// capacityPrefix begins the annotations of the autoscaler's Cluster API provider.
const capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"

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
		taint, ok := parseTaint(item)
		if ok {
			template.Taints = append(template.Taints, taint)
		}
		return ok
	})
	return template, errors.Join(a.faults...)
}

// amount returns the quantity in the first of the annotations that is set, or 0. One
// below least has lost its unit.
func (a *annotations) amount(scale resource.Scale, least int64, keys ...string) int64 {
	for _, key := range keys {
		text := strings.TrimSpace(a.values[key])
		if text == "" {
			continue
		}
		if amount, ok := parseQuantity(text, scale); ok && (amount == 0 || amount >= least) {
			return amount
		}
		a.faults = append(a.faults, fmt.Errorf("annotation %s is %.40q: need a quantity such as 4, or 16Gi for bytes", key, text))
		break
	}
	return 0
}

// list hands each item of a list with commas to take, which says whether it has the form.
func (a *annotations) list(key, form string, take func(item string) bool) {
	for item := range items(a.values[key]) {
		if !take(item) {
			a.faults = append(a.faults, fmt.Errorf("annotation %s has %.80q: need %s", key, item, form))
		}
	}
}
