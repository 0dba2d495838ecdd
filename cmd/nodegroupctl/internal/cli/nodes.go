package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func (a *app) nodesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "nodes [GROUP]",
		Short: "List the nodes of one group, or of all",
		Long:  "List a node for each place of the target, filled or not, and each machine that is still being deleted.",
		Example: `  nodegroupctl --cloud scaleway nodes workers
  nodegroupctl --config clouds.yaml nodes -o json`,
		Args: takes(0, 1), ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := a.read(cmd.Context(), args)
			if all == nil {
				return err
			}
			nodes := []nodegroup.Node{}
			for _, each := range all {
				nodes = append(nodes, each.nodes...)
			}
			return cmp.Or(show(a, nodes, func() {
				if nodeTable(a.out, all...); len(nodes) == 0 {
					a.errOut.Linef("No nodes.")
				}
			}), err)
		},
	}
}

func nodeTable(out *screen.Screen, all ...listed) {
	var rows [][]screen.Span
	for _, each := range all {
		for _, node := range each.nodes {
			var age, address string
			if !node.Created.IsZero() {
				age = duration.HumanDuration(max(time.Since(node.Created), 0))
			}
			if len(node.Addresses) > 0 {
				address = node.Addresses[0].String()
			}
			if isSlotID(node.ID) && node.Name == "" {
				// It would mean nothing to the next command.
				node.ID = ""
			}
			rows = append(rows, []screen.Span{
				screen.Strong.Of(cmp.Or(node.Name, "-")), screen.Plain.Of(each.group.Name), toneOf(node.State).Of(string(node.State)),
				screen.Plain.Of(age), screen.Plain.Of(address), screen.Muted.Of(node.ID), screen.Bad.Of(why(node.Failure)),
			})
		}
	}
	out.Table([]string{"NAME", "GROUP", "STATE", "AGE", "ADDRESS", "ID", "FAILURE"}, rows)
}
