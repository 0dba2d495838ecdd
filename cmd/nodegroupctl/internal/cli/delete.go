package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const nothingDeleted = "Nothing was deleted."

type deletionOutput struct {
	// Node is as it was before the deletion.
	nodegroup.Node
	Outcome nodegroup.Outcome `json:"outcome"`
	Error   string            `json:"error,omitempty"`
	DryRun  bool              `json:"dryRun"`
}

type deletion struct {
	writeFlags
	yes bool

	group subject
	nodes []nodegroup.Node
}

func (a *app) deleteCommand() *cobra.Command {
	var d deletion
	cmd := &cobra.Command{
		Use:   "delete GROUP NODE...",
		Short: "Delete the named nodes, and lower the target by as many",
		Long: `Delete the named nodes, and lower the group's target by as many. It does not drain them.

A NODE is an ID, a provider ID or a name. If any fits no node of the group, or several,
nothing is deleted. On a terminal it asks first; elsewhere it needs --yes.`,
		Example: `  nodegroupctl --cloud scaleway delete workers workers-2 workers-3
  nodegroupctl --cloud scaleway delete workers "$(kubectl get node n1 -o jsonpath='{.spec.providerID}')" --yes --wait`,
		Args: takes(2, -1), ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := d.check(); err != nil {
				return err
			}
			if !d.yes && !d.dryRun && !a.interactive {
				return usagef("there is no terminal to ask on: add --yes to delete, or --dry-run to see what would go")
			}
			if d.group, err = a.find(cmd.Context(), args[0], writing, a.warnOfLeftovers()); err != nil {
				return err
			}
			if d.nodes, err = resolve(cmd.Context(), d.group, args[1:]); err == nil && !d.yes && !d.dryRun {
				err = a.confirm(cmd.Context(), d)
			}
			if err != nil {
				return advise(d.group.named(err), nothingDeleted)
			}
			return a.delete(cmd.Context(), d)
		},
	}
	cmd.Flags().BoolVarP(&d.yes, "yes", "y", false, "do not ask")
	d.register(cmd, "the nodes are gone")
	return cmd
}

func (a *app) sendDeletion(ctx context.Context, d deletion) ([]nodegroup.Deletion, error) {
	refs := make([]nodegroup.NodeRef, len(d.nodes))
	for i, node := range d.nodes {
		refs[i] = node.Ref()
	}
	doing := "Deleting "
	if d.dryRun {
		doing = "Checking "
	}
	defer a.errOut.Progress(screen.Plain.Of(doing + count(len(refs), "node"))).Stop()
	return d.group.client.DeleteNodes(ctx, d.group.ID, refs, d.options()...)
}

// confirm shows what will go and asks, unless the deletion would be refused anyway.
func (a *app) confirm(ctx context.Context, d deletion) error {
	d.dryRun = true
	if _, err := a.sendDeletion(ctx, d); err != nil {
		return err
	}
	nodeTable(a.errOut, listed{d.group.Group, d.nodes})
	a.errOut.Line()
	a.errOut.Prompt(screen.Strong.Sprintf("Delete %s of %s on %s?", count(len(d.nodes), "node"), d.group.Name, d.group.Cloud),
		screen.Plain.Of(" This does not drain. [y/N] "))

	// A read of a terminal cannot be cancelled, so it is left behind on an interrupt.
	answers := make(chan string, 1)
	go func() {
		line, err := bufio.NewReader(a.stdin).ReadString('\n')
		if err != nil {
			a.errOut.Line()
			line = ""
		}
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		a.errOut.Line()
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return failf(exitRefused, "not confirmed")
		}
		return nil
	}
}

func (a *app) delete(ctx context.Context, d deletion) error {
	deletions, err := a.sendDeletion(ctx, d)
	if !slices.ContainsFunc(deletions, func(each nodegroup.Deletion) bool { return each.Outcome != nodegroup.OutcomeKept }) {
		return advise(d.group.named(err), nothingDeleted)
	}
	results, accepted := make([]deletionOutput, len(deletions)), false
	for i, each := range deletions {
		results[i] = deletionOutput{Node: d.nodes[i], Outcome: each.Outcome, DryRun: d.dryRun}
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
		nodeTable(a.errOut, listed{d.group.Group, left})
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
