// Nodegroupctl lists, grows and shrinks node groups on Scaleway, Exoscale, Huawei
// Cloud, Rancher and DataCrunch, and serves them to the Cluster Autoscaler.
//
// Try it with no account:
//
//	nodegroupctl demo
//
// The commands and exit codes are described in docs/nodegroupctl.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
