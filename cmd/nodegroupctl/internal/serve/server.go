package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/metrics"
)

const (
	// drainTimeout is as long as a write without a deadline can take.
	drainTimeout = 2 * time.Minute
	// giveUpTimeout is how long shutdown waits for slots that are being given up. The
	// next process finds any that are left.
	giveUpTimeout = 20 * time.Second
)

// server is the gRPC service with its health and metrics endpoints.
type server struct {
	reloader *reloader
	// loaded is the content of the configuration's file at the start.
	loaded        string
	hangups       <-chan os.Signal
	journal       chosenJournal
	activity      *metrics.Activity
	gpuLabel      string
	priorityRules []*regexp.Regexp
	// tls is nil for plain text.
	tls *tls.Config
	log *slog.Logger
}

func (s *server) listenAndServe(ctx context.Context, grpcAddress, httpAddress string) error {
	var config net.ListenConfig
	grpcListener, err := config.Listen(ctx, "tcp", grpcAddress)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer func() { _ = grpcListener.Close() }()
	// "localhost" is whatever the resolver says.
	if err := checkListen(grpcListener.Addr().String(), s.tls != nil); err != nil {
		return invalid(err)
	}
	httpListener, err := config.Listen(ctx, "tcp", httpAddress)
	if err != nil {
		return fmt.Errorf("--http-listen: %w", err)
	}
	return s.serve(ctx, grpcListener, httpListener)
}

// serve runs until ctx ends, and then until the calls under way are answered.
func (s *server) serve(ctx context.Context, grpcListener, httpListener net.Listener) error {
	running, ctx := errgroup.WithContext(ctx)
	adapter := autoscaler.New(s.reloader.clients, autoscaler.Options{GPULabel: s.gpuLabel, PriorityRules: s.priorityRules, Logger: s.log})
	calls := newCalls(s.log, s.reloader.clients)
	// A loop is three small calls for each Node, one after the other. Fixed windows save a ping
	// for each, and a standing worker the growth of a new goroutine's stack.
	opts := []grpc.ServerOption{
		grpc.UnaryInterceptor(calls.intercept),
		grpc.StaticStreamWindowSize(1 << 20), grpc.StaticConnWindowSize(1 << 20), grpc.NumStreamWorkers(1),
	}
	if s.tls != nil {
		opts = append(opts, grpc.Creds(credentials.NewTLS(s.tls)))
	}
	grpcServer := grpc.NewServer(opts...)
	externalgrpc.Register(grpcServer, adapter)
	httpServer := &http.Server{
		Handler:           endpoints(ctx, s.activity, calls.durations, gauges{s.reloader, s.journal, adapter.Polling}),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}

	s.log.Info("serving", "grpc", grpcListener.Addr().String(), "http", httpListener.Addr().String(), "tls", s.tls != nil, "gpuLabel", s.gpuLabel)
	s.journal.report(s.log)
	running.Go(func() error { s.reloader.watch(ctx, s.loaded, s.hangups); return nil })
	running.Go(func() error { return except(grpcServer.Serve(grpcListener), grpc.ErrServerStopped) })
	running.Go(func() error { return except(httpServer.Serve(httpListener), http.ErrServerClosed) })
	running.Go(func() error {
		<-ctx.Done()
		s.log.Info("stopping once the calls under way are answered")
		impatient := time.AfterFunc(drainTimeout, grpcServer.Stop)
		defer impatient.Stop()
		grpcServer.GracefulStop()
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveUpTimeout)
		defer cancel()
		adapter.Close(closing)
		return httpServer.Close()
	})
	return running.Wait()
}

func except(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
