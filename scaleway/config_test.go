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
	for _, name := range []string{"CLUSTER_ID", "SCW_REGION", "SCW_DEFAULT_REGION", "SCW_SECRET_KEY", "SCW_API_URL", "SCW_PROFILE"} {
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
