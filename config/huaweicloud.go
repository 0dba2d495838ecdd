package config

import (
	"github.com/nodegroupkit/nodegroupkit/huaweicloud"
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
)

var huaweiKind = kind{
	name: "huaweicloud",
	fromSection: func(own yamlfile.Place, groups []string, source Source) (connector, error) {
		var config huaweicloud.Config
		err := yamlfile.Decode(own, &config)
		if !source.ignoreEnvironment {
			// The file comes first, since its region and key decide which variables apply.
			config = config.OrEnv()
		}
		if config.ClusterID == "" {
			config.Groups = groups
		}
		return bind(huaweicloud.New, config), err
	},
	fromProvider: func(source Source) (Cloud, error) {
		cloud, err := withNodes(source.Nodes)
		if err != nil {
			return Cloud{}, err
		}
		config, err := huaweicloud.LoadConfig(source.CloudConfig)
		if config.ClusterID == "" {
			// The autoscaler's provider takes only the names from --nodes, and the bounds from AS.
			config.Groups, cloud.opts = cloud.Groups, nil
		}
		cloud.connect = bind(huaweicloud.New, config)
		return cloud, err
	},
}
