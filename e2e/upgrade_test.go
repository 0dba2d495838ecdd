package e2e_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

func TestChartUpgradesInPlaceFromTheAutoscalersOwn(t *testing.T) {
	t.Parallel()
	cluster := kubetest.Start(t)
	// Helm 4 applies on the server, but goes on patching a release that Helm 3 has made.
	for namespace, serverSide := range map[string]bool{"applied": true, "patched": false} {
		t.Run(namespace, func(t *testing.T) {
			values := exoscale + "fullnameOverride: " + namespace + "\n"
			chart.Namespace(t, cluster, namespace)
			createSecret(t, cluster, namespace, namespace, secretData{"api-key": "key", "api-secret": "secret", "api-zone": "zone"})
			chart.InstallOther(t, cluster, namespace, "testdata/former-chart", fmt.Sprint("--server-side=", serverSide))
			deployment := func() *appsv1.Deployment {
				found, err := cluster.Client.AppsV1().Deployments(namespace).Get(t.Context(), namespace, metav1.GetOptions{})
				require.NoError(t, err)
				return found
			}
			before := deployment()

			assert.ErrorContains(t, chart.Upgrade(t, cluster, namespace, values+"deployment: {selector: {app: other}}"), "deployment.selector cannot change")
			assert.ErrorContains(t, chart.Upgrade(t, cluster, namespace, values+"podLabels: {team: other}"), `podLabels.team must stay "infra"`)
			assert.Equal(t, before, deployment())
			accounts, err := cluster.Client.CoreV1().ServiceAccounts(namespace).List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			assert.Empty(t, accounts.Items, "a refused upgrade changes nothing")

			require.NoError(t, chart.Upgrade(t, cluster, namespace, values+"podLabels: {team: infra}"))
			assert.Equal(t, before.UID, deployment().UID)
			pod := chart.Deployed(t, cluster, namespace)
			assert.Contains(t, pod.Autoscaler.Args, "--cloud-provider=externalgrpc")
			service, err := cluster.Client.CoreV1().Services(namespace).Get(t.Context(), namespace, metav1.GetOptions{})
			require.NoError(t, err)
			assert.Subset(t, pod.Labels, service.Spec.Selector)
			budget, err := cluster.Client.PolicyV1().PodDisruptionBudgets(namespace).Get(t.Context(), namespace, metav1.GetOptions{})
			require.NoError(t, err)
			assert.Subset(t, pod.Labels, budget.Spec.Selector.MatchLabels)

			// The next upgrade keeps the selector too. If it cannot change the strategy, its advice works.
			if serverSide {
				err := chart.Upgrade(t, cluster, namespace, values+"extraArgs: {leader-elect: false}")
				require.ErrorContains(t, err, "--type merge --patch")
				patch := regexp.MustCompile(`--patch '(.*)'`).FindStringSubmatch(err.Error())[1]
				_, err = cluster.Client.AppsV1().Deployments(namespace).Patch(t.Context(), namespace, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
				require.NoError(t, err)
			}
			require.NoError(t, chart.Upgrade(t, cluster, namespace, values+"extraArgs: {leader-elect: false}"))
			assert.Equal(t, appsv1.RecreateDeploymentStrategyType, deployment().Spec.Strategy.Type)
		})
	}
}

func TestUpgradedConfigReachesTheRunningServer(t *testing.T) {
	t.Parallel()
	const namespace = "autoscaling"
	cluster := kubetest.Start(t)
	cloud, err := faces.Listen(t.Context(), scalewaysim.Face, 0, sim.GroupSpec{Name: "workers", Size: 1, Max: 9})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	chart.Namespace(t, cluster, namespace)
	pod := chart.Install(t, cluster, namespace, configValues(t, cloud, "groups: {workers: {minSize: 1, maxSize: 3}}"))
	pod.StartServer()
	autoscaler := dial(t, pod.GRPCAddress())
	autoscaler.groupForNode(scalewaysim.ProviderID(cloud.Truth("workers").Machines[0]))

	require.NoError(t, chart.Upgrade(t, cluster, namespace, configValues(t, cloud, "groups: {workers: {minSize: 1, maxSize: 7}}")))
	upgraded := chart.Deployed(t, cluster, namespace)
	assert.Equal(t, pod.Annotations, upgraded.Annotations)
	assert.Equal(t, pod.Spec, upgraded.Spec)
	pod.SyncVolumes()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		metrics, err := process.Get(t, "http://"+pod.Address(pod.Server.Ports[0].ContainerPort)+"/metrics")
		require.NoError(c, err)
		assert.Regexp(c, `nodegroupkit_group_max_size\{.*\} 7`, metrics)
	}, time.Minute, 100*time.Millisecond)
}

func createSecret(t *testing.T, cluster *kubetest.Cluster, namespace, name string, data secretData) {
	t.Helper()
	_, err := cluster.Client.CoreV1().Secrets(namespace).Create(t.Context(),
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}, metav1.CreateOptions{})
	require.NoError(t, err)
}
