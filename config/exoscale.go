package config

import (
	"strings"

	"github.com/nodegroupkit/nodegroupkit/exoscale"
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var exoscaleKind = kind{
	name: "exoscale",
	fromSection: func(own yamlfile.Place, groups []string, source Source) (connector, error) {
		config := base(source, exoscale.ConfigFromEnv)
		err := yamlfile.Decode(own, &config)
		return bindExoscale(config, groups, source), err
	},
	fromProvider: func(source Source) (Cloud, error) {
		cloud, err := withNodes(source.Nodes)
		if err != nil {
			return Cloud{}, err
		}
		config, err := exoscale.LoadConfig(source.CloudConfig)
		cloud.connect = bindExoscale(config, cloud.Groups, source)
		return cloud, err
	},
}

// bindExoscale gives a scope to a configuration that has none: the pools of
// the caller's nodes, or else the groups that have settings.
func bindExoscale(config exoscale.Config, groups []string, source Source) connector {
	config.FollowNodes = source.FollowNodes
	if !source.FollowNodes && strings.TrimSpace(config.ClusterID) == "" && len(config.Pools) == 0 {
		config.Pools = groups
	}
	return func(opts ...nodegroup.Option) (*nodegroup.Client, error) {
		config := config
		if source.Followed != nil {
			config.Followed = source.Followed(source.prefix)
		}
		return exoscale.New(config, opts...)
	}
}
