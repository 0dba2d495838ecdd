package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var huaweiGroups = []sim.GroupSpec{{Name: "workers", Size: 2, Min: 1, Max: 9}, {Name: "theirs", Size: 1, Max: 5, Foreign: true}}

// huaweiBounds returns the bounds of the one group that the source covers.
func huaweiBounds(t *testing.T, cloud *sim.Cloud, source Source) []int {
	t.Helper()
	client, err := open(t, source, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	groups, err := client.Groups(t.Context())
	require.NoError(t, err)
	require.Len(t, groups, 1)
	assert.Equal(t, cloud.Truth("workers").ID, groups[0].ID)
	assert.True(t, groups[0].Autoscaled)
	template, err := client.Template(t.Context(), "workers")
	require.NoError(t, err)
	assert.Equal(t, huaweicloudsim.Flavor, template.InstanceType)
	return []int{groups[0].MinSize, groups[0].MaxSize}
}

func huaweiFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestHuaweiCloudFromAFile(t *testing.T) {
	for _, face := range []sim.Face{huaweicloudsim.CCE, huaweicloudsim.AS} {
		cloud := face.Open(huaweiGroups...)
		path := huaweiFile(t, "clouds:\n- "+strings.ReplaceAll(face.Config(cloud, sim.URL), "\n", "\n  "))
		assert.Equal(t, []int{1, 9}, huaweiBounds(t, cloud, Source{File: path}), face.Name)
		assert.Equal(t, []int{2, 3}, huaweiBounds(t, cloud, Source{File: path, Nodes: []string{"2:3:workers"}}), face.Name)
	}
}

func TestHuaweiCloudASAsItsProviderIsConfigured(t *testing.T) {
	cloud := huaweicloudsim.AS.Open(huaweiGroups...)
	source := Source{Cloud: "huaweicloud", CloudConfig: huaweiFile(t, huaweicloudsim.CloudConfig(cloud, sim.URL))}
	_, err := open(t, source)
	require.ErrorContains(t, err, "name AS groups", "the whole account is never in scope")

	source.Nodes = []string{"2:3:workers"}
	assert.Equal(t, []int{1, 9}, huaweiBounds(t, cloud, source), "the numbers in --nodes are ignored")
}

func TestHuaweiCloudCCEFromTheEnvironment(t *testing.T) {
	cloud := huaweicloudsim.CCE.Open(huaweiGroups...)
	for name, value := range map[string]string{
		"CCE_CLUSTER_ID": huaweicloudsim.ClusterID, "REGION": huaweicloudsim.Region, "SDK_PROJECT_ID": huaweicloudsim.ProjectID,
		"SDK_AK": huaweicloudsim.AccessKey, "SDK_SK": cloud.Secret(), "SDK_SECURITY_TOKEN": "",
		"SDK_REGION_CCE_CN_NORTH_4": sim.URL, "SDK_REGION_ECS_CN_NORTH_4": sim.URL,
	} {
		t.Setenv("HUAWEICLOUD_"+name, value)
	}
	assert.Equal(t, []int{0, 30}, huaweiBounds(t, cloud, Source{Cloud: "huaweicloud", Nodes: []string{"0:30:workers"}}))

	const entry = "clouds:\n- huaweicloud: {}\n"
	assert.Equal(t, []int{1, 9}, huaweiBounds(t, cloud, Source{File: huaweiFile(t, entry)}))
	_, err := open(t, Source{File: huaweiFile(t, "ignoreEnvironment: true\n"+entry)})
	require.ErrorContains(t, err, "accessKey")
}
