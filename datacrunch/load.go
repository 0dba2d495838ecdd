package datacrunch

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// NodesFlag is a value of the Cluster Autoscaler's --nodes.
type NodesFlag struct {
	MinSize, MaxSize int
	// Rest follows MIN:MAX. It is TYPE:LOCATION:NAME with a configuration that has
	// node_configs, and otherwise TYPE:NAME or TYPE:NAME:HOSTNAME_PREFIX.
	Rest string
}

func (f NodesFlag) fields() []string {
	fields := strings.Split(f.Rest, ":")
	for n := range fields {
		fields[n] = strings.TrimSpace(fields[n])
	}
	return fields
}

func (f NodesFlag) isNot(form string) error {
	return fmt.Errorf("--nodes \"%d:%d:%s\" is not MIN:MAX:%s", f.MinSize, f.MaxSize, f.Rest, form)
}

// LoadConfig is [ConfigFromEnv], with a group for each flag, as the vendor's
// autoscaler provider or that of kubernetes/autoscaler pull request 8351 would define
// it. Without a path, their configuration is looked for in their variables.
func LoadConfig(cloudConfigPath string, nodes ...NodesFlag) (Config, error) {
	config := ConfigFromEnv()
	config.Defaults.ProviderID = Form(settings.Env("DATACRUNCH_PROVIDER_ID_FORM"))
	content, origin, err := providerConfig(cloudConfigPath)
	if err == nil {
		err = config.load(origin, content, nodes)
	}
	var check settings.Check
	if err != nil {
		check.Faultf("", "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	if adopt := settings.Env(adoptVariable); adopt != "" {
		if _, err := strconv.ParseBool(adopt); err != nil {
			check.Faultf("", "%s is %q, not true or false", adoptVariable, adopt)
		}
	}
	if err := check.Err(cloudName); err != nil {
		return Config{}, err
	}
	return config, nil
}

func providerConfig(path string) (content []byte, origin string, err error) {
	if path != "" {
		content, err = textfile.Read(path)
		return content, path, err
	}
	for _, name := range []string{
		"VERDA_CLUSTER_CONFIG", "VERDA_CLUSTER_CONFIG_FILE", "DATACRUNCH_CLUSTER_CONFIG", "DATACRUNCH_CLUSTER_CONFIG_FILE", "DATACRUNCH_CLUSTER_CONFIG_JSON",
	} {
		switch value := settings.Env(name); {
		case value == "":
			continue
		case strings.HasSuffix(name, "_FILE"):
			return providerConfig(value)
		case strings.HasSuffix(name, "_JSON"):
			content, err = textfile.Clean([]byte(value))
		default:
			content, err = fromBase64(value)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		return content, name, err
	}
	return nil, "", errors.New("no groups are defined: give --cloud-config, VERDA_CLUSTER_CONFIG_FILE or DATACRUNCH_CLUSTER_CONFIG_FILE")
}

func fromBase64(encoded string) ([]byte, error) {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil {
		return nil, err
	}
	return textfile.Clean(decoded)
}

// load tells the providers apart by shape. Like them, it ignores unknown keys.
func (c *Config) load(origin string, content []byte, nodes []NodesFlag) error {
	var pools poolsFile
	if err := textfile.DecodeJSON(origin, content, &pools); err != nil {
		return err
	}
	define := pools.group
	if pools.Pools == nil {
		var vendor vendorFile
		if err := textfile.DecodeJSON(origin, content, &vendor); err != nil {
			return err
		}
		if err := vendor.complete(c); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		define = vendor.group
	}
	var errs []error
	for _, flag := range nodes {
		g, err := define(flag, c)
		g.MinSize, g.MaxSize = flag.MinSize, flag.MaxSize
		c.Groups, errs = append(c.Groups, g), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return nil
}
