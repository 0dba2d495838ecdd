package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type groupOutput struct {
	nodegroup.Group
	Nodes map[nodegroup.State]int `json:"nodes"`
}

func (a *app) groupsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "groups",
		Short: "List the groups, with their sizes and the state of their nodes",
		Example: `  nodegroupctl --cloud scaleway groups
  nodegroupctl --config clouds.yaml groups -o json`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := a.read(cmd.Context(), nil)
			if all == nil {
				return err
			}
			groups := make([]groupOutput, len(all))
			for i, each := range all {
				groups[i] = groupOutput{each.group, countStates(each.nodes)}
			}
			return cmp.Or(show(a, groups, func() { a.groupTable(all) }), err)
		},
	}
}

func (a *app) groupTable(all []listed) {
	if len(all) == 0 {
		a.errOut.Linef("No groups. 'nodegroupctl doctor' checks the configuration.")
	}
	var rows [][]screen.Span
	for _, each := range all {
		g, target := each.group, screen.Plain
		if g.TargetSize < g.MinSize || g.TargetSize > g.MaxSize {
			target = screen.Warn
		}
		rows = append(rows, []screen.Span{
			screen.Strong.Of(g.Name), screen.Plain.Of(g.Cloud),
			target.Sprintf("%d", g.TargetSize), screen.Plain.Sprintf("%d", g.MinSize), screen.Plain.Sprintf("%d", g.MaxSize),
			tally(each.nodes), screen.Muted.Of(g.ID), screen.Warn.Of(obstacles(g)),
		})
	}
	a.out.Table([]string{"NAME", "CLOUD", "TARGET", "MIN", "MAX", "NODES", "ID", "NOTE"}, rows)
}
