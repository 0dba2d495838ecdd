package chart

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
)

const (
	// grpcPort is the one port that the pod does not declare, as it is on loopback.
	grpcPort   = 8086
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// Pod stands in for a kubelet. It gives a local process the arguments, variables
// and files of a container, with two changes: each mount path moves into a
// temporary directory, and each port to a free one on loopback.
type Pod struct {
	*corev1.Pod
	// Server and Autoscaler are its two containers.
	Server, Autoscaler corev1.Container

	t         testing.TB
	cluster   *kubetest.Cluster
	root      string
	addresses map[int32]string
}

func newPod(t testing.TB, cluster *kubetest.Cluster, pod *corev1.Pod) *Pod {
	require.NotEmpty(t, pod.Spec.InitContainers)
	require.Len(t, pod.Spec.Containers, 1)
	p := &Pod{
		Pod: pod, Server: pod.Spec.InitContainers[len(pod.Spec.InitContainers)-1], Autoscaler: pod.Spec.Containers[0],
		t: t, cluster: cluster, root: t.TempDir(), addresses: map[int32]string{grpcPort: process.FreeAddress(t)},
	}
	for _, port := range slices.Concat(p.Server.Ports, p.Autoscaler.Ports) {
		p.addresses[port.ContainerPort] = process.FreeAddress(t)
	}
	p.SyncVolumes()
	return p
}

// StartServer runs nodegroupctl as the sidecar, until its startup probe passes.
func (p *Pod) StartServer() *process.Process {
	p.t.Helper()
	server := p.start(p.Server, process.Nodegroupctl(p.t))
	server.Await(p.Probe(p.Server, p.Server.StartupProbe))
	return server
}

// StartAutoscaler runs a stock binary under the pod's ServiceAccount, until its
// liveness probe passes.
func (p *Pod) StartAutoscaler(binary string) *process.Process {
	p.t.Helper()
	autoscaler := p.start(p.Autoscaler, binary)
	autoscaler.Await(p.Probe(p.Autoscaler, p.Autoscaler.LivenessProbe))
	return autoscaler
}

// kubeconfig names a container's token where it was moved to, since the paths of
// in-cluster configuration are fixed.
func (p *Pod) kubeconfig(container corev1.Container) string {
	p.t.Helper()
	dir := p.localizer(container).Replace(accountDir)
	require.NotEqual(p.t, accountDir, dir, "%s has no token", container.Name)
	return kubetest.WriteFile(p.t, "kubeconfig", fmt.Appendf(nil, `
current-context: pod
contexts: [{name: pod, context: {cluster: pod, user: pod}}]
clusters: [{name: pod, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: pod, user: {tokenFile: %q}}]
`, p.cluster.URL, filepath.Join(dir, "ca.crt"), filepath.Join(dir, "token")))
}

// Address returns the loopback host:port that stands for a port of the pod.
func (p *Pod) Address(port int32) string { return p.addresses[port] }

// GRPCAddress returns where the server listens for the autoscaler.
func (p *Pod) GRPCAddress() string { return p.Address(grpcPort) }

// Probe returns a check that runs one of a container's probes.
func (p *Pod) Probe(container corev1.Container, probe *corev1.Probe) func() error {
	p.t.Helper()
	i := slices.IndexFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == probe.HTTPGet.Port.StrVal })
	require.GreaterOrEqual(p.t, i, 0, "the probe names no port of its container")
	return process.Answers(p.t, "http://"+p.Address(container.Ports[i].ContainerPort)+probe.HTTPGet.Path)
}

func (p *Pod) start(container corev1.Container, binary string) *process.Process {
	p.t.Helper()
	localizer, variables := p.localizer(container), p.environment(container)
	var args, env []string
	for _, arg := range container.Args {
		args = append(args, localizer.Replace(expand(arg, variables)))
	}
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--kubeconfig") }) {
		args = append(args, "--kubeconfig="+p.kubeconfig(container))
	}
	for name, value := range variables {
		env = append(env, name+"="+localizer.Replace(value))
	}
	return process.Start(p.t, env, binary, args...)
}

// expand treats an argument as a kubelet does: $(NAME) is a variable, if it is set, and $$ is $.
func expand(arg string, variables map[string]string) string {
	pairs := []string{"$$", "$"}
	for name, value := range variables {
		pairs = append(pairs, "$("+name+")", value)
	}
	return strings.NewReplacer(pairs...).Replace(arg)
}

func (p *Pod) localizer(container corev1.Container) *strings.Replacer {
	var pairs []string
	for _, mount := range container.VolumeMounts {
		pairs = append(pairs, mount.MountPath, p.directory(container, mount))
	}
	for port, address := range p.addresses {
		pairs = append(pairs, fmt.Sprintf("127.0.0.1:%d", port), address, fmt.Sprintf("=:%d", port), "="+address)
	}
	return strings.NewReplacer(pairs...)
}

func (p *Pod) directory(container corev1.Container, mount corev1.VolumeMount) string {
	return filepath.Join(p.root, container.Name, mount.MountPath)
}
