package transport

import (
	"net/http"
	"runtime/debug"
	"strings"
)

const modulePath = "github.com/nodegroupkit/nodegroupkit"

// DefaultUserAgent returns "nodegroupkit/" and the version of this module in
// the running program, or "devel" if the build does not record one.
func DefaultUserAgent() string {
	version := "devel"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == modulePath && strings.HasPrefix(module.Version, "v") {
				version = module.Version
			}
		}
	}
	return "nodegroupkit/" + version
}

// setUserAgent leaves alone a User-Agent that an SDK's signature already covers.
func setUserAgent(header http.Header, userAgent string) {
	if !strings.Contains(strings.ToLower(header.Get("Authorization")), "user-agent") {
		header.Set("User-Agent", userAgent)
	}
}
