package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// awaitingTheCloud ends the progress line of a write.
const awaitingTheCloud = ": waiting for the cloud, or for an earlier change"

// writeFlags are the flags that resize and delete share.
type writeFlags struct {
	wait, dryRun, ignoreMinimum bool
	waitTimeout                 time.Duration
}

func (f *writeFlags) register(cmd *cobra.Command, until string) {
	flags := cmd.Flags()
	flags.BoolVar(&f.wait, "wait", false, "show progress until "+until)
	flags.DurationVar(&f.waitTimeout, "wait-timeout", 30*time.Minute, "how long --wait waits")
	flags.BoolVar(&f.dryRun, "dry-run", false, "run every check, but change nothing")
	flags.BoolVar(&f.ignoreMinimum, "ignore-minimum", false, "let the group go below its minimum")
}

func (f *writeFlags) check() error {
	if f.waitTimeout <= 0 {
		return usagef("--wait-timeout must be above 0")
	}
	return nil
}

func (f *writeFlags) options() (opts []nodegroup.WriteOption) {
	if f.dryRun {
		opts = append(opts, nodegroup.DryRun())
	}
	if f.ignoreMinimum {
		opts = append(opts, nodegroup.IgnoreMinimum())
	}
	return opts
}

// observed is a client that shows each list of nodes as progress.
type observed struct {
	nodegroup.NodeGroupClient
	progress *screen.Progress
	name     string
	// only, if not nil, holds the IDs of the nodes that matter.
	only map[string]bool
}

func (o observed) Nodes(ctx context.Context, group string) ([]nodegroup.Node, error) {
	nodes, err := o.NodeGroupClient.Nodes(ctx, group)
	if o.only != nil {
		nodes = slices.DeleteFunc(nodes, func(n nodegroup.Node) bool { return !o.only[n.ID] })
	}
	switch {
	case err == nil && len(nodes) > 0:
		o.progress.Update(screen.Plain.Of(o.name+": "), tally(nodes))
	case err != nil && ctx.Err() == nil:
		o.progress.Update(screen.Warn.Of(err.Error()))
	}
	return nodes, err
}

// wait is [nodegroup.Wait] with progress, for all the group's nodes or only some.
func (a *app) wait(ctx context.Context, group subject, only map[string]bool, timeout time.Duration) ([]nodegroup.Node, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	progress := a.errOut.Progress()
	nodes, err := nodegroup.Wait(ctx, observed{group.client, progress, group.Name, only}, group.ID)
	took := progress.Stop()
	if err == nil {
		return nodes, took, nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = failf(exitUnfinished, "%s has not settled after %s", group.Name, timeout)
	}
	return nodes, took, advise(unfinished(group.named(err)), "The cloud has taken the change. See how far it is with: %s", group.command("nodes"))
}
