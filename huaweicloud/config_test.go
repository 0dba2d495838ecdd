package huaweicloud

import (
	"fmt"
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

const (
	project = huaweicloudsim.ProjectID
	cluster = huaweicloudsim.ClusterID
	secret  = "Sup3rSecretKey"

	cleanFile = "[Global]\nas-endpoint=as.cn-north-4.myhuaweicloud.com\necs-endpoint=ecs.cn-north-4.myhuaweicloud.com\n" +
		"project-id=" + project + "\naccess-key=AK\nsecret-key=" + secret + "\n"
)

// setEnv makes these the only variables of Huawei Cloud.
func setEnv(t *testing.T, pairs ...string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HUAWEICLOUD_") {
			t.Setenv(name, "")
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		t.Setenv(pairs[i], pairs[i+1])
	}
}

func load(t *testing.T, content string) (config Config, path string, err error) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	config, err = LoadConfig(path)
	return config, path, err
}

func reveal(t *testing.T, s nodegroup.Secret) string {
	t.Helper()
	value, err := s.Reveal(t.Context())
	require.NoError(t, err)
	return value
}

func TestCloudConfigAsPeopleSaveIt(t *testing.T) {
	// The file wins, and its key is not paired with another's token or cluster.
	setEnv(t, accessKeyVariable, "other", secretKeyVariable, "other", tokenVariable, "other", clusterVariable, cluster, regionVariable, "af-south-1")
	for name, content := range map[string]string{
		"clean":    cleanFile,
		"Windows":  "\ufeff" + strings.ReplaceAll(cleanFile, "\n", "\r\n"),
		"spaces":   strings.NewReplacer("=", " = ", "\n", " \n\n\t").Replace(cleanFile),
		"quotes":   strings.Replace(cleanFile, secret, `"`+secret+`"`, 1),
		"comments": "# mine\n" + strings.Replace(cleanFile, secret, secret+" ; rotated in May", 1),
		"case":     strings.NewReplacer("Global", "global", "secret-key", "Secret-Key").Replace(cleanFile),
		"URLs":     strings.NewReplacer("point=", "point=https://", ".com", ".com/").Replace(cleanFile),
	} {
		config, _, err := load(t, content)
		require.NoError(t, err, name)
		config.Groups = []string{work}
		config, err = config.checked()
		require.NoError(t, err, name)
		assert.Equal(t, []string{"cn-north-4", project, "https://as.cn-north-4.myhuaweicloud.com", "AK", secret},
			[]string{config.Region, config.ProjectID, config.ASEndpoint, reveal(t, config.AccessKey), reveal(t, config.SecretKey)}, name)
		assert.True(t, config.SecurityToken.IsZero(), name)
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", config, config, config), secret)
	}
}

func TestBadCloudConfigs(t *testing.T) {
	for content, want := range map[string]string{
		"":                               "no [Global] section",
		"secret-key=" + secret:           "no [Global] section",
		cleanFile + "cluster_id=x":       `unknown key "cluster_id"`,
		cleanFile + secret + "==":        "wrapped",
		"[Global]\nsecret-key " + secret: "not an INI file",
		strings.Repeat("#", 2<<20):       "larger than",
	} {
		_, _, err := load(t, content)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, strings.ToLower(err.Error()), strings.ToLower(secret))
	}
}

func TestTheOldCCEProvidersCloudConfig(t *testing.T) {
	setEnv(t, clusterVariable, cluster)
	config, _, err := load(t, "[Global]\nidentity-endpoint=https://iam.example.com/v3\nproject-id="+project+
		"\naccess-key=AK\nsecret-key=SK\ncloud=example.com\nregion=eu-de\ndomain-id=d\n")
	require.NoError(t, err)
	config, err = config.checked()
	require.NoError(t, err)
	assert.Equal(t, []string{cluster, "https://cce.eu-de.example.com", "https://ecs.eu-de.example.com"}, []string{config.ClusterID, config.CCEEndpoint, config.ECSEndpoint})
}

func TestAKeyInTheCloudConfigRotates(t *testing.T) {
	setEnv(t)
	simulate(t, huaweicloudsim.AS, sized(1), func(w *world) {
		config, path, err := load(w.T, huaweicloudsim.CloudConfig(w.cloud, sim.URL))
		require.NoError(w, err)
		config.Groups = []string{work}
		w.connect(func(c *Config) { *c = config })
		require.NoError(w, w.client.Refresh(w.ctx))
		w.cloud.Rotate()
		require.ErrorIs(w, w.client.Refresh(w.ctx), nodegroup.ErrDenied)
		require.NoError(w, os.WriteFile(path, []byte(huaweicloudsim.CloudConfig(w.cloud, sim.URL)), 0o600))
		require.NoError(w, w.client.Refresh(w.ctx))
	})
}

func TestConfigFromEnv(t *testing.T) {
	setEnv(t, clusterVariable, cluster, regionVariable, " EU-de\n", projectVariable, project, accessKeyVariable, "AK", secretKeyVariable, "SK", tokenVariable, "T",
		"HUAWEICLOUD_SDK_REGION_CCE_EU_DE", "https://cce.example.com,https://spare.example.com", "HUAWEICLOUD_SDK_REGION_ECS_EU_DE", "ecs.example.com")
	config, err := ConfigFromEnv().checked()
	require.NoError(t, err)
	assert.Equal(t, []string{"eu-de", "https://cce.example.com", "https://ecs.example.com", "T"},
		[]string{config.Region, config.CCEEndpoint, config.ECSEndpoint, reveal(t, config.SecurityToken)})
}

func TestDefaultEndpoints(t *testing.T) {
	assert.Equal(t, "ecs.cn-north-4.myhuaweicloud.com", defaultEndpoint("ecs", "cn-north-4"))
	assert.Equal(t, "cce.eu-west-101.myhuaweicloud.eu", defaultEndpoint("cce", "eu-west-101"))
	assert.Equal(t, "as.ap-southeast-1.myhwclouds.com", defaultEndpoint("as", "ap-southeast-1"))
}

func TestMissingSettingsAreReportedTogether(t *testing.T) {
	_, err := New(Config{})
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	for _, variable := range []string{clusterVariable, regionVariable, projectVariable, accessKeyVariable, secretKeyVariable} {
		require.ErrorContains(t, err, variable)
	}
}

func TestBadSettings(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"not a UUID":               func(c *Config) { c.ClusterID = "../" + cluster },
		"not both":                 func(c *Config) { c.Groups = []string{work} },
		"group is empty":           func(c *Config) { c.ClusterID, c.Groups = "", []string{" "} },
		"not its name":             func(c *Config) { c.ProjectID = secret },
		"not a region":             func(c *Config) { c.Region = "example.com/cn-north-4" },
		"must use https":           func(c *Config) { c.CCEEndpoint, c.ECSEndpoint = "http://cce.example.com", "ecs.example.com" },
		"ecsEndpoint (or HUAWEICL": func(c *Config) { c.CCEEndpoint = "cce.eu-de.example.com" },
		"cceEndpoint (or HUAWEICL": func(c *Config) { c.ASEndpoint, c.ECSEndpoint = "as.example.com", "ecs.example.com" },
	} {
		config := Config{ClusterID: cluster, Region: "cn-north-4", ProjectID: project, AccessKey: nodegroup.SecretValue("AK"), SecretKey: nodegroup.SecretValue("SK")}
		change(&config)
		_, err := New(config)
		require.ErrorIs(t, err, nodegroup.ErrInvalid, want)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, strings.ToLower(err.Error()), strings.ToLower(secret))
	}
}

func TestTheHomeFolderIsLeftAlone(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	simulateBoth(t, quirks{}, sized(1), func(w *world) {
		require.NoError(w, w.resize(1))
		w.template()
	})
	entries, err := os.ReadDir(home)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func FuzzCloudConfig(f *testing.F) {
	f.Add(cleanFile)
	f.Add("[Global]\nsecret-key=\"\"\"a\n[x\n=`")
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := parseCloudConfig("file", []byte(content+"\n"+secret+"\n")); err != nil {
			require.NotContains(t, strings.ToLower(err.Error()), strings.ToLower(secret))
		}
	})
}
