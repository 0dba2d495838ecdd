package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/demo"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [KIND...]",
		Short: "Watch the drivers ride out five mishaps on simulated clouds",
		Long: `Drive each real driver and SDK against a simulated cloud on loopback, through five
mishaps. With several kinds, also buy GPUs from the cheapest that has them.
Each outcome is checked against the simulator's own records, and the command fails if
one is wrong. It uses none of your settings and reaches nothing else.

` + kindsHelp() + " The first is narrated.",
		Example: `  nodegroupctl demo
  nodegroupctl demo rancher`,
		ValidArgsFunction: cobra.FixedCompletions(faces.Names(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := a.chooseFaces(args)
			if err != nil {
				return err
			}
			return a.demo(cmd.Context(), chosen)
		},
	}
}

func (a *app) demo(ctx context.Context, chosen []sim.Face) error {
	began, narrating := time.Now(), a.format.isTable()
	if narrating {
		a.out.Line(screen.Strong.Of("Real drivers and SDKs, simulated clouds."), screen.Muted.Sprintf(" First, step by step on %s:", chosen[0].Name))
		a.out.Line()
	}
	results, errs := make([][]demo.Result, len(chosen)), make([]error, len(chosen))
	var runs sync.WaitGroup
	for i, face := range chosen {
		runs.Go(func() {
			err := demo.Run(ctx, face, func(result demo.Result) {
				if results[i] = append(results[i], result); narrating && i == 0 {
					a.narrate(len(results[i]), demo.Steps[len(results[i])-1].Story, result)
				}
			})
			if err != nil {
				// The kind of a simulated error is no guide to the user's next move.
				errs[i] = errors.New(face.Name + ": " + err.Error())
			}
		})
	}
	var bought []demo.Result
	var buyErr error
	if len(chosen) > 1 {
		result, err := demo.Buy(ctx, chosen)
		if bought = append(bought, result); err != nil {
			buyErr = errors.New(result.Step + ": " + err.Error())
		}
	}
	if runs.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	all := slices.Concat(slices.Concat(results...), bought)
	err := show(a, append([]demo.Result{}, all...), func() {
		a.demoTable(chosen, results)
		for _, result := range bought {
			a.narrate(len(demo.Steps)+1, demo.BuyStory, result)
			a.out.Line()
		}
		a.demoTotal(all, len(chosen)*len(demo.Steps)+len(bought), time.Since(began))
	})
	return cmp.Or(errors.Join(append(errs, buyErr)...), err)
}

func mark(result demo.Result, text string) screen.Span {
	if result.Error != "" {
		return screen.Bad.Of("✗ " + cmp.Or(text, "wrong"))
	}
	return screen.Good.Of("✓ " + text)
}

func (a *app) narrate(number int, story string, result demo.Result) {
	a.out.Line(screen.Accent.Sprintf("%d  ", number), screen.Plain.Of(story))
	a.out.Line(screen.Plain.Of("   "), mark(result, cmp.Or(result.Error, result.Detail)))
}

func (a *app) demoTable(chosen []sim.Face, results [][]demo.Result) {
	header := []string{"CLOUD"}
	for _, step := range demo.Steps {
		header = append(header, strings.ToUpper(step.Name))
	}
	rows := make([][]screen.Span, len(chosen))
	for i, face := range chosen {
		rows[i] = make([]screen.Span, len(header))
		rows[i][0] = screen.Strong.Of(face.Name)
		for step, result := range results[i] {
			rows[i][step+1] = mark(result, result.Summary)
		}
	}
	a.out.Line()
	a.out.Table(header, rows)
	a.out.Line()
}

func (a *app) demoTotal(results []demo.Result, steps int, took time.Duration) {
	right, requests := 0, 0
	for _, result := range results {
		if requests += result.Requests; result.Error == "" {
			right++
		}
	}
	a.out.Line(screen.Strong.Sprintf("%d of %d outcomes match the simulators' records.", right, steps),
		screen.Muted.Sprintf(" %d requests in %.1f s.", requests, took.Seconds()))
}
