package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
	"github.com/nodegroupkit/nodegroupkit/internal/yamlfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	// formatVersion is the only version of the file format so far.
	formatVersion = 1
	maxClouds     = 100
	// maxFaults keeps an error readable.
	maxFaults = 20
)

// file is the configuration file.
type file struct {
	Version           int                `yaml:"version"`
	IgnoreEnvironment bool               `yaml:"ignoreEnvironment"`
	Currency          string             `yaml:"currency"`
	Rates             map[string]float64 `yaml:"rates"`
	Clouds            []entry            `yaml:"clouds"`
}

// entry is one cloud of the file.
type entry struct {
	// Sections has the other keys. There must be one, which is a cloud's name.
	Sections  map[string]yamlfile.Later `yaml:",inline"`
	Prefix    string                    `yaml:"prefix"`
	Groups    map[string]groupSettings  `yaml:"groups"`
	RateLimit *rateLimit                `yaml:"rateLimit"`
}

type rateLimit struct {
	Rate       float64 `yaml:"perSecond"`
	Burst      int     `yaml:"burst"`
	WriteRate  float64 `yaml:"writesPerSecond"`
	WriteBurst int     `yaml:"writeBurst"`
}

func loadFile(source Source) ([]Cloud, error) {
	content, err := textfile.Read(source.File)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return parse(content, source)
}

// Parse is [Load] for the content of a configuration file.
func Parse(content []byte) ([]Cloud, error) {
	content, err := textfile.Clean(content)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return parse(content, Source{})
}

func parse(content []byte, source Source) ([]Cloud, error) {
	top, err := yamlfile.Parse(source.File, content)
	if err != nil {
		return nil, onOneLine(err)
	}
	f := file{Version: formatVersion}
	switch err := yamlfile.Decode(top, &f); {
	case f.Version != formatVersion:
		return nil, onOneLine(top.In("version").Errorf("version %d is not known to this release, which reads version %d", f.Version, formatVersion))
	case err != nil:
		return nil, onOneLine(err)
	case len(f.Clouds) == 0:
		return nil, onOneLine(top.Errorf("it lists no clouds"))
	case len(f.Clouds) > maxClouds:
		return nil, onOneLine(top.In("clouds").Errorf("it lists more than %d clouds", maxClouds))
	case len(f.Rates) > 0 && f.Currency == "":
		return nil, onOneLine(top.In("rates").Errorf("they need a currency to convert to"))
	case len(f.Clouds) > 1 && len(source.Nodes) > 0:
		return nil, onOneLine(top.In("clouds").Errorf("--nodes does not say which of its clouds is meant: put the bounds in the file"))
	}
	flags, err := withNodes(source.Nodes)
	if err != nil {
		return nil, err
	}
	if f.Currency != "" {
		flags.opts = append(flags.opts, nodegroup.WithCurrency(f.Currency, f.Rates))
	}
	source.ignoreEnvironment = f.IgnoreEnvironment
	clouds, errs := make([]Cloud, len(f.Clouds)), make([]error, len(f.Clouds))
	for i, entry := range f.Clouds {
		at := top.In("clouds", strconv.Itoa(i))
		clouds[i], errs[i] = entry.cloud(at, flags, source)
		clouds[i].digest = fmt.Sprint(at.Digest(), f.IgnoreEnvironment, f.Currency, f.Rates, source.Nodes)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, onOneLine(err)
	}
	return clouds, nil
}

func onOneLine(err error) error { return invalid("%s", strings.ReplaceAll(err.Error(), "\n", "; ")) }

// kind returns the one cloud that the entry has a section for.
func (e entry) kind(at yamlfile.Place) (found kind, err error) {
	oneOf := "an entry needs exactly one of " + strings.Join(CloudNames(), ", ")
	for _, key := range slices.Sorted(maps.Keys(e.Sections)) {
		if found, err = kindNamed(key); err != nil {
			return kind{}, at.Errorf("unknown key %s: beside prefix, groups and rateLimit, %s", textfile.Quote(key), oneOf)
		}
	}
	if len(e.Sections) != 1 {
		return kind{}, at.Errorf("%s", oneOf)
	}
	return found, nil
}

// cloud returns the entry's cloud. flags has what all entries share, and the bounds from --nodes,
// which beat the entry's.
func (e entry) cloud(at yamlfile.Place, flags Cloud, source Source) (Cloud, error) {
	kind, err := e.kind(at)
	if err != nil {
		return Cloud{}, err
	}
	cloud := Cloud{Name: kind.name, Prefix: strings.TrimSpace(e.Prefix), Groups: slices.Sorted(maps.Keys(e.Groups))}
	cloud.IgnoreEnvironment, source.prefix = source.ignoreEnvironment, cloud.Prefix
	cloud.templates = map[string]nodegroup.Template{}
	for _, name := range cloud.Groups {
		opts, err := e.Groups[name].options(at.In("groups", name), name)
		if err != nil {
			return Cloud{}, err
		}
		var template nodegroup.Template
		if given := e.Groups[name].Template; given != nil {
			if template, err = given.template(at.In("groups", name, "template")); err != nil {
				return Cloud{}, err
			}
			opts = append(opts, nodegroup.WithTemplate(name, template))
		}
		cloud.opts, cloud.templates[name] = append(cloud.opts, opts...), template
	}
	if limit := e.RateLimit; limit != nil {
		limiter, err := transport.NewLimiter(transport.Limits{Rate: limit.Rate, Burst: limit.Burst, WriteRate: limit.WriteRate, WriteBurst: limit.WriteBurst})
		if err != nil {
			return Cloud{}, at.In("rateLimit").Errorf("%v", err)
		}
		cloud.opts = append(cloud.opts, nodegroup.WithLimiter(limiter))
	}
	cloud.opts = append(cloud.opts, flags.opts...)
	cloud.Groups = slices.Compact(slices.Sorted(slices.Values(append(cloud.Groups, flags.Groups...))))

	section := at.In(kind.name)
	connect, err := kind.fromSection(section, cloud.Groups, source)
	cloud.connect = func(opts ...nodegroup.Option) (*nodegroup.Client, error) {
		client, err := connect(opts...)
		if faults, ok := errors.AsType[settings.Faults](err); ok {
			err = onOneLine(placed(section, faults))
		}
		return client, err
	}
	return cloud, err
}

// placed gives each fault of the settings at a place its line in the file.
func placed(at yamlfile.Place, faults settings.Faults) error {
	var errs []error
	for _, fault := range faults[:min(len(faults), maxFaults)] {
		errs = append(errs, at.In(strings.Split(fault.Key, ".")...).Errorf("%s", fault.Text))
	}
	return errors.Join(errs...)
}
