package cli

import (
	"context"
	"log/slog"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// warnOfLeftovers shows a clean-up that fails, such as of a volume that is still
// billed. A client only logs that, and leaves it to a next write that may never come.
func (a *app) warnOfLeftovers() nodegroup.Option {
	return nodegroup.WithLogger(slog.New(leftovers{a.errOut}))
}

type leftovers struct{ out *screen.Screen }

func (leftovers) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (l leftovers) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l leftovers) WithGroup(string) slog.Handler                  { return l }

func (l leftovers) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if record.Message == "clean-up failed" && attr.Key == "error" {
			l.out.Line(screen.Warn.Of("warning: "), screen.Plain.Sprintf("clean-up failed, and is left to the next write: %s", attr.Value))
		}
	}
	return nil
}
