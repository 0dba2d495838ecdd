package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/datacrunch"
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
)

var datacrunchKind = kind{name: "datacrunch", fromSection: datacrunchFromSection, fromProvider: datacrunchFromProvider}

func datacrunchFromSection(own yamlfile.Place, groups []string, source Source) (connector, error) {
	config := base(source, datacrunch.ConfigFromEnv)
	if err := yamlfile.Decode(own, &config); err != nil {
		return nil, err
	}
	for _, name := range groups {
		if !slices.ContainsFunc(config.Groups, func(g datacrunch.Group) bool { return strings.TrimSpace(g.Name) == name }) {
			return nil, own.Errorf("there are settings for the group %q, but its own groups do not define it", name)
		}
	}
	// A script is kept beside the file that names it.
	anchor := func(script *datacrunch.Script) {
		if script.File != "" && !filepath.IsAbs(script.File) {
			script.File = filepath.Join(filepath.Dir(source.File), script.File)
		}
	}
	anchor(&config.Defaults.Script)
	for i := range config.Groups {
		anchor(&config.Groups[i].Script)
	}
	return bind(datacrunch.New, config), nil
}

func datacrunchFromProvider(source Source) (Cloud, error) {
	flags := make([]datacrunch.NodesFlag, len(source.Nodes))
	for i, value := range source.Nodes {
		var err error
		if flags[i].MinSize, flags[i].MaxSize, flags[i].Rest, err = splitNodes(value); err != nil {
			return Cloud{}, err
		}
	}
	config, err := datacrunch.LoadConfig(source.CloudConfig, flags...)
	cloud := Cloud{connect: bind(datacrunch.New, config)}
	for _, group := range config.Groups {
		cloud.Groups = append(cloud.Groups, group.Name)
	}
	return cloud, err
}
