package settings

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Scheduling refuses labels and taints that no node could carry.
func Scheduling(labels map[string]string, taints []nodegroup.Taint) error {
	var errs []error
	check := func(what, key, value string) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
			errs = append(errs, fmt.Errorf("%s %q: %s", what, key, faults[0]))
		}
	}
	for key, value := range labels {
		check("label", key, value)
	}
	for _, taint := range taints {
		check("taint", taint.Key, taint.Value)
		if !IsTaintEffect(taint.Effect) {
			errs = append(errs, fmt.Errorf("taint %q: the effect must be NoSchedule, PreferNoSchedule or NoExecute", taint.Key))
		}
	}
	return errors.Join(errs...)
}

// IsTaintEffect reports whether Kubernetes knows the effect.
func IsTaintEffect(effect string) bool {
	return slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect)
}
