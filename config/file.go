package config

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// formatVersion is the only version of the file format so far.
const formatVersion = 1

// section is a part of the file, as JSON.
type section = json.RawMessage

// decodeSection reads a section over what into holds already. An unknown key is
// an error that names it.
func decodeSection[T any](data section, into *T) error {
	strict, err := kjson.UnmarshalStrict(data, into)
	return errors.Join(append(strict, err)...)
}

func loadFile(source Source) ([]Cloud, error) {
	content, err := textfile.Read(source.File)
	if err != nil {
		return nil, invalid("%v", err)
	}
	clouds, err := parse(content, source)
	if err != nil {
		return nil, invalid("%s: %s", source.File, plain(err))
	}
	return clouds, nil
}

// Parse is [Load] for the content of a configuration file.
func Parse(content []byte) ([]Cloud, error) {
	content, err := textfile.Clean(content)
	if err != nil {
		return nil, invalid("%v", err)
	}
	clouds, err := parse(content, Source{})
	if err != nil {
		return nil, invalid("%s", plain(err))
	}
	return clouds, nil
}

// plain returns an error on one line, without a second "configuration: invalid".
func plain(err error) string {
	return strings.NewReplacer("\n", "; ", "configuration: invalid: ", "").Replace(err.Error())
}

// onlyDocument returns the file as JSON. A second document would be ignored in silence.
func onlyDocument(content []byte) (section, error) {
	only, documents := section("null"), kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return only, nil
		} else if err != nil {
			return nil, err
		}
		data, err := yaml.YAMLToJSONStrict(document)
		switch {
		case err != nil:
			return nil, textfile.YAMLError(err)
		case string(data) == "null":
		case string(only) != "null":
			return nil, errors.New("it holds several YAML documents: list all clouds in one")
		default:
			only = data
		}
	}
}

func parse(content []byte, source Source) ([]Cloud, error) {
	data, err := onlyDocument(content)
	if err != nil {
		return nil, err
	}
	file := struct {
		Version           int                  `json:"version"`
		IgnoreEnvironment bool                 `json:"ignoreEnvironment"`
		Clouds            []map[string]section `json:"clouds"`
	}{Version: formatVersion}
	switch err := decodeSection(data, &file); {
	case file.Version != formatVersion:
		return nil, fmt.Errorf("version %d is not known to this release, which reads version %d", file.Version, formatVersion)
	case err != nil:
		return nil, err
	case len(file.Clouds) == 0:
		return nil, errors.New("it lists no clouds")
	case len(file.Clouds) > 1 && len(source.Nodes) > 0:
		return nil, errors.New("--nodes does not say which of its clouds is meant: put the bounds in the file")
	}
	source.ignoreEnvironment = file.IgnoreEnvironment
	clouds, errs := make([]Cloud, len(file.Clouds)), []error(nil)
	for i, entry := range file.Clouds {
		if clouds[i], err = parseEntry(entry, source); err != nil {
			errs = append(errs, fmt.Errorf("clouds[%d]: %w", i, err))
		}
	}
	return clouds, errors.Join(errs...)
}

// common holds the keys of an entry that are the same for every cloud.
type common struct {
	Prefix    string                   `json:"prefix"`
	Groups    map[string]groupSettings `json:"groups"`
	RateLimit *struct {
		PerSecond       float64 `json:"perSecond"`
		Burst           int     `json:"burst"`
		WritesPerSecond float64 `json:"writesPerSecond"`
		WriteBurst      int     `json:"writeBurst"`
	} `json:"rateLimit"`
}

func parseEntry(entry map[string]section, source Source) (Cloud, error) {
	named := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { _, has := entry[k.name]; return !has })
	if len(named) != 1 {
		return Cloud{}, fmt.Errorf("it has the keys %q, and needs exactly one of %s", slices.Sorted(maps.Keys(entry)), strings.Join(CloudNames(), ", "))
	}
	kind, own := named[0], entry[named[0].name]
	delete(entry, kind.name)
	rest, err := json.Marshal(entry)
	if err != nil {
		return Cloud{}, err
	}
	var shared common
	if err := decodeSection(rest, &shared); err != nil {
		return Cloud{}, err
	}

	cloud := Cloud{Name: kind.name, Prefix: strings.TrimSpace(shared.Prefix), Groups: slices.Sorted(maps.Keys(shared.Groups))}
	cloud.IgnoreEnvironment = source.ignoreEnvironment
	for _, name := range cloud.Groups {
		opts, err := shared.Groups[name].options(name)
		if err != nil {
			return Cloud{}, fmt.Errorf("groups.%s: %w", name, err)
		}
		cloud.opts = append(cloud.opts, opts...)
	}
	if limit := shared.RateLimit; limit != nil {
		limiter, err := transport.NewLimiter(transport.Limits{Rate: limit.PerSecond, Burst: limit.Burst, WriteRate: limit.WritesPerSecond, WriteBurst: limit.WriteBurst})
		if err != nil {
			return Cloud{}, fmt.Errorf("rateLimit: %w", err)
		}
		cloud.opts = append(cloud.opts, nodegroup.WithLimiter(limiter))
	}
	flags, err := withNodes(source.Nodes)
	if err != nil {
		return Cloud{}, err
	}
	cloud.opts = append(cloud.opts, flags.opts...)
	cloud.Groups = slices.Compact(slices.Sorted(slices.Values(append(cloud.Groups, flags.Groups...))))
	if cloud.connect, err = kind.fromSection(own, cloud.Groups, source); err != nil {
		return Cloud{}, fmt.Errorf("%s: %w", kind.name, err)
	}
	return cloud, nil
}
