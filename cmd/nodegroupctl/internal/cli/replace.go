package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

type replacementOutput struct {
	Old      nodegroup.Node `json:"old"`
	New      nodegroup.Node `json:"new,omitzero"`
	Replaced bool           `json:"replaced"`
	DryRun   bool           `json:"dryRun"`
	// Pods are those that a dry run would evict.
	Pods []drain.Pod `json:"pods,omitempty"`
}

type replacement struct {
	removal
	dryRun, deleteFirst bool
	parallel            size
}

func (a *app) replaceCommand() *cobra.Command {
	r := replacement{parallel: 1}
	cmd := &cobra.Command{
		Use:   "replace GROUP NODE...",
		Short: "Swap nodes for new ones, without shrinking the group",
		Long: `For each node: order a new one, wait until that is ready, drain the old one
and delete it. After Ctrl-C or a failure, run it again: it goes on where it
was, and does not buy twice. A NODE is named as for delete.`,
		Example: `  nodegroupctl --cloud scaleway replace workers workers-2
  nodegroupctl --cloud scaleway replace workers n1 n2 n3 --parallel 2 --yes`,
		Args: takes(2, -1), ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if r.parallel < 1 {
				return usagef("--parallel must be at least 1")
			} else if r.parallel > 1 && r.deleteFirst {
				return usagef("--delete-first replaces one node at a time, and cannot go with --parallel")
			}
			if err := r.check(a, "replace", r.dryRun); err != nil {
				return err
			}
			if r.group, err = a.find(cmd.Context(), args[0], writing, a.warnOfLeftovers()); err != nil {
				return err
			}
			if err := a.prepareReplacement(cmd.Context(), &r, args[1:]); err != nil {
				return advise(r.group.named(err), "Nothing changed.")
			}
			return a.replace(cmd.Context(), r)
		},
	}
	r.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&r.dryRun, "dry-run", false, "run every check, but change nothing")
	flags.BoolVar(&r.deleteFirst, "delete-first", false, "at the maximum, delete before ordering")
	flags.Var(&r.parallel, "parallel", "replace up to `N` nodes at a time")
	return cmd
}

func (a *app) prepareReplacement(ctx context.Context, r *replacement, args []string) error {
	machines, err := r.group.client.Nodes(ctx, r.group.ID)
	if err != nil {
		return err
	}
	begun := func(id string) bool { return len(nodegroup.ReplacementOrder(r.group.ID, id).Nodes(machines)) > 0 }
	if err := a.prepare(ctx, &r.removal, args, begun); errors.Is(err, nodegroup.ErrNotFound) {
		return advise(err, "If an earlier run has replaced a node, leave its name out or give its ID.")
	} else if err != nil {
		return err
	}
	if r.drainer == nil {
		a.warnf("a new node counts as ready once it runs, as no Node can be checked")
	}
	progress := a.errOut.Progress(screen.Plain.Of("Checking " + r.group.Name + awaitingTheCloud))
	err = r.checkCloud(ctx, begun)
	if progress.Stop(); err != nil {
		return err
	}
	if err := a.previewPods(ctx, &r.removal); err != nil || r.dryRun || r.yes {
		return err
	}
	return a.confirm(ctx, &r.removal, fmt.Sprintf("Replace %s of %s on %s?", count(len(r.nodes), "node"), r.group.Name, r.group.Cloud))
}

// checkCloud is a dry run of the deletions, and of the first orders.
func (r *replacement) checkCloud(ctx context.Context, begun func(id string) bool) error {
	refs, orders := make([]nodegroup.NodeRef, len(r.nodes)), 0
	for i, node := range r.nodes {
		if refs[i] = node.Ref(); i < int(r.parallel) && !begun(node.ID) {
			orders++
		}
	}
	// They go one by one, so each is asked about alone: a cloud may refuse to lose them all.
	for _, ref := range refs {
		if _, err := r.group.client.DeleteNodes(ctx, r.group.ID, []nodegroup.NodeRef{ref}, nodegroup.DryRun(), nodegroup.IgnoreMinimum()); err != nil {
			return err
		}
	}
	if orders == 0 {
		return nil
	}
	_, err := r.group.client.Resize(ctx, r.group.ID, nodegroup.By(orders), nodegroup.DryRun())
	switch {
	case !errors.Is(err, nodegroup.ErrOutOfBounds):
		return err
	case r.deleteFirst:
		return nil
	case orders > 1:
		return advise(err, "Raise the group's maximum, or lower --parallel.")
	}
	return advise(err, "Raise the maximum, or add --delete-first and be one node short for a while.")
}

func (a *app) replace(ctx context.Context, r replacement) error {
	results := make([]replacementOutput, len(r.nodes))
	for i, node := range r.nodes {
		results[i] = replacementOutput{Old: node, DryRun: r.dryRun, Pods: r.pods[node.ID]}
	}
	var err error
	if !r.dryRun {
		err = a.replaceAll(ctx, r, results)
	}
	shown := show(a, results, func() { a.replacementTable(results) })
	if err == nil {
		return shown
	}
	var left []string
	for _, result := range results {
		if !result.Replaced {
			left = append(left, result.Old.ID)
		}
	}
	return advise(unfinished(r.explain(r.group.named(err))), "A new node may have been bought. To go on with it, run: %s",
		r.group.command("replace", append(left, r.flags()...)...))
}

// flags returns those that a rerun needs to act the same.
func (r *replacement) flags() (flags []string) {
	for flag, set := range map[string]bool{"--yes": r.yes, "--no-drain": r.noDrain, "--force": r.force, "--delete-first": r.deleteFirst} {
		if set {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

// replaceAll begins no further replacement once one has failed.
func (a *app) replaceAll(ctx context.Context, r replacement, results []replacementOutput) (first error) {
	defer a.errOut.Progress(screen.Plain.Of("Replacing " + count(len(results), "node"))).Stop()
	var mu sync.Mutex
	var running sync.WaitGroup
	places := make(chan struct{}, min(int(r.parallel), len(results)))
	for i := range results {
		places <- struct{}{}
		mu.Lock()
		stopped := first != nil
		mu.Unlock()
		if stopped {
			break
		}
		running.Go(func() {
			defer func() { <-places }()
			result := &results[i]
			a.step(result.Old, "waiting for a new machine to run")
			fresh, err := r.replaceOne(ctx, result.Old)
			if result.New, result.Replaced = fresh, err == nil; err == nil {
				a.step(result.Old, "replaced by "+nameOf(fresh))
			}
			mu.Lock()
			defer mu.Unlock()
			first = cmp.Or(first, err)
		})
	}
	running.Wait()
	return first
}

func (r *replacement) replaceOne(ctx context.Context, old nodegroup.Node) (nodegroup.Node, error) {
	var opts []nodegroup.ReplaceOption
	if r.deleteFirst {
		opts = append(opts, nodegroup.DeleteFirst())
	}
	if r.drains() {
		return r.drainer.Replace(ctx, old, opts...)
	}
	awaitReady := func(ctx context.Context, _, fresh nodegroup.Node) error {
		if r.drainer == nil || fresh.ID == "" {
			return nil
		}
		return r.drainer.WaitReady(ctx, fresh)
	}
	fresh, err := nodegroup.Replace(ctx, r.group.client, r.group.ID, old.Ref(), awaitReady, opts...)
	if err == nil && r.deleteFirst {
		err = awaitReady(ctx, old, fresh)
	}
	return fresh, err
}

func (a *app) replacementTable(results []replacementOutput) {
	rows := make([][]screen.Span, len(results))
	for i, result := range results {
		outcome := screen.Bad.Of("not finished")
		if result.Replaced {
			outcome = screen.Good.Of("replaced")
		} else if result.DryRun {
			outcome = screen.Warn.Of("would be replaced")
		}
		rows[i] = []screen.Span{screen.Strong.Of(nameOf(result.Old)), screen.Plain.Of(nameOf(result.New)), outcome}
	}
	a.out.Table([]string{"OLD", "NEW", "OUTCOME"}, rows)
}
