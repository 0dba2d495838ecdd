package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func edited(old, replacement string) string { return strings.Replace(everyKey, old, replacement, 1) }

func TestABadFileNamesTheLineAndKey(t *testing.T) {
	t.Setenv("THE_KEY", "key")
	const group = "clouds[0].groups.workers"
	for says, content := range map[string]string{
		`:1: version: version 2 is not known`:                                    edited("version: 1", "version: 2\nnewKey: 1"),
		`:4: clouds[0].scaleway: unknown key "clusterId"`:                        edited("clusterID", "clusterId"),
		`:3: clouds[0]: unknown key "prefx"`:                                     edited("prefix", "prefx"),
		`:3: clouds[0]: unknown key "scaleways"`:                                 edited("- scaleway", "- scaleways"),
		`:3: clouds[0]: an entry needs exactly one of`:                           edited("prefix: scw-", "rancher:"),
		`:5: clouds[0].scaleway.region: region "paris" is not a region`:          edited("fr-par", "paris"),
		`:6: clouds[0].scaleway.secretKey: the variable that env names is not`:   edited("THE_KEY", "UNSET_KEY"),
		`:8: clouds[0].prefix: it must be text`:                                  edited("scw-", "[a]"),
		`:9: clouds[0]: the key "prefix" is given twice`:                         edited("  prefix: scw-\n", "  prefix: a\n  prefix: b\n"),
		`:9: clouds[0].rateLimit: `:                                              edited("perSecond: 50", "perSecond: -1"),
		":11: " + group + ": set both minSize":                                   edited("      minSize: 0\n", ""),
		":12: " + group + ".minSize: bounds need":                                edited("minSize: 0", "minSize: 8"),
		":12: " + group + ".minSize: it must be a whole number, with no leading": edited("minSize: 0", "minSize: 010"),
		":13: " + group + `: unknown key "maxsize"`:                              edited("maxSize", "maxsize"),
		":13: " + group + ".maxSize: it must be a whole number":                  edited("maxSize: 7", "maxSize: 7.5"),
		":14: " + group + ".price: it needs a perHour":                           edited(", currency: usd", ""),
		":14: " + group + ".price: it must be keys with values":                  edited("{perHour: 0.25, currency: usd}", "0.25"),
		":22: " + group + ".template.capacity.memory: that is 16 bytes: add a":   edited("16Gi", "16"),
		":22: " + group + ".template.capacity.memory: a Kubernetes quantity has": edited("16Gi", "16GB"),
		":22: " + group + ".template.capacity.cpu: it must be a Kubernetes":      edited("cpu: 4", `cpu: "1e-999999999"`),
		":22: " + group + ".template.capacity.pods: it must be a Kubernetes":     edited("pods: 50", "pods: 1e30"),
		":22: " + group + ".template.capacity.gpu: unknown resource":             edited("nvidia.com/gpu", "gpu"),
		":24: " + group + ".template.labels.tier: it is not UTF-8":               edited("batch", "caf\xe9"),
		":25: " + group + `.template.taints: taint "gpu": the effect must be`:    edited("NoSchedule", "noschedule"),
		":25: " + group + ".template.taints[1]: an item of the list is empty":    edited("}]", "}, null]"),
		":27: a second YAML document begins here":                                everyKey + "---\n" + everyKey,
		":28: a second YAML document begins here":                                everyKey + "...\n---\n" + everyKey,
		":4: YAML is indented with spaces":                                       edited("    clusterID", "\tclusterID"),
		":1: this line has a no-break space":                                     edited("version: 1", "version:\u00a01"),
		":27: ":                                                                  everyKey + "...\n" + everyKey,
		": it lists no clouds":                                                   "",
	} {
		path := saved(t, content)
		_, err := open(t, Source{File: path})
		require.ErrorIs(t, err, nodegroup.ErrInvalid, says)
		assert.ErrorContains(t, err, path+says)
	}
}

func TestTextStaysAsItWasWritten(t *testing.T) {
	cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "workers"})
	t.Setenv("THE_KEY", cloud.Secret())
	file := edited("{tier: batch}", `{on: off, gpu: true, gen: 2, cuda: 12.10, rack: 0123, null: "7", 010: 1e3, day: 2030-01-02}`)
	client, err := open(t, Source{File: saved(t, file)}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	template, err := client.Template(t.Context(), "scw-workers")
	require.NoError(t, err)
	assert.Subset(t, template.Labels, map[string]string{
		"on": "off", "gpu": "true", "gen": "2", "cuda": "12.10", "rack": "0123", "null": "7", "010": "1e3", "day": "2030-01-02",
	})
}

func TestAnErrorNeverQuotesASecret(t *testing.T) {
	t.Setenv("THE_KEY", "key")
	const secret = "SEKRITSEKRITSEKRIT99"
	for _, form := range []string{
		"{secretKey:KEY}", "{{KEY}}", "{{ KEY }}", "{KEY}", "{env: KEY}", "{env:KEY}", "{file: KEY}", "{KEY: 1}", "{KEY: 1, KEY: 2}", "[KEY]",
		"*KEY", "!KEY", "!!int KEY", "!!binary KEY!", "@KEY", `"KEY`, `"\KEY"`, "KEY: KEY", "KEY", "|KEY", "%KEY", "&KEY [*KEY]",
	} {
		for _, place := range []string{"{env: THE_KEY}", "fr-par", "7\n", "16Gi", "http://127.0.0.1:1", everyKey} {
			content := edited(place, strings.ReplaceAll(form, "KEY", secret)+"\n")
			client, err := open(t, Source{File: saved(t, content)})
			if err == nil && strings.HasPrefix(form, "{file") {
				_, err = client.Groups(t.Context())
			}
			if err != nil {
				assert.NotContains(t, err.Error(), secret[:6], "%s in place of %.20s", form, place)
			}
		}
	}
}

func TestHostileFilesAreRefused(t *testing.T) {
	nested := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		nested += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	long := "clouds:\n- exoscale:\n    pools: [&a " + strings.Repeat("x", 200_000) + strings.Repeat(", *a", 90_000) + "]\n"
	for name, c := range map[string]struct{ content, says string }{
		"nested aliases":        {nested, "limit of 16 MiB"},
		"aliases to one string": {long, "limit of 16 MiB"},
		"deep":                  {strings.Repeat("[", 500_000), "depth"},
		"large":                 {everyKey + strings.Repeat("# padding\n", 1<<17), "limit of 1 MiB"},
		"many keys":             {"clouds:\n- groups:\n" + strings.Repeat("    g: {}\n", 60_000), "is given twice"},
		"many clouds":           {"clouds:\n" + strings.Repeat("- scaleway: {}\n", 10_000), "more than 100 clouds"},
		"an alias in itself":    {"clouds: &a [*a]", "clouds"},
	} {
		_, err := Parse([]byte(c.content))
		require.ErrorIs(t, err, nodegroup.ErrInvalid, name)
		assert.ErrorContains(t, err, c.says, name)
		assert.Less(t, len(err.Error()), 4096, name)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, err := Parse(content); err != nil {
			require.ErrorIs(t, err, nodegroup.ErrInvalid)
		}
	})
}

func TestAutoscalingOptions(t *testing.T) {
	with := func(options string) string {
		return "clouds:\n- scaleway: {}\n  groups:\n    workers:\n      autoscaling: {" + options + "}\n"
	}
	for options, says := range map[string]string{
		"scaleDownUnneededTime: 600":        "autoscaling.scaleDownUnneededTime: it must be a time",
		"scaleDownUnneededTime: 10 minutes": "autoscaling.scaleDownUnneededTime: it must be a time",
		"scaleDownUnreadyTime: -1m":         "autoscaling: a time cannot be negative",
		"scaleDownUtilizationThreshold: 50": "autoscaling: a utilization threshold is from 0 to 1",
		"maxNodeProvisionTime: 0s":          "autoscaling: maxNodeProvisionTime is at least 1m",
	} {
		_, err := Parse([]byte(with(options)))
		assert.ErrorContains(t, err, says)
	}
	_, err := Parse([]byte(with("scaleDownUnneededTime: 1h30m, scaleDownGPUUtilizationThreshold: 0, ignoreDaemonSetsUtilization: true")))
	assert.NoError(t, err)
}
