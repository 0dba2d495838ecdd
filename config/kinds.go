package config

import (
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// kind is how one cloud is configured.
type kind struct {
	name string
	// fromSection reads the cloud's section of our file. groups holds the names that
	// the entry and --nodes have settings for.
	fromSection func(section yamlfile.Place, groups []string, source Source) (connector, error)
	// fromProvider reads what the cloud's autoscaler provider reads.
	fromProvider func(Source) (Cloud, error)
}

type connector func(...nodegroup.Option) (*nodegroup.Client, error)

var kinds = []kind{scalewayKind, exoscaleKind, huaweiKind, rancherKind, datacrunchKind}

// CloudNames returns the names of the supported clouds.
func CloudNames() []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.name
	}
	return names
}

func kindNamed(name string) (kind, error) {
	for _, kind := range kinds {
		if kind.name == name {
			return kind, nil
		}
	}
	return kind{}, invalid("%q is not one of the clouds %s", name, strings.Join(CloudNames(), ", "))
}

// base returns what a cloud's section is read over: the environment, unless the
// file ignores it.
func base[C any](source Source, fromEnv func() C) (config C) {
	if source.ignoreEnvironment {
		return config
	}
	return fromEnv()
}

// bind makes a connector of a cloud's constructor and its Config.
func bind[C any](connect func(C, ...nodegroup.Option) (*nodegroup.Client, error), config C) connector {
	return func(opts ...nodegroup.Option) (*nodegroup.Client, error) { return connect(config, opts...) }
}
