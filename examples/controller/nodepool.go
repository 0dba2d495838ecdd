package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var groupVersion = schema.GroupVersion{Group: "example.com", Version: "v1alpha1"}

// NodePool keeps the node group of the same name at a number of ready nodes. Since a name is
// unique, two pools do not fight over one group. Its schema is in manifests/crd.yaml.
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              NodePoolSpec   `json:"spec"`
	Status            NodePoolStatus `json:"status,omitzero"`
}

// NodePoolSpec is what the user asks for.
type NodePoolSpec struct {
	Replicas int `json:"replicas"`
	// UnreadySeconds is how long a Node may be unready before its machine is replaced.
	UnreadySeconds int `json:"unreadySeconds"`
}

// NodePoolStatus is what the controller last saw.
type NodePoolStatus struct {
	Replicas      int `json:"replicas"`
	ReadyReplicas int `json:"readyReplicas"`
	// Replacing is the ID of the machine that is being replaced. It is saved before the new one
	// is ordered, so that the next process does not take that for one too many.
	Replacing  string             `json:"replacing,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodePoolList is a list of pools.
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodePool `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (p *NodePool) DeepCopyObject() runtime.Object {
	copied := *p
	p.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(p.Status.Conditions)
	return &copied
}

// DeepCopyObject implements [runtime.Object].
func (l *NodePoolList) DeepCopyObject() runtime.Object {
	copied := NodePoolList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*NodePool))
	}
	return &copied
}
