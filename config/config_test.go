package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// everyKey is a file of format version 1 with each key that all clouds share.
// Later releases must go on reading it.
const everyKey = `version: 1
clouds:
- scaleway:
    clusterID: 11111111-1111-4111-8111-111111111111
    region: fr-par
    secretKey: {env: THE_KEY}
    apiURL: http://127.0.0.1:1
  prefix: scw-
  rateLimit: {perSecond: 50, burst: 100, writesPerSecond: 5, writeBurst: 10}
  groups:
    workers:
      minSize: 0
      maxSize: 7
      price: {perHour: 0.25, currency: usd}
      template:
        instanceType: big
        region: r
        zone: z
        os: linux
        arch: arm64
        gpuType: L4
        capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100G, pods: 50, nvidia.com/gpu: 1, example.com/fpga: 2}
        reserved: {cpu: 250m, memory: 1.5Gi}
        labels: {tier: batch}
        taints: [{key: gpu, value: "true", effect: NoSchedule}]
`

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// open is Open for a user who has an empty home.
func open(t *testing.T, source Source, opts ...nodegroup.Option) (Client, error) {
	testenv.Isolate(t)
	return Open(source, opts...)
}

func TestEverySharedKeyAsPeopleSaveIt(t *testing.T) {
	for name, content := range map[string]string{
		"clean":           everyKey,
		"from Windows":    "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"from old Macs":   strings.ReplaceAll(everyKey, "\n", "\r"),
		"stray spaces":    "---\n" + strings.ReplaceAll(everyKey, "\n", "  \n") + "\n\n",
		"no version":      strings.TrimPrefix(everyKey, "version: 1\n"),
		"a last marker":   everyKey + "---\n",
		"a header":        "%YAML 1.1\n---\n" + everyKey + "...\n",
		"Latin-1 note":    "# caf\xe9\n" + everyKey,
		"all quoted":      regexp.MustCompile(`: ([0-9.]+)([,}\n])`).ReplaceAllString(everyKey, `: "$1"$2`),
		"a merge":         strings.Replace(everyKey, "      minSize: 0\n", "      <<: {minSize: 0, maxSize: 99}\n", 1),
		"no last newline": strings.TrimSuffix(everyKey, "\n") + strings.Repeat(" ", 4096-len("        taints: [{key: gpu, value: \"true\", effect: NoSchedule}]")),
	} {
		t.Run(name, func(t *testing.T) {
			cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "workers", Size: 1, Min: 1, Max: 1})
			t.Setenv("THE_KEY", cloud.Secret())
			client, err := open(t, Source{File: saved(t, content)}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
			require.NoError(t, err)

			group, err := client.Group(t.Context(), "scw-workers")
			require.NoError(t, err)
			assert.Equal(t, []int{0, 7}, []int{group.MinSize, group.MaxSize})
			price, err := client.Price(t.Context(), group.ID)
			require.NoError(t, err)
			assert.Equal(t, nodegroup.Price{PerHour: 0.25, Currency: "USD"}, price)
			template, err := client.Template(t.Context(), group.ID)
			require.NoError(t, err)
			assert.Equal(t, nodegroup.Resources{
				MilliCPU: 3750, Memory: 29 << 29, Disk: 96_072_040_448, Pods: 50, GPUs: 1, Extended: map[string]int64{"example.com/fpga": 2},
			}, template.Allocatable())
			assert.Subset(t, template.Labels, map[string]string{"tier": "batch", "kubernetes.io/arch": "arm64", "node.kubernetes.io/instance-type": "big"})
			assert.Equal(t, "z", template.Labels["failure-domain.beta.kubernetes.io/zone"])
			assert.Equal(t, []nodegroup.Taint{{Key: "gpu", Value: "true", Effect: "NoSchedule"}}, template.Taints)
		})
	}
}

func TestMissingValuesOfAllCloudsAreReportedTogether(t *testing.T) {
	for _, name := range []string{"CLUSTER_ID", "SCW_REGION", "SCW_DEFAULT_REGION", "SCW_SECRET_KEY"} {
		t.Setenv(name, "")
	}
	_, err := open(t, Source{File: saved(t, "clouds:\n- scaleway: {region: fr-par, secretKey: k}\n- scaleway: {clusterID: "+scalewaysim.ClusterID+"}\n")})
	for _, variable := range []string{"CLUSTER_ID", "SCW_REGION", "SCW_SECRET_KEY"} {
		assert.ErrorContains(t, err, variable)
	}
}

func TestTheEnvironmentCanBeIgnored(t *testing.T) {
	t.Setenv("SCW_SECRET_KEY", "key")
	file := "clouds:\n- scaleway: {region: fr-par, clusterID: " + scalewaysim.ClusterID + "}\n"
	_, err := open(t, Source{File: saved(t, file)})
	require.NoError(t, err)
	_, err = open(t, Source{File: saved(t, "ignoreEnvironment: true\n"+file)})
	require.ErrorContains(t, err, "secretKey")
}

func TestAKeyFileAndNodesFlags(t *testing.T) {
	cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "workers"})
	key := saved(t, cloud.Secret()+"\n")
	client, err := open(t, Source{
		File:  saved(t, strings.Replace(everyKey, "{env: THE_KEY}", "{file: "+key+"}", 1)),
		Nodes: []string{" 1 : 3 : workers "},
	}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	group, err := client.Group(t.Context(), "scw-workers")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 3}, []int{group.MinSize, group.MaxSize}, "the flag beats the file")
}

func TestBadSources(t *testing.T) {
	for _, source := range []Source{
		{}, {Cloud: "aws"}, {File: "a", Cloud: "scaleway"}, {File: filepath.Join(t.TempDir(), "absent")},
		{Cloud: "scaleway", Nodes: []string{"3:1:a"}}, {Cloud: "scaleway", Nodes: []string{"1:3"}}, {Cloud: "scaleway", Nodes: []string{"1:3:a", "2:4:a"}},
	} {
		_, err := Load(source)
		require.ErrorIs(t, err, nodegroup.ErrInvalid, "%+v", source)
	}
}

func FuzzSplitNodes(f *testing.F) {
	for _, seed := range []string{"1:10:a", " 0 :0: a:b", "-1:2:a", "::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if minSize, maxSize, name, err := splitNodes(value); err == nil {
			assert.True(t, 0 <= minSize && minSize <= maxSize && name != "" && strings.Contains(value, name))
		}
	})
}

func TestACloudIsTheSameWhileTheFileSaysTheSameOfIt(t *testing.T) {
	const file = "clouds:\n- scaleway: {secretKey: &key one}\n- scaleway: {secretKey: *key}\n- scaleway: {secretKey: 1.0}\n"
	before, err := Parse([]byte(file))
	require.NoError(t, err)
	for changed, want := range map[string][]bool{
		"# A comment.\n" + file:                          {true, true, true},
		strings.Replace(file, "one", "two", 1):           {false, false, true},
		strings.Replace(file, "1.0", "1.00", 1):          {true, true, false},
		file + "  groups: {a: {minSize: 0, maxSize: 1}}": {true, true, false},
		file + "currency: EUR":                           {false, false, false},
	} {
		after, err := Parse([]byte(changed))
		require.NoError(t, err)
		assert.Equal(t, want, []bool{after[0].Same(before[0]), after[1].Same(before[1]), after[2].Same(before[2])}, changed)
	}
}
