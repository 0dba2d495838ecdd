package serve

import (
	"context"
	"log/slog"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// calls logs and measures the autoscaler's calls.
type calls struct {
	log       *slog.Logger
	durations *prometheus.HistogramVec
}

func newCalls(log *slog.Logger) calls {
	return calls{log, prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "nodegroupkit_grpc_call_duration_seconds",
		Help:    "Time taken to answer the autoscaler.",
		Buckets: []float64{.001, .01, .1, 1, 5, 30, 90},
	}, []string{"method", "code"})}
}

func (c calls) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	began := time.Now()
	reply, err := handle(ctx, request)
	method, code, took := path.Base(info.FullMethod), status.Code(err), time.Since(began)
	c.durations.WithLabelValues(method, code.String()).Observe(took.Seconds())

	level := slog.LevelWarn
	// A missing template or price is asked for in every loop, and has been logged once.
	if code == codes.OK || code == codes.Unimplemented && method != "NodeGroupDeleteNodes" && method != "NodeGroupIncreaseSize" {
		level = slog.LevelDebug
	}
	if c.log.Enabled(ctx, level) {
		attrs := []any{"method", method, "code", code.String(), "took", took.String()}
		if group, ok := request.(interface{ GetId() string }); ok {
			attrs = append(attrs, "group", group.GetId())
		}
		if err != nil {
			attrs = append(attrs, "error", status.Convert(err).Message())
		}
		c.log.Log(ctx, level, "call answered", attrs...)
	}
	return reply, err
}
