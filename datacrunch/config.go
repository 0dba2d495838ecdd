package datacrunch

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Config says which groups to keep in a project.
type Config struct {
	// ClusterName is put in a tag of each instance. No other cluster in the project
	// may have the same one.
	ClusterName  string           `json:"clusterName" yaml:"clusterName"`
	ClientID     nodegroup.Secret `json:"clientID" yaml:"clientID"`
	ClientSecret nodegroup.Secret `json:"clientSecret" yaml:"clientSecret"`
	// APIURL defaults to https://api.verda.com/v1.
	APIURL string `json:"apiURL" yaml:"apiURL"`
	// Adopt counts as members the untagged instances that the existing autoscaler
	// providers would count. Those do not say which cluster they belong to.
	Adopt bool `json:"adopt" yaml:"adopt"`

	// Defaults holds what a group leaves unset. Labels, taints and the script's
	// variables merge by key. Names and bounds are not inherited.
	Defaults Group   `json:"defaults" yaml:"defaults"`
	Groups   []Group `json:"groups" yaml:"groups"`
}

const adoptVariable = "DATACRUNCH_ADOPT"

// ConfigFromEnv reads DATACRUNCH_CLUSTER_NAME, DATACRUNCH_ADOPT, and VERDA_CLIENT_ID,
// VERDA_CLIENT_SECRET and VERDA_BASE_URL or the same three with DATACRUNCH_.
func ConfigFromEnv() Config {
	adopt, _ := strconv.ParseBool(settings.Env(adoptVariable))
	return Config{
		ClusterName:  settings.Env("DATACRUNCH_CLUSTER_NAME"),
		ClientID:     settings.Secret("VERDA_CLIENT_ID", "DATACRUNCH_CLIENT_ID"),
		ClientSecret: settings.Secret("VERDA_CLIENT_SECRET", "DATACRUNCH_CLIENT_SECRET"),
		APIURL:       settings.Env("VERDA_BASE_URL", "DATACRUNCH_BASE_URL"),
		Adopt:        adopt,
	}
}

// names are fit for a tag, a label's value and a shell, and have no slash to confuse markOf.
var names = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)

const nameRule = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

func (c Config) checked() (Config, map[string]*group, error) {
	var check settings.Check
	c.ClusterName = strings.TrimSpace(c.ClusterName)
	check.Require(c.ClusterName != "", "clusterName", "DATACRUNCH_CLUSTER_NAME")
	check.Require(!c.ClientID.IsZero(), "clientID", "VERDA_CLIENT_ID")
	check.Require(!c.ClientSecret.IsZero(), "clientSecret", "VERDA_CLIENT_SECRET")
	check.Require(len(c.Groups) > 0, "groups", "--nodes")
	check.Form(names.MatchString(c.ClusterName), "clusterName", c.ClusterName, nameRule)
	c.APIURL = check.Endpoint("apiURL", cmp.Or(strings.TrimSpace(c.APIURL), "https://api.verda.com/v1"))
	if d := c.Defaults; d.Name != "" || d.HostnamePrefix != "" || d.MinSize != 0 || d.MaxSize != 0 {
		check.Faultf("defaults", "defaults cannot have a name, hostnamePrefix, minSize or maxSize")
	}

	groups, prefixes := map[string]*group{}, map[string]string{}
	for n, spec := range c.Groups {
		g := newGroup(c.ClusterName, spec.over(c.Defaults))
		key := fmt.Sprint("groups.", n)
		for _, fault := range g.faults() {
			check.Faultf(key+"."+fault.Key, "group %.63s: %s", cmp.Or(g.Name, fmt.Sprint("number ", n+1)), fault.Text)
		}
		prefix := strings.ToLower(g.HostnamePrefix)
		if groups[g.Name] != nil {
			check.Faultf(key, "two groups are named %q", g.Name)
		} else if other, taken := prefixes[prefix]; taken && c.Adopt {
			check.Faultf(key, "groups %s and %s would adopt the same machines: give them different hostname prefixes", other, g.Name)
		}
		groups[g.Name], prefixes[prefix] = g, g.Name
	}
	return c, groups, check.Err(cloudName)
}
