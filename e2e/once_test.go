package e2e_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// In each of these scenarios the autoscaler is tempted to buy machines that are on their way.

const gpu = "nvidia.com/gpu"

func slowBoot(spec rig.CloudSpec) rig.CloudSpec {
	spec.Face.Behavior.BootTime = 40 * time.Second
	return spec
}

// buysOnce has five pods wait for the group web or the others, and calls interrupt 3 s after web has grown.
func (s *scenario) buysOnce(interrupt func(), others ...string) {
	before := s.clouds["web"].Truth("web").Target
	pods := s.AddPods(5, rig.InGroups(append(others, "web")...))
	s.Await(func() error {
		if target := s.clouds["web"].Truth("web").Target; target < before+5 {
			return fmt.Errorf("the target is %d", target)
		}
		return nil
	})
	time.Sleep(3 * time.Second)
	interrupt()
	s.AwaitScheduled(pods...)
	s.awaitOneMachinePerPod()
	require.Equal(s.t, before+5, s.clouds["web"].Truth("web").Peak)
}

func (s *scenario) restartServer() {
	s.autoscaler.Server.Kill()
	s.autoscaler.Server = s.autoscaler.Pod.StartServer()
}

func testRestartWithPoolsFoundThroughNodes(t *testing.T) {
	spec := slowBoot(cloud(exoscalesim.SKS, sim.GroupSpec{Name: "web", Size: 2, Max: 10}))
	spec.Configure = func(entry map[string]any) { unstructured.RemoveNestedField(entry, "exoscale", "clusterID") }
	s := begin(t, "least-waste", spec)
	s.buysOnce(s.restartServer)
}

func testRestartWhileACloudIsDown(t *testing.T) {
	s := begin(t, "least-waste", slowBoot(cloud(scalewaysim.Face, web)), cloud(datacrunchsim.Face, sim.GroupSpec{Name: "spare", Size: 1, Max: 10}))
	s.buysOnce(func() {
		s.clouds["web"].Inject(sim.Reply(http.StatusForbidden, nil, sim.Always))
		s.restartServer()
		s.autoscaler.AwaitLoops(3)
		s.clouds["web"].Heal()
	})
}

func testRestartOfTheAutoscaler(t *testing.T) {
	// The pods fit the group spare too, which is next in line once web is at its maximum.
	s := begin(t, "priority", slowBoot(cloud(scalewaysim.Face, sim.GroupSpec{Name: "web", Size: 1, Max: 6}, spare)))
	s.buysOnce(func() {
		s.autoscaler.Kill()
		s.autoscaler.Process = s.autoscaler.Pod.StartAutoscaler(rig.Binary(t))
	}, "spare")
	require.Zero(t, s.clouds["spare"].Truth("spare").Peak)
}

func testPartOfAnOrderFails(t *testing.T) {
	s := begin(t, "priority", slowBoot(cloud(scalewaysim.Face, web)), slowBoot(cloud(datacrunchsim.Face, spare)))
	s.clouds["web"].SetStock("web", 3, sim.ErrNoStock)
	s.AwaitScheduled(s.AddPods(4, nil)...)
	s.awaitOneMachinePerPod()
	require.Equal(t, 1, s.clouds["spare"].Truth("spare").Peak)
}

// awaitNode returns the Node of the group's first machine.
func (s *scenario) awaitNode(group string) (name string) {
	s.Await(func() error {
		machines := s.clouds[group].Truth(group).Machines
		if len(machines) == 0 {
			return fmt.Errorf("%s has no machine", group)
		}
		name = machines[0].Name
		_, err := s.Client.CoreV1().Nodes().Get(s.t.Context(), name, metav1.GetOptions{})
		return err
	})
	return name
}

func (s *scenario) patchNode(name, patch string, subresource ...string) {
	_, err := s.Client.CoreV1().Nodes().Patch(s.t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(s.t, err)
}

func testLateGPULabel(t *testing.T) {
	spec := cloud(exoscalesim.Pools, sim.GroupSpec{Name: "gpu", Max: 5})
	spec.Decorate = func(_ sim.Machine, node *corev1.Node) {
		delete(node.Status.Capacity, gpu)
		delete(node.Status.Allocatable, gpu)
		require.NotContains(t, node.Labels, "nvidia.com/gpu.present")
	}
	s := beginWith(t, map[string]string{"max-node-provision-time": "15m"}, spec)
	pod := s.AddPods(1, func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
	})
	node := s.awaitNode("gpu")
	time.Sleep(30 * time.Second)
	s.patchNode(node, `{"metadata": {"labels": {"nvidia.com/gpu.present": "true"}}}`)
	time.Sleep(45 * time.Second)
	s.patchNode(node, `{"status": {"capacity": {"nvidia.com/gpu": "1"}, "allocatable": {"nvidia.com/gpu": "1"}}}`, "status")
	s.AwaitScheduled(pod...)
	require.Equal(t, 1, s.clouds["gpu"].Truth("gpu").Peak)
}

func testOwnOptionsAndASlowNode(t *testing.T) {
	spec := cloud(scalewaysim.Face, web, sim.GroupSpec{Name: "patient", Size: 1, Max: 10}, sim.GroupSpec{Name: "spare", Size: 1, Max: 10})
	spec.Configure = func(entry map[string]any) {
		for group, unneeded := range map[string]string{"web": "5s", "patient": "1h"} {
			require.NoError(t, unstructured.SetNestedField(entry, unneeded, "groups", group, "autoscaling", "scaleDownUnneededTime"))
		}
	}
	spec.Decorate = func(_ sim.Machine, node *corev1.Node) {
		if node.Labels[rig.GroupLabel] == "web" {
			node.Status.Conditions[0].Status = corev1.ConditionFalse
			node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	s := begin(t, "least-waste", spec)
	var busy []string
	for pod, node := range s.Placements() {
		if busy = append(busy, pod); node == s.clouds["spare"].Truth("spare").Machines[0].Name {
			s.idle = []string{node}
		}
	}
	s.RemovePods(busy...)

	pod := s.AddPods(1, rig.InGroups("web"))
	node := s.awaitNode("web")
	time.Sleep(20 * time.Second)
	s.patchNode(node, `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, "status")
	s.patchNode(node, `{"spec": {"taints": null}}`)
	s.AwaitScheduled(pod...)
	require.Equal(t, 1, s.clouds["web"].Truth("web").Peak)

	// The group with the default time loses its idle node, and the patient one keeps its own.
	s.awaitRemovals()
	time.Sleep(15 * time.Second)
	require.Equal(t, s.idle, s.casualties())
}
