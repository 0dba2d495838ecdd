package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestRancherFromEitherFile(t *testing.T) {
	for _, name := range []string{"RANCHER_URL", "RANCHER_TOKEN", "RANCHER_TOKEN_FILE", "RANCHER_CLUSTER_NAME", "RANCHER_CLUSTER_NAMESPACE", "RANCHER_CA_FILE"} {
		t.Setenv(name, "")
	}
	cloud := ranchersim.Face.Open(sim.GroupSpec{Name: "workers", Min: 0, Max: 4})
	own, providers := filepath.Join(t.TempDir(), "own.yaml"), filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(own, []byte("clouds:\n- "+strings.ReplaceAll(ranchersim.Face.Config(cloud, sim.URL), "\n", "\n  ")), 0o600))
	require.NoError(t, os.WriteFile(providers, []byte(ranchersim.CloudConfig(cloud, sim.URL)), 0o600))

	for maxSize, source := range map[int]Source{
		4: {File: own},
		7: {Cloud: "rancher", CloudConfig: providers, Nodes: []string{"0:7:workers"}},
	} {
		client, err := open(t, source, nodegroup.WithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err)
		group, err := client.Group(t.Context(), "workers")
		require.NoError(t, err)
		assert.Equal(t, []any{"workers", maxSize, true}, []any{group.ID, group.MaxSize, group.Autoscaled})
		template, err := client.Template(t.Context(), "workers")
		require.NoError(t, err)
		assert.EqualValues(t, 4000, template.Capacity.MilliCPU)
	}
}
