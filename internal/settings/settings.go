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

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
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
	faults Faults
}

// Fault is one thing that is wrong with a configuration.
type Fault struct {
	// Key is the setting as a file spells it, such as "region" or "groups.0.image", by which
	// the fault's line is found. Text names it too.
	Key, Text string
}

// Faults is the cause of the error that [Check.Err] returns.
type Faults []Fault

func (f Faults) Error() string {
	texts := make([]string, len(f))
	for i, fault := range f {
		texts[i] = fault.Text
	}
	return strings.Join(texts, "; ")
}

// Require notes a missing value, with the setting and variable that supply it.
func (c *Check) Require(present bool, setting, variable string) {
	if present {
		return
	}
	if variable != "" {
		variable = " (or " + variable + ")"
	}
	c.Faultf(setting, "%s%s is not set", setting, variable)
}

// Form notes a value that is set and does not have the form that the setting needs.
func (c *Check) Form(valid bool, setting, value, form string) {
	if !valid && value != "" {
		c.Faultf(setting, "%s %s is not %s", setting, textfile.Quote(value), form)
	}
}

// Faultf notes any other fault of the setting with this key.
func (c *Check) Faultf(key, format string, args ...any) {
	c.faults = append(c.faults, Fault{key, fmt.Sprintf(format, args...)})
}

// Endpoint returns a base URL without its trailing slash. It must be HTTPS, or
// HTTP on loopback, since credentials are sent to it.
func (c *Check) Endpoint(setting, value string) string {
	value = strings.TrimRight(strings.TrimSpace(value), "/")
	parsed, err := url.Parse(value)
	// The value is not quoted, as it may hold a password.
	switch {
	case err != nil || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(value, "?#"):
		c.Faultf(setting, "%s is not a URL of the form https://host/path", setting)
	case parsed.Scheme != "https" && (parsed.Scheme != "http" || !loopback(parsed.Hostname())):
		c.Faultf(setting, "%s must use https, unless it is on loopback", setting)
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
	return &nodegroup.Error{Kind: nodegroup.ErrInvalid, Cloud: cloud, Op: "configuration", Err: c.faults}
}
