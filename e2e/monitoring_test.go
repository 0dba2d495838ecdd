package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

const monitored = exoscale + "fullnameOverride: ca\nserviceMonitor: {enabled: true}\n"

type prometheusRule struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Groups []struct {
			Name     string `json:"name"`
			Interval string `json:"interval,omitempty"`
			Rules    []struct {
				Alert       string            `json:"alert"`
				Expr        string            `json:"expr"`
				For         string            `json:"for,omitempty"`
				Labels      map[string]string `json:"labels"`
				Annotations map[string]string `json:"annotations"`
			} `json:"rules"`
		} `json:"groups"`
	} `json:"spec"`
}

func renderRules(t *testing.T, values string) prometheusRule {
	t.Helper()
	return render[prometheusRule](t, "prometheusrule.yaml", monitored+values, "--namespace", "ns")
}

// promtoolTest runs a file of rule tests, beside a rules.yaml with the chart's alerts.
func promtoolTest(t *testing.T, tests []byte) {
	t.Helper()
	rules, err := yaml.Marshal(renderRules(t, "alerts: {enabled: true}").Spec)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), process.Find(t, "promtool"), "test", "rules", "tests.yaml")
	cmd.Dir = filepath.Dir(kubetest.WriteFile(t, "rules.yaml", rules))
	require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "tests.yaml"), tests, 0o600))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	tests, err := os.ReadFile("testdata/alerts_test.yaml")
	require.NoError(t, err)
	promtoolTest(t, tests)

	manual, err := os.ReadFile(filepath.Join(process.Root(), "docs", "alerts.md"))
	require.NoError(t, err)
	for _, rule := range renderRules(t, "alerts: {enabled: true}").Spec.Groups[0].Rules {
		assert.Contains(t, string(tests), rule.Alert, "it has no test")
		assert.Contains(t, string(manual), rule.Alert)
		assert.NotEmpty(t, rule.Annotations["description"], rule.Alert)
	}
}

func TestAlertsStandBesideTheUsersRules(t *testing.T) {
	const own = `
prometheusRule:
  enabled: true
  namespace: monitoring
  interval: 2m
  additionalLabels: {release: prometheus}
  rules: [{alert: Own, expr: 'up{namespace="{{ .Release.Namespace }}"} == 0'}]
`
	assert.Len(t, renderRules(t, own).Spec.Groups, 1)

	rule := renderRules(t, own+`alerts: {enabled: true, matchers: 'app="ca"', labels: {severity: page}, omit: [NodegroupkitNotScaling]}`)
	assert.Equal(t, "monitoring", rule.Metadata.Namespace)
	assert.Equal(t, "prometheus", rule.Metadata.Labels["release"])
	require.Len(t, rule.Spec.Groups, 2)
	assert.Equal(t, "2m", rule.Spec.Groups[0].Interval)
	assert.Equal(t, `up{namespace="ns"} == 0`, rule.Spec.Groups[0].Rules[0].Expr)
	require.NotEmpty(t, rule.Spec.Groups[1].Rules)
	for _, alert := range rule.Spec.Groups[1].Rules {
		assert.NotEqual(t, "NodegroupkitNotScaling", alert.Alert)
		assert.Contains(t, alert.Expr, `{app="ca"`)
		assert.Equal(t, "page", alert.Labels["severity"])
	}
}

var (
	selectorPattern = regexp.MustCompile(`\bnodegroupkit_\w+(\{[^}]*\})?`)
	matcherPattern  = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"`)
	groupingPattern = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	// A label in a legend, or in an alert's annotation.
	shownPattern    = regexp.MustCompile(`(?:\{\{|\$labels\.)(\w+)`)
	variablePattern = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

// TestQueriesFitTheServersMetrics loads a real scrape into promtool, and asks it for the
// series and labels that each query needs. A misspelled one would be silently empty.
func TestQueriesFitTheServersMetrics(t *testing.T) {
	t.Parallel()
	var mustExist []string
	needs := func(query, text string) {
		selectors := selectorPattern.FindAllString(query, -1)
		require.NotEmpty(t, selectors, query)
		for _, selector := range selectors {
			mustExist = append(mustExist, selector)
			// A negative matcher also matches a series that lacks its label.
			for _, matcher := range matcherPattern.FindAllStringSubmatch(selector, -1) {
				mustExist = append(mustExist, withLabel(selector, matcher[1]))
			}
			for _, grouping := range groupingPattern.FindAllStringSubmatch(query, -1) {
				for label := range strings.FieldsSeq(strings.ReplaceAll(grouping[1], ",", " ")) {
					mustExist = append(mustExist, withLabel(selector, label))
				}
			}
		}
		for _, shown := range shownPattern.FindAllStringSubmatch(text, -1) {
			assert.Regexp(t, `^[^{]*\bby \([^)]*\b`+shown[1]+`\b`, query, "it shows a label that it does not keep")
		}
	}

	for _, rule := range renderRules(t, "alerts: {enabled: true}").Spec.Groups[0].Rules {
		needs(rule.Expr, rule.Annotations["summary"]+rule.Annotations["description"])
	}

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	configMap := render[corev1.ConfigMap](t, "dashboard.yaml", monitored+"dashboard: {enabled: true}")
	assert.Equal(t, "1", configMap.Labels["grafana_dashboard"])
	// A group's name has its cloud's prefix.
	chosen := strings.NewReplacer("$namespace", "ns", "$job", "ca", "$group", "eu-workers")
	require.NoError(t, json.Unmarshal([]byte(chosen.Replace(configMap.Data["nodegroupkit.json"])), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			needs(target.Expr, target.LegendFormat)
			mustExist = append(mustExist, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := variablePattern.FindStringSubmatch(variable.Query)
			require.NotNil(t, parts, variable.Query)
			mustExist = append(mustExist, withLabel(parts[1], parts[2]))
		}
	}

	var tests strings.Builder
	tests.WriteString("tests:\n- interval: 1m\n  input_series:\n")
	for line := range strings.Lines(scrapeBusyServer(t)) {
		if strings.HasPrefix(line, "nodegroupkit_") {
			space := strings.LastIndex(line, " ")
			// Prometheus adds these two labels. A rate needs more than one sample.
			series := withMatchers(line[:space], `namespace="ns",job="ca"`)
			fmt.Fprintf(&tests, "  - {series: %q, values: %sx5}\n", series, strings.TrimSpace(line[space:]))
		}
	}
	tests.WriteString("  promql_expr_test:\n")
	for _, query := range mustExist {
		fmt.Fprintf(&tests, "  - {expr: %q, eval_time: 5m, exp_samples: []}\n", "absent("+query+")")
	}
	promtoolTest(t, []byte(tests.String()))
}

func withLabel(selector, label string) string { return withMatchers(selector, label+`!=""`) }

func withMatchers(selector, matchers string) string {
	if name, rest, found := strings.Cut(selector, "{"); found {
		return name + "{" + matchers + "," + rest
	}
	return selector + "{" + matchers + "}"
}

// scrapeBusyServer returns the metrics of the chart's server once it has grown a group.
func scrapeBusyServer(t *testing.T) (metrics string) {
	const namespace = "autoscaling"
	cluster := kubetest.Start(t)
	cloud, err := faces.Listen(t.Context(), scalewaysim.Face, 0, sim.GroupSpec{Name: "workers", Size: 1, Max: 5})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	chart.Namespace(t, cluster, namespace)
	pod := chart.Install(t, cluster, namespace, configValues(t, cloud, "prefix: eu-\ngroups: {workers: {price: {perHour: 1, currency: EUR}}}"))
	pod.StartServer()
	autoscaler := dial(t, pod.GRPCAddress())
	autoscaler.addNode(autoscaler.groupForNode(scalewaysim.ProviderID(cloud.Truth("workers").Machines[0])))

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		metrics, err = process.Get(t, "http://"+pod.Address(pod.Server.Ports[0].ContainerPort)+"/metrics")
		require.NoError(c, err)
		// A price is looked up in the background.
		assert.Contains(c, metrics, "nodegroupkit_group_cost_per_hour{")
	}, time.Minute, 100*time.Millisecond)
	return metrics
}

// configValues returns values whose config is the simulator's entry, with more keys in YAML.
func configValues(t *testing.T, cloud *faces.Server, more string) string {
	t.Helper()
	var entry map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(cloud.Entry), &entry))
	require.NoError(t, yaml.Unmarshal([]byte(more), &entry))
	text, err := json.Marshal(entry)
	require.NoError(t, err)
	return fmt.Sprintf("config: {clouds: [%s]}\n", text)
}
