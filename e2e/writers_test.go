package e2e_test

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

func TestTheCommandBesideTheChartsServer(t *testing.T) {
	t.Parallel()
	const namespace = "autoscaling"
	cluster := kubetest.Start(t)
	cloud, err := faces.Listen(t.Context(), faces.Faster(scalewaysim.Face, 100), 0, sim.GroupSpec{Name: "workers", Size: 4, Min: 1, Max: 50})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	old := cloud.Truth("workers").Machines
	_, err = cluster.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: old[0].Name}, Spec: corev1.NodeSpec{ProviderID: scalewaysim.ProviderID(old[0])},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	// The server's file ignores the environment, which must not cost it the cluster.
	file := faces.ConfigFile(cloud.Entry)
	chart.Namespace(t, cluster, namespace)
	pod := chart.Install(t, cluster, namespace, "config:\n  "+strings.ReplaceAll(file, "\n", "\n  "))
	pod.StartServer()
	autoscaler := dial(t, pod.GRPCAddress())
	group := autoscaler.groupForNode(scalewaysim.ProviderID(old[0]))

	// Each person has a home of their own, and no setting but a kubeconfig.
	config := kubetest.WriteFile(t, "clouds.yaml", []byte(strings.Replace(file, "ignoreEnvironment: true\n", "", 1)))
	person := func(token string, args ...string) (string, error) {
		home := t.TempDir()
		command := exec.CommandContext(t.Context(), process.Nodegroupctl(t), append(args, "--config", config)...)
		command.Env = append(testenv.Variables(home), "KUBECONFIG="+cluster.Kubeconfig(t, token))
		output, err := command.CombinedOutput()
		files, _ := os.ReadDir(testenv.JournalDir(home))
		assert.Empty(t, files)
		return string(output), err
	}
	// The chart's rights are enough for a person too. There is no journal yet, so the Node must tell.
	token := cluster.Token(t, namespace, pod.Spec.ServiceAccountName)
	output, err := person(token, "resize", "workers", "--by", "1")
	require.NoError(t, err, output)

	cloud.SetLatency(200 * time.Millisecond)
	var people sync.WaitGroup
	for _, args := range [][]string{
		{"resize", "workers", "--by", "4"}, {"resize", "workers", "--by", "2"}, {"resize", "workers", "--by", "1"}, {"delete", "workers", old[3].ID, "--yes"},
	} {
		people.Go(func() {
			output, err := person(token, args...)
			assert.NoError(t, err, output)
		})
	}
	// A node that a person has on its way stands in for an increase. The autoscaler then asks again.
	const bought = `outcome="accepted"} 3`
	for asked := 0; ; asked++ {
		metrics, err := process.Get(t, "http://"+pod.Address(pod.Server.Ports[0].ContainerPort)+"/metrics")
		require.NoError(t, err)
		if strings.Contains(metrics, bought) {
			break
		}
		require.Less(t, asked, 3+1+4+2+1, "a person's node has stood in more than once")
		autoscaler.addNode(group)
	}
	people.Wait()
	const target = 4 + 1 + 4 + 2 + 1 - 1 + 3
	awaitTarget(t, cloud, target)
	lost := cloud.Casualties()
	require.Len(t, lost, 1)
	assert.Equal(t, old[3].ID, lost[0].ID)

	cloud.ClearLog()
	output, err = person("revoked", "resize", "workers", "--by", "1")
	require.ErrorContains(t, err, "exit status 6", output)
	assert.Contains(t, output, "--no-cluster")
	assert.Empty(t, cloud.Requests(sim.Writes))
}
