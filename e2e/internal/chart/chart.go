// Package chart installs the Helm chart into a test cluster, and runs the
// containers of its pod as local processes.
package chart

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
)

// Helm runs a helm command on the chart with these values, which are YAML. The
// server's image, which has no default, is set unless the values unset it.
func Helm(t testing.TB, values string, args ...string) (output string, err error) {
	t.Helper()
	return helm(t, filepath.Join(process.Root(), "charts", "nodegroupkit"), values, args...)
}

func helm(t testing.TB, chart, values string, args ...string) (output string, err error) {
	t.Helper()
	// The file goes by a relative name, since helm splits a path at commas.
	image := kubetest.WriteFile(t, "image.yaml", []byte("server: {image: {repository: registry.example/nodegroupkit}}"))
	cmd := exec.CommandContext(t.Context(), process.Find(t, "helm"), append(args, chart, "--values", filepath.Base(image), "--values", "-")...)
	cmd.Dir, cmd.Stdin = filepath.Dir(image), strings.NewReader(values)
	cmd.Env = []string{"HOME=" + cmd.Dir}
	combined, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s", args[0], err, combined)
	}
	return string(combined), nil
}

// Namespace makes a namespace that admits only pods of the restricted standard.
func Namespace(t testing.TB, cluster *kubetest.Cluster, name string) {
	t.Helper()
	core := cluster.Client.CoreV1()
	_, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	// A controller would publish this.
	_, err = core.ConfigMaps(name).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-root-ca.crt"}, Data: map[string]string{"ca.crt": string(cluster.CA)},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

// Install installs the chart into a [Namespace], as a release of the same name. It
// returns the pod that its Deployment would make, as the API server admits it.
func Install(t testing.TB, cluster *kubetest.Cluster, namespace, values string) *Pod {
	t.Helper()
	_, err := Helm(t, values, onRelease(t, cluster, "install", namespace)...)
	require.NoError(t, err)
	return Deployed(t, cluster, namespace)
}

// InstallOther installs the chart in a directory as [Install] does this one.
func InstallOther(t testing.TB, cluster *kubetest.Cluster, namespace, dir string, args ...string) {
	t.Helper()
	dir, err := filepath.Abs(dir)
	require.NoError(t, err)
	_, err = helm(t, dir, "", append(onRelease(t, cluster, "install", namespace), args...)...)
	require.NoError(t, err)
}

// Upgrade upgrades the namespace's release to this chart, with these values.
func Upgrade(t testing.TB, cluster *kubetest.Cluster, namespace, values string) error {
	t.Helper()
	_, err := Helm(t, values, onRelease(t, cluster, "upgrade", namespace)...)
	return err
}

func onRelease(t testing.TB, cluster *kubetest.Cluster, verb, namespace string) []string {
	return []string{verb, namespace, "--namespace", namespace, "--kubeconfig", cluster.Kubeconfig(t, cluster.AdminToken)}
}

// Deployed returns the pod that the namespace's one Deployment would make now.
func Deployed(t testing.TB, cluster *kubetest.Cluster, namespace string) *Pod {
	t.Helper()
	deployments, err := cluster.Client.AppsV1().Deployments(namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, deployments.Items, 1)
	template := deployments.Items[0].Spec.Template
	template.Name = namespace
	pod, err := cluster.Client.CoreV1().Pods(namespace).Create(t.Context(),
		&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	return newPod(t, cluster, pod)
}
