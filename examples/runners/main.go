// Runners is a small controller for a fleet of CI runners. It grows a group with
// the depth of the queue, replaces machines that fail to come up, and deletes idle
// ones.
//
//	go run ./examples/runners -config clouds.yaml -group runners -ci http://localhost:8080
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	file := flag.String("config", "", "nodegroupkit configuration file")
	group := flag.String("group", "runners", "the group of runners")
	base := flag.String("ci", "", "base URL of the CI system")
	idleFor := flag.Duration("idle", 10*time.Minute, "how long to keep a runner without work")
	flag.Parse()
	if *file == "" || *base == "" {
		return errors.New("-config and -ci are required")
	}
	cloud, err := config.Open(config.Source{File: *file}, nodegroup.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	go cloud.Run(ctx)

	c := &controller{cloud: cloud, ci: httpCI(*base), group: *group, idleFor: *idleFor, backOff: 3 * time.Minute}
	for tick := time.Tick(5 * time.Second); ; {
		pass, cancel := context.WithTimeout(ctx, time.Minute)
		if err := c.reconcile(pass); err != nil && ctx.Err() == nil {
			slog.Warn("the next pass will try again", "error", err)
		}
		cancel()
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
}
