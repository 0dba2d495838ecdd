package inventory

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

const (
	mebibyte = 1 << 20
	// minorPercent is the limit of [Difference.Minor].
	minorPercent = 5
)

// steps has the resources of which a node keeps a part for itself, with the step in which they
// are advised: a millicore or a MiB. Machines of one type differ by some KiB.
var steps = map[corev1.ResourceName]int64{
	corev1.ResourceCPU: 1, corev1.ResourceMemory: mebibyte, corev1.ResourceEphemeralStorage: mebibyte,
}

func (c *Comparison) compareResources(template nodegroup.Template, machines []Machine) {
	promised, reserved := kube.ResourceList(template.Allocatable()), kube.ResourceList(template.Reserved)
	all := maps.Clone(promised)
	for _, machine := range machines {
		maps.Copy(all, machine.Registered.Status.Allocatable)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !fitsTemplate(name) {
			continue
		}
		status := typical(name, machines)
		want, have := amount(name, promised), amount(name, status.Allocatable)
		// The advice can be one step short by rounding, and one more where it must reserve something.
		if want == have || want > 0 && want < have && have-want < 2*steps[name] {
			continue
		}
		c.Differences = append(c.Differences, Difference{
			Kind: KindResource, Name: string(name), Template: format(name, want), Nodes: format(name, have),
			Minor: steps[name] > 0 && want < have && have-want <= have/100*minorPercent,
		})
		if have == 0 {
			continue
		}
		step := steps[name]
		if step == 0 {
			setAmount(&c.Override.Capacity, name, have+amount(name, reserved))
			continue
		}
		capacity := max(amount(name, status.Capacity), have) / step * step
		kept := capacity - have/step*step
		// A 0 overrides nothing. Behind an unknown template there may be a part of one.
		if kept == 0 && (amount(name, reserved) > 0 || template.Capacity.MilliCPU == 0) {
			kept = step
		}
		setAmount(&c.Override.Capacity, name, capacity)
		setAmount(&c.Override.Reserved, name, kept)
	}
}

// fitsTemplate leaves out the likes of attachable-volumes-*, which no pod asks for.
func fitsTemplate(name corev1.ResourceName) bool {
	return steps[name] > 0 || name == corev1.ResourcePods || strings.Contains(string(name), "/") || isHugePages(name)
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// typical returns the status of the Node with the least of a resource, so that what fits the
// template fits them all. Of a device it takes the most, since its plugin may not run on each yet.
func typical(name corev1.ResourceName, machines []Machine) corev1.NodeStatus {
	pick := slices.MinFunc[[]Machine]
	if strings.Contains(string(name), "/") {
		pick = slices.MaxFunc[[]Machine]
	}
	return pick(machines, func(a, b Machine) int {
		first := a.Registered.Status.Allocatable[name]
		return first.Cmp(b.Registered.Status.Allocatable[name])
	}).Registered.Status
}

// amount is in the unit of [nodegroup.Resources].
func amount(name corev1.ResourceName, list corev1.ResourceList) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// format writes sizes in one unit, so that two can be compared by eye.
func format(name corev1.ResourceName, amount int64) string {
	switch {
	case amount == 0:
		return ""
	case name == corev1.ResourceCPU:
		return strconv.FormatInt(amount, 10) + "m"
	case steps[name] == mebibyte || isHugePages(name):
		return strconv.FormatFloat(math.Floor(float64(amount)/mebibyte*100)/100, 'f', -1, 64) + "Mi"
	}
	return strconv.FormatInt(amount, 10)
}

func setAmount(resources *nodegroup.Resources, name corev1.ResourceName, amount int64) {
	switch name {
	case corev1.ResourceCPU:
		resources.MilliCPU = amount
	case corev1.ResourceMemory:
		resources.Memory = amount
	case corev1.ResourceEphemeralStorage:
		resources.Disk = amount
	case corev1.ResourcePods:
		resources.Pods = amount
	case kube.ResourceGPU:
		resources.GPUs = amount
	default:
		if resources.Extended == nil {
			resources.Extended = map[string]int64{}
		}
		resources.Extended[string(name)] = amount
	}
}
