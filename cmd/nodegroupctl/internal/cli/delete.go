package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

const nothingDeleted = "Nothing was deleted."

type deletionOutput struct {
	// Node is as it was before the deletion.
	nodegroup.Node
	Outcome nodegroup.Outcome `json:"outcome"`
	Error   string            `json:"error,omitempty"`
	DryRun  bool              `json:"dryRun"`
	// Pods are those that a dry run would evict.
	Pods []drain.Pod `json:"pods,omitempty"`
}

type deletion struct {
	writeFlags
	removal
	failed bool
}

func (a *app) deleteCommand() *cobra.Command {
	var d deletion
	cmd := &cobra.Command{
		Use:   "delete GROUP NODE...",
		Short: "Drain and delete the named nodes, and lower the target by as many",
		Long: `Drain and delete the named nodes, and lower the group's target by as many.
If a drain fails or is interrupted, they all stay and are uncordoned.

A NODE is an ID, a provider ID, or the name of a machine or its Kubernetes Node.
If any fits no node of the group, or several, nothing is deleted. On a terminal
it asks first; elsewhere it needs --yes.`,
		Example: `  nodegroupctl --cloud scaleway delete workers workers-2 workers-3
  nodegroupctl --cloud scaleway delete workers workers-2 --dry-run
  nodegroupctl --cloud scaleway delete workers --failed --yes`,
		Args: func(cmd *cobra.Command, args []string) error {
			if !d.failed {
				return takes(2, -1)(cmd, args)
			} else if len(args) != 1 {
				return usagef("--failed takes a GROUP and no NODE")
			}
			return nil
		},
		ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := cmp.Or(d.writeFlags.check(), d.removal.check(a, "delete", d.dryRun)); err != nil {
				return err
			}
			if d.group, err = a.find(cmd.Context(), args[0], writing, a.warnOfLeftovers()); err != nil {
				return err
			}
			if err := a.prepareDeletion(cmd.Context(), &d, args[1:]); err != nil {
				return advise(d.group.named(err), nothingDeleted)
			}
			if len(d.nodes) == 0 {
				a.errOut.Linef("%s has no failed nodes.", d.group.Name)
				return show(a, []deletionOutput{}, func() {})
			}
			return a.delete(cmd.Context(), d)
		},
	}
	cmd.Flags().BoolVar(&d.failed, "failed", false, "delete the nodes that failed to come up")
	d.writeFlags.register(cmd, "the nodes are gone")
	d.removal.register(cmd)
	return cmd
}

// prepareDeletion finds the nodes. If it must ask, it first shows what will go, and does not
// ask about a deletion that would be refused anyway.
func (a *app) prepareDeletion(ctx context.Context, d *deletion, args []string) (err error) {
	if d.failed {
		d.nodes, err = d.group.client.Nodes(ctx, d.group.ID)
		d.nodes = slices.DeleteFunc(d.nodes, hasNotFailed)
	} else {
		err = a.prepare(ctx, &d.removal, args, nil)
	}
	if err != nil || len(d.nodes) == 0 || d.yes && !d.dryRun {
		return err
	}
	if err := a.previewPods(ctx, &d.removal); err != nil || d.dryRun {
		return err
	}
	trial := *d
	trial.dryRun = true
	if _, err := a.sendDeletion(ctx, trial); err != nil {
		return err
	}
	return a.confirm(ctx, &d.removal, fmt.Sprintf("Delete %s of %s on %s?", count(len(d.nodes), "node"), d.group.Name, d.group.Cloud))
}

func (a *app) sendDeletion(ctx context.Context, d deletion) ([]nodegroup.Deletion, error) {
	doing, opts := "Deleting ", d.options()
	if d.dryRun {
		doing = "Checking "
	}
	if d.failed {
		// One may have come up since it was listed.
		opts = append(opts, nodegroup.OnlyNeverBooted())
	}
	if d.drains() && !d.dryRun {
		defer a.errOut.Progress(screen.Plain.Of("Draining and deleting " + count(len(d.nodes), "node"))).Stop()
		deletions, err := d.drainer.Delete(ctx, d.group.ID, d.nodes, opts...)
		return deletions, d.explain(err)
	}
	refs := make([]nodegroup.NodeRef, len(d.nodes))
	for i, node := range d.nodes {
		refs[i] = node.Ref()
	}
	defer a.errOut.Progress(screen.Plain.Of(doing + count(len(refs), "node") + awaitingTheCloud)).Stop()
	return d.group.client.DeleteNodes(ctx, d.group.ID, refs, opts...)
}

func (a *app) delete(ctx context.Context, d deletion) error {
	deletions, err := a.sendDeletion(ctx, d)
	if !slices.ContainsFunc(deletions, func(each nodegroup.Deletion) bool { return each.Outcome != nodegroup.OutcomeKept }) {
		return advise(d.group.named(err), nothingDeleted)
	}
	results, accepted := make([]deletionOutput, len(deletions)), false
	for i, each := range deletions {
		results[i] = deletionOutput{Node: d.nodes[i], Outcome: each.Outcome, DryRun: d.dryRun, Pods: d.pods[d.nodes[i].ID]}
		if accepted = accepted || each.Outcome == nodegroup.OutcomeAccepted && !d.dryRun; each.Err != nil {
			results[i].Error = d.group.named(each.Err).Error()
		}
	}
	err = cmp.Or(d.group.named(err), show(a, results, func() { a.deletionTable(results) }))
	switch {
	case errors.Is(err, nodegroup.ErrOutcomeUnknown):
		err = advise(err, "The cloud may have taken the deletion, and may take minutes to show it.")
		return advise(err, "It is safe to delete the same IDs again. Look with: %s", d.group.command("nodes"))
	case err != nil && accepted:
		return advise(unfinished(err), "Only some of the nodes were deleted. Delete again those that were kept.")
	case err != nil || !d.wait || d.dryRun:
		return err
	}
	return a.waitUntilGone(ctx, d)
}

func (a *app) waitUntilGone(ctx context.Context, d deletion) error {
	only := map[string]bool{}
	for _, node := range d.nodes {
		only[node.ID] = true
	}
	left, took, err := a.wait(ctx, d.group, only, d.waitTimeout)
	if err == nil && len(left) > 0 {
		err = failf(exitUnfinished, "the cloud took the deletion, but kept %s", count(len(left), "node"))
	}
	if err != nil {
		nodeTable(a.errOut, d.group.with(left))
		return err
	}
	a.errOut.Line(screen.Good.Of("✓ "), screen.Plain.Sprintf("%s gone after %s", count(len(d.nodes), "node"), took))
	return nil
}

func (a *app) deletionTable(results []deletionOutput) {
	rows := make([][]screen.Span, len(results))
	for i, result := range results {
		outcome := screen.Good.Of(string(result.Outcome))
		if result.Error != "" {
			outcome.Tone = screen.Bad
		} else if result.DryRun && result.Outcome == nodegroup.OutcomeAccepted {
			outcome = screen.Warn.Of("would be deleted")
		}
		rows[i] = []screen.Span{screen.Strong.Of(result.Name), screen.Plain.Of(string(result.State)), screen.Muted.Of(result.ID), outcome}
	}
	a.out.Table([]string{"NAME", "WAS", "ID", "OUTCOME"}, rows)
}
