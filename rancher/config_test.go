package rancher

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func clearEnv(t *testing.T) {
	for _, name := range []string{"URL", "TOKEN", "TOKEN_FILE", "CLUSTER_NAME", "CLUSTER_NAMESPACE", "CA_FILE"} {
		t.Setenv("RANCHER_"+name, "")
	}
}

func TestEnvironmentOverridesCloudConfig(t *testing.T) {
	clearEnv(t)
	path := writeFile(t, "\ufeffurl: https://rancher.example.com\r\ntoken: token-abcde:hunter2\r\nclusterName: 0123\r\n"+
		"clusterNamespace: fleet-prod\r\nclusterAPIVersion: v1beta1\r\nallowPools: [masters]\r\n")
	load := func() (Config, string) {
		config, err := LoadConfig(path)
		require.NoError(t, err)
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", config, config, config), "hunter")
		token, err := config.Token.Reveal(t.Context())
		require.NoError(t, err)
		config.Token = nodegroup.Secret{}
		return config, token
	}
	want := Config{URL: "https://rancher.example.com", ClusterName: "0123", ClusterNamespace: "fleet-prod", ClusterAPIVersion: "v1beta1", AllowPools: []string{"masters"}}
	config, token := load()
	assert.Equal(t, []any{want, "token-abcde:hunter2"}, []any{config, token})

	t.Setenv("RANCHER_URL", "https://other.example.com")
	t.Setenv("RANCHER_CLUSTER_NAME", "prod")
	t.Setenv("RANCHER_TOKEN", "token-fghij:hunter3\n")
	want.URL, want.ClusterName = "https://other.example.com", "prod"
	config, token = load()
	assert.Equal(t, []any{want, "token-fghij:hunter3"}, []any{config, token})
}

func TestTokenInAFileRotates(t *testing.T) {
	for _, ownFile := range []bool{false, true} {
		clearEnv(t)
		cloud := ranchersim.Face.Open(sim.GroupSpec{Name: work})
		cloudConfig := writeFile(t, ranchersim.CloudConfig(cloud, sim.URL))
		path, content := cloudConfig, func() string { return ranchersim.CloudConfig(cloud, sim.URL) }
		if ownFile {
			path, content = writeFile(t, cloud.Secret()), func() string { return cloud.Secret() + "\n" }
			t.Setenv("RANCHER_TOKEN_FILE", path)
		}
		config, err := LoadConfig(cloudConfig)
		require.NoError(t, err)
		client, err := New(config, nodegroup.WithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err)
		require.NoError(t, client.Refresh(t.Context()))
		cloud.Rotate()
		require.ErrorIs(t, client.Refresh(t.Context()), nodegroup.ErrDenied)
		require.NoError(t, os.WriteFile(path, []byte(content()), 0o600))
		require.NoError(t, client.Refresh(t.Context()))
	}
}

func TestBadConfig(t *testing.T) {
	_, err := New(Config{})
	assert.Regexp(t, "RANCHER_URL.*RANCHER_TOKEN.*RANCHER_CLUSTER_NAME", err)

	for message, spoil := range map[string]func(*Config){
		"https":              func(c *Config) { c.URL = "http://rancher.example.com" },
		"/v3":                func(c *Config) { c.URL += "/v3/" },
		"clusterName":        func(c *Config) { c.ClusterName = "a,b=c" },
		"clusterNamespace":   func(c *Config) { c.ClusterNamespace = "../x" },
		"clusterAPIVersion":  func(c *Config) { c.ClusterAPIVersion = "cluster.x-k8s.io/v1beta1" },
		"no PEM certificate": func(c *Config) { c.CAFile = writeFile(t, "not one") },
		"caFile":             func(c *Config) { c.CAFile = t.TempDir() + "/absent" },
	} {
		config := Config{URL: "https://rancher.example.com", Token: nodegroup.SecretValue("t"), ClusterName: "demo"}
		spoil(&config)
		_, err := New(config)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		require.ErrorContains(t, err, message)
	}

	// Were it ignored, the cluster of that name in the default namespace would be scaled.
	_, err = LoadConfig(writeFile(t, "clusterName: demo\nclusterNamspace: fleet-prod\n"))
	require.ErrorContains(t, err, `file:2: unknown key "clusterNamspace"`)

	for _, content := range []string{"token-abcde:hunter2", "token: [hunter2]", "token: \"hunter2\nurl: x"} {
		_, err = LoadConfig(writeFile(t, content))
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
