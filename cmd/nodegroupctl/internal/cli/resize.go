package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type resizeOutput struct {
	Group string `json:"group"`
	nodegroup.Resized
	DryRun bool `json:"dryRun"`
}

// size is a flag that is always decimal: pflag's own would read 010 as 8.
type size int

func (s *size) String() string { return strconv.Itoa(int(*s)) }
func (s *size) Type() string   { return "int" }

func (s *size) Set(value string) error {
	n, err := strconv.Atoi(value)
	if err != nil {
		return errors.New("not a whole number")
	}
	*s = size(n)
	return nil
}

type resize struct {
	writeFlags
	size     size
	absolute bool
}

func (a *app) resizeCommand() *cobra.Command {
	var r resize
	cmd := &cobra.Command{
		Use:   "resize GROUP (--by N | --to N)",
		Short: "Change a group's target size",
		Long: `Change a group's target size. A lower target gives up unfilled slots and machines
that never booted, and is refused if any other would have to go: use delete for those.
--to is safe to repeat, and --by is not.`,
		Example: `  nodegroupctl --cloud scaleway resize workers --by 2 --wait
  nodegroupctl --cloud scaleway resize workers --to 3 --dry-run`,
		Args: takes(1, 1), ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.absolute = cmd.Flags().Changed("to"); r.absolute == cmd.Flags().Changed("by") {
				return usagef("give either --by N or --to N")
			}
			if err := r.check(); err != nil {
				return err
			}
			return a.resize(cmd.Context(), args[0], r)
		},
	}
	cmd.Flags().Var(&r.size, "by", "move the target by `N`, which may be negative")
	cmd.Flags().Var(&r.size, "to", "set the target to `N`")
	r.register(cmd, "every node runs or one has failed")
	return cmd
}

func (a *app) resize(ctx context.Context, name string, r resize) error {
	group, err := a.find(ctx, name, writing, a.warnOfLeftovers())
	if err != nil {
		return err
	}
	change := nodegroup.By(int(r.size))
	if r.absolute {
		change = nodegroup.To(int(r.size))
	}
	progress := a.errOut.Progress(screen.Plain.Of("Resizing " + group.Name + awaitingTheCloud))
	resized, err := group.client.Resize(ctx, group.ID, change, r.options()...)
	progress.Stop()

	if err == nil || resized.From != resized.To {
		result := resizeOutput{group.ID, resized, r.dryRun}
		err = cmp.Or(err, show(a, result, func() { a.printResized(group, result) }))
	}
	if err != nil {
		return r.explain(group.named(err), group, resized)
	}
	if !r.wait || r.dryRun {
		return nil
	}
	nodes, took, err := a.wait(ctx, group, nil, r.waitTimeout)
	if err != nil {
		nodeTable(a.errOut, group.with(slices.DeleteFunc(nodes, hasNotFailed)))
		return err
	}
	a.errOut.Line(screen.Good.Of("✓ "), screen.Plain.Sprintf("%s has %s running after %s", group.Name, count(len(nodes), "node"), took))
	return nil
}

func (a *app) printResized(group subject, result resizeOutput) {
	name := screen.Strong.Of(group.Name)
	switch {
	case result.From == result.To:
		a.out.Line(name, screen.Plain.Sprintf(": the target is %d already", result.To))
	case result.DryRun:
		a.out.Line(name, screen.Plain.Sprintf(": the target would go from %d to %d (dry run)", result.From, result.To))
	default:
		a.out.Line(name, screen.Plain.Sprintf(": the target went from %d to %d", result.From, result.To))
	}
}

// explain adds what to do next to the error of a resize.
func (r resize) explain(err error, group subject, resized nodegroup.Resized) error {
	wanted := int(r.size)
	if !r.absolute {
		wanted += resized.From
	}
	repeat := group.command("resize", "--to", strconv.Itoa(wanted))
	switch {
	case errors.Is(err, nodegroup.ErrOutcomeUnknown):
		err = advise(err, "The cloud may have taken the change, and may take minutes to show it. Do not repeat --by.")
		return advise(err, "The journal remembers the change, so this is safe either way: %s", repeat)
	case resized.From != resized.To:
		return advise(unfinished(err), "Only part of the change was made. For the rest, run: %s", repeat)
	case errors.Is(err, nodegroup.ErrWouldRemoveNodes):
		return advise(err, "Nothing changed. Name the nodes that should go: %s NODE...", group.command("delete"))
	}
	return err
}
