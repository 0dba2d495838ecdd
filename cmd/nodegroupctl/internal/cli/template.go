package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type templateOutput struct {
	Group string `json:"group"`
	nodegroup.Template
	Allocatable nodegroup.Resources `json:"allocatable"`
	Price       nodegroup.Price     `json:"price,omitzero"`
}

func (a *app) templateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "template GROUP",
		Short:   "Show what a new node of a group would have, and cost",
		Example: "  nodegroupctl --cloud scaleway template gpu",
		Args:    takes(1, 1), ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			group, err := a.find(cmd.Context(), args[0], reading, readOnce...)
			if err != nil {
				return err
			}
			result := templateOutput{Group: group.ID}
			var priceErr error
			var reads sync.WaitGroup
			reads.Go(func() { result.Template, err = group.client.Template(cmd.Context(), group.ID) })
			reads.Go(func() { result.Price, priceErr = group.client.Price(cmd.Context(), group.ID) })
			if reads.Wait(); err != nil {
				return group.named(err)
			}
			if errors.Is(priceErr, errors.ErrUnsupported) {
				priceErr = nil
			}
			result.Allocatable = result.Template.Allocatable()
			return cmp.Or(show(a, result, func() { a.templateTable(group.Group, result) }), group.named(priceErr))
		},
	}
}

func (a *app) templateTable(group nodegroup.Group, t templateOutput) {
	price := "unknown"
	if t.Price.Currency != "" {
		price = fmt.Sprintf("%s %s an hour", decimal(t.Price.PerHour, 6), t.Price.Currency)
	}
	var facts [][]screen.Span
	for _, fact := range [][2]string{
		{"Group", group.Name}, {"Type", t.InstanceType}, {"Region", t.Region}, {"Zone", t.Zone},
		{"Platform", t.OS + "/" + t.Arch}, {"GPU", t.GPUType}, {"Price", price},
	} {
		if fact[1] != "" {
			facts = append(facts, []screen.Span{screen.Muted.Of(fact[0]), screen.Plain.Of(fact[1])})
		}
	}
	a.out.Table(nil, facts)
	a.out.Line()
	a.out.Table([]string{"RESOURCE", "CAPACITY", "ALLOCATABLE"}, resourceRows(t.Capacity, t.Allocatable))

	var labels, taints [][]screen.Span
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		labels = append(labels, []screen.Span{screen.Plain.Of(key), screen.Plain.Of(t.Labels[key])})
	}
	a.out.Line()
	a.out.Table([]string{"LABEL", "VALUE"}, labels)
	for _, taint := range t.Taints {
		taints = append(taints, []screen.Span{screen.Plain.Of(taint.Key), screen.Plain.Of(taint.Value), screen.Plain.Of(taint.Effect)})
	}
	if len(taints) > 0 {
		a.out.Line()
		a.out.Table([]string{"TAINT", "VALUE", "EFFECT"}, taints)
	}
}

func resourceRows(capacity, allocatable nodegroup.Resources) (rows [][]screen.Span) {
	add := func(name string, all, free int64, unit float64, suffix string) {
		amount := func(n int64) screen.Span { return screen.Plain.Of(decimal(float64(n)/unit, 3) + suffix) }
		if all > 0 {
			rows = append(rows, []screen.Span{screen.Plain.Of(name), amount(all), amount(free)})
		}
	}
	add("cpu", capacity.MilliCPU, allocatable.MilliCPU, 1000, "")
	add("memory", capacity.Memory, allocatable.Memory, 1<<30, " GiB")
	add("ephemeral-storage", capacity.Disk, allocatable.Disk, 1<<30, " GiB")
	add("pods", capacity.Pods, allocatable.Pods, 1, "")
	add("nvidia.com/gpu", capacity.GPUs, allocatable.GPUs, 1, "")
	for _, name := range slices.Sorted(maps.Keys(capacity.Extended)) {
		add(name, capacity.Extended[name], allocatable.Extended[name], 1, "")
	}
	return rows
}

// decimal writes x with up to that many places.
func decimal(x float64, places int) string {
	scale := math.Pow10(places)
	return strconv.FormatFloat(math.Round(x*scale)/scale, 'f', -1, 64)
}
