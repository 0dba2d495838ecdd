package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
)

func TestChartStartsAServerWhoseSecretRotates(t *testing.T) {
	t.Parallel()
	// Each cloud has two setups in a row. In one cluster they would share a journal, and could
	// take each other's simulator for the same account.
	clusters := []*kubetest.Cluster{kubetest.Start(t), kubetest.Start(t)}
	for i, setup := range setups {
		cluster := clusters[i%len(clusters)]
		t.Run(setup.name, func(t *testing.T) {
			t.Parallel()
			// Some clouds take no write until the last one's machines are up.
			setup.face = faces.Faster(setup.face, 1e6)
			cloud, err := faces.Listen(t.Context(), setup.face, 0, sim.GroupSpec{Name: "workers", Size: 1, Max: 5})
			require.NoError(t, err)
			t.Cleanup(cloud.Close)
			located := strings.NewReplacer("$URL", "http://"+cloud.Addr)
			saveSecret := func() {
				data := map[string][]byte{}
				for key, value := range setup.secret(cloud.Cloud) {
					data[key] = []byte(located.Replace(value))
				}
				secret := applycorev1.Secret(setup.secretName, setup.name).WithData(data)
				_, err := cluster.Client.CoreV1().Secrets(setup.name).Apply(t.Context(), secret, metav1.ApplyOptions{FieldManager: "test"})
				require.NoError(t, err)
			}

			chart.Namespace(t, cluster, setup.name)
			saveSecret()
			values := located.Replace(setup.values)
			_, err = chart.Helm(t, values, "lint", "--strict")
			require.NoError(t, err)
			pod := chart.Install(t, cluster, setup.name, values)
			server := pod.StartServer()
			require.NoError(t, pod.Probe(pod.Server, pod.Server.ReadinessProbe)())
			require.NoError(t, pod.Probe(pod.Server, pod.Server.LivenessProbe)())

			autoscaler := dial(t, pod.GRPCAddress())
			group := autoscaler.groupForNode(faces.ProviderID(setup.face, cloud.Truth("workers").Machines[0]))
			autoscaler.addNode(group)
			awaitTarget(t, cloud, 2)

			first := cloud.Secret()
			cloud.Rotate()
			saveSecret()
			pod.SyncVolumes()
			autoscaler.addNode(group)
			awaitTarget(t, cloud, 3)

			metrics, err := process.Get(t, "http://"+pod.Address(pod.Server.Ports[0].ContainerPort)+"/metrics")
			require.NoError(t, err)
			assert.Regexp(t, `nodegroupkit_journal_in_cluster\{.*\} 1`, metrics)
			for _, secret := range []string{first, cloud.Secret()} {
				assert.NotContains(t, metrics+server.Log(), secret)
			}
		})
	}
}

func awaitTarget(t *testing.T, cloud *faces.Server, target int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Equal(t, target, cloud.Truth("workers").Target)
	}, time.Minute, 10*time.Millisecond)
}

func TestChartGrantsLittle(t *testing.T) {
	t.Parallel()
	const namespace = "autoscaling"
	cluster := kubetest.Start(t)
	chart.Namespace(t, cluster, namespace)
	pod := chart.Install(t, cluster, namespace, `{config: {clouds: [{scaleway: {secretKey: hunter2}}]}}`)

	for request, want := range map[authorizationv1.ResourceAttributes]bool{
		{Verb: "update", Resource: "nodes"}: true,
		{Verb: "update", Resource: "configmaps", Namespace: namespace, Name: "cluster-autoscaler-status"}:                    true,
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: namespace, Name: "cluster-autoscaler"}: true,
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: namespace, Name: "kube-scheduler"}:     false,
		{Verb: "delete", Resource: "nodes"}:                                                   false,
		{Verb: "delete", Resource: "pods", Namespace: namespace}:                              false,
		{Verb: "create", Resource: "pods", Namespace: namespace}:                              false,
		{Verb: "get", Resource: "secrets", Namespace: namespace}:                              false,
		{Verb: "list", Resource: "configmaps", Namespace: namespace}:                          false,
		{Verb: "update", Resource: "configmaps", Namespace: namespace, Name: "other"}:         false,
		{Verb: "patch", Resource: "configmaps", Namespace: "kube-system", Name: journalName}:  true,
		{Verb: "delete", Resource: "configmaps", Namespace: "kube-system", Name: journalName}: false,
		{Verb: "get", Resource: "configmaps", Namespace: "kube-system", Name: "other"}:        false,
		{Verb: "create", Resource: "configmaps", Namespace: "kube-system"}:                    false,
		{Verb: "create", Resource: "configmaps", Namespace: "default"}:                        false,
	} {
		review, err := cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + namespace + ":" + pod.Spec.ServiceAccountName, ResourceAttributes: &request,
			},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Equal(t, want, review.Status.Allowed, "%v", request)
	}

	// An injected container gets no token, and the credentials are the server's alone.
	assert.False(t, *pod.Spec.AutomountServiceAccountToken)
	for _, mount := range pod.Server.VolumeMounts {
		for _, other := range pod.Autoscaler.VolumeMounts {
			assert.NotEqual(t, mount.Name, other.Name)
		}
	}
	for _, container := range []corev1.Container{pod.Server, pod.Autoscaler} {
		assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
	}
	assert.NotContains(t, pod.String(), "hunter2")
	configMaps, err := cluster.Client.CoreV1().ConfigMaps(namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.NotContains(t, configMaps.String(), "hunter2")
	assert.Contains(t, configMaps.String(), "grpc_timeout: 90s")
}
