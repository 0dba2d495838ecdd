// Package settings has what every cloud needs to check its configuration.
package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Env returns the first of the variables that is not blank, trimmed.
func Env(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// Secret returns the credential in the first of the variables that is set. A file of
// that name in the folder NODEGROUPKIT_SECRET_DIR wins, since a file can rotate.
func Secret(names ...string) nodegroup.Secret {
	dir := Env("NODEGROUPKIT_SECRET_DIR")
	for _, name := range names {
		if path := filepath.Join(dir, name); dir != "" {
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				return nodegroup.SecretFile(path)
			}
		}
		if value := Env(name); value != "" {
			return nodegroup.SecretValue(value)
		}
	}
	return nodegroup.Secret{}
}

// Check gathers the faults of a configuration, to report them together.
type Check struct {
	faults []string
}

// Require notes a missing value, with the setting and variable that supply it.
func (c *Check) Require(present bool, setting, variable string) {
	if present {
		return
	}
	if variable != "" {
		setting += " (or " + variable + ")"
	}
	c.Faultf("%s is not set", setting)
}

// Faultf notes any other fault.
func (c *Check) Faultf(format string, args ...any) {
	c.faults = append(c.faults, fmt.Sprintf(format, args...))
}

// Endpoint returns a base URL without its trailing slash. It must be HTTPS, or
// HTTP on loopback, since credentials are sent to it.
func (c *Check) Endpoint(setting, value string) string {
	value = strings.TrimRight(strings.TrimSpace(value), "/")
	parsed, err := url.Parse(value)
	// The value is not quoted, as it may hold a password.
	switch {
	case err != nil || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(value, "?#"):
		c.Faultf("%s is not a URL of the form https://host/path", setting)
	case parsed.Scheme != "https" && (parsed.Scheme != "http" || !loopback(parsed.Hostname())):
		c.Faultf("%s must use https, unless it is on loopback", setting)
	}
	return value
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// Err returns the faults as one [nodegroup.ErrInvalid], or nil.
func (c *Check) Err(cloud string) error {
	if len(c.faults) == 0 {
		return nil
	}
	return &nodegroup.Error{Kind: nodegroup.ErrInvalid, Cloud: cloud, Op: "configuration", Message: strings.Join(c.faults, "; ")}
}
