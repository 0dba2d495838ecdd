package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
)

// Binary returns the stock autoscaler that NODEGROUPKIT_AUTOSCALER names, or skips the test.
func Binary(t testing.TB) string {
	t.Helper()
	binary := os.Getenv("NODEGROUPKIT_AUTOSCALER")
	if binary == "" {
		t.Skip("NODEGROUPKIT_AUTOSCALER does not name a cluster-autoscaler binary")
	}
	return binary
}

// Autoscaler is a running stock autoscaler.
type Autoscaler struct {
	*process.Process
	// Server is our server, and Pod what starts it again. An in-tree provider has neither.
	Server *process.Process
	Pod    *chart.Pod

	t       testing.TB
	address string
}

// Values are values of the chart.
type Values struct {
	// ExtraArgs are the autoscaler's flags, without dashes.
	ExtraArgs          map[string]string `json:"extraArgs,omitempty"`
	ExpanderPriorities map[int][]string  `json:"expanderPriorities,omitempty"`
}

// Deploy installs the chart for all the rig's clouds, and runs its pod.
func (r *Rig) Deploy(values Values) *Autoscaler {
	r.t.Helper()
	const namespace = "autoscaling"
	binary := Binary(r.t)
	file, err := yaml.Marshal(struct {
		Values
		Config configFile `json:"config"`
	}{values, configOf(r.clouds...)})
	require.NoError(r.t, err)

	chart.Namespace(r.t, r.Cluster, namespace)
	pod := chart.Install(r.t, r.Cluster, namespace, string(file))
	server := pod.StartServer()
	return &Autoscaler{
		Process: pod.StartAutoscaler(binary), Server: server, Pod: pod,
		t: r.t, address: pod.Address(pod.Autoscaler.Ports[0].ContainerPort),
	}
}

// StartInTree runs the autoscaler with one of its own providers, as an admin. The
// variables and arguments must point that provider at a simulator.
func (r *Rig) StartInTree(provider string, env []string, args ...string) *Autoscaler {
	r.t.Helper()
	a := &Autoscaler{t: r.t, address: process.FreeAddress(r.t)}
	a.Process = process.Start(r.t, env, Binary(r.t), append([]string{
		"--cloud-provider=" + provider, "--address=" + a.address, "--kubeconfig=" + r.Kubeconfig(r.t, r.AdminToken),
	}, args...)...)
	a.Await(process.Answers(r.t, "http://"+a.address+"/health-check"))
	return a
}

// Metric returns a sample of the autoscaler's, such as `name{label="value"}`, or 0
// if there is none yet.
func (a *Autoscaler) Metric(series string) float64 {
	a.t.Helper()
	return a.metric(a.address, series)
}

// CPU returns the time that the autoscaler, and our server if there is one, have used.
func (a *Autoscaler) CPU() (own, server time.Duration) {
	a.t.Helper()
	used := func(address string) time.Duration {
		return time.Duration(a.metric(address, "process_cpu_seconds_total") * float64(time.Second))
	}
	if a.Pod != nil {
		server = used(a.Pod.Address(a.Pod.Server.Ports[0].ContainerPort))
	}
	return used(a.address), server
}

func (a *Autoscaler) metric(address, series string) float64 {
	a.t.Helper()
	page, err := process.Get(a.t, "http://"+address+"/metrics")
	require.NoError(a.t, err)
	for line := range strings.Lines(page) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			require.NoError(a.t, err)
			return value
		}
	}
	return 0
}

// Loops returns how many times the autoscaler has finished its main loop.
func (a *Autoscaler) Loops() int {
	a.t.Helper()
	return int(a.Metric(`cluster_autoscaler_function_duration_seconds_count{function="main"}`))
}

// AwaitLoops waits until n more loops have finished.
func (a *Autoscaler) AwaitLoops(n int) {
	a.t.Helper()
	goal := a.Loops() + n
	a.Await(func() error {
		if done := a.Loops(); done < goal {
			return fmt.Errorf("%d of %d loops have finished", done, goal)
		}
		return nil
	})
}
