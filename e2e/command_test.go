package e2e_test

import (
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

func TestTheCommandInACluster(t *testing.T) {
	t.Parallel()
	process.Nodegroupctl(t)
	cluster := kubetest.Start(t)
	for name, test := range map[string]func(*testing.T, *operator){
		"a budget keeps the machine":        testBlockedDelete,
		"a pod with no controller":          testForcedDelete,
		"replace killed at each step":       testKilledReplace,
		"another cluster":                   testAnotherCluster,
		"a foreign provider ID":             testForeignProviderID,
		"two clouds with a cluster each":    testTwoClouds,
		"acquire drains what it takes back": testDrainedTakeBack,
		"a cluster that is down":            testSilentCluster,
		"nodes are joined with machines":    testJoinedNodes,
	} {
		t.Run(name, func(t *testing.T) { test(t, newOperator(t, cluster)) })
	}
}

func testBlockedDelete(t *testing.T, o *operator) {
	nodes := o.joinAll()
	addPod(t, o.cluster, o.namespace, nodes[0], nil)
	lift := addBudget(t, o.cluster, o.namespace)
	untouched := func() {
		t.Helper()
		require.Empty(t, o.cloud.Requests(sim.Writes))
		require.Empty(t, o.cordoned())
		require.Equal(t, 1, o.pods())
	}
	o.start("delete", "workers", nodes[0], "--dry-run").exits(0, o.namespace+"/web-", "would be deleted")
	o.start("delete", "workers", nodes[0], nodes[1], "--yes", "--drain-timeout", "2s").exits(7, "disruption budget "+budgetName, "--drain-timeout", "Nothing was deleted")
	untouched()

	run := o.start("delete", "workers", nodes[0], nodes[1], "--yes").says("disruption budget")
	require.Equal(t, nodes[:2], o.cordoned())
	require.NoError(t, run.Process.Signal(os.Interrupt))
	run.exits(130, "Nothing was deleted")
	untouched()

	lift()
	o.start(append([]string{"delete", "workers", "--yes"}, nodes...)...).exits(4, "minimum")
	untouched()
	o.start("delete", "workers", nodes[0], "--yes", "-v").exits(0, "drained", "accepted", "/eviction: 201")
	require.Zero(t, o.pods())
	o.lostOnly(o.machines[0])
}

func testForcedDelete(t *testing.T, o *operator) {
	nodes := o.joinAll()
	addPod(t, o.cluster, o.namespace, nodes[0], nil)
	addPod(t, o.cluster, o.namespace, nodes[1], func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	o.start("delete", "workers", nodes[0], nodes[1], "--yes").exits(4, "no controller", "--force")
	o.start("replace", "workers", nodes[1], "--yes").exits(4, "no controller", "--force")
	require.Equal(t, 2, o.pods())
	require.Empty(t, o.cloud.Requests(sim.Writes))
	o.start("delete", "workers", nodes[1], "--yes", "--force").exits(0)
	require.Equal(t, 1, o.pods())
	o.lostOnly(o.machines[1])
}

func testKilledReplace(t *testing.T, o *operator) {
	nodes, old := o.joinAll(), o.machines[0]
	addPod(t, o.cluster, o.namespace, nodes[0], nil)
	lift := addBudget(t, o.cluster, o.namespace)
	// Only a write to the cloud or a cordon can take a node away, so it is checked at and after each.
	enough := func() {
		usable := 0
		for _, node := range o.nodes() {
			ready, _ := kube.Readiness(&node)
			runs := slices.ContainsFunc(o.cloud.Truth("workers").Machines, func(m sim.Machine) bool {
				return m.Phase == sim.Running && scalewaysim.ProviderID(m) == node.Spec.ProviderID
			})
			if ready && runs && !node.Spec.Unschedulable {
				usable++
			}
		}
		assert.GreaterOrEqual(t, usable, len(nodes))
	}
	o.cloud.Inject(sim.Fault{Match: sim.Writes, Times: sim.Always, Before: enough})
	replace := func() *commandRun { return o.start("replace", "workers", old.ID, "--yes") }
	killAt := func(run *commandRun) {
		require.NoError(t, run.Process.Kill())
		run.exits(-1)
		enough()
	}

	run := replace()
	o.await(func() bool { return len(o.cloud.Truth("workers").Live()) == 4 })
	killAt(run)
	killAt(replace().says("waiting for its Node"))
	fresh := o.cloud.Truth("workers").Live()[3]
	name := o.join(fresh, scalewaysim.ProviderID(fresh))
	setUnready(t, o.cluster, name)
	killAt(replace().says("waiting for its Node"))
	require.Empty(t, o.cordoned())

	require.NoError(t, o.cluster.Client.CoreV1().Nodes().Delete(t.Context(), name, metav1.DeleteOptions{}))
	o.join(fresh, scalewaysim.ProviderID(fresh))
	killAt(replace().says("disruption budget"))
	require.Equal(t, nodes[:1], o.cordoned())
	run = replace().says("disruption budget")
	require.NoError(t, run.Process.Signal(syscall.SIGINT))
	run.exits(130, "nodegroupctl replace workers "+old.ID)
	require.Empty(t, o.cordoned())
	require.Empty(t, o.lost())

	lift()
	run = replace()
	o.await(func() bool { return len(o.lost()) > 0 })
	_ = run.Process.Kill() // It may have finished.
	<-run.ended
	enough()
	o.await(func() bool { return len(o.cloud.Truth("workers").Machines) == 3 })
	replace().exits(0, "replaced by "+fresh.Name)
	enough()
	o.lostOnly(old)
	require.Len(t, o.cloud.Requests(sim.Writes), 2, "one order and one deletion")
}

func testAnotherCluster(t *testing.T, o *operator) {
	// The stranger has a machine's very name.
	stranger := kube.Node(o.machines[0].Name, nodegroup.Template{})
	stranger.Spec.ProviderID = "aws:///eu-west-1a/i-0123"
	_, err := o.cluster.Client.CoreV1().Nodes().Create(t.Context(), stranger, metav1.CreateOptions{})
	require.NoError(t, err)
	addPod(t, o.cluster, o.namespace, stranger.Name, nil)
	before := o.nodes()

	o.start("nodes").exits(0, "may be another cluster")
	o.start("delete", "workers", o.machines[0].Name, "--yes").exits(4, "cannot be drained")
	o.start("delete", "workers", o.machines[1].Name, "--yes", "--context", "test").exits(4, "may be another cluster", "--no-drain")
	o.start("replace", "workers", o.machines[1].Name, "--yes").exits(4, "may be another cluster")
	require.Empty(t, o.cloud.Requests(sim.Writes))
	o.start("delete", "workers", o.machines[0].Name, "--yes", "--no-drain").exits(0)
	o.lostOnly(o.machines[0])

	require.Equal(t, before, o.nodes())
	require.Equal(t, 1, o.pods())
	_, err = o.cluster.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), journalName, metav1.GetOptions{})
	require.True(t, apierrors.IsNotFound(err), err)
}

func testForeignProviderID(t *testing.T, o *operator) {
	o.join(o.machines[0], scalewaysim.ProviderID(o.machines[0]))
	k3s := kube.Node(o.machines[1].Name, nodegroup.Template{})
	k3s.Spec.ProviderID = "k3s://" + k3s.Name
	_, err := o.cluster.Client.CoreV1().Nodes().Create(t.Context(), k3s, metav1.CreateOptions{})
	require.NoError(t, err)
	o.start("nodes").exits(0, "foreign ID")
	o.start("delete", "workers", k3s.Name, "--yes").exits(4, "cannot be drained", "k3s://", "--no-drain")
	o.start("delete", "workers", o.machines[2].Name, "--yes").exits(0, "has no Node in the cluster")
	o.lostOnly(o.machines[2])
}

func testTwoClouds(t *testing.T, o *operator) {
	o.joinAll()
	elsewhere, err := faces.Listen(t.Context(), scalewaysim.Face, 0, sim.GroupSpec{Name: "staging", Size: 2, Max: 2})
	require.NoError(t, err)
	t.Cleanup(elsewhere.Close)
	o.config = kubetest.WriteFile(t, "clouds.yaml", []byte(faces.ConfigFile(faces.Prefixed(o.cloud.Entry, "s"), elsewhere.Entry)))
	o.start("delete", "staging", "staging-1", "--yes", "--context", "test").exits(4, "may be another cluster")
	require.Empty(t, elsewhere.Requests(sim.Writes))
}

func testDrainedTakeBack(t *testing.T, o *operator) {
	o.joinAll()
	o.start("acquire", "3", "--key", "job", "--yes", "--all-or-nothing").exits(4, "room for 2")
	o.start("acquire", "2", "--key", "job", "--yes").exits(0)
	for _, machine := range o.cloud.Truth("workers").Live()[3:] {
		addPod(t, o.cluster, o.namespace, o.join(machine, scalewaysim.ProviderID(machine)), nil)
	}
	lift := addBudget(t, o.cluster, o.namespace)
	trim := []string{"acquire", "1", "--key", "job", "--yes", "--trim"}
	o.start(append(trim, "--drain-timeout", "2s")...).exits(9, "disruption budget "+budgetName, "nodegroupctl delete ")
	require.Empty(t, o.lost())
	require.Empty(t, o.cordoned())
	lift()
	o.start(trim...).exits(0, "drained")
	require.Equal(t, 1, o.pods())
	o.await(func() bool { return len(o.lost()) == 1 })
	o.start("history", "workers").exits(0, "3 to 5", "5 to 4", o.lost()[0].Name)
}

func testSilentCluster(t *testing.T, o *operator) {
	// It takes connections and never answers.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	o.kubeconfig = (&kubetest.Cluster{URL: "https://" + listener.Addr().String(), CA: o.cluster.CA}).Kubeconfig(t, "token")
	// How long that takes is tested on a fake clock, in the command's package.
	o.start("nodes").exits(0, "readiness and pods are not shown", o.machines[0].Name)
	o.start("resize", "workers", "--by", "1", "--no-cluster").exits(0, "from 3 to 4")
}

func testJoinedNodes(t *testing.T, o *operator) {
	ready := o.join(o.machines[0], scalewaysim.ProviderID(o.machines[0]))
	setUnready(t, o.cluster, o.join(o.machines[1], scalewaysim.ProviderID(o.machines[1])))
	gone := sim.Machine{Name: "lost", ServerID: "11111111-2222-4333-8444-555555555555"}
	setUnready(t, o.cluster, o.join(gone, strings.Replace(scalewaysim.ProviderID(o.machines[0]), o.machines[0].ServerID, gone.ServerID, 1)))
	addPod(t, o.cluster, o.namespace, ready, nil)
	addPod(t, o.cluster, o.namespace, ready, nil)

	table := o.start("nodes").exits(0)
	for _, row := range []string{`workers-1 +workers +running +ready +2 .*k8s-workers-1`, `workers-2 .* not ready +0 `, `workers-3 .* not joined`, `k8s-lost +- +gone +not ready`} {
		assert.Regexp(t, "(?m)^"+row, table)
	}
	o.start("nodes", "workers", "-o", "wide").exits(0, scalewaysim.ProviderID(o.machines[0]), "EUR/h")
	o.start("nodes", "-o", "json").exits(0, `"pods": 2`, `"status": "not joined"`, "the Node k8s-lost has no machine")
}
