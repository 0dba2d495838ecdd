package externalgrpc_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc/internal/wire"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

const (
	clusterGroups = 50
	clusterNodes  = 5000
	// The autoscaler caches only the lookups that find a group, so it repeats the others.
	foreignLookups = 100
)

// largeCluster returns a cloud, and the Nodes of its machines and of a control plane.
func largeCluster() (*sim.Cloud, []*wire.Node) {
	cloud := scalewaysim.Face.Open()
	labels := map[string]string{}
	for i := range 15 {
		labels[fmt.Sprint("example.com/label-", i)] = "a-value-of-usual-length"
	}
	var nodes []*wire.Node
	for i := range clusterGroups {
		id := cloud.AddGroup(sim.GroupSpec{Name: fmt.Sprint("pool-", i), Size: clusterNodes / clusterGroups, Max: clusterNodes})
		for _, machine := range cloud.Truth(id).Machines {
			nodes = append(nodes, &wire.Node{Name: machine.Name, ProviderId: scalewaysim.ProviderID(machine), Labels: labels})
		}
	}
	for range foreignLookups {
		nodes = append(nodes, &wire.Node{Name: "control-plane", ProviderId: "k3s://control-plane", Labels: labels})
	}
	return cloud, nodes
}

// loop makes the calls of one loop of the autoscaler, one after the other as it does.
func (c caller) loop(nodes []*wire.Node) {
	c.call("Refresh", &wire.Empty{}, &wire.Empty{})
	var groups wire.GroupsReply
	c.call("NodeGroups", &wire.Empty{}, &groups)
	var target, listed, found int
	for _, group := range groups.GetGroups() {
		var size wire.TargetSizeReply
		var instances wire.InstancesReply
		request := &wire.GroupRequest{Id: group.GetId()}
		c.call("NodeGroupTargetSize", request, &size)
		c.call("NodeGroupNodes", request, &instances)
		c.call("NodeGroupTemplateNodeInfo", request, &wire.TemplateReply{})
		target, listed = target+int(size.GetTargetSize()), listed+len(instances.GetInstances())
	}
	for _, node := range nodes {
		var reply wire.GroupReply
		if c.call("NodeGroupForNode", &wire.NodeRequest{Node: node}, &reply); reply.GetGroup().GetId() != "" {
			found++
			// From 1.35 it asks this twice for each Node, and keeps no answer.
			for range 2 {
				c.call("NodeGroupGetOptions", &wire.OptionsRequest{Id: reply.GetGroup().GetId(), Defaults: &wire.Options{}}, &wire.OptionsReply{})
			}
		}
	}
	require.Equal(c.tb, []int{clusterNodes, clusterNodes, clusterNodes}, []int{target, listed, found})
}

func TestLoopsSendNoRequestBeyondTheRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, nodes := largeCluster()
		client := scalewayClient(t, cloud)
		require.NoError(t, client.Refresh(t.Context()))
		refresh := len(cloud.Requests(nil))
		c := serve(t, client)
		// The first loop fetches the catalogue of server types.
		c.loop(nodes)

		cloud.ClearLog()
		time.Sleep(10 * time.Second)
		c.loop(nodes)
		assert.Empty(t, cloud.Requests(nil))
		time.Sleep(time.Minute)
		c.loop(nodes)
		assert.Len(t, cloud.Requests(nil), refresh)
	})
}

// BenchmarkLoop times one loop's calls to a real nodegroupctl serve over loopback, and
// reports that process's peak memory. Give it over a minute to include a refresh.
func BenchmarkLoop(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from /proc")
	}
	cloud, nodes := largeCluster()
	api := httptest.NewServer(cloud)
	defer api.Close()
	program, config := filepath.Join(b.TempDir(), "nodegroupctl"), filepath.Join(b.TempDir(), "clouds.yaml")
	output, err := exec.Command("go", "build", "-o", program, "../../cmd/nodegroupctl").CombinedOutput()
	require.NoError(b, err, "%s", output)
	entry := strings.ReplaceAll(scalewaysim.Face.Config(cloud, api.URL), "\n", "\n  ")
	require.NoError(b, os.WriteFile(config, []byte("clouds:\n- "+entry), 0o600))

	server := exec.Command(program, "--config", config, "serve", "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
	log, err := server.StderrPipe()
	require.NoError(b, err)
	require.NoError(b, server.Start())
	defer func() {
		require.NoError(b, server.Process.Signal(os.Interrupt))
		require.NoError(b, server.Wait())
		b.ReportMetric((server.ProcessState.UserTime()+server.ProcessState.SystemTime()).Seconds()/float64(b.N+1), "server-cpu-s/loop")
	}()
	var serving struct{ GRPC string }
	require.NoError(b, json.NewDecoder(log).Decode(&serving))
	c := dial(b, serving.GRPC)
	c.timeout = time.Minute
	c.loop(nodes)

	cloud.ClearLog()
	for b.Loop() {
		c.loop(nodes)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid))
	require.NoError(b, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	peak := kibibytes * 1024 / 1e6
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(float64(len(cloud.Requests(nil))), "cloud-requests")
	assert.Less(b, peak, 100.0)
}
