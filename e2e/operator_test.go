package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// operator is a person with a kubeconfig, and a cloud whose group has three machines.
type operator struct {
	t        *testing.T
	cluster  *kubetest.Cluster
	cloud    *faces.Server
	machines []sim.Machine
	// casualties gathers what the cloud reports only once.
	casualties []sim.Machine

	namespace, home, config, kubeconfig string
}

func newOperator(t *testing.T, cluster *kubetest.Cluster) *operator {
	cloud, err := faces.Listen(t.Context(), faces.Faster(scalewaysim.Face, 100), 0, sim.GroupSpec{Name: "workers", Size: 3, Min: 1, Max: 5})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	core := cluster.Client.CoreV1()
	namespace, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "shop-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	// What the last test has left.
	require.NoError(t, core.Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	require.NoError(t, core.ConfigMaps(metav1.NamespaceSystem).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=" + journalName}))
	pods, err := core.Pods("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, pod := range pods.Items {
		require.NoError(t, core.Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	}
	return &operator{
		t: t, cluster: cluster, cloud: cloud, machines: cloud.Truth("workers").Machines,
		namespace: namespace.Name, home: t.TempDir(), kubeconfig: cluster.Kubeconfig(t, cluster.AdminToken),
		config: kubetest.WriteFile(t, "clouds.yaml", []byte(strings.Replace(faces.ConfigFile(cloud.Entry), "ignoreEnvironment: true\n", "", 1))),
	}
}

// join registers a ready Node, whose name is not the machine's.
func (o *operator) join(machine sim.Machine, providerID string) string {
	node := kube.Node("k8s-"+machine.Name, nodegroup.Template{})
	node.Spec.ProviderID = providerID
	_, err := o.cluster.Client.CoreV1().Nodes().Create(o.t.Context(), node, metav1.CreateOptions{})
	require.NoError(o.t, err)
	return node.Name
}

func (o *operator) joinAll() (names []string) {
	for _, machine := range o.machines {
		names = append(names, o.join(machine, scalewaysim.ProviderID(machine)))
	}
	return names
}

func (o *operator) nodes() []corev1.Node {
	list, err := o.cluster.Client.CoreV1().Nodes().List(o.t.Context(), metav1.ListOptions{})
	require.NoError(o.t, err)
	return list.Items
}

func (o *operator) cordoned() (names []string) {
	for _, node := range o.nodes() {
		if node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names
}

func (o *operator) pods() int {
	list, err := o.cluster.Client.CoreV1().Pods(o.namespace).List(o.t.Context(), metav1.ListOptions{})
	require.NoError(o.t, err)
	return len(list.Items)
}

// lost returns the machines that ran and were deleted.
func (o *operator) lost() []sim.Machine {
	o.casualties = append(o.casualties, o.cloud.Casualties()...)
	return o.casualties
}

func (o *operator) lostOnly(machine sim.Machine) {
	o.t.Helper()
	o.await(func() bool { return len(o.lost()) > 0 })
	lost := o.lost()
	require.Len(o.t, lost, 1)
	require.Equal(o.t, machine.ID, lost[0].ID)
}

func (o *operator) await(holds func() bool) {
	o.t.Helper()
	require.Eventually(o.t, holds, time.Minute, 10*time.Millisecond)
}

// commandRun is a run of nodegroupctl, with stdout and stderr in one file.
type commandRun struct {
	*exec.Cmd
	o     *operator
	log   string
	ended chan struct{}
}

func (o *operator) start(args ...string) *commandRun {
	run := &commandRun{o: o, log: filepath.Join(o.t.TempDir(), "output"), ended: make(chan struct{})}
	output, err := os.Create(run.log)
	require.NoError(o.t, err)
	run.Cmd = exec.CommandContext(o.t.Context(), process.Nodegroupctl(o.t), args...)
	run.Env = append(testenv.Variables(o.home), "KUBECONFIG="+o.kubeconfig, "NODEGROUPKIT_CONFIG="+o.config)
	run.Stdout, run.Stderr = output, output
	require.NoError(o.t, run.Start())
	require.NoError(o.t, output.Close())
	var waiting sync.WaitGroup
	o.t.Cleanup(waiting.Wait)
	waiting.Go(func() {
		defer close(run.ended)
		_ = run.Wait() // The code tells.
		o.t.Logf("$ nodegroupctl %s\n%s", strings.Join(args, " "), run.output())
	})
	return run
}

func (r *commandRun) output() string {
	output, err := os.ReadFile(r.log)
	assert.NoError(r.o.t, err)
	return string(output)
}

// says waits until the command has printed the text.
func (r *commandRun) says(text string) *commandRun {
	r.o.t.Helper()
	r.o.await(func() bool {
		select {
		case <-r.ended:
			return true
		default:
			return strings.Contains(r.output(), text)
		}
	})
	require.Contains(r.o.t, r.output(), text)
	return r
}

func (r *commandRun) exits(code int, texts ...string) (output string) {
	r.o.t.Helper()
	<-r.ended
	require.Equal(r.o.t, code, r.ProcessState.ExitCode())
	for _, text := range texts {
		require.Contains(r.o.t, r.output(), text)
	}
	return r.output()
}
