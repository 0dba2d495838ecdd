package scaleway

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// isolate empties the environment, and returns the path of the SDK's config file.
func isolate(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"CLUSTER_ID", "SCW_REGION", "SCW_DEFAULT_REGION", "SCW_SECRET_KEY", "SCW_API_URL", "SCW_PROFILE", "SCW_ALLOW_POOLS"} {
		t.Setenv(name, "")
		require.NoError(t, os.Unsetenv(name))
	}
	path := filepath.Join(t.TempDir(), "config.yaml")
	t.Setenv("SCW_CONFIG_PATH", path)
	return path
}

func write(t *testing.T, path, format string, args ...any) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
}

func connect(t *testing.T, cloud *sim.Cloud, cloudConfig string) *nodegroup.Client {
	t.Helper()
	config, err := LoadConfig(cloudConfig)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", config, config, config), cloud.Secret())
	require.Equal(t, sim.URL, config.APIURL)
	client, err := New(config, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	require.NoError(t, client.Refresh(t.Context()))
	return client
}

func TestEnvironmentWithATrailingNewline(t *testing.T) {
	isolate(t)
	cloud := scalewaysim.Face.Open()
	t.Setenv("CLUSTER_ID", scalewaysim.ClusterID+"\n")
	t.Setenv("SCW_DEFAULT_REGION", " fr-par")
	t.Setenv("SCW_SECRET_KEY", cloud.Secret()+"\r\n")
	t.Setenv("SCW_API_URL", sim.URL)
	connect(t, cloud, "")
}

func TestCloudConfigRotatesAndYieldsToTheEnvironment(t *testing.T) {
	path := isolate(t) + ".json"
	cloud := scalewaysim.Face.Open()
	const file = "\ufeff{\r\n\"cluster_id\": %q, \"secret_key\": %q, \"region\": \"fr-par\", \"api_url\": %q}\r\n"
	write(t, path, file, "overridden", cloud.Secret(), sim.URL)
	t.Setenv("CLUSTER_ID", scalewaysim.ClusterID)
	t.Setenv("SCW_DEFAULT_REGION", "nl-ams")
	client := connect(t, cloud, path)

	cloud.Rotate()
	require.ErrorIs(t, client.Refresh(t.Context()), nodegroup.ErrDenied)
	write(t, path, file, "overridden", cloud.Secret(), sim.URL)
	require.NoError(t, client.Refresh(t.Context()))
}

func TestProfile(t *testing.T) {
	path := isolate(t)
	cloud := scalewaysim.Face.Open()
	write(t, path, "default_region: fr-par\nsecret_key: other\nprofiles:\n  prod:\n    secret_key: %s\n    api_url: %s\n", cloud.Secret(), sim.URL)
	t.Setenv("SCW_PROFILE", "prod")
	t.Setenv("CLUSTER_ID", scalewaysim.ClusterID)
	connect(t, cloud, "")

	write(t, path, "profiles: %s\n", cloud.Secret())
	_, err := LoadConfig("")
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	assert.NotContains(t, err.Error(), cloud.Secret()[:6])
}

func TestBadConfig(t *testing.T) {
	isolate(t)
	config, err := LoadConfig("")
	require.NoError(t, err)
	_, err = New(config)
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	for _, missing := range []string{"clusterID (or CLUSTER_ID)", "region (or SCW_REGION)", "secretKey (or SCW_SECRET_KEY)"} {
		assert.ErrorContains(t, err, missing)
	}

	_, err = New(Config{ClusterID: "fr-par/" + scalewaysim.ClusterID, Region: "fr-par-1", SecretKey: nodegroup.SecretValue("k"), APIURL: "http://example.com"})
	for _, fault := range []string{"is not a UUID", "is not a region", "must use https"} {
		assert.ErrorContains(t, err, fault)
	}
}

func TestAPoolThatScalewayAutoscalesIsWithheldUnlessAllowed(t *testing.T) {
	isolate(t)
	cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "by-id", Max: 5}, sim.GroupSpec{Name: "by-name", Max: 5}, sim.GroupSpec{Name: "theirs", Max: 5})
	t.Setenv("SCW_ALLOW_POOLS", "by-name, "+cloud.Truth("by-id").ID+",their\n")
	config := ConfigFromEnv()
	config.ClusterID, config.Region, config.SecretKey, config.APIURL = scalewaysim.ClusterID, "fr-par", nodegroup.SecretValue(cloud.Secret()), sim.URL
	client, err := New(config, nodegroup.WithHTTPClient(cloud.HTTPClient()), nodegroup.WithBounds("theirs", 0, 9))
	require.NoError(t, err)
	groups, err := client.Groups(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []bool{true, true, false}, []bool{groups[0].Autoscaled, groups[1].Autoscaled, groups[2].Autoscaled})
	assert.Empty(t, groups[0].Withheld+groups[1].Withheld)
	assert.Contains(t, groups[2].Withheld, "allowPools")

	_, err = client.Resize(t.Context(), "theirs", nodegroup.By(1))
	require.NoError(t, err)
	assert.Equal(t, 1, cloud.Truth("theirs").Target)
}
