package simnodes

import (
	"context"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// watchTime is how long one watch lasts. Each begins with all the pods, which brings up again
// those whose Node was not there or not ready.
const watchTime = 30 * time.Second

// RunPods does until ctx ends what a kubelet would for the pods on this simulation's ready Nodes.
// It reports a new pod as ready, or a disruption budget would allow no eviction, and ends one that
// is terminating, or a drain would never finish. A pod gets no address, so no Service sends it traffic.
func (c *Cluster) RunPods(ctx context.Context, report func(error)) {
	repeat(ctx, time.Second, func(ctx context.Context) error {
		if err := c.watchPods(ctx); err != nil {
			return c.api.Failure("the pods", err)
		}
		return nil
	}, report)
}

func (c *Cluster) watchPods(ctx context.Context) error {
	// Version 0 lets the API server answer from its cache. Each write is conditional, so that is safe.
	events, err := c.watcher.Get().Resource("pods").Param("watch", "true").Param("fieldSelector", "spec.nodeName!=").
		Param("resourceVersion", "0").Param("timeoutSeconds", strconv.Itoa(int(watchTime.Seconds()))).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	// One pod that cannot be changed must not hold up those after it.
	var failure error
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if pod, ok := event.Object.(*corev1.Pod); ok && event.Type != watch.Deleted {
			if err := c.tend(ctx, pod); err != nil {
				failure = err
			}
		}
	}
	return failure
}

func (c *Cluster) tend(ctx context.Context, pod *corev1.Pod) error {
	// With no grace period left, only a finalizer keeps a pod.
	ending := pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0
	starting := pod.DeletionTimestamp == nil && (pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning && !isReady(pod))
	if !ending && !starting {
		return nil
	}
	// The cluster is asked each time, since a real Node can take the name of one of ours.
	node, err := get[corev1.Node](ctx, c.api.Get().AbsPath(nodesPath, pod.Spec.NodeName))
	if ready, _ := kube.Readiness(&node); err != nil || !c.owns(&node) || !ready {
		return unlessOvertaken(err)
	}
	path := "/api/v1/namespaces/" + pod.Namespace + "/pods"
	if ending {
		return c.delete(ctx, path, pod)
	}
	return patchStatus(ctx, c, path, pod, running(pod))
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func running(pod *corev1.Pod) corev1.PodStatus {
	now := metav1.Now()
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now}
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return status
}
