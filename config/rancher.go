package config

import (
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

var rancherKind = kind{
	name: "rancher",
	fromSection: func(own yamlfile.Place, _ []string, source Source) (connector, error) {
		config := base(source, rancher.ConfigFromEnv)
		err := yamlfile.Decode(own, &config)
		return bind(rancher.New, config), err
	},
	fromProvider: func(source Source) (Cloud, error) {
		cloud, err := withNodes(source.Nodes)
		if err != nil {
			return Cloud{}, err
		}
		config, err := rancher.LoadConfig(source.CloudConfig)
		cloud.connect = bind(rancher.New, config)
		return cloud, err
	},
}
