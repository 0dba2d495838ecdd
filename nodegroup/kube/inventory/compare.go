package inventory

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// Comparison is how a group's template differs from its Nodes.
type Comparison struct {
	// Nodes counts those that were compared. If it is 0, nothing is known.
	Nodes int
	// Differences has the resources first, then the labels and taints, each by name.
	Differences []Difference
	// Override, given to [nodegroup.WithTemplate] after any earlier one, ends each difference
	// that is not [Difference.Lacking].
	Override nodegroup.Template
	// WithoutGPULabel names the Nodes that have GPUs, or should have, and lack the GPU label.
	WithoutGPULabel []string
}

// Difference is one thing that a template has wrong.
type Difference struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Template and Nodes are an allocatable quantity, a label's value (written "" if it is
	// empty) or a taint's VALUE:EFFECT. They are empty for the side that has no such thing.
	Template string `json:"template,omitempty"`
	Nodes    string `json:"nodes,omitempty"`
	// Minor says that the template promises up to 5% less than the Nodes have, which does little
	// harm. One that promises more has machines bought for pods that do not fit them.
	Minor bool `json:"minor,omitempty"`
}

// Lacking reports whether only the template has it. An override cannot take anything away.
func (d Difference) Lacking() bool { return d.Nodes == "" }

// Kind is what a [Difference] is in.
type Kind string

// The kinds of difference.
const (
	KindResource Kind = "resource"
	KindLabel    Kind = "label"
	KindTaint    Kind = "taint"
)

// Compare holds a template against the ready Nodes of one group's machines. The zero template
// stands for one that is unknown. gpuLabel is the key by which the autoscaler knows a GPU node.
//
// A label or taint is missing from the template only if all those Nodes have it, and it is neither
// particular to one Node, as a host name is, nor passing, as a cordon is.
func Compare(template nodegroup.Template, machines []Machine, gpuLabel string) Comparison {
	machines = representatives(template, machines)
	c := Comparison{Nodes: len(machines)}
	if len(machines) == 0 {
		return c
	}
	c.compareResources(template, machines)
	c.compareLabels(template, machines, gpuLabel)
	c.compareTaints(template, machines)
	for _, machine := range machines {
		node := machine.Registered
		gpus := node.Status.Capacity[kube.ResourceGPU]
		if _, labelled := node.Labels[gpuLabel]; !labelled && (template.Capacity.GPUs > 0 || !gpus.IsZero()) {
			c.WithoutGPULabel = append(c.WithoutGPULabel, node.Name)
		}
	}
	return c
}

// representatives returns the machines that show best what the next will be, newest first. A
// group whose instance type has been changed keeps its old machines, so those of one type are
// taken: the template's if there are any, and otherwise the newest machine's.
func representatives(template nodegroup.Template, machines []Machine) []Machine {
	machines = slices.DeleteFunc(slices.Clone(machines), func(m Machine) bool {
		return m.Status() != StatusReady || m.State == nodegroup.StateDeleting
	})
	if len(machines) == 0 {
		return nil
	}
	slices.SortStableFunc(machines, func(a, b Machine) int {
		return b.Registered.CreationTimestamp.Compare(a.Registered.CreationTimestamp.Time)
	})
	typeOf := func(m Machine) string { return m.Registered.Labels[corev1.LabelInstanceTypeStable] }
	wanted := template.Labels[corev1.LabelInstanceTypeStable]
	if wanted == "" || !slices.ContainsFunc(machines, func(m Machine) bool { return typeOf(m) == wanted }) {
		wanted = typeOf(machines[0])
	}
	return slices.DeleteFunc(machines, func(m Machine) bool { return typeOf(m) != wanted })
}
