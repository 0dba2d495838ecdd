package kube_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

func amounts(list corev1.ResourceList) map[corev1.ResourceName]string {
	written := map[corev1.ResourceName]string{}
	for name, amount := range list {
		written[name] = amount.String()
	}
	return written
}

func TestNode(t *testing.T) {
	template := nodegroup.Template{
		OS: "linux", Arch: "arm64",
		Capacity: nodegroup.Resources{MilliCPU: 4000, Memory: 16 << 30, Disk: 100 << 30, Pods: 110, GPUs: 2, Extended: map[string]int64{"example.com/npu": 1}},
		Reserved: nodegroup.Resources{MilliCPU: 200, Memory: 1536 << 20, Disk: 100 << 30},
		Labels:   map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64"},
		Taints:   []nodegroup.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}},
	}
	node := kube.Node("new", template)
	assert.Equal(t, map[corev1.ResourceName]string{
		"cpu": "4", "memory": "16Gi", "ephemeral-storage": "100Gi", "pods": "110", "nvidia.com/gpu": "2", "example.com/npu": "1",
	}, amounts(node.Status.Capacity))
	assert.Equal(t, map[corev1.ResourceName]string{
		"cpu": "3800m", "memory": "14848Mi", "pods": "110", "nvidia.com/gpu": "2", "example.com/npu": "1",
	}, amounts(node.Status.Allocatable))
	assert.Equal(t, map[string]string{
		"kubernetes.io/hostname": "new", "kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64",
		"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "arm64",
	}, node.Labels)
	assert.Equal(t, []corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}, node.Spec.Taints)
	assert.Contains(t, node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue})
	assert.Len(t, template.Labels, 2, "the template is the caller's")
}

func TestRefFindsTheMachineAndNotItsNamesake(t *testing.T) {
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "pool", Size: 2, MaxSize: 2}}}).Client()
	require.NoError(t, err)
	machines, err := client.Nodes(t.Context(), "pool")
	require.NoError(t, err)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: machines[1].Name}}
	for _, providerID := range []string{"", machines[1].ProviderID} {
		node.Spec.ProviderID = providerID
		found, err := client.Locate(t.Context(), kube.Ref(node))
		require.NoError(t, err)
		assert.Equal(t, machines[1].ID, found.ID)
	}
	node.Spec.ProviderID = "k3s://" + node.Name
	_, err = client.Locate(t.Context(), kube.Ref(node))
	require.ErrorIs(t, err, nodegroup.ErrNotFound)
}

func ExampleNode() {
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "workers", MaxSize: 5}}}).Client()
	if err != nil {
		log.Fatal(err)
	}
	template, err := client.Template(context.Background(), "workers")
	if err != nil {
		log.Fatal(err)
	}
	node := kube.Node("next-worker", template)
	fmt.Println(node.Status.Allocatable.Cpu(), node.Status.Allocatable.Memory(), node.Labels[corev1.LabelArchStable])
	// Output: 2 8Gi amd64
}
