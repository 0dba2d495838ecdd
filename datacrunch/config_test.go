package datacrunch

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestMissingValuesAreReportedTogether(t *testing.T) {
	_, err := New(Config{Groups: []Group{{Name: gpu}}})
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	for _, word := range []string{"clusterName (or DATACRUNCH_CLUSTER_NAME)", "VERDA_CLIENT_ID", "VERDA_CLIENT_SECRET", "instanceType", "image", "sshKeyIDs", "locations"} {
		assert.ErrorContains(t, err, word)
	}
}

func TestBadGroups(t *testing.T) {
	secret := nodegroup.SecretValue("x")
	for message, group := range map[string]Group{
		`name "a/b"`:           {Name: "a/b"},
		"two groups are named": {Name: gpu},
		"adopt the same":       {HostnamePrefix: "GPU"},
		"hostnamePrefix":       {HostnamePrefix: "$(x)"},
		"minSize 2":            {MinSize: 2, MaxSize: 1},
		"not a code":           {Locations: []string{"FIN-01,FIN-02"}},
		"given twice":          {Locations: []string{"FIN-01", "fin-01"}},
		"purchase":             {Purchase: "cheap"},
		"pricing":              {Pricing: "free"},
		"providerID":           {ProviderID: "aws"},
		"gpus":                 {GPUs: new(-1)},
		"diskGB":               {DiskGB: 50 << 30},
		"sizeGB":               {Volumes: []Volume{{}}},
		`label "a"`:            {Labels: map[string]string{"a": "b,c=d"}},
		"the effect":           {Taints: []nodegroup.Taint{{Key: "a"}}},
		"not both":             {Script: Script{File: "a", Inline: "b"}},
		"no such file":         {Script: Script{File: "absent.sh"}},
		"it is empty":          {Script: Script{File: saved(t, "\n")}},
		"sh or bash":           {Script: Script{Inline: "#cloud-config\nruncmd: []"}},
		":2: it is not UTF-8":  {Script: Script{File: saved(t, "#!/bin/sh\n# caf\xe9\necho join\n")}},
		"the cloud takes":      {Script: Script{Inline: strings.Repeat("x", maxScriptSize)}},
		"needs $ACCESS_TOKEN":  {Script: Script{Inline: `curl -H "Authorization: Bearer ${ACCESS_TOKEN}"`}},
		`key "Nope"`:           {Script: Script{Inline: "{{.Nope}}", Template: true}},
		`"A;B" is not`:         {Script: Script{Env: map[string]nodegroup.Secret{"A;B": secret}}},
		`"PROVIDER_ID" is not`: {Script: Script{Env: map[string]nodegroup.Secret{"PROVIDER_ID": secret}}},
	} {
		config := configOf(datacrunchsim.Face.Open(sim.GroupSpec{Name: gpu}), secret)
		if group.Name == "" {
			group.Name = "second"
		}
		config.Adopt, config.Groups = true, append(config.Groups, group)
		_, err := New(config)
		require.ErrorIs(t, err, nodegroup.ErrInvalid, message)
		assert.ErrorContains(t, err, message)
	}
}

func TestStraySpacesChangeNothing(t *testing.T) {
	padded := func(pad string) *group {
		p := func(text string) string { return pad + text + pad }
		return newGroup("c", Group{
			Name: p(gpu), InstanceType: p("T"), Locations: []string{p("FIN-01")}, Purchase: Purchase(p("spot")), Pricing: Pricing(p("fixed")),
			Image: p("i"), SSHKeyIDs: []string{p("k")}, ProviderID: Form(p("verda")), Labels: map[string]string{p("a"): p("b")},
			Taints: []nodegroup.Taint{{Key: p("a"), Value: p("b"), Effect: p("NoSchedule")}},
		})
	}
	assert.Equal(t, padded(""), padded(" \n"))
}

func setEnv(t *testing.T, pairs ...string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "VERDA_") || strings.HasPrefix(name, "DATACRUNCH_") {
			t.Setenv(name, "")
		}
	}
	pairs = append([]string{"DATACRUNCH_CLIENT_ID", "id", "DATACRUNCH_CLIENT_SECRET", "secret", "DATACRUNCH_CLUSTER_NAME", "c"}, pairs...)
	for n := 0; n < len(pairs); n += 2 {
		t.Setenv(pairs[n], pairs[n+1])
	}
}

func loaded(t *testing.T, path, rest string) *group {
	t.Helper()
	config, err := LoadConfig(path, NodesFlag{1, 3, rest})
	require.NoError(t, err)
	_, groups, err := config.checked()
	require.NoError(t, err)
	return groups[config.Groups[0].Name]
}

// outputOf is what a new node's script prints, with its hostname as HOST.
func outputOf(t *testing.T, g *group) string {
	t.Helper()
	script, err := g.startupScript(t.Context())
	require.NoError(t, err)
	hostname := g.newHostname(g.Locations[0])
	output, err := runScript(t, "bash", script, hostname)
	require.NoError(t, err, output)
	return strings.ReplaceAll(strings.TrimSpace(output), hostname, "HOST")
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

const pools = `{"node_configs": {"gpu": {"image_type": "i", "ssh_key_ids": ["k"], "instance_option": "prefer_on_demand", "pricing_option": "dynamic"}}}`

func vendor(script, more string) string {
	return `{"image": {"gpu": "g", "cpu": "c"}, "sshKeyIDs": ["k"], "availableLocations": ["FIN-02", "FIN-03"], "startupScript": "` + encoded(script) + `"` + more + `}`
}

func TestThePullRequestsConfiguration(t *testing.T) {
	const script = `echo "datacrunch://$INSTANCE_ID {{.Name}}"`
	for _, variables := range [][]string{
		{"DATACRUNCH_CLUSTER_CONFIG", encoded(pools)[:76] + "\n" + encoded(pools)[76:], "DATACRUNCH_STARTUP_SCRIPT", script},
		{"DATACRUNCH_CLUSTER_CONFIG_FILE", saved(t, "\ufeff"+pools), "DATACRUNCH_STARTUP_SCRIPT_FILE", saved(t, script)},
		{"DATACRUNCH_CLUSTER_CONFIG_JSON", strings.Replace(pools, `"image_type"`, `"startup_script_base64": "`+encoded(script)+`", "image_type"`, 1), "DATACRUNCH_STARTUP_SCRIPT", "false"},
	} {
		setEnv(t, variables...)
		g := loaded(t, "", "1A100.22V:FIN-01:gpu")
		assert.Equal(t, []nodegroup.Offer{{InstanceType: "1A100.22V", Zone: "fin-01"}, {InstanceType: "1A100.22V", Zone: "fin-01", Spot: true}}, g.offers())
		assert.Equal(t, DynamicPrice, g.Pricing)
		assert.Equal(t, FormDataCrunch, g.ProviderID)
		assert.Equal(t, "FIN-01", g.Labels[regionLabel])
		assert.Equal(t, "datacrunch://HOST {{.Name}}", outputOf(t, g))
	}
}

func TestTheVendorsConfiguration(t *testing.T) {
	setEnv(t, "MASTER_IP", "192.0.2.1", "MASTER_PORT", "6443", "JOIN_TOKEN", "abc.def\n", "JOIN_HASH_FULL", "sha256:00")
	path := saved(t, vendor(`echo {{.MasterIP}}:{{.MasterPort}} {{.JoinToken}} {{.JoinHashFull}} "{{.NodeLabels}}" '{{.NodeTaints}}'`, `,
		"osVolumeSize": 80, "labels": ["a=1", "b=1"], "taints": [{"key": "t", "effect": "NoExecute"}, {"key": "u", "effect": "NoExecute"}],
		"groups": {"big": {"labels": ["b=2"], "taints": [{"key": "u", "value": "v", "effect": "NoSchedule"}], "osVolumeSize": 20,
			"billingConfig": {"contract": "SPOT"}, "availableLocations": [], "additionalVolumes": [{"name": "d", "size": 500, "type": "HDD"}]}}`))
	g := loaded(t, path, "1h100.20v:big:node")
	assert.Equal(t, []nodegroup.Offer{{InstanceType: "1H100.20V", Zone: "fin-02", Spot: true}, {InstanceType: "1H100.20V", Zone: "fin-03", Spot: true}}, g.offers())
	assert.Equal(t, []string{"g", "node", "verdacloud"}, []string{g.Image, g.HostnamePrefix, string(g.ProviderID)})
	assert.Equal(t, 80, g.DiskGB)
	assert.Equal(t, []Volume{{500, "HDD"}}, g.Volumes)
	assert.Equal(t, "192.0.2.1:6443 abc.def sha256:00 a=1,b=2,"+typeLabel+"=1H100.20V,nvidia.com/gpu.present=true,verda.com/accelerator=1H100.20V,verda.com/node-group=big t:NoExecute,u=v:NoSchedule", outputOf(t, g))

	g = loaded(t, path, "CPU.4V.16G:small")
	assert.Equal(t, []string{"c", "onDemand", "fixed"}, []string{g.Image, string(g.Purchase), string(g.Pricing)})
}

func TestTheVendorsEarlierScriptsGetTheirAssignmentsFilledIn(t *testing.T) {
	path := saved(t, vendor("MASTER_IP=\"\"\nexport JOIN_TOKEN=x\nPROVIDER_ID=\nOWN=1\necho $MASTER_IP $JOIN_TOKEN $PROVIDER_ID $OWN '{{x}}'",
		`, "startupScriptEnv": {"MASTER_IP": "192.0.2.1", "JOIN_TOKEN": ""}`))
	for want, variables := range map[string][]string{
		"datacrunch://FIN-02/HOST": nil,
		"verdacloud://FIN-02/HOST": {"VERDA_CLIENT_ID", "id"},
		"verda://HOST":             {"DATACRUNCH_PROVIDER_ID_FORM", "verda"},
	} {
		setEnv(t, append(variables, "JOIN_TOKEN", "abc")...)
		assert.Equal(t, "192.0.2.1 abc "+want+" 1 {{x}}", outputOf(t, loaded(t, path, "1H100.20V:big")))
	}
}

func TestBadProviderConfigurations(t *testing.T) {
	for message, c := range map[string]struct{ content, rest, adopt string }{
		"TYPE:LOCATION:NAME": {content: pools, rest: "T:gpu"},
		`has no "cpu"`:       {content: pools, rest: "T:FIN-01:cpu"},
		"instance_option":    {content: strings.Replace(pools, "prefer_on_demand", "", 1), rest: "T:FIN-01:gpu"},
		"not true or false":  {content: pools, rest: "T:FIN-01:gpu", adopt: "please"},
		"TYPE:NAME":          {content: vendor("", ""), rest: "gpu"},
		"LONG_TERM":          {content: vendor("", `, "billingConfig": {"contract": "LONG_TERM"}`), rest: "T:gpu"},
		"KEY=VALUE":          {content: vendor("", `, "labels": ["a"]`), rest: "T:gpu"},
		"base64":             {content: vendor("", `, "startupScript": "#!/bin/sh"`), rest: "T:gpu"},
		"neither":            {content: "{}"},
		"end of JSON":        {content: "{"},
		"--cloud-config":     {},
	} {
		setEnv(t, "VERDA_CLUSTER_CONFIG", encoded(c.content), adoptVariable, c.adopt)
		_, err := LoadConfig("", NodesFlag{0, 1, c.rest})
		require.ErrorIs(t, err, nodegroup.ErrInvalid, message)
		assert.ErrorContains(t, err, message)
	}
}

func FuzzProviderConfiguration(f *testing.F) {
	f.Add(pools, "T:FIN-01:gpu")
	f.Add(vendor("echo {{.NodeLabels}}", `, "labels": ["a=b"]`), "T:gpu:prefix")
	f.Add(vendor("A=", `, "startupScriptEnv": {"A": "b"}`), "CPU.4:7")
	f.Fuzz(func(t *testing.T, content, rest string) {
		secret := nodegroup.SecretValue("x")
		config := Config{ClusterName: "c", ClientID: secret, ClientSecret: secret}
		if config.load("file", []byte(content), []NodesFlag{{0, 1, rest}}) != nil {
			return
		}
		if _, groups, err := config.checked(); err == nil {
			for _, g := range groups {
				assert.Regexp(t, `^[a-z0-9][a-z0-9-]{0,58}[a-z0-9]$`, g.newHostname(g.Locations[0]))
			}
		}
	})
}
