package settings

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Scheduling finds the labels and taints that no node could carry.
func Scheduling(labels map[string]string, taints []nodegroup.Taint) (faults Faults) {
	check := func(what, key, value string) {
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
			faults = append(faults, Fault{what + "s", fmt.Sprintf("%s %.320q: %s", what, key, problems[0])})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		check("label", key, labels[key])
	}
	for _, taint := range taints {
		check("taint", taint.Key, taint.Value)
		if !IsTaintEffect(taint.Effect) {
			faults = append(faults, Fault{"taints", fmt.Sprintf("taint %.320q: the effect must be NoSchedule, PreferNoSchedule or NoExecute", taint.Key)})
		}
	}
	return faults
}

// IsTaintEffect reports whether Kubernetes knows the effect.
func IsTaintEffect(effect string) bool {
	return slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect)
}
