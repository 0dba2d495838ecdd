package cli

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type versionOutput struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildVersion() versionOutput {
	// The clouds are told the same version.
	_, version, _ := strings.Cut(transport.DefaultUserAgent(), "/")
	build := versionOutput{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = setting.Value
			}
		}
	}
	return build
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			build := buildVersion()
			return show(a, build, func() {
				a.out.Linef("nodegroupctl %s (%s)", build.Version, joinPresent(", ", build.Commit, build.Go, build.Platform))
			})
		},
	}
}
