package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
)

const exoscale = "cloudProvider: exoscale\n"

// render returns the one object that a template of the chart makes.
func render[T any](t *testing.T, template, values string, args ...string) (object T) {
	t.Helper()
	output, err := chart.Helm(t, values, append([]string{"template", "--show-only", "templates/" + template}, append(args, "release")...)...)
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict([]byte(output), &object))
	return object
}

func TestChartRefusesValues(t *testing.T) {
	for values, faults := range map[string][]string{
		"server: {image: {repository: ''}}":                            {"server.image.repository is not set", "either cloudProvider or config"},
		"cloudProvider: aws":                                           {"cloudProvider", "datacrunch"},
		"cloudProvider: rancher":                                       {"rancher has no credentials"},
		"{cloudProvider: scaleway, secretKeyRefNameOverride: s}":       {"only for cloudProvider exoscale"},
		"{cloudProvider: exoscale, config: {clouds: [{a: b}]}}":        {"either cloudProvider or config"},
		"{cloudConfigPath: /c, config: {clouds: [{a: b}]}}":            {"not with config"},
		exoscale + "replicaCount: 2\nextraArgs: {leader-elect: false}": {"needs leader election"},
		exoscale + "replicaCount: 2\ncustomArgs: [--leader-elect=0]":   {"needs leader election"},
		exoscale + "customArgs: [--namespace, other]":                  {"--namespace in customArgs cannot be set"},
		exoscale + "hostNetwork: true":                                 {"hostNetwork cannot be true"},
		exoscale + "extraArgs: {nodes_1: '1:2:a', address: ':1'}":      {"extraArgs.nodes_1 cannot be set: use autoscalingGroups", "extraArgs.address"},
		exoscale + "server: {extraArgs: {listen: ':8086'}}":            {"server.extraArgs.listen cannot be set"},
		exoscale + "server: {extraArgs: {no-cluster: true}}":           {"no-cluster cannot be set with rbac.create"},
		exoscale + "extraArgs: {--v: 4}":                               {"--v"},
		exoscale + "expanderPriorities: {10: [a]}":                     {"needs priority in extraArgs.expander"},
		exoscale + "expanderPriorities: '10: a'":                       {"must map each number to a list"},
		exoscale + "expanderPriorities: '10: [a'":                      {"must map each number to a list"},
		exoscale + "rbac: {serviceAccount: {create: false}}":           {"rbac.serviceAccount.name is not set"},

		exoscale + "awsRegion: eu-west-1\ncivoApiKey: key":                         {"awsRegion is for a cloud provider that", "civoApiKey is for"},
		exoscale + "rbac: {pspEnabled: true, clusterScoped: false}":                {"rbac.pspEnabled cannot", "rbac.clusterScoped cannot"},
		exoscale + "rbac: {serviceAccount: {automountServiceAccountToken: false}}": {"automountServiceAccountToken has no effect"},
		exoscale + "kubeTargetVersionOverride: 1.33.0":                             {"kubeTargetVersionOverride has no effect"},
		exoscale + "serviceMonitor: {path: /other}":                                {"serviceMonitor.path cannot"},
		exoscale + "serviceMonitor: {relabelings: {action: drop}}":                 {"relabelings"},
		exoscale + "serviceMonitor: {enabled: true}\nservice: {create: false}":     {"needs service.create"},
		exoscale + "service: {servicePort: 8087}":                                  {"are the server's"},
		exoscale + "replicas: 2":                                                   {"replicas"},

		exoscale + "updateStrategy: {type: RollingUpdate}\nextraArgs: {leader-elect: false}":             {"both pods would buy"},
		exoscale + "cloudConfigPath: /a\nextraArgs: {cloud-config: /b}":                                  {"name different files"},
		exoscale + "extraArgs: {kubeconfig: /kube2/config}\nextraVolumeSecrets: {a: {mountPath: /kube}}": {"no volume holds the kubeconfig"},
		exoscale + "server: {extraArgs: {kubeconfig: /a, context: b}}":                                   {"server.extraArgs.kubeconfig cannot", "server.extraArgs.context cannot"},
		exoscale + "extraArgs: {kubernetes: 'https://other.example'}":                                    {"use extraArgs.kubeconfig"},
		exoscale + "autoscaler: {volumes: [{name: secrets}], volumeMounts: [{name: a, mountPath: /a}]}":  {"a volume named secrets", "names the volume a,"},
		exoscale + "alerts: {enabled: true, omit: [Other]}":                                              {"needs serviceMonitor.enabled", "alerts.omit names Other"},

		exoscale + "autoscalingGroups: [{name: a, maxSize: 1}]":                                  {"minSize"},
		exoscale + "autoscalingGroups: [{name: a, minSize: 0.5, maxSize: 1}]":                    {"minSize"},
		exoscale + "autoscalingGroups: [{name: a, minSize: 2, maxSize: 1}]":                      {"minSize above its maxSize"},
		exoscale + "autoscalingGroups: [{name: a, minSize: 0, maxSize: 1, region: r}]":           {"only cloudProvider datacrunch"},
		"{cloudProvider: datacrunch, autoscalingGroups: [{name: a, minSize: 0, maxSize: 1}]}":    {"needs instanceType"},
		"{config: {clouds: [{}, {}]}, autoscalingGroups: [{name: a, minSize: 0, maxSize: 1}]}":   {"which cloud is meant"},
		"{cloudProvider: rancher, cloudConfigPath: /c, cloudConfigSecret: {name: cloud-config}}": {"not both"},
	} {
		_, err := chart.Helm(t, values, "template", "release")
		for _, fault := range faults {
			assert.ErrorContains(t, err, fault, values)
		}
	}
}

func TestChartPassesValuesAsTheyAre(t *testing.T) {
	pod := render[appsv1.Deployment](t, "deployment.yaml", exoscale+`
autoscalingGroups: [{name: "gpu: #1 \"a\"\n- --b", minSize: 0, maxSize: 1000000}]
extraEnv: {PROJECT: "0123", LIMIT: 2000000, "NO": true}
extraArgs: {max-nodes-total: 1000000, scale-down-enabled: false, startup-taint_1: a, startup-taint_2: b, v: 0}
podLabels: {app.kubernetes.io/name: other, team: infra}
tolerations: [{operator: Exists}]
image: {pullSecrets: [registry]}
`, "--kube-version", "v1.33.4+rke2r1").Spec.Template
	server, autoscaler := pod.Spec.InitContainers[0], pod.Spec.Containers[0]

	assert.Equal(t, "--nodes=0:1000000:gpu: #1 \"a\"\n- --b", server.Args[len(server.Args)-1])
	assert.Subset(t, server.Env, []corev1.EnvVar{{Name: "PROJECT", Value: "0123"}, {Name: "LIMIT", Value: "2000000"}, {Name: "NO", Value: "true"}})
	assert.Subset(t, autoscaler.Args, []string{"--max-nodes-total=1000000", "--scale-down-enabled=false", "--startup-taint=a", "--startup-taint=b", "--v=0"})
	assert.Empty(t, autoscaler.Env)
	assert.Equal(t, "registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.0", autoscaler.Image)
	assert.Subset(t, pod.Labels, map[string]string{"app.kubernetes.io/name": "nodegroupkit", "team": "infra"})
	assert.Equal(t, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, pod.Spec.Tolerations)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "registry"}}, pod.Spec.ImagePullSecrets)
}

func TestChartSetsQuickFlags(t *testing.T) {
	const scan, frequent, bypass = "--scan-interval=1s", "--frequent-loops-enabled=true", "--bypassed-scheduler-names=default-scheduler"
	for values, want := range map[string][]string{
		"":                                  {scan, frequent, bypass},
		"image: {tag: latest}":              {scan, frequent, bypass},
		"image: {tag: v1.36.1@sha256:0123}": {scan, frequent, bypass},
		"image: {tag: v1.29.5}":             {scan, bypass},
		"extraArgs: {scan-interval: 10s}":   {frequent, bypass, "--scan-interval=10s"},
		`extraArgs: {bypassed-scheduler-names: ""}`:                                    {scan, frequent, "--bypassed-scheduler-names="},
		"extraArgs: {scan-interval_1: 10s}":                                            {frequent, bypass, "--scan-interval=10s"},
		"customArgs: [--scan_interval, 10s]":                                           {frequent, bypass, "--scan_interval", "10s"},
		"extraArgs: {frequent-loops-enabled: false}\ncustomArgs: [--scan-interval=5s]": {bypass, "--frequent-loops-enabled=false", "--scan-interval=5s"},
	} {
		args := render[appsv1.Deployment](t, "deployment.yaml", exoscale+values, "--kube-version", "v1.32.0").Spec.Template.Spec.Containers[0].Args
		assert.Equal(t, want, args[slices.Index(args, "--address=:8085")+1:], values)
	}
}

func TestChartGivesTheAutoscalerItsOwnVolumesAndVariables(t *testing.T) {
	pod := render[appsv1.Deployment](t, "deployment.yaml", exoscale+`
extraEnv: {CLOUD: value}
extraVolumeSecrets: {cloud: {mountPath: /cloud}}
autoscaler:
  env: [{name: GOMEMLIMIT, value: 1GiB}]
  envFrom: [{configMapRef: {name: tuning}}]
  volumes: [{name: expander-ca, configMap: {name: expander-ca}}]
  volumeMounts: [{name: expander-ca, mountPath: /expander}]
`).Spec.Template.Spec
	server, autoscaler := pod.InitContainers[0], pod.Containers[0]

	assert.Equal(t, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "1GiB"}}, autoscaler.Env)
	assert.Equal(t, "tuning", autoscaler.EnvFrom[0].ConfigMapRef.Name)
	assert.Equal(t, []string{"externalgrpc", "service-account", "expander-ca"}, mounted(autoscaler))
	assert.Equal(t, "expander-ca", pod.Volumes[len(pod.Volumes)-1].ConfigMap.Name)
	assert.NotContains(t, server.Env, autoscaler.Env[0])
	assert.Empty(t, server.EnvFrom)
	assert.Equal(t, []string{"server-service-account", "secrets", "extra-cloud"}, mounted(server))
}

func mounted(container corev1.Container) (volumes []string) {
	for _, mount := range container.VolumeMounts {
		volumes = append(volumes, mount.Name)
	}
	return volumes
}

func TestChartInsistsOnTheJournalOnlyIfItGrantsIt(t *testing.T) {
	args := func(values string) []string {
		return render[appsv1.Deployment](t, "deployment.yaml", exoscale+values).Spec.Template.Spec.InitContainers[0].Args
	}
	assert.Contains(t, args(""), "--require-cluster-journal")
	assert.NotContains(t, args("rbac: {create: false}"), "--require-cluster-journal")
}

func TestChartReplacesThePodOnlyForOtherClouds(t *testing.T) {
	pod := func(clouds string) corev1.PodTemplateSpec {
		return render[appsv1.Deployment](t, "deployment.yaml", "config: {clouds: ["+clouds+"]}").Spec.Template
	}
	first := pod("{prefix: a, scaleway: {region: fr-par}}, {rancher: {}}")
	assert.Equal(t, first, pod("{rancher: {}}, {prefix: a, scaleway: {region: nl-ams}, groups: {web: {maxSize: 3}}}"))
	assert.NotEqual(t, first, pod("{prefix: b, scaleway: {region: fr-par}}, {rancher: {}}"))
	assert.NotEqual(t, first, pod("{prefix: a, scaleway: {region: fr-par}}"))
}

func TestChartGivesTheServerThePriorityRules(t *testing.T) {
	for _, priorities := range []string{
		`{10: ['.*', 'a{1,2}$(B)?'], 20: ['^gpu$', '.*']}`,
		`"10: ['.*', 'a{1,2}$(B)?']\n20: ['^gpu$', '.*']"`,
	} {
		args := render[appsv1.Deployment](t, "deployment.yaml",
			exoscale+"extraArgs: {expander: priority}\nexpanderPriorities: "+priorities).Spec.Template.Spec.InitContainers[0].Args
		assert.Equal(t, []string{"--priority-rule=.*", "--priority-rule=a{1,2}$$(B)?", "--priority-rule=^gpu$$"},
			args[slices.Index(args, "--cloud=exoscale")+1:], priorities)
	}
}

func TestServiceMonitorReachesBothContainers(t *testing.T) {
	const values = exoscale + "serviceMonitor: {enabled: true}"
	output, err := chart.Helm(t, values, "template", "--show-only", "templates/servicemonitor.yaml", "release")
	require.NoError(t, err)
	var monitor struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port string }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(output), &monitor))
	service, pod := render[corev1.Service](t, "service.yaml", values), render[appsv1.Deployment](t, "deployment.yaml", values).Spec.Template
	assert.Subset(t, service.Labels, monitor.Spec.Selector.MatchLabels)
	assert.Subset(t, pod.Labels, service.Spec.Selector)

	ports := map[string]int32{}
	for _, port := range service.Spec.Ports {
		ports[port.Name] = port.Port
	}
	var scraped []int32
	for _, endpoint := range monitor.Spec.Endpoints {
		scraped = append(scraped, ports[endpoint.Port])
	}
	assert.ElementsMatch(t, []int32{pod.Spec.InitContainers[0].Ports[0].ContainerPort, pod.Spec.Containers[0].Ports[0].ContainerPort}, scraped)
}

func TestValuesInTheManualRender(t *testing.T) {
	for _, page := range []string{"chart.md", "alerts.md"} {
		manual, err := os.ReadFile(filepath.Join(process.Root(), "docs", page))
		require.NoError(t, err)
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
		require.NotEmpty(t, examples)
		for _, example := range examples {
			_, err := chart.Helm(t, example[1], "template", "release")
			assert.NoError(t, err, example[1])
		}
	}
}
