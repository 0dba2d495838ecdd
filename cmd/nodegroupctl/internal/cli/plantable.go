package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
)

// This file shows what acquire would do.

// printPlan prints each of its tables that has rows, and an empty line after it.
func (p *purchase) printPlan(out *screen.Screen, wide bool) {
	plan := p.result.Plan
	if len(plan.Nodes)+len(plan.Unwanted) > 0 {
		out.Linef("The key %s has these nodes already:", p.need.Key)
		p.printNodes(out, plan.Nodes, plan.Unwanted, "would be deleted")
		out.Line()
	}
	var choices, passed [][]screen.Span
	for _, choice := range plan.Choices {
		if !wide {
			// On some clouds it is a UUID, which leaves no room for the price.
			choice.InstanceType = ""
		}
		var notes []string
		if choice.Spot {
			notes = append(notes, "spot")
		}
		if choice.SoldOut {
			notes = append(notes, "sold out")
		}
		choices = append(choices, []screen.Span{
			screen.Strong.Of(p.clouds.subject(choice.Group).Name), screen.Plain.Of(choice.InstanceType), screen.Plain.Of(choice.Zone),
			screen.Plain.Of(hourly(choice.Price)), screen.Plain.Of(strconv.Itoa(choice.Room)), screen.Warn.Of(strings.Join(notes, ", ")),
		})
	}
	for _, group := range plan.PassedOver {
		passed = append(passed, []screen.Span{screen.Plain.Of(p.clouds.subject(group.Group).Name), screen.Muted.Of(group.Message)})
	}
	if out.Table([]string{"PASSED OVER", "WHY"}, passed); len(passed) > 0 {
		out.Line()
	}
	if out.Table([]string{"TRIED IN ORDER", "TYPE", "ZONE", "PRICE", "ROOM", "NOTE"}, choices); len(choices) > 0 {
		out.Line()
	}
	if len(choices) > 0 {
		out.Linef("%s would cost %s.", count(plan.Missing, "new node"), priceRange(plan))
	} else if len(plan.Nodes) > 0 && len(plan.Nodes) == p.need.Nodes {
		out.Linef("There is nothing to buy.")
	}
}

// priceRange goes up to the dearest choice, since all the others may have sold out.
func priceRange(plan capacity.Plan) string {
	priced := slices.DeleteFunc(slices.Clone(plan.Choices), func(c capacity.Choice) bool { return c.Price.PerHour == 0 })
	if len(priced) == 0 {
		return "an unknown amount"
	}
	slices.SortFunc(priced, func(x, y capacity.Choice) int { return cmp.Compare(x.Price.PerHour, y.Price.PerHour) })
	total := func(c capacity.Choice) string { return decimal(c.Price.PerHour*float64(plan.Missing), 4) }
	text := joinPresent(" to ", total(priced[0]), total(priced[len(priced)-1])) + " " + priced[0].Price.Currency + " an hour"
	if len(priced) < len(plan.Choices) {
		text += ", or an unknown amount"
	}
	return text
}

func (p *purchase) question() string {
	switch buy, drop := p.result.Plan.Missing, len(p.result.Plan.Unwanted); {
	case buy+drop == 0:
		return fmt.Sprintf("Wait for %s, and buy again if one fails?", count(p.awaited(), "node"))
	case drop == 0:
		return fmt.Sprintf("Buy %s?", count(buy, "node"))
	case buy == 0:
		return fmt.Sprintf("Delete %s?", count(drop, "node"))
	default:
		return fmt.Sprintf("Buy %s, and delete %d?", count(buy, "node"), drop)
	}
}

// printNodes lists the key's nodes, and after them those that are not wanted, with a note.
func (p *purchase) printNodes(out *screen.Screen, wanted, unwanted []nodegroup.Node, note string) {
	var rows [][]screen.Span
	for i, node := range slices.Concat(wanted, unwanted) {
		var address, remark string
		if i >= len(wanted) {
			remark = note
		} else if len(node.Addresses) > 0 && len(unwanted) == 0 {
			address = node.Addresses[0].String()
		}
		rows = append(rows, []screen.Span{
			screen.Strong.Of(cmp.Or(node.Name, "-")), screen.Plain.Of(p.clouds.subject(node.Group).Name),
			toneOf(node.State).Of(string(node.State)), screen.Plain.Of(address), screen.Warn.Of(remark),
		})
	}
	out.Table([]string{"NAME", "GROUP", "STATE", "ADDRESS", "NOTE"}, rows)
}

func hourly(price nodegroup.Price) string {
	if price.PerHour == 0 {
		return "unknown"
	}
	return decimal(price.PerHour, 4) + " " + price.Currency + "/h"
}
