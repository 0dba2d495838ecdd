package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// podsNamed is how many pods an error names.
const podsNamed = 5

// Pod is a pod that must go before its machine does.
type Pod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// NoController says that nothing would make it again.
	NoController bool `json:"noController,omitempty"`
	// Terminating says that it has been told to end.
	Terminating bool `json:"terminating,omitempty"`
	// Held is why its last eviction failed, in the API server's words. They name the disruption
	// budget, if one is the cause.
	Held string `json:"held,omitempty"`
}

// String returns the namespace and name, and why the pod remains if that is known.
func (p Pod) String() string {
	name := p.Namespace + "/" + p.Name
	switch {
	case p.Terminating:
		return name + " (terminating)"
	case p.Held != "":
		return name + " (" + p.Held + ")"
	}
	return name
}

// podsOn lists the pods that keep the Node from being deleted.
func (d *Drainer) podsOn(ctx context.Context, node *corev1.Node) ([]Pod, error) {
	var list corev1.PodList
	selector := fields.OneTermEqualSelector("spec.nodeName", node.Name).String()
	if err := d.api.Get().Resource("pods").Param("fieldSelector", selector).Do(ctx).Into(&list); err != nil {
		return nil, d.api.Failure("the pods of the Node "+node.Name, err)
	}
	ready, _ := kube.Readiness(node)
	var pods []Pod
	for i := range list.Items {
		pod := &list.Items[i]
		owner := metav1.GetControllerOf(pod)
		_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		daemon := owner != nil && owner.Kind == "DaemonSet"
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		// A deletion's timestamp is the end of its grace period.
		abandoned := !ready && pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time)
		if !mirror && !daemon && !finished && !abandoned {
			pods = append(pods, Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, NoController: owner == nil, Terminating: pod.DeletionTimestamp != nil})
		}
	}
	return pods, nil
}

// refusal says why these pods may not be evicted, or is nil.
func (d *Drainer) refusal(node *corev1.Node, pods []Pod) error {
	lost := slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return !p.NoController || p.Terminating })
	if len(lost) == 0 || d.options.Force {
		return nil
	}
	return &nodegroup.Error{Kind: nodegroup.ErrWouldRemoveNodes, Message: fmt.Sprintf("the Node %s has pods with no controller: %s", node.Name, describe(lost)), Err: ErrNoController}
}

func describe(pods []Pod) string {
	var names []string
	for _, pod := range pods[:min(len(pods), podsNamed)] {
		names = append(names, pod.String())
	}
	if len(pods) > podsNamed {
		names = append(names, fmt.Sprintf("and %d more", len(pods)-podsNamed))
	}
	return strings.Join(names, ", ")
}
