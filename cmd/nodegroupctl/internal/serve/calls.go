package serve

import (
	"context"
	"log/slog"
	"path"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/nodegroupkit/nodegroupkit/internal/requester"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// calls logs and measures the autoscaler's calls.
type calls struct {
	log       *slog.Logger
	groups    nodegroup.Snapshotter
	durations *prometheus.HistogramVec
}

func newCalls(log *slog.Logger, groups nodegroup.Snapshotter) calls {
	return calls{log, groups, prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "nodegroupkit_grpc_call_duration_seconds",
		Help:    "Time taken to answer the autoscaler.",
		Buckets: []float64{.001, .01, .1, 1, 5, 30, 90},
	}, []string{"method", "code"})}
}

func (c calls) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	began, method := time.Now(), path.Base(info.FullMethod)
	reply, err := handle(requester.With(ctx, "the autoscaler's "+method), request)
	code, took := status.Code(err), time.Since(began)
	c.durations.WithLabelValues(method, code.String()).Observe(took.Seconds())

	level := slog.LevelWarn
	// A missing template or price is asked for in every loop, and has been logged once.
	if code == codes.OK || code == codes.Unimplemented && method != "NodeGroupDeleteNodes" && method != "NodeGroupIncreaseSize" {
		level = slog.LevelDebug
	}
	if c.log.Enabled(ctx, level) {
		attrs := []any{"method", method, "code", code.String(), "took", took.String()}
		if group, ok := request.(interface{ GetId() string }); ok {
			attrs = append(attrs, c.describe(group.GetId())...)
		}
		if err != nil {
			attrs = append(attrs, "error", status.Convert(err).Message())
		}
		c.log.Log(ctx, level, "call answered", attrs...)
	}
	return reply, err
}

// describe names a group as the rest of the log does. The autoscaler may know it by its name.
func (c calls) describe(knownAs string) []any {
	snapshot := c.groups.Snapshot()
	if group := groupIn(snapshot, knownAs); group != nil {
		return []any{"group", group.ID, "groupName", group.Name}
	}
	if at := slices.IndexFunc(snapshot.Groups, func(g *nodegroup.GroupSnapshot) bool { return g.Name == knownAs }); at >= 0 {
		return []any{"group", snapshot.Groups[at].ID, "groupName", knownAs}
	}
	return []any{"group", knownAs, "groupName", ""}
}
