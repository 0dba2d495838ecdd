package exoscale

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Config says which pools to manage. Exoscale lists a whole account at once, so
// one of ClusterID, Pools and FollowNodes is required.
type Config struct {
	// Zone is the pools' zone, such as "de-fra-1".
	Zone      string           `json:"zone" yaml:"zone"`
	APIKey    nodegroup.Secret `json:"apiKey" yaml:"apiKey"`
	APISecret nodegroup.Secret `json:"apiSecret" yaml:"apiSecret"`

	// ClusterID is the UUID of the SKS cluster whose nodepools are managed.
	ClusterID string `json:"clusterID" yaml:"clusterID"`
	// Pools holds the names or IDs of the nodepools and Instance Pools to manage.
	// Beside a ClusterID, it picks among that cluster's nodepools.
	Pools []string `json:"pools" yaml:"pools"`
	// FollowNodes applies if neither of those is set. It manages the pool of each
	// node that Locate is given, and the empty nodepools of the same SKS cluster, so
	// give it only nodes of your own cluster.
	FollowNodes bool `json:"-" yaml:"-"`
	// Followed holds the IDs of the pools that FollowNodes starts from, as an earlier client has found them.
	Followed []string `json:"-" yaml:"-"`

	// APIEndpoint defaults to https://ENVIRONMENT-ZONE.exoscale.com/v2.
	APIEndpoint string `json:"apiEndpoint" yaml:"apiEndpoint"`
	// APIEnvironment defaults to "api".
	APIEnvironment string `json:"apiEnvironment" yaml:"apiEnvironment"`
	// PricesURL is Exoscale's public price list, which is read without the key. It has a
	// default only while APIEndpoint and APIEnvironment have theirs.
	PricesURL string `json:"pricesURL" yaml:"pricesURL"`
}

const credentialsVariable = "EXOSCALE_API_CREDENTIALS_FILE" //nolint:gosec // It is a name.

// ConfigFromEnv reads EXOSCALE_ZONE, EXOSCALE_API_KEY, EXOSCALE_API_SECRET,
// EXOSCALE_SKS_CLUSTER_ID, EXOSCALE_API_ENDPOINT, EXOSCALE_API_ENVIRONMENT and EXOSCALE_PRICES_URL.
// Without a key and secret, it uses the file in EXOSCALE_API_CREDENTIALS_FILE.
func ConfigFromEnv() Config { return fromEnv(settings.Env(credentialsVariable)) }

// LoadConfig is [ConfigFromEnv] with the credentials file at that path, if one is
// given, and checks that the file can be used. It is JSON with "api_key" and
// "api_secret", as for Exoscale's cloud controller, and can rotate.
func LoadConfig(credentialsPath string) (Config, error) {
	path := cmp.Or(credentialsPath, settings.Env(credentialsVariable))
	if path != "" && !credentialsInEnv() {
		if _, err := readCredentials(path); err != nil {
			return Config{}, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Cloud: cloudName, Op: "configuration", Err: err}
		}
	}
	return fromEnv(path), nil
}

func credentialsInEnv() bool {
	return !settings.Secret("EXOSCALE_API_KEY").IsZero() && !settings.Secret("EXOSCALE_API_SECRET").IsZero()
}

func fromEnv(credentialsPath string) Config {
	config := Config{
		Zone:           settings.Env("EXOSCALE_ZONE"),
		APIKey:         settings.Secret("EXOSCALE_API_KEY"),
		APISecret:      settings.Secret("EXOSCALE_API_SECRET"),
		ClusterID:      settings.Env("EXOSCALE_SKS_CLUSTER_ID"),
		APIEndpoint:    settings.Env("EXOSCALE_API_ENDPOINT"),
		APIEnvironment: settings.Env("EXOSCALE_API_ENVIRONMENT"),
		PricesURL:      settings.Env("EXOSCALE_PRICES_URL"),
	}
	if credentialsPath != "" && !credentialsInEnv() {
		config.APIKey = nodegroup.SecretFunc(func(context.Context) (string, error) {
			file, err := readCredentials(credentialsPath)
			return file.Key, err
		})
		config.APISecret = nodegroup.SecretFunc(func(context.Context) (string, error) {
			file, err := readCredentials(credentialsPath)
			return file.Secret, err
		})
	}
	return config
}

type credentials struct {
	Key    string `json:"api_key"`
	Secret string `json:"api_secret"`
}

func readCredentials(path string) (file credentials, err error) {
	content, err := textfile.Read(path)
	if err != nil {
		return credentials{}, err
	}
	if err := textfile.DecodeJSON(path, content, &file); err != nil {
		return credentials{}, err
	}
	if strings.TrimSpace(file.Key) == "" || strings.TrimSpace(file.Secret) == "" {
		return credentials{}, fmt.Errorf("%s needs both api_key and api_secret", path)
	}
	return file, nil
}

// The zone and environment go into a host name.
var (
	zonePattern        = regexp.MustCompile(`^[a-z]{2}-[a-z]+-[0-9]+$`)
	environmentPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
)

func (c Config) checked() (Config, error) {
	var check settings.Check
	tidy := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	c.Zone, c.ClusterID, c.APIEnvironment = tidy(c.Zone), tidy(c.ClusterID), cmp.Or(tidy(c.APIEnvironment), "api")
	check.Require(c.Zone != "", "zone", "EXOSCALE_ZONE")
	check.Require(!c.APIKey.IsZero(), "apiKey", "EXOSCALE_API_KEY")
	check.Require(!c.APISecret.IsZero(), "apiSecret", "EXOSCALE_API_SECRET")
	check.Form(zonePattern.MatchString(c.Zone), "zone", c.Zone, "a zone such as de-fra-1")
	check.Form(isUUID(c.ClusterID), "clusterID", c.ClusterID, "a UUID")
	check.Form(environmentPattern.MatchString(c.APIEnvironment), "apiEnvironment", c.APIEnvironment, "a word such as api")

	pools := make([]string, len(c.Pools))
	for i, name := range c.Pools {
		if pools[i] = strings.TrimSpace(name); isUUID(pools[i]) {
			pools[i] = tidy(name)
		} else if pools[i] == "" {
			check.Faultf("pools", "pools[%d] is blank", i)
		}
	}
	scoped := c.ClusterID != "" || len(pools) > 0
	if !scoped && !c.FollowNodes {
		check.Faultf("clusterID", "nothing says which pools are yours: set clusterID (or EXOSCALE_SKS_CLUSTER_ID), or name them in pools (or --nodes)")
	}
	c.Pools, c.FollowNodes = pools, !scoped

	if c.PricesURL = strings.TrimSpace(c.PricesURL); c.PricesURL != "" {
		c.PricesURL = check.Endpoint("pricesURL", c.PricesURL)
	} else if strings.TrimSpace(c.APIEndpoint) == "" && c.APIEnvironment == "api" {
		// Whoever has chosen another API does not expect a request to the public one's portal.
		c.PricesURL = defaultPricesURL
	}
	if strings.TrimSpace(c.APIEndpoint) == "" {
		c.APIEndpoint = "https://" + c.APIEnvironment + "-" + c.Zone + ".exoscale.com"
	} else {
		c.APIEndpoint = check.Endpoint("apiEndpoint", c.APIEndpoint)
	}
	// Exoscale's own tools differ on whether the version is part of the setting.
	c.APIEndpoint = strings.TrimSuffix(c.APIEndpoint, "/v2") + "/v2"
	return c, check.Err(cloudName)
}
