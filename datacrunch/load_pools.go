package datacrunch

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// poolsFile is the configuration of the provider in kubernetes/autoscaler pull request 8351.
type poolsFile struct {
	Pools map[string]struct {
		Image     string            `json:"image_type"`
		SSHKeyIDs []string          `json:"ssh_key_ids"`
		DiskGB    int               `json:"disk_size_gb"`
		Option    string            `json:"instance_option"`
		Pricing   Pricing           `json:"pricing_option"`
		GPUs      *int              `json:"override_num_gpus"`
		Labels    map[string]string `json:"labels"`
		Taints    []nodegroup.Taint `json:"taints"`
		Script    string            `json:"startup_script_base64"`
	} `json:"node_configs"`
}

var purchases = map[string]Purchase{"on_demand_only": OnDemand, "spot_only": Spot, "prefer_spot": PreferSpot, "prefer_on_demand": PreferOnDemand}

func (f poolsFile) group(flag NodesFlag, c *Config) (Group, error) {
	fields := flag.fields()
	if len(fields) != 3 {
		return Group{}, flag.isNot("TYPE:LOCATION:NAME")
	}
	name := fields[2]
	pool, found := f.Pools[name]
	if !found {
		return Group{}, fmt.Errorf("node_configs has no %q, which --nodes names", name)
	}
	g := Group{
		Name: name, InstanceType: fields[0], Locations: fields[1:2], Purchase: purchases[strings.TrimSpace(pool.Option)], Pricing: pool.Pricing,
		Image: pool.Image, SSHKeyIDs: pool.SSHKeyIDs, DiskGB: pool.DiskGB, GPUs: pool.GPUs, Taints: pool.Taints,
		Labels:     map[string]string{"datacrunch.io/node-group": name, regionLabel: fields[1]},
		ProviderID: cmp.Or(c.Defaults.ProviderID, FormDataCrunch),
	}
	maps.Copy(g.Labels, pool.Labels)
	if g.Purchase == "" {
		return Group{}, fmt.Errorf("%s: instance_option %q is not on_demand_only, spot_only, prefer_spot or prefer_on_demand", name, pool.Option)
	}
	script, err := fromBase64(pool.Script)
	if err != nil {
		return Group{}, fmt.Errorf("%s: startup_script_base64: %w", name, err)
	}
	if g.Script.Inline = cmp.Or(string(script), settings.Env("DATACRUNCH_STARTUP_SCRIPT")); g.Script.Inline == "" {
		g.Script.File = settings.Env("DATACRUNCH_STARTUP_SCRIPT_FILE")
	}
	return g, nil
}
