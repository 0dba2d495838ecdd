package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type writeOutput struct {
	Group string `json:"group"`
	nodegroup.Write

	groupName string
}

func (a *app) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history [GROUP]",
		Short: "Show who has changed one group, or all, and when",
		Long: `Show each group's last writes, about 20, oldest first. They are from the
journal, which lacks changes at the cloud's console or with another journal.`,
		Example: `  nodegroupctl --cloud scaleway history workers
  nodegroupctl --config clouds.yaml history -o wide`,
		Args: takes(0, 1), ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := a.read(cmd.Context(), args)
			if all == nil {
				return err
			}
			writes, unread := a.readHistory(cmd.Context(), all)
			if err = errors.Join(err, unread); len(writes) == 0 && err == nil {
				a.errOut.Linef("The journal has no writes. It does not see the console, or another journal.")
			}
			return cmp.Or(show(a, writes, func() { a.historyTable(writes, len(args) == 0) }), err)
		},
	}
}

func (a *app) readHistory(ctx context.Context, all []listed) ([]writeOutput, error) {
	defer a.errOut.Progress(screen.Plain.Of("Reading the journal")).Stop()
	histories, errs := make([][]nodegroup.Write, len(all)), make([]error, len(all))
	// Side by side, they share a read of the cluster's journal.
	var reads sync.WaitGroup
	for i, each := range all {
		reads.Go(func() { histories[i], errs[i] = each.client.(nodegroup.Historian).History(ctx, each.group.ID) })
	}
	reads.Wait()
	writes := []writeOutput{}
	for i, each := range all {
		errs[i] = subject{Group: each.group}.named(errs[i])
		for _, write := range histories[i] {
			writes = append(writes, writeOutput{each.group.ID, write, each.group.Name})
		}
	}
	errs = append(errs, a.missedJournal(all))
	// One group's writes are in their true order, whatever the writers' clocks said.
	if len(all) > 1 {
		slices.SortStableFunc(writes, func(x, y writeOutput) int { return x.Time.Compare(y.Time) })
	}
	return writes, errors.Join(errs...)
}

// missedJournal fails if the writes are only those of the local files, as the cluster was left out.
func (a *app) missedJournal(all []listed) error {
	err := a.journal.LeftOut()
	ours := slices.ContainsFunc(all, func(each listed) bool { return a.journal.InCluster(each.group.Cloud) })
	// A cluster that denies its journal may be a stranger's, and writes then go to the files too.
	if err == nil || errors.Is(err, nodegroup.ErrDenied) && !ours {
		return nil
	}
	return fmt.Errorf("the writes in the cluster's journal are not shown: %w", err)
}

func (a *app) historyTable(writes []writeOutput, withGroup bool) {
	wide := a.format == formatWide
	rows := make([][]screen.Span, len(writes))
	for i, w := range writes {
		var group, id string
		if withGroup {
			group = w.groupName
		}
		when, nodes := duration.HumanDuration(max(time.Since(w.Time), 0))+" ago", w.Nodes
		// Nearly every write is this program's.
		by := strings.TrimSuffix(w.By, " (nodegroupctl)")
		if wide {
			when, by, id = w.Time.Local().Format(time.RFC3339), w.By, w.ID
		} else if len(nodes) > 1 {
			nodes = []string{nodes[0], fmt.Sprintf("+%d", len(nodes)-1)}
		}
		target := strconv.Itoa(w.From)
		if w.To != w.From {
			target += " to " + strconv.Itoa(w.To)
		}
		change := screen.Plain.Of(string(w.Kind))
		if w.Outcome != nodegroup.WriteAccepted {
			change = screen.Bad.Sprintf("%s (%s)", w.Kind, w.Outcome)
		}
		rows[i] = []screen.Span{
			screen.Plain.Of(when), screen.Strong.Of(group), change, screen.Plain.Of(target), screen.Plain.Of(by),
			screen.Plain.Of(strings.Join(nodes, " ")), screen.Muted.Of(id), screen.Bad.Of(why(w.Failure)),
		}
	}
	a.out.Table([]string{"WHEN", "GROUP", "CHANGE", "TARGET", "BY", "NODES", "ID", "FAILURE"}, rows)
}
