package rancher

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Config says which cluster to manage.
type Config struct {
	// URL is the Rancher server's, such as https://rancher.example.com.
	URL string `json:"url" yaml:"url"`
	// Token is an API key, as NAME:SECRET.
	Token nodegroup.Secret `json:"token" yaml:"token"`
	// ClusterName names a clusters.provisioning.cattle.io object.
	ClusterName string `json:"clusterName" yaml:"clusterName"`
	// ClusterNamespace defaults to fleet-default.
	ClusterNamespace string `json:"clusterNamespace" yaml:"clusterNamespace"`
	// ClusterAPIVersion, such as v1beta2, is discovered if it is empty.
	ClusterAPIVersion string `json:"clusterAPIVersion" yaml:"clusterAPIVersion"`
	// CAFile is the path of PEM certificates to trust beside the system's.
	CAFile string `json:"caFile" yaml:"caFile"`
	// AllowPools names pools that may be changed although they have the etcd or
	// control-plane role, or belong to Rancher's own autoscaler.
	AllowPools []string `json:"allowPools" yaml:"allowPools"`
}

// ConfigFromEnv reads RANCHER_URL, RANCHER_TOKEN (or RANCHER_TOKEN_FILE),
// RANCHER_CLUSTER_NAME, RANCHER_CLUSTER_NAMESPACE and RANCHER_CA_FILE.
func ConfigFromEnv() Config {
	config := Config{
		URL:              settings.Env("RANCHER_URL"),
		Token:            settings.Secret("RANCHER_TOKEN"),
		ClusterName:      settings.Env("RANCHER_CLUSTER_NAME"),
		ClusterNamespace: settings.Env("RANCHER_CLUSTER_NAMESPACE"),
		CAFile:           settings.Env("RANCHER_CA_FILE"),
	}
	if path := settings.Env("RANCHER_TOKEN_FILE"); path != "" {
		config.Token = config.Token.Or(nodegroup.SecretFile(path))
	}
	return config
}

// LoadConfig is [ConfigFromEnv], completed from the Cluster Autoscaler provider's
// cloud-config file if a path is given. The file may hold any key of [Config], and a
// token in it can rotate.
func LoadConfig(cloudConfigPath string) (Config, error) {
	env := ConfigFromEnv()
	if cloudConfigPath == "" {
		return env, nil
	}
	config, err := readCloudConfig(cloudConfigPath)
	if err != nil {
		return Config{}, invalidConfig(err)
	}
	if !config.Token.IsZero() {
		config.Token = nodegroup.SecretFunc(func(ctx context.Context) (string, error) {
			current, err := readCloudConfig(cloudConfigPath)
			if err != nil {
				return "", err
			}
			return current.Token.Reveal(ctx)
		})
	}
	config.URL, config.Token, config.CAFile = cmp.Or(env.URL, config.URL), env.Token.Or(config.Token), cmp.Or(env.CAFile, config.CAFile)
	config.ClusterName, config.ClusterNamespace = cmp.Or(env.ClusterName, config.ClusterName), cmp.Or(env.ClusterNamespace, config.ClusterNamespace)
	return config, nil
}

func readCloudConfig(path string) (config Config, err error) {
	file, err := yamlfile.Read(path)
	if err == nil {
		err = yamlfile.Decode(file, &config)
	}
	return config, err
}

func invalidConfig(cause error) error {
	return &nodegroup.Error{Kind: nodegroup.ErrInvalid, Cloud: cloudName, Op: "configuration", Err: cause}
}

// These values go into request paths and label selectors.
var (
	objectName = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$`)
	apiVersion = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?$`)
)

func (c Config) checked() (Config, error) {
	var check settings.Check
	c.URL, c.CAFile, c.ClusterAPIVersion = strings.TrimSpace(c.URL), strings.TrimSpace(c.CAFile), strings.TrimSpace(c.ClusterAPIVersion)
	c.ClusterName, c.ClusterNamespace = strings.TrimSpace(c.ClusterName), cmp.Or(strings.TrimSpace(c.ClusterNamespace), "fleet-default")
	check.Require(c.URL != "", "url", "RANCHER_URL")
	check.Require(!c.Token.IsZero(), "token", "RANCHER_TOKEN")
	check.Require(c.ClusterName != "", "clusterName", "RANCHER_CLUSTER_NAME")
	if c.URL != "" {
		c.URL = check.Endpoint("url", c.URL)
	}
	// Rancher shows this address beside each new API key.
	if strings.HasSuffix(c.URL, "/v3") {
		check.Faultf("url", "url ends in /v3, which is another API: leave that off")
	}
	check.Form(objectName.MatchString(c.ClusterName), "clusterName", c.ClusterName, "a name of up to 63 lower-case letters, digits and hyphens")
	check.Form(objectName.MatchString(c.ClusterNamespace), "clusterNamespace", c.ClusterNamespace, "a namespace such as fleet-default")
	check.Form(apiVersion.MatchString(c.ClusterAPIVersion), "clusterAPIVersion", c.ClusterAPIVersion, "a version such as v1beta2")
	allowed := make([]string, len(c.AllowPools))
	for i, name := range c.AllowPools {
		allowed[i] = strings.TrimSpace(name)
	}
	c.AllowPools = allowed
	return c, check.Err(cloudName)
}
