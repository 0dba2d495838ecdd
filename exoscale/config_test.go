package exoscale

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// setEnv sets these variables, without their EXOSCALE_, and clears the others.
func setEnv(t *testing.T, env map[string]string) {
	for _, name := range []string{"ZONE", "API_KEY", "API_SECRET", "SKS_CLUSTER_ID", "API_ENDPOINT", "API_ENVIRONMENT", "API_CREDENTIALS_FILE"} {
		t.Setenv("EXOSCALE_"+name, env[name])
	}
}

func TestMissingValuesAreReportedTogether(t *testing.T) {
	_, err := New(Config{})
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	for _, name := range []string{"EXOSCALE_ZONE", "EXOSCALE_API_KEY", "EXOSCALE_API_SECRET", "EXOSCALE_SKS_CLUSTER_ID", "--nodes"} {
		assert.ErrorContains(t, err, name)
	}
}

func TestTheEnvironment(t *testing.T) {
	for _, c := range []struct{ variable, value, endpoint, fault string }{
		{"ZONE", " CH-GVA-2\n", "https://api-ch-gva-2.exoscale.com/v2", ""},
		{"API_ENVIRONMENT", "ppapi", "https://ppapi-de-fra-1.exoscale.com/v2", ""},
		{"API_ENDPOINT", "https://exoscale.test/v2/", "https://exoscale.test/v2", ""},
		{"API_ENDPOINT", "http://127.0.0.1:8080", "http://127.0.0.1:8080/v2", ""},
		{"API_ENDPOINT", "http://exoscale.test", "", "must use https"},
		{"ZONE", "de-fra-1.test/", "", "not a zone"},
		{"API_ENVIRONMENT", "api.test/", "", "not a word"},
		{"SKS_CLUSTER_ID", "production", "", "not a UUID"},
	} {
		env := map[string]string{"ZONE": "de-fra-1", "API_KEY": "EXOkey", "API_SECRET": "hush-hush", "SKS_CLUSTER_ID": exoscalesim.ClusterID}
		env[c.variable] = c.value
		setEnv(t, env)
		config, err := ConfigFromEnv().checked()
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v %v", config, config, config, err), "hush")
		if c.fault != "" {
			require.ErrorContains(t, err, c.fault)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, c.endpoint, config.APIEndpoint)
	}
}

func TestACredentialsFileRotates(t *testing.T) {
	cloud, path := exoscalesim.SKS.Open(workers(1)...), filepath.Join(t.TempDir(), "credentials")
	save := func() {
		content := fmt.Sprintf("\ufeff{\r\n \"api_key\": %q,\r\n \"api_secret\": \"%s\\n\"\r\n}\r\n", exoscalesim.APIKey, cloud.Secret())
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	save()
	// Half a pair in the environment must not be mixed with the file's.
	setEnv(t, map[string]string{"ZONE": "de-fra-1", "API_KEY": "EXOold", "SKS_CLUSTER_ID": exoscalesim.ClusterID, "API_ENDPOINT": sim.URL, "API_CREDENTIALS_FILE": path})
	client, err := New(ConfigFromEnv(), nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	require.NoError(t, client.Refresh(t.Context()))
	cloud.Rotate()
	save()
	require.NoError(t, client.Refresh(t.Context()))
}

func TestABadCredentialsFileIsNamed(t *testing.T) {
	setEnv(t, nil)
	path := filepath.Join(t.TempDir(), "credentials")
	for _, content := range []string{"", "api_secret: hush-hush", `{"api_secret":"hush-hush"}`, `["hush-hush"]`} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := LoadConfig(path)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		require.ErrorContains(t, err, path)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestKeysInTheSecretFolderNeedNoCredentialsFile(t *testing.T) {
	setEnv(t, nil)
	dir := t.TempDir()
	t.Setenv("NODEGROUPKIT_SECRET_DIR", dir)
	for _, name := range []string{"EXOSCALE_API_KEY", "EXOSCALE_API_SECRET"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("from "+name+"\n"), 0o600))
	}
	config, err := LoadConfig(filepath.Join(dir, "absent"))
	require.NoError(t, err)
	secret, err := config.APISecret.Reveal(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "from EXOSCALE_API_SECRET", secret)
}
