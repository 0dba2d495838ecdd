package datacrunch

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// vendorFile is the configuration of the vendor's provider, in any of its releases.
type vendorFile struct {
	ClusterName string                    `json:"clusterName"`
	Image       struct{ GPU, CPU string } `json:"image"`
	SSHKeyIDs   []string                  `json:"sshKeyIDs"`
	Script      string                    `json:"startupScript"`
	// ScriptEnv marks a release from before scripts were templates.
	ScriptEnv map[string]string `json:"startupScriptEnv"`
	vendorGroup
	Groups map[string]vendorGroup `json:"groups"`
}

type vendorGroup struct {
	Billing   *struct{ Price, Contract string } `json:"billingConfig"`
	Locations []string                          `json:"availableLocations"`
	DiskGB    int                               `json:"osVolumeSize"`
	Labels    []string                          `json:"labels"`
	Taints    []nodegroup.Taint                 `json:"taints"`
	Volumes   []struct {
		Size int
		Type string
	} `json:"additionalVolumes"`
}

// complete sets the cluster's name and the defaults.
func (f vendorFile) complete(c *Config) error {
	if f.Image.GPU+f.Image.CPU == "" {
		return errors.New("it has neither node_configs nor image, so it is for neither autoscaler provider")
	}
	decoded, err := fromBase64(f.Script)
	if err != nil {
		return fmt.Errorf("startupScript: %w", err)
	}
	defaults, err := f.settings()
	defaults.Pricing = cmp.Or(defaults.Pricing, FixedPrice)
	defaults.SSHKeyIDs, defaults.Script = f.SSHKeyIDs, f.script(string(decoded))
	defaults.ProviderID = cmp.Or(c.Defaults.ProviderID, f.form())
	c.ClusterName, c.Defaults = cmp.Or(c.ClusterName, strings.TrimSpace(f.ClusterName)), defaults
	return err
}

// form is that of the release that the configuration seems to be for.
func (f vendorFile) form() Form {
	switch {
	case f.ScriptEnv == nil:
		return FormVerdacloud
	case !settings.Secret("VERDA_CLIENT_ID").IsZero():
		return FormVerdacloudUpper
	}
	return FormDataCrunchLocation
}

var assignments = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?(\w+)=.*$`)

func (f vendorFile) script(text string) Script {
	script := Script{Inline: text, Template: f.ScriptEnv == nil, Env: map[string]nodegroup.Secret{}}
	for name := range templateVariables {
		if secret := settings.Secret(name); !secret.IsZero() {
			script.Env[name] = secret
		}
	}
	if script.Template {
		return script
	}
	for name, value := range f.ScriptEnv {
		if secret := nodegroup.SecretValue(value); !secret.IsZero() {
			script.Env[name] = secret
		}
	}
	// Those releases filled in the script's own assignments, which would now undo the prelude's.
	delete(script.Env, "PROVIDER_ID")
	delete(script.Env, "LABELS")
	script.Inline = assignments.ReplaceAllStringFunc(text, func(line string) string {
		name := assignments.FindStringSubmatch(line)[1]
		if _, set := script.Env[name]; set || name == "PROVIDER_ID" || name == "LABELS" {
			return "export " + name
		}
		return line
	})
	return script
}

func (f vendorFile) group(flag NodesFlag, c *Config) (Group, error) {
	fields := flag.fields()
	if len(fields) != 2 && len(fields) != 3 {
		return Group{}, flag.isNot("TYPE:NAME[:HOSTNAME_PREFIX]")
	}
	g, err := f.Groups[fields[1]].settings()
	if err != nil {
		return Group{}, fmt.Errorf("groups.%s: %w", fields[1], err)
	}
	g.InstanceType, g.Name, g.Image = strings.ToUpper(fields[0]), fields[1], f.Image.CPU
	if len(fields) == 3 {
		g.HostnamePrefix = fields[2]
	}
	g.Labels["verda.com/node-group"] = g.Name
	if hasGPUs(g.InstanceType) {
		g.Image = f.Image.GPU
	}
	if f.ClusterName != "" {
		g.Labels["verda.com/cluster"] = strings.TrimSpace(f.ClusterName)
	}
	if locations := orList(g.Locations, c.Defaults.Locations); len(locations) == 1 {
		g.Labels["verda.com/location"] = strings.ToLower(strings.TrimSpace(locations[0]))
	}
	return g, nil
}

// settings translates what may be said at the top of the file and for each group.
func (v vendorGroup) settings() (Group, error) {
	g := Group{Labels: map[string]string{}, Taints: v.Taints}
	if len(v.Locations) > 0 {
		g.Locations = v.Locations
	}
	if v.DiskGB >= defaultDiskGB {
		g.DiskGB = v.DiskGB
	}
	for _, volume := range v.Volumes {
		g.Volumes = append(g.Volumes, Volume{SizeGB: volume.Size, Type: volume.Type})
	}
	for _, label := range v.Labels {
		key, value, found := strings.Cut(label, "=")
		if !found {
			return g, fmt.Errorf("label %q is not KEY=VALUE", label)
		}
		g.Labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	if v.Billing == nil {
		return g, nil
	}
	g.Purchase = map[string]Purchase{"": OnDemand, "PAY_AS_YOU_GO": OnDemand, "SPOT": Spot}[strings.ToUpper(strings.TrimSpace(v.Billing.Contract))]
	g.Pricing = map[string]Pricing{"": FixedPrice, "FIXED_PRICE": FixedPrice, "DYNAMIC_PRICE": DynamicPrice}[strings.ToUpper(strings.TrimSpace(v.Billing.Price))]
	if g.Purchase == "" || g.Pricing == "" {
		return g, fmt.Errorf("billingConfig has contract %q and price %q: use PAY_AS_YOU_GO or SPOT, and FIXED_PRICE or DYNAMIC_PRICE", v.Billing.Contract, v.Billing.Price)
	}
	return g, nil
}
