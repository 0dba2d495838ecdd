package config

import (
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
	"github.com/nodegroupkit/nodegroupkit/scaleway"
)

var scalewayKind = kind{
	name: "scaleway",
	fromSection: func(own yamlfile.Place, _ []string, source Source) (connector, error) {
		config := base(source, scaleway.ConfigFromEnv)
		err := yamlfile.Decode(own, &config)
		return bind(scaleway.New, config), err
	},
	fromProvider: func(source Source) (Cloud, error) {
		cloud, err := withNodes(source.Nodes)
		if err != nil {
			return Cloud{}, err
		}
		config, err := scaleway.LoadConfig(source.CloudConfig)
		cloud.connect = bind(scaleway.New, config)
		return cloud, err
	},
}
