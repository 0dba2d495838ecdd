package huaweicloud

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Config says what to manage: the node pools of ClusterID, or else Groups.
type Config struct {
	// ClusterID is the UUID of a CCE cluster.
	ClusterID string `json:"clusterID" yaml:"clusterID"`
	// Groups holds the names or IDs of AS groups. In a configuration file they are
	// the keys of the entry's "groups".
	Groups []string `json:"-" yaml:"-"`

	// Region, such as "cn-north-4", can be left out if the endpoints are set.
	Region string `json:"region" yaml:"region"`
	// ProjectID is the ID of the region's IAM project.
	ProjectID string           `json:"projectID" yaml:"projectID"`
	AccessKey nodegroup.Secret `json:"accessKey" yaml:"accessKey"`
	SecretKey nodegroup.Secret `json:"secretKey" yaml:"secretKey"`
	// SecurityToken goes with a temporary key.
	SecurityToken nodegroup.Secret `json:"securityToken" yaml:"securityToken"`

	// The endpoints default to Huawei Cloud's own for the region. On a sister cloud,
	// set that of CCE or AS, and that of ECS. One without a scheme uses HTTPS.
	CCEEndpoint string `json:"cceEndpoint" yaml:"cceEndpoint"`
	ASEndpoint  string `json:"asEndpoint" yaml:"asEndpoint"`
	ECSEndpoint string `json:"ecsEndpoint" yaml:"ecsEndpoint"`
	// BSSEndpoint is that of the billing service, which gives prices. It has a default only
	// while no other endpoint is set.
	BSSEndpoint string `json:"bssEndpoint" yaml:"bssEndpoint"`
	// DomainID is the account's ID. Only the billing service is sent it.
	DomainID string `json:"domainID" yaml:"domainID"`
}

// The variables. Those with "SDK" in their names are the SDK's own.
//
//nolint:gosec // They are names, not credentials.
const (
	clusterVariable   = "HUAWEICLOUD_CCE_CLUSTER_ID"
	regionVariable    = "HUAWEICLOUD_REGION"
	projectVariable   = "HUAWEICLOUD_SDK_PROJECT_ID"
	domainVariable    = "HUAWEICLOUD_SDK_DOMAIN_ID"
	accessKeyVariable = "HUAWEICLOUD_SDK_AK"
	secretKeyVariable = "HUAWEICLOUD_SDK_SK"
	tokenVariable     = "HUAWEICLOUD_SDK_SECURITY_TOKEN"
)

// ConfigFromEnv is the empty Config, completed by [Config.OrEnv].
func ConfigFromEnv() Config { return Config{}.OrEnv() }

// OrEnv fills what is unset from HUAWEICLOUD_CCE_CLUSTER_ID, HUAWEICLOUD_REGION, and
// HUAWEICLOUD_SDK_ followed by PROJECT_ID, DOMAIN_ID, AK, SK, SECURITY_TOKEN or, for an endpoint,
// REGION_CCE_CN_NORTH_4 and the like.
func (c Config) OrEnv() Config {
	if c.ASEndpoint == "" {
		// Settings that are plainly about AS stay so.
		c.ClusterID = cmp.Or(c.ClusterID, settings.Env(clusterVariable))
	}
	if c.AccessKey.IsZero() {
		// A token and an account belong to their key.
		c.DomainID = cmp.Or(c.DomainID, settings.Env(domainVariable))
		c.SecurityToken = c.SecurityToken.Or(settings.Secret(tokenVariable))
	}
	c.AccessKey = c.AccessKey.Or(settings.Secret(accessKeyVariable))
	c.SecretKey = c.SecretKey.Or(settings.Secret(secretKeyVariable))
	c.ProjectID, c.Region = cmp.Or(c.ProjectID, settings.Env(projectVariable)), cmp.Or(c.region(), settings.Env(regionVariable))
	for service, endpoint := range map[string]*string{"cce": &c.CCEEndpoint, "as": &c.ASEndpoint, "ecs": &c.ECSEndpoint, "bss": &c.BSSEndpoint} {
		// The SDK takes a list.
		first, _, _ := strings.Cut(settings.Env(endpointVariable(service, c.Region)), ",")
		*endpoint = cmp.Or(*endpoint, first)
	}
	return c
}

func endpointVariable(service, region string) string {
	return strings.ToUpper("HUAWEICLOUD_SDK_REGION_" + service + "_" + strings.ReplaceAll(cmp.Or(region, "<region>"), "-", "_"))
}

const regionPattern = `[a-z]{2,}(?:-[a-z0-9]+)+`

var (
	regionForm   = regexp.MustCompile(`^` + regionPattern + `$`)
	regionalHost = regexp.MustCompile(`^(?:https://)?(?:cce|as)\.(` + regionPattern + `)\.`)
	projectForm  = regexp.MustCompile(`^[0-9a-f]{32}$`)
	uuidForm     = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

func folded(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// region is the configured one, or the one in an endpoint: the autoscaler's
// cloud-config has no other.
func (c Config) region() string {
	if match := regionalHost.FindStringSubmatch(folded(cmp.Or(c.CCEEndpoint, c.ASEndpoint))); match != nil {
		return cmp.Or(folded(c.Region), match[1])
	}
	return folded(c.Region)
}

// defaultEndpoint does not ask the SDK's tables of regions. They are wrong for AS and ECS in
// Europe, and a look-up in them reads the home folder. A test compares it with them.
func defaultEndpoint(service, region string) string {
	domain := "myhuaweicloud.com"
	if strings.HasPrefix(region, "eu-west-1") {
		domain = "myhuaweicloud.eu"
	} else if service == "as" && region == "ap-southeast-1" {
		domain = "myhwclouds.com"
	}
	return service + "." + region + "." + domain
}

// The billing service of each of Huawei's sites. An account belongs to one.
const (
	bssChina         = "https://bss.myhuaweicloud.com"
	bssInternational = "https://bss-intl.myhuaweicloud.com"
	bssEurope        = "https://bss.myhuaweicloud.eu"
)

// defaultBSSEndpoint guesses the account's site from the region.
func defaultBSSEndpoint(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return bssChina
	case strings.HasPrefix(region, "eu-west-1"):
		return bssEurope
	}
	return bssInternational
}

func (c Config) checked() (Config, error) {
	var check settings.Check
	c.ClusterID, c.ProjectID, c.DomainID, c.Region = folded(c.ClusterID), folded(c.ProjectID), folded(c.DomainID), c.region()
	c.Groups = slices.Clone(c.Groups)
	for i, name := range c.Groups {
		if c.Groups[i] = strings.TrimSpace(name); c.Groups[i] == "" {
			check.Faultf("", "the name of an AS group is empty")
		}
	}
	switch {
	case c.ClusterID == "" && len(c.Groups) == 0:
		check.Faultf("clusterID", "set clusterID (or %s) for CCE, or name AS groups with --nodes or under groups", clusterVariable)
	case c.ClusterID != "" && len(c.Groups) > 0:
		check.Faultf("clusterID", "set ClusterID for CCE or Groups for AS, but not both")
	}
	check.Form(uuidForm.MatchString(c.ClusterID), "clusterID", c.ClusterID, "a UUID")
	check.Require(c.ProjectID != "", "projectID", projectVariable)
	check.Require(!c.AccessKey.IsZero(), "accessKey", accessKeyVariable)
	check.Require(!c.SecretKey.IsZero(), "secretKey", secretKeyVariable)
	if c.ProjectID != "" && !projectForm.MatchString(c.ProjectID) {
		// It is not quoted: keys look much like it, and get pasted in its place.
		check.Faultf("projectID", "projectID is not 32 hexadecimal digits: give the project's ID, not its name")
	}
	if c.DomainID != "" && !projectForm.MatchString(c.DomainID) {
		check.Faultf("domainID", "domainID is not 32 hexadecimal digits: give the account's ID, not its name")
	}
	if c.Region != "" && !regionForm.MatchString(c.Region) {
		check.Form(false, "region", c.Region, "a region such as cn-north-4")
		c.Region = "invalid-region"
	}
	c.checkEndpoints(&check)
	return c, check.Err(cloudName)
}

func (c *Config) checkEndpoints(check *settings.Check) {
	service, own := "as", &c.ASEndpoint
	if c.ClusterID != "" {
		service, own = "cce", &c.CCEEndpoint
	}
	resolve := func(service string, endpoint *string) {
		address := cmp.Or(strings.TrimSpace(*endpoint), defaultEndpoint(service, c.Region))
		if !strings.Contains(address, "://") {
			address = "https://" + address
		}
		*endpoint = check.Endpoint(service+"Endpoint", address)
	}
	// A sister cloud's credentials must not go to Huawei's for want of a setting.
	if folded(c.CCEEndpoint+c.ASEndpoint+c.ECSEndpoint) == "" {
		check.Require(c.Region != "", "region", regionVariable)
		c.BSSEndpoint = cmp.Or(strings.TrimSpace(c.BSSEndpoint), defaultBSSEndpoint(c.Region))
	} else {
		check.Require(folded(*own) != "", service+"Endpoint", endpointVariable(service, c.Region))
		check.Require(folded(c.ECSEndpoint) != "", "ecsEndpoint", endpointVariable("ecs", c.Region))
	}
	resolve(service, own)
	resolve("ecs", &c.ECSEndpoint)
	if c.BSSEndpoint = strings.TrimSpace(c.BSSEndpoint); c.BSSEndpoint != "" {
		check.Require(c.Region != "", "region", regionVariable)
		resolve("bss", &c.BSSEndpoint)
	}
}
