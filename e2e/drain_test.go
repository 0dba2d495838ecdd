package e2e_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

const budgetName = "keep-all"

// testDrain checks what the drain takes on trust from the API server: whose a cordon is, and
// how a budget refuses.
func testDrain(t *testing.T, cluster *kubetest.Cluster) {
	const namespace, name = "drain", "drained"
	ctx, nodes := t.Context(), cluster.Client.CoreV1().Nodes()
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "g", Size: 1, MaxSize: 1}}}).Client()
	require.NoError(t, err)
	machines, err := client.Nodes(ctx, "g")
	require.NoError(t, err)
	node := kube.Node(name, nodegroup.Template{})
	node.Spec.ProviderID = machines[0].ProviderID
	_, err = nodes.Create(ctx, node, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = cluster.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	require.NoError(t, err)
	addPod(t, cluster, namespace, name, nil)
	lift := addBudget(t, cluster, namespace)

	cordoned := func() bool {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		return node.Spec.Unschedulable
	}
	kubectl := func(unschedulable string) {
		_, err := nodes.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"unschedulable":`+unschedulable+`}}`), metav1.PatchOptions{FieldManager: "kubectl"})
		require.NoError(t, err)
	}
	interrupted := func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		drainer, err := drain.New(cluster.Config(cluster.AdminToken), client, drain.Options{Progress: func(_ nodegroup.Node, pods []drain.Pod) {
			assert.True(t, cordoned())
			assert.Contains(t, pods[0].Held, "disruption budget "+budgetName)
			cancel()
		}})
		require.NoError(t, err)
		require.ErrorIs(t, drainer.Drain(ctx, machines[0]), context.Canceled)
	}
	interrupted()
	require.False(t, cordoned(), "its own cordon is lifted")
	kubectl("true")
	interrupted()
	require.True(t, cordoned(), "a person's cordon stays")
	kubectl("null")

	lift()
	drainer, err := drain.New(cluster.Config(cluster.AdminToken), client, drain.Options{})
	require.NoError(t, err)
	require.NoError(t, drainer.Drain(ctx, machines[0]))
	require.True(t, cordoned())
	pods, err := cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	require.Empty(t, pods.Items)

	kubectl("null")
	kubectl("true")
	require.NoError(t, drainer.Uncordon(ctx, machines[0]))
	require.True(t, cordoned(), "a cordon that a person has set again is theirs")
}

// addPod makes a ReplicaSet's ready pod on a node. With no grace period, it needs no kubelet to end.
func addPod(t *testing.T, cluster *kubetest.Cluster, namespace, node string, change func(*corev1.Pod)) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "web-", OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)},
		}},
		Spec: corev1.PodSpec{NodeName: node, TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{Name: "web", Image: "web"}}},
	}
	if change != nil {
		change(pod)
	}
	pods := cluster.Client.CoreV1().Pods(namespace)
	pod, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(t, err)
}

// addBudget forbids all evictions in a namespace, until lift is called.
func addBudget(t *testing.T, cluster *kubetest.Cluster, namespace string) (lift func()) {
	t.Helper()
	budgets := cluster.Client.PolicyV1().PodDisruptionBudgets(namespace)
	budget, err := budgets.Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: budgetName},
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(0)), Selector: &metav1.LabelSelector{}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	// A controller would write this.
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	_, err = budgets.UpdateStatus(t.Context(), budget, metav1.UpdateOptions{})
	require.NoError(t, err)
	return func() { require.NoError(t, budgets.Delete(t.Context(), budgetName, metav1.DeleteOptions{})) }
}

// setUnready makes a Node as it is an hour after its kubelet fell silent.
func setUnready(t *testing.T, cluster *kubetest.Cluster, name string) {
	t.Helper()
	node, err := cluster.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}
	_, err = cluster.Client.CoreV1().Nodes().UpdateStatus(t.Context(), node, metav1.UpdateOptions{})
	require.NoError(t, err)
}
