//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// BenchmarkNodesOfALargeCluster runs the command as a process. Linux counts the memory that this
// process has when it starts the other, so the peak is an upper bound.
func BenchmarkNodesOfALargeCluster(b *testing.B) {
	const nodes, podsEach = 5000, 10
	cloud, err := faces.Listen(b.Context(), scalewaysim.Face, 0, sim.GroupSpec{Name: workers, Size: nodes, Max: nodes})
	require.NoError(b, err)
	b.Cleanup(cloud.Close)
	machines := cloud.Truth(workers).Machines
	nodePages, podPages := encodeNodes(b, machines), encodePods(b, machines, podsEach)
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		switch accept := r.Header.Get("Accept"); {
		case r.URL.Path == "/api/v1/nodes" && r.URL.Query().Get("limit") == "1":
			_, _ = w.Write([]byte(`{}`))
		case r.URL.Path == "/api/v1/nodes" && strings.Contains(accept, runtime.ContentTypeProtobuf):
			w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
			_, _ = w.Write(nodePages[page])
		case r.URL.Path == "/api/v1/pods" && strings.Contains(accept, "as=Table"):
			_, _ = w.Write(podPages[page])
		default:
			w.WriteHeader(http.StatusNotFound)
			_, _ = w.Write([]byte(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404}`))
		}
	}))
	b.Cleanup(cluster.Close)
	home := b.TempDir()
	config := filepath.Join(home, "clouds.yaml")
	require.NoError(b, os.WriteFile(config, []byte(faces.ConfigFile(cloud.Entry)), 0o600))
	kubeconfig := (&journaltest.APIServer{URL: cluster.URL}).Kubeconfig(b)
	self, err := os.Executable()
	require.NoError(b, err)

	var peak int64
	for b.Loop() {
		command := exec.CommandContext(b.Context(), self, "nodes", "--config", config, "--kubeconfig", kubeconfig)
		command.Env = append(testenv.Variables(home), asCommand+"=1")
		table, err := command.Output()
		require.NoError(b, err)
		require.Equal(b, nodes, bytes.Count(table, fmt.Appendf(nil, " ready       %d ", podsEach)))
		peak = max(peak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(float64(peak)*1024/1e6, "peak-MB")
}

// nextPage is the token that follows a page, when this many items are left after it.
func nextPage(page, left int) metav1.ListMeta {
	if left == 0 {
		return metav1.ListMeta{}
	}
	return metav1.ListMeta{Continue: strconv.Itoa(page + 1)}
}

// encodeNodes gives each Node the images and managed fields that make real ones about 10 kB.
func encodeNodes(b *testing.B, machines []sim.Machine) (pages [][]byte) {
	image := corev1.ContainerImage{Names: []string{"registry.example/team/app@sha256:" + strings.Repeat("0", 64), "registry.example/team/app:v1.2.3"}, SizeBytes: 1 << 28}
	left := len(machines)
	for chunk := range slices.Chunk(machines, 500) {
		left -= len(chunk)
		list := &corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}, ListMeta: nextPage(len(pages), left)}
		for _, machine := range chunk {
			node := kube.Node(machine.Name, nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: 8000, Memory: 32 << 30, Disk: 1 << 36, Pods: 110}})
			for i := range 15 {
				node.Labels["topology.example/label-"+strconv.Itoa(i)] = "some-value"
			}
			node.Spec.ProviderID, node.Status.Images = scalewaysim.ProviderID(machine), slices.Repeat([]corev1.ContainerImage{image}, 50)
			node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: strings.Repeat("m", 2500)}}
			list.Items = append(list.Items, *node)
		}
		var page bytes.Buffer
		require.NoError(b, protobuf.NewSerializer(nil, nil).Encode(list, &page))
		pages = append(pages, page.Bytes())
	}
	return pages
}

func encodePods(b *testing.B, machines []sim.Machine, each int) (pages [][]byte) {
	left := len(machines)
	for chunk := range slices.Chunk(machines, 5000/each) {
		left -= len(chunk)
		table := metav1.Table{ListMeta: nextPage(len(pages), left)}
		for _, name := range []string{"Name", "Ready", "Status", "Restarts", "Age", "IP", "Node", "Nominated Node", "Readiness Gates"} {
			table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name})
		}
		for _, machine := range chunk {
			row := metav1.TableRow{Cells: []any{"web-7c9f8d6b5d-x2x4z", "1/1", "Running", "0", "12d", "10.0.0.1", machine.Name, "<none>", "<none>"}}
			table.Rows = append(table.Rows, slices.Repeat([]metav1.TableRow{row}, each)...)
		}
		page, err := json.Marshal(table)
		require.NoError(b, err)
		pages = append(pages, page)
	}
	return pages
}
