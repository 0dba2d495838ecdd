package huaweicloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// LoadConfig reads the Cluster Autoscaler provider's cloud-config file, if a path is
// given, and completes it with [Config.OrEnv]. Keys in the file can rotate. For AS,
// the caller sets Groups.
func LoadConfig(cloudConfigPath string) (Config, error) {
	if cloudConfigPath == "" {
		return ConfigFromEnv(), nil
	}
	file, err := readCloudConfig(cloudConfigPath)
	if err != nil {
		return Config{}, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Cloud: cloudName, Op: "configuration", Err: err}
	}
	rotating := func(field func(cloudConfig) string) nodegroup.Secret {
		if field(file) == "" {
			return nodegroup.Secret{}
		}
		return nodegroup.SecretFunc(func(context.Context) (string, error) {
			file, err := readCloudConfig(cloudConfigPath)
			return field(file), err
		})
	}
	config := Config{
		ClusterID: file.clusterID, Region: file.region, ProjectID: file.projectID,
		CCEEndpoint: file.cceEndpoint, ASEndpoint: file.asEndpoint, ECSEndpoint: file.ecsEndpoint, BSSEndpoint: file.bssEndpoint,
		AccessKey:     rotating(func(file cloudConfig) string { return file.accessKey }),
		SecretKey:     rotating(func(file cloudConfig) string { return file.secretKey }),
		SecurityToken: rotating(func(file cloudConfig) string { return file.securityToken }),
	}.OrEnv()
	if projectForm.MatchString(folded(file.domainID)) {
		// The autoscaler's provider does not check it, so a file in use may hold anything there.
		config.DomainID = file.domainID
	}
	if file.domain != "" && config.Region != "" {
		suffix := "." + config.Region + "." + file.domain
		config.CCEEndpoint, config.ASEndpoint = cmp.Or(config.CCEEndpoint, "cce"+suffix), cmp.Or(config.ASEndpoint, "as"+suffix)
		config.ECSEndpoint = cmp.Or(config.ECSEndpoint, "ecs"+suffix)
	}
	return config, nil
}

// cloudConfig is the file's [Global] section.
type cloudConfig struct {
	clusterID, region, projectID         string
	accessKey, secretKey, securityToken  string
	cceEndpoint, asEndpoint, ecsEndpoint string
	bssEndpoint, domainID                string
	// domain is how the provider for CCE, up to version 1.19, named a cloud.
	domain string
}

func readCloudConfig(path string) (cloudConfig, error) {
	content, err := textfile.Read(path)
	if err != nil {
		return cloudConfig{}, err
	}
	return parseCloudConfig(path, content)
}

// quotable keys cannot be a piece of a secret that was wrapped onto its own line.
var quotable = regexp.MustCompile(`^[a-z_ -]{1,24}$`)

func parseCloudConfig(path string, content []byte) (file cloudConfig, _ error) {
	// The parser gives no line numbers, so the line is found by how it begins.
	errorAt := func(start, message string) error {
		line := 0
		if start = strings.ToLower(strings.TrimSpace(start)); start != "" {
			line = 1 + slices.IndexFunc(strings.Split(string(content), "\n"), func(text string) bool {
				return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), start)
			})
		}
		return textfile.ErrorAt(path, line, "", message)
	}
	parsed, err := ini.LoadSources(ini.LoadOptions{Insensitive: true, KeyValueDelimiters: "="}, content)
	if err != nil {
		// The parser's message quotes the line, which may hold a key.
		bad, _ := errors.AsType[ini.ErrDelimiterNotFound](err)
		return file, errorAt(bad.Line, "it is not an INI file of KEY=VALUE lines under [Global]")
	}
	global, err := parsed.GetSection("global")
	if err != nil {
		return file, errorAt("", "it has no [Global] section")
	}
	var unused string
	fields := map[string]*string{
		"cluster-id": &file.clusterID, "region": &file.region, "project-id": &file.projectID, "cloud": &file.domain,
		"access-key": &file.accessKey, "secret-key": &file.secretKey, "security-token": &file.securityToken,
		"cce-endpoint": &file.cceEndpoint, "as-endpoint": &file.asEndpoint, "ecs-endpoint": &file.ecsEndpoint,
		"bss-endpoint": &file.bssEndpoint, "domain-id": &file.domainID, "identity-endpoint": &unused,
	}
	for _, key := range global.Keys() {
		switch field := fields[key.Name()]; {
		case field != nil:
			*field = key.Value()
		case quotable.MatchString(key.Name()):
			return cloudConfig{}, errorAt(key.Name(), fmt.Sprintf("[Global] has the unknown key %q", key.Name()))
		default:
			return cloudConfig{}, errorAt(key.Name(), "[Global] has an unknown key: is a value wrapped over two lines?")
		}
	}
	return file, nil
}
