package rig

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AddPods makes pods that need a node each, whatever its size, and that keep it
// busy. Change, if set, edits each pod first. It returns their names.
func (r *Rig) AddPods(n int, change func(*corev1.Pod)) (names []string) {
	r.t.Helper()
	for range n {
		// The port allows one to a node. With no controller, it may not be evicted.
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "work-"},
			Spec: corev1.PodSpec{
				TerminationGracePeriodSeconds: new(int64(0)),
				Containers: []corev1.Container{{
					Name: "work", Image: "work",
					Ports:     []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}},
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
				}},
			},
		}
		if change != nil {
			change(pod)
		}
		pod, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(r.t.Context(), pod, metav1.CreateOptions{})
		require.NoError(r.t, err)
		names = append(names, pod.Name)
	}
	return names
}

// InGroups limits a pod to the nodes of these groups; see [GroupLabel].
func InGroups(groups ...string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: GroupLabel, Operator: corev1.NodeSelectorOpIn, Values: groups}}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
	}
}

// RemovePods deletes pods at once.
func (r *Rig) RemovePods(names ...string) {
	r.t.Helper()
	for _, name := range names {
		require.NoError(r.t, r.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(r.t.Context(), name, metav1.DeleteOptions{}))
	}
}

// Placements returns each pod's node, which is its machine's name or "" if it is pending.
func (r *Rig) Placements() map[string]string {
	r.t.Helper()
	pods, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).List(r.t.Context(), metav1.ListOptions{})
	require.NoError(r.t, err)
	placements := map[string]string{}
	for _, pod := range pods.Items {
		placements[pod.Name] = pod.Spec.NodeName
	}
	return placements
}

// AwaitScheduled waits until the pods have nodes, and returns those in the same order.
func (r *Rig) AwaitScheduled(pods ...string) []string {
	r.t.Helper()
	nodes := make([]string, len(pods))
	r.Await(func() error {
		placements := r.Placements()
		for i, pod := range pods {
			nodes[i] = placements[pod]
		}
		if i := slices.Index(nodes, ""); i >= 0 {
			return fmt.Errorf("pod %s has no node", pods[i])
		}
		return nil
	})
	return nodes
}
