package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func datacrunchFile(t *testing.T, entry string) string {
	t.Helper()
	return saved(t, "clouds:\n- "+strings.ReplaceAll(entry, "\n", "\n  "))
}

func TestDataCrunchEntry(t *testing.T) {
	cloud := datacrunchsim.Face.Open(sim.GroupSpec{Name: "a", Size: 2, Min: 1, Max: 5}, sim.GroupSpec{Name: "b", Max: 3})
	entry := datacrunchsim.Face.Config(cloud, sim.URL)
	path := datacrunchFile(t, strings.Replace(entry, `inline: "echo joining as $PROVIDER_ID"`, "file: join.sh", 1))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "join.sh"), []byte("echo from beside the file"), 0o600))
	client, err := open(t, Source{File: path, Nodes: []string{"0:9:b"}}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)

	groups, err := client.Groups(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 5, 9}, []int{groups[0].MinSize, groups[0].TargetSize, groups[0].MaxSize, groups[1].MaxSize})
	assert.True(t, groups[0].Autoscaled)
	_, err = client.Resize(t.Context(), "b", nodegroup.By(1))
	require.NoError(t, err)
	assert.Contains(t, datacrunchsim.AccountOf(cloud).Scripts()[0].Text, "from beside the file")

	for message, bad := range map[string]string{
		`the group "c"`: entry + "groups: {c: {minSize: 0, maxSize: 1}}",
		"imagee":        strings.Replace(entry, "image:", "imagee:", 1),
	} {
		_, err = Load(Source{File: datacrunchFile(t, bad)})
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		require.ErrorContains(t, err, message)
	}
}

func TestDataCrunchProvidersFilesAndFlags(t *testing.T) {
	var flags struct{ Maaft, Verda []string }
	require.NoError(t, json.Unmarshal(reference.Read(t, "datacrunch", "config/nodes-flags.json"), &flags))
	var configMap struct{ Data map[string]string }
	require.NoError(t, yaml.Unmarshal(reference.Read(t, "datacrunch", "config/maaft-configmap.yaml"), &configMap))
	file := func(name string) string { return reference.Path(t, "datacrunch", "config/"+name+".json") }

	for _, c := range []struct {
		path, group  string
		nodes        []string
		gpus, diskGB int64
		order        string
	}{
		{file("maaft-readme-1"), "gpu-nodes", flags.Maaft[:1], 7, 100, `"is_spot":true`},
		{file("maaft-readme-2"), "on-demand-node-pool", flags.Maaft[1:2], 1, 200, `"pricing":"FIXED_PRICE"`},
		{file("maaft-readme-3"), "spot-gpu", flags.Maaft[2:3], 1, 200, `"is_spot":true`},
		{file("maaft-readme-4"), "spot-gpu", flags.Maaft[2:3], 1, 200, `"is_spot":true`},
		{file("maaft-example"), "autoscaler-nodes", flags.Maaft[3:], 7, 100, `"location_code":"FIN-01"`},
		{saved(t, configMap.Data["cluster_config"]), "autoscaler-nodes", flags.Maaft[3:], 7, 100, `"is_spot":true`},
		{file("verda-config"), "as-test-1a10022v", flags.Verda, 1, 100, `"hostname":"custom-node-fin-02-`},
		{file("verda-config"), "asg-name-here", []string{"0:1:1A100.22V:asg-name-here"}, 1, 200, `"contract":"SPOT"`},
		{file("datacrunch-io-config"), "cpu-workers", flags.Verda[:3], 0, 50, `"value":"datacrunch-location"`},
	} {
		cloud := datacrunchsim.Face.Open()
		// The cloud had these when the files were written.
		datacrunchsim.AccountOf(cloud).AddImages("ubuntu-24.04-cuda-12.8-open-docker", "24.04.kubernetes1.31.1.cuda12.9.qcow2")
		for name, value := range map[string]string{
			"DATACRUNCH_CLIENT_ID": datacrunchsim.ClientID, "DATACRUNCH_CLIENT_SECRET": cloud.Secret(), "DATACRUNCH_CLUSTER_NAME": "c",
			"VERDA_BASE_URL": sim.URL + datacrunchsim.BasePath, "VERDA_CLIENT_ID": "", "VERDA_CLIENT_SECRET": "",
		} {
			t.Setenv(name, value)
		}
		client, err := open(t, Source{Cloud: "datacrunch", CloudConfig: c.path, Nodes: c.nodes}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err, c.path)
		groups, err := client.Groups(t.Context())
		require.NoError(t, err)
		assert.Len(t, groups, len(c.nodes))
		template, err := client.Template(t.Context(), c.group)
		require.NoError(t, err)
		assert.Equal(t, []int64{c.gpus, c.diskGB << 30}, []int64{template.Capacity.GPUs, template.Capacity.Disk}, c.path)
		_, err = client.Resize(t.Context(), c.group, nodegroup.By(1))
		require.NoError(t, err, c.path)
		writes := cloud.Requests(sim.Writes)
		assert.Contains(t, writes[len(writes)-1].Body, c.order)
	}
}
