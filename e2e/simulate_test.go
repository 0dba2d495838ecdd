//go:build unix

package e2e_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/simnodes"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// simulation is a run of simulate in the operator's cluster.
type simulation struct {
	*commandRun
	// flags point another command at it, and selector is that of its Nodes.
	flags    []string
	selector string
}

func (o *operator) simulate(args ...string) simulation {
	run := o.start(append([]string{"simulate", "--kubeconfig", o.kubeconfig, "--speed", "100"}, args...)...).says("Serving until")
	file := regexp.MustCompile(`(?m)^version: 1\n.*\nclouds:\n([- ] .*\n)+`).FindString(run.output())
	return simulation{
		commandRun: run, flags: []string{"--kubeconfig", o.kubeconfig, "--config", kubetest.WriteFile(o.t, "sim.yaml", []byte(file))},
		selector: regexp.MustCompile(`(?m)^  (` + simnodes.Label + `=\w+)$`).FindStringSubmatch(run.output())[1],
	}
}

func (s simulation) command(args ...string) *commandRun {
	return s.o.start(append(args, s.flags...)...)
}

func (s simulation) nodes() []corev1.Node {
	list, err := s.o.cluster.Client.CoreV1().Nodes().List(s.o.t.Context(), metav1.ListOptions{LabelSelector: s.selector})
	require.NoError(s.o.t, err)
	return list.Items
}

// objects counts its Nodes, CSINodes and Leases.
func (s simulation) objects() [3]int {
	t, client, own := s.o.t, s.o.cluster.Client, metav1.ListOptions{LabelSelector: s.selector}
	csiNodes, err := client.StorageV1().CSINodes().List(t.Context(), own)
	require.NoError(t, err)
	leases, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(t.Context(), own)
	require.NoError(t, err)
	return [3]int{len(s.nodes()), len(csiNodes.Items), len(leases.Items)}
}

func (s simulation) interrupt() {
	require.NoError(s.o.t, s.Process.Signal(os.Interrupt))
	s.exits(0)
	require.Zero(s.o.t, s.objects())
}

func TestSimulateTouchesOnlyItsOwnNodes(t *testing.T) {
	t.Parallel()
	process.Nodegroupctl(t)
	o := newOperator(t, kubetest.Start(t))
	ctx, client := t.Context(), o.cluster.Client
	addReal := func(name string) *corev1.Node {
		node := kube.Node(name, nodegroup.Template{})
		node.Spec.ProviderID = "rke2://" + name
		node, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		require.NoError(t, err)
		return node
	}
	reals := []*corev1.Node{addReal("workers-1")}

	unnamed := o.start("simulate").says("Serving until")
	require.Len(t, o.nodes(), 1, "KUBECONFIG is not enough")
	require.NoError(t, unnamed.Process.Signal(os.Interrupt))
	unnamed.exits(0)

	all, killed := o.simulate(), o.simulate("rancher")
	all.says("the cluster has real Nodes")
	require.Len(t, all.nodes(), 3*len(faces.All()))
	require.Equal(t, 3*len(faces.All()), strings.Count(all.command("nodes").exits(0), " ready "))
	providerIDs := map[string]bool{}
	for _, node := range o.nodes() {
		providerIDs[node.Spec.ProviderID] = true
	}
	require.Len(t, providerIDs, 1+3*len(faces.All())+3, "no machine can pass for another")

	// A real Node takes the name of a simulated one, whose machine then goes.
	taken := killed.nodes()[0].Name
	o.await(func() bool { return killed.objects() == [3]int{3, 3, 3} })
	require.NoError(t, client.CoreV1().Nodes().Delete(ctx, taken, metav1.DeleteOptions{}))
	reals = append(reals, addReal(taken))
	addPod(t, o.cluster, o.namespace, taken, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = nil })
	require.NoError(t, client.CoreV1().Pods(o.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	killed.command("delete", "workers", taken, "--no-drain", "--yes").exits(0)
	o.await(func() bool { return killed.objects() == [3]int{2, 2, 2} })
	require.Equal(t, 1, o.pods(), "a real Node's pod is left to its kubelet")

	require.NoError(t, killed.Process.Kill())
	<-killed.ended
	next := o.simulate("--group", "gpu:1")
	next.says("another simulation has 2 Nodes").says("kubectl delete nodes,csinodes -l " + killed.selector)
	require.Equal(t, len(faces.All()), strings.Count(next.command("doctor").exits(0, " 0 warnings"), "matches 1 ready Node"))
	next.interrupt()
	require.Len(t, all.nodes(), 3*len(faces.All()))
	all.interrupt()
	require.Len(t, killed.nodes(), 2)
	for _, before := range reals {
		now, err := client.CoreV1().Nodes().Get(ctx, before.Name, metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, before.ResourceVersion, now.ResourceVersion)
	}

	// A machine whose name a real Node has from the start gets no Node, and that is said once.
	cluster, err := simnodes.Open(o.cluster.Config(o.cluster.AdminToken))
	require.NoError(t, err)
	registrar := cluster.Registrar(simnodes.Cloud{
		Fleet: scalewaysim.Face.Open(sim.GroupSpec{Name: "workers", Size: 2}).Fleet, Face: scalewaysim.Face,
		Templates: map[string]nodegroup.Template{"workers": {}},
	})
	require.ErrorContains(t, registrar.Sync(ctx), "the name is taken")
	require.NoError(t, registrar.Sync(ctx))
	require.Equal(t, [3]int{1, 1, 0}, simulation{commandRun: next.commandRun, selector: cluster.Selector()}.objects())
	require.NoError(t, cluster.RemoveAll(ctx))
	require.Len(t, o.nodes(), len(reals)+2)
}

func TestSimulatedNodesUnderRealControllers(t *testing.T) {
	t.Parallel()
	process.Nodegroupctl(t)
	o := newOperator(t, rig.Start(t).Cluster)
	ctx, client := t.Context(), o.cluster.Client
	process.Start(t, nil, "kube-controller-manager", "--kubeconfig="+o.kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=nodelifecycle,deployment,replicaset,disruption", "--node-monitor-period=1s", "--node-monitor-grace-period=15s")
	s := o.simulate("scaleway")

	web := map[string]string{"app": "web"}
	_, err := client.AppsV1().Deployments(o.namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(6)), Selector: &metav1.LabelSelector{MatchLabels: web}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: web}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = client.PolicyV1().PodDisruptionBudgets(o.namespace).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: web}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	available := func() bool {
		deployment, err := client.AppsV1().Deployments(o.namespace).Get(ctx, "web", metav1.GetOptions{})
		return err == nil && deployment.Status.AvailableReplicas == 6 && o.pods() == 6
	}
	o.await(available)

	pods, err := client.CoreV1().Pods(o.namespace).List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	old := pods.Items[0].Spec.NodeName
	s.command("replace", "workers", old, "--yes", "--drain-timeout", "50s").exits(0, "replaced")
	o.await(func() bool { return !slices.ContainsFunc(s.nodes(), func(n corev1.Node) bool { return n.Name == old }) })
	o.await(available)

	readyNodes := func(n int) func() bool {
		return func() bool {
			return n == len(slices.DeleteFunc(s.nodes(), func(n corev1.Node) bool { ready, _ := kube.Readiness(&n); return !ready }))
		}
	}
	require.Never(t, func() bool { return !readyNodes(3)() }, 20*time.Second, 500*time.Millisecond, "heartbeats outlast the grace period")

	// As when a laptop sleeps.
	require.NoError(t, s.Process.Signal(syscall.SIGSTOP))
	o.await(readyNodes(0))
	require.NoError(t, s.Process.Signal(syscall.SIGCONT))
	o.await(readyNodes(3))
	o.await(available)
	s.interrupt()
}
