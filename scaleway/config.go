package scaleway

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/scw"
	"github.com/scaleway/scaleway-sdk-go/validation"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Config says which cluster to manage.
type Config struct {
	// ClusterID is the cluster's UUID.
	ClusterID string `json:"clusterID" yaml:"clusterID"`
	// Region is the cluster's region, such as "fr-par".
	Region    string           `json:"region" yaml:"region"`
	SecretKey nodegroup.Secret `json:"secretKey" yaml:"secretKey"`
	// APIURL defaults to https://api.scaleway.com.
	APIURL string `json:"apiURL" yaml:"apiURL"`
	// AllowPools holds the names or IDs of the pools that are offered to an autoscaler although
	// they have Scaleway's own autoscaling on.
	AllowPools []string `json:"allowPools" yaml:"allowPools"`
}

// ConfigFromEnv reads CLUSTER_ID, SCW_REGION (or SCW_DEFAULT_REGION), SCW_SECRET_KEY,
// SCW_API_URL and SCW_ALLOW_POOLS, which is separated by commas.
func ConfigFromEnv() Config {
	return Config{
		ClusterID:  settings.Env("CLUSTER_ID"),
		Region:     settings.Env("SCW_REGION", "SCW_DEFAULT_REGION"),
		SecretKey:  settings.Secret("SCW_SECRET_KEY"),
		APIURL:     settings.Env("SCW_API_URL"),
		AllowPools: strings.FieldsFunc(settings.Env("SCW_ALLOW_POOLS"), func(r rune) bool { return r == ',' }),
	}
}

// LoadConfig is [ConfigFromEnv], completed from the Cluster Autoscaler provider's
// cloud-config file if a path is given. If the key or region is still missing, it
// reads the active profile of the SDK's config file. A key in either file can rotate.
func LoadConfig(cloudConfigPath string) (Config, error) {
	config := ConfigFromEnv()
	if cloudConfigPath != "" {
		if settings.Env("SCW_REGION") == "" {
			// The file is about this cluster, and a default region is not.
			config.Region = ""
		}
		if err := config.complete(func() (stored, error) { return readCloudConfig(cloudConfigPath) }); err != nil {
			return Config{}, err
		}
		config.Region = cmp.Or(config.Region, settings.Env("SCW_DEFAULT_REGION"))
	}
	if config.SecretKey.IsZero() || config.Region == "" {
		if err := config.complete(readProfile); err != nil {
			return Config{}, err
		}
	}
	return config, nil
}

// stored is what a file can say, in the cloud-config's spelling.
type stored struct {
	ClusterID string `json:"cluster_id"`
	SecretKey string `json:"secret_key"`
	Region    string `json:"region"`
	APIURL    string `json:"api_url"`
}

func (c *Config) complete(read func() (stored, error)) error {
	file, err := read()
	if err != nil {
		return &nodegroup.Error{Kind: nodegroup.ErrInvalid, Cloud: cloudName, Op: "configuration", Err: err}
	}
	c.ClusterID, c.Region, c.APIURL = cmp.Or(c.ClusterID, file.ClusterID), cmp.Or(c.Region, file.Region), cmp.Or(c.APIURL, file.APIURL)
	if file.SecretKey != "" {
		c.SecretKey = c.SecretKey.Or(nodegroup.SecretFunc(func(context.Context) (string, error) {
			file, err := read()
			return file.SecretKey, err
		}))
	}
	return nil
}

func readCloudConfig(path string) (file stored, err error) {
	content, err := textfile.Read(path)
	if err != nil {
		return stored{}, err
	}
	err = textfile.DecodeJSON(path, content, &file)
	return file, err
}

func readProfile() (stored, error) {
	file, err := scw.LoadConfig()
	if _, absent := errors.AsType[*scw.ConfigFileNotFoundError](err); absent {
		return stored{}, nil
	} else if err != nil {
		// The parser's message can quote the key.
		return stored{}, errors.New(scw.GetConfigPath() + " cannot be read as the Scaleway SDK's config file")
	}
	profile, err := file.GetActiveProfile()
	if err != nil {
		return stored{}, err
	}
	text := func(field *string) string { return *cmp.Or(field, new(string)) }
	return stored{SecretKey: text(profile.SecretKey), Region: text(profile.DefaultRegion), APIURL: text(profile.APIURL)}, nil
}

// locality matches a region or zone, which go into request paths.
var locality = regexp.MustCompile(`^[a-z]{2}-[a-z]+(-[0-9]+)?$`)

func (c Config) checked() (Config, error) {
	var check settings.Check
	c.ClusterID, c.Region = strings.ToLower(strings.TrimSpace(c.ClusterID)), strings.ToLower(strings.TrimSpace(c.Region))
	check.Require(c.ClusterID != "", "clusterID", "CLUSTER_ID")
	check.Require(c.Region != "", "region", "SCW_REGION")
	check.Require(!c.SecretKey.IsZero(), "secretKey", "SCW_SECRET_KEY")
	check.Form(validation.IsUUID(c.ClusterID), "clusterID", c.ClusterID, "a UUID")
	check.Form(locality.MatchString(c.Region) && strings.Count(c.Region, "-") == 1, "region", c.Region, "a region such as fr-par")
	c.APIURL = check.Endpoint("apiURL", cmp.Or(strings.TrimSpace(c.APIURL), "https://api.scaleway.com"))
	return c, check.Err(cloudName)
}
