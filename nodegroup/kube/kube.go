// Package kube converts between the types of package nodegroup and Kubernetes
// Nodes. It needs k8s.io/api, and no Kubernetes client.
package kube

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// ResourceGPU is the resource that [nodegroup.Resources.GPUs] counts.
const ResourceGPU corev1.ResourceName = "nvidia.com/gpu"

// Ref returns the reference by which a client finds the node's machine. It shares
// the node's labels and annotations, which a client only reads.
func Ref(node *corev1.Node) nodegroup.NodeRef {
	return nodegroup.NodeRef{ProviderID: node.Spec.ProviderID, Name: node.Name, Labels: node.Labels, Annotations: node.Annotations}
}

// Node returns the ready Node that a new machine with this template would register.
func Node(name string, template nodegroup.Template) *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: name}
	maps.Copy(labels, template.Labels)
	// The kubelet still sets these, and old manifests still select on them.
	for old, current := range map[string]string{"beta.kubernetes.io/os": corev1.LabelOSStable, "beta.kubernetes.io/arch": corev1.LabelArchStable} {
		if value, known := labels[current]; known && labels[old] == "" {
			labels[old] = value
		}
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status: corev1.NodeStatus{
			Capacity:    ResourceList(template.Capacity),
			Allocatable: ResourceList(template.Allocatable()),
			NodeInfo:    corev1.NodeSystemInfo{OperatingSystem: template.OS, Architecture: template.Arch},
			Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
				{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse},
				{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
				{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
				{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse},
			},
		},
	}
	for _, taint := range template.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	return node
}

// ResourceList returns the amounts that are not 0, by their Kubernetes names.
func ResourceList(resources nodegroup.Resources) corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(resources.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(resources.Memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(resources.Disk, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(resources.Pods, resource.DecimalSI),
		ResourceGPU:                     *resource.NewQuantity(resources.GPUs, resource.DecimalSI),
	}
	for name, amount := range resources.Extended {
		list[corev1.ResourceName(name)] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	maps.DeleteFunc(list, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	return list
}
