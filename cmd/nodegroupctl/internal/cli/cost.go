package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// hoursPerMonth is a twelfth of a year, as the clouds' price lists have it.
const hoursPerMonth = 730

type costReport struct {
	Groups []costOutput `json:"groups"`
	Clouds []costOutput `json:"clouds"`
	Total  costOutput   `json:"total"`
}

type costOutput struct {
	Group    string      `json:"group,omitempty"`
	Name     string      `json:"name,omitempty"`
	Cloud    string      `json:"cloud,omitempty"`
	Machines int         `json:"machines"`
	Sums     []sumOutput `json:"sums"`
	// Unpriced names the machines that the sums lack.
	Unpriced []string `json:"unpriced,omitempty"`
	// Complete says that the sums lack no machine and no cloud.
	Complete bool `json:"complete"`
}

type sumOutput struct {
	Currency string  `json:"currency"`
	PerHour  float64 `json:"perHour"`
	PerMonth float64 `json:"perMonth"`
}

func (a *app) costCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cost [GROUP]",
		Short: "Show what the machines cost, by group and cloud",
		Long: `Show what the machines that there are now cost for an hour, and for a month of
730 hours. Disks, addresses and traffic are not counted. Currencies are added
up only if the configuration has a currency and rates.`,
		Example: `  nodegroupctl --cloud scaleway cost
  nodegroupctl --config clouds.yaml cost -o json`,
		Args: takes(0, 1), ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := a.read(cmd.Context(), args)
			if all == nil {
				return err
			}
			costs, unread := a.readCosts(cmd.Context(), all)
			report := reportCosts(all, costs, err == nil)
			err = cmp.Or(show(a, report, func() { a.costTables(report) }), errors.Join(err, unread))
			a.explainCosts(report)
			return err
		},
	}
}

// readCosts asks for a group's price only if one of its machines has none of its own.
func (a *app) readCosts(ctx context.Context, all []listed) ([]nodegroup.Cost, error) {
	defer a.errOut.Progress(screen.Plain.Of("Reading the prices")).Stop()
	costs, errs := make([]nodegroup.Cost, len(all)), make([]error, len(all))
	var reads sync.WaitGroup
	for i, each := range all {
		if costs[i] = nodegroup.CostOf(each.nodes, nodegroup.Price{}); len(costs[i].Unpriced) == 0 {
			continue
		}
		reads.Go(func() {
			price, err := each.client.Price(ctx, each.group.ID)
			if costs[i] = nodegroup.CostOf(each.nodes, price); !errors.Is(err, errors.ErrUnsupported) {
				errs[i] = subject{Group: each.group}.named(err)
			}
		})
	}
	reads.Wait()
	return costs, errors.Join(errs...)
}

func reportCosts(all []listed, costs []nodegroup.Cost, everyCloud bool) costReport {
	report := costReport{Groups: []costOutput{}, Clouds: []costOutput{}}
	var total nodegroup.Cost
	byCloud := map[string]nodegroup.Cost{}
	for i, each := range all {
		group, line := each.group, costOutputOf(costs[i])
		line.Group, line.Name, line.Cloud = group.ID, group.Name, group.Cloud
		report.Groups = append(report.Groups, line)
		total, byCloud[group.Cloud] = total.Plus(costs[i]), byCloud[group.Cloud].Plus(costs[i])
	}
	for _, cloud := range slices.Sorted(maps.Keys(byCloud)) {
		line := costOutputOf(byCloud[cloud])
		// What has failed may be a second account of this cloud.
		line.Cloud, line.Complete = cloud, line.Complete && everyCloud
		report.Clouds = append(report.Clouds, line)
	}
	report.Total = costOutputOf(total)
	report.Total.Complete = report.Total.Complete && everyCloud
	return report
}

func costOutputOf(cost nodegroup.Cost) costOutput {
	line := costOutput{Machines: cost.Machines, Sums: []sumOutput{}, Complete: len(cost.Unpriced) == 0}
	round := func(amount float64) float64 { return math.Round(amount*1e6) / 1e6 }
	for _, sum := range cost.Sums {
		line.Sums = append(line.Sums, sumOutput{sum.Currency, round(sum.PerHour), round(sum.PerHour * hoursPerMonth)})
	}
	for _, node := range cost.Unpriced {
		line.Unpriced = append(line.Unpriced, nameOf(node))
	}
	return line
}

func (a *app) costTables(report costReport) {
	var groups, clouds [][]screen.Span
	for _, line := range report.Groups {
		groups = append(groups, line.rows(screen.Strong.Of(line.Name))...)
	}
	a.out.Table([]string{"GROUP", "MACHINES", "AN HOUR", "A MONTH", "NOTE"}, groups)
	if len(report.Groups) < 2 {
		return
	}
	for _, line := range report.Clouds {
		clouds = append(clouds, line.rows(screen.Plain.Of(line.Cloud))...)
	}
	if len(report.Clouds) > 1 {
		clouds = append(clouds, report.Total.rows(screen.Strong.Of("total"))...)
	}
	a.out.Line()
	a.out.Table([]string{"CLOUD", "MACHINES", "AN HOUR", "A MONTH", "NOTE"}, clouds)
}

// rows has a row for each currency.
func (c costOutput) rows(name screen.Span) (rows [][]screen.Span) {
	machines, note := screen.Plain.Of(strconv.Itoa(c.Machines)), screen.Span{}
	switch {
	case len(c.Sums) == 0 && c.Machines == 0:
		return [][]screen.Span{{name, machines, screen.Muted.Of("0"), screen.Muted.Of("0"), note}}
	case len(c.Sums) == 0:
		return [][]screen.Span{{name, machines, screen.Warn.Of("unknown"), screen.Warn.Of("unknown"), note}}
	case len(c.Unpriced) > 0:
		note = screen.Warn.Sprintf("plus %d with no price", len(c.Unpriced))
	case !c.Complete:
		note = screen.Warn.Of("of what could be read")
	}
	for _, sum := range c.Sums {
		rows = append(rows, []screen.Span{name, machines, screen.Plain.Sprintf("%.4f %s", sum.PerHour, sum.Currency), screen.Plain.Sprintf("%.2f %s", sum.PerMonth, sum.Currency), note})
		name, machines, note = screen.Muted.Of("  and"), screen.Plain.Of(" "), screen.Span{}
	}
	return rows
}

// explainCosts says what keeps the total from being one whole number.
func (a *app) explainCosts(report costReport) {
	for _, line := range report.Groups {
		if !line.Complete {
			a.warnf("the sums lack %s of %s: no price", count(len(line.Unpriced), "machine"), line.Name)
		}
	}
	if len(report.Total.Unpriced) > 0 {
		a.errOut.Linef("A group can be given a price in the configuration.")
	}
	var currencies []string
	for _, sum := range report.Total.Sums {
		currencies = append(currencies, sum.Currency)
	}
	if len(currencies) > 1 {
		a.errOut.Linef("To add up %s, set currency and rates in the configuration.", strings.Join(currencies, ", "))
	}
}
