package e2e_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
)

// These tests are about values that people bring from the autoscaler's own chart.

func TestChartIgnoresUpstreamDefaults(t *testing.T) {
	plain, err := chart.Helm(t, exoscale+"serviceMonitor: {enabled: true}", "template", "release")
	require.NoError(t, err)
	copied, err := chart.Helm(t, exoscale+`
tags: [a]
autoDiscovery: {clusterName: null, clusterNamespace: fleet-default, namespace: null, tags: [a], roles: [worker], labels: []}
autoscalingGroupsnamePrefix: []
awsRegion: us-east-1
awsAccessKeyID: ""
azureVMType: vmss
azureEnableForceDelete: false
clusterAPIMode: incluster-incluster
kwokConfigMapName: kwok-provider-config
hostNetwork: false
kubeTargetVersionOverride: ""
resources: {}
securityContext: {}
containerSecurityContext: {}
podDisruptionBudget: {annotations: {}, selector: {}, maxUnavailable: 1}
prometheusRule: {enabled: false, namespace: monitoring, interval: null}
rbac: {pspEnabled: false, clusterScoped: true, serviceAccount: {automountServiceAccountToken: true}}
serviceMonitor: {enabled: true, path: /metrics, relabelings: {}, metricRelabelings: {}}
`, "template", "release")
	require.NoError(t, err)
	assert.Equal(t, plain, copied)
}

// Commenting out a list's last item leaves a null, for which Helm drops the default.
func TestChartTakesNullForEmpty(t *testing.T) {
	const enabled = exoscale + "serviceMonitor: {enabled: true}\n"
	_, err := chart.Helm(t, enabled+`
config:
extraArgs:
customArgs:
extraVolumes:
extraVolumeMounts:
expanderPriorities:
updateStrategy:
additionalLabels:
podLabels:
podAnnotations:
image: {tag: null}
server: {extraArgs: null}
autoscaler: {volumes: null, volumeMounts: null}
service: {labels: null, annotations: null}
vpa: {enabled: true, containerPolicy: null}
prometheusRule: {enabled: true, additionalLabels: null, rules: null}
alerts: {enabled: true, labels: null, omit: null}
`, "template", "release")
	assert.NoError(t, err)
}

func TestChartTakesUpstreamValues(t *testing.T) {
	t.Parallel()
	const namespace = "autoscaling"
	cluster := kubetest.Start(t)
	chart.Namespace(t, cluster, namespace)
	pod := chart.Install(t, cluster, namespace, `
config: {clouds: [{scaleway: {}}]}
fullnameOverride: ca
deployment: {annotations: {owner: infra}, selector: {app: ca}}
revisionHistoryLimit: 0
updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
dnsPolicy: None
dnsConfig: {nameservers: [192.0.2.1]}
initContainers: [{name: prepare, image: registry.example/prepare, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
service: {type: NodePort, servicePort: 80, portName: metrics, labels: {tier: system}, annotations: {owner: infra}}
podDisruptionBudget: {annotations: {owner: infra}}
rbac: {annotations: {owner: infra}}
customArgs: [--expander, priority]
expanderPriorities: {10: [a]}
priorityConfigMapAnnotations: {owner: infra}
extraObjects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-extra", annotations: {owner: infra}}}]
`)
	assert.Equal(t, []string{"192.0.2.1"}, pod.Spec.DNSConfig.Nameservers)
	assert.Equal(t, "prepare", pod.Spec.InitContainers[0].Name)

	client, ctx, get := cluster.Client, t.Context(), metav1.GetOptions{}
	annotated := func(object metav1.Object, err error) {
		require.NoError(t, err)
		assert.Equal(t, "infra", object.GetAnnotations()["owner"], "%T %s", object, object.GetName())
	}
	annotated(client.PolicyV1().PodDisruptionBudgets(namespace).Get(ctx, "ca", get))
	annotated(client.RbacV1().ClusterRoles().Get(ctx, "ca", get))
	annotated(client.RbacV1().RoleBindings(namespace).Get(ctx, "ca", get))
	annotated(client.CoreV1().ConfigMaps(namespace).Get(ctx, "cluster-autoscaler-priority-expander", get))
	annotated(client.CoreV1().ConfigMaps(namespace).Get(ctx, namespace+"-extra", get))

	deployment, err := client.AppsV1().Deployments(namespace).Get(ctx, "ca", get)
	annotated(deployment, err)
	assert.Equal(t, map[string]string{"app": "ca"}, deployment.Spec.Selector.MatchLabels)
	assert.Zero(t, *deployment.Spec.RevisionHistoryLimit)
	assert.Equal(t, "0", deployment.Spec.Strategy.RollingUpdate.MaxSurge.String())

	service, err := client.CoreV1().Services(namespace).Get(ctx, "ca", get)
	annotated(service, err)
	assert.Equal(t, corev1.ServiceTypeNodePort, service.Spec.Type)
	assert.Equal(t, "system", service.Labels["tier"])
	assert.Subset(t, pod.Labels, service.Spec.Selector)
	port := service.Spec.Ports[0]
	assert.Equal(t, []any{"metrics", int32(80), pod.Autoscaler.Ports[0].ContainerPort}, []any{port.Name, port.Port, port.TargetPort.IntVal})
}

func TestVerticalPodAutoscalerNamesTheContainers(t *testing.T) {
	const values = exoscale + "vpa: {enabled: true, updateMode: Initial, containerPolicy: {maxAllowed: {cpu: 2}}}"
	vpa, deployment := render[unstructured.Unstructured](t, "vpa.yaml", values), render[appsv1.Deployment](t, "deployment.yaml", values)
	pod := deployment.Spec.Template.Spec
	assert.Equal(t, map[string]any{
		"targetRef":    map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.Name},
		"updatePolicy": map[string]any{"updateMode": "Initial"},
		"recommenders": []any{map[string]any{"name": "default"}},
		"resourcePolicy": map[string]any{"containerPolicies": []any{
			map[string]any{"containerName": pod.Containers[0].Name, "maxAllowed": map[string]any{"cpu": int64(2)}},
			map[string]any{"containerName": pod.InitContainers[0].Name, "mode": "Off"},
		}},
	}, vpa.Object["spec"])
}

func TestChartSharesOnlyTheKubeconfigsVolume(t *testing.T) {
	for _, volume := range []string{
		"extraVolumes: [{name: kube, secret: {secretName: kube}}]\nextraVolumeMounts: [{name: kube, mountPath: /secrets/kube/config, subPath: value}]",
		"autoscaler: {volumes: [{name: kube, secret: {secretName: kube}}], volumeMounts: [{name: kube, mountPath: /secrets/kube/}]}",
	} {
		pod := render[appsv1.Deployment](t, "deployment.yaml", exoscale+`
customArgs: [--kubeconfig, /secrets/kube/config]
extraVolumeSecrets: {cloud: {mountPath: /secrets}}
`+volume).Spec.Template.Spec
		assert.Equal(t, []string{"externalgrpc", "service-account", "kube"}, mounted(pod.Containers[0]), volume)
		assert.Equal(t, []string{"server-service-account", "secrets", "extra-cloud", "kube"}, mounted(pod.InitContainers[0]), volume)
		assert.Contains(t, pod.InitContainers[0].Args, "--kubeconfig=/secrets/kube/config")
	}
}

// The pod runs in one cluster and scales another, as is common with Rancher.
func TestChartKeepsTheJournalInTheKubeconfigsCluster(t *testing.T) {
	t.Parallel()
	const namespace = "autoscaling"
	home, scaled := kubetest.Start(t), kubetest.Start(t)
	cloud, err := faces.Listen(t.Context(), faces.Faster(ranchersim.Face, 1e6), 0, sim.GroupSpec{Name: "workers", Size: 1, Max: 5})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	kubeconfig, err := os.ReadFile(scaled.Kubeconfig(t, scaled.AdminToken))
	require.NoError(t, err)

	chart.Namespace(t, home, namespace)
	createSecret(t, home, namespace, "workload", secretData{"value": string(kubeconfig)})
	createSecret(t, home, namespace, "rancher", secretData{"config.yaml": "url: http://" + cloud.Addr + "\ntoken: " + cloud.Secret() +
		"\nclusterName: " + ranchersim.ClusterName + "\nclusterNamespace: " + ranchersim.Namespace})
	pod := chart.Install(t, home, namespace, `
cloudProvider: rancher
extraArgs: {kubeconfig: /kube/value, namespace: kube-system, cloud-config: /rancher/config.yaml}
extraVolumeSecrets:
  kubeconfig: {name: workload, mountPath: /kube}
  cloud-config: {name: rancher, mountPath: /rancher}`)
	assert.Equal(t, []string{"externalgrpc", "service-account", "extra-kubeconfig"}, mounted(pod.Autoscaler))
	assert.Subset(t, pod.Autoscaler.Args, []string{"--kubeconfig=/kube/value", "--namespace=kube-system"})
	assert.NotContains(t, pod.Autoscaler.Args, "--namespace="+namespace)
	assert.NotContains(t, pod.Autoscaler.Args, "--cloud-config=/rancher/config.yaml")

	pod.StartServer()
	autoscaler := dial(t, pod.GRPCAddress())
	autoscaler.addNode(autoscaler.groupForNode(faces.ProviderID(ranchersim.Face, cloud.Truth("workers").Machines[0])))
	awaitTarget(t, cloud, 2)
	_, err = scaled.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), journalName, metav1.GetOptions{})
	assert.NoError(t, err)
	_, err = home.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), journalName, metav1.GetOptions{})
	assert.ErrorContains(t, err, "not found")
}
