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
	return nodegroup.WithLogger(slog.New(warnings{out: a.errOut, only: "clean-up failed", consequence: ", and is left to the next write"}))
}

// warnings shows a log's warnings with their errors.
type warnings struct {
	out *screen.Screen
	// only, if set, is the one message that is shown, and consequence follows it.
	only, consequence string
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w warnings) WithGroup(string) slog.Handler                  { return w }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if (w.only == "" || record.Message == w.only) && attr.Key == "error" {
			w.out.Line(screen.Warn.Of("warning: "), screen.Plain.Sprintf("%s%s: %s", record.Message, w.consequence, attr.Value))
		}
	}
	return nil
}

func (a *app) warnf(format string, args ...any) {
	a.errOut.Line(screen.Warn.Of("warning: "), screen.Plain.Sprintf(format, args...))
}
