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
mishaps. Each outcome is checked against the simulator's own records, and the command
fails if one is wrong. It uses none of your settings and reaches nothing else.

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
	began, narrating := time.Now(), a.format == formatTable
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
					a.narrate(len(results[i]), result)
				}
			})
			if err != nil {
				// The kind of a simulated error is no guide to the user's next move.
				errs[i] = errors.New(face.Name + ": " + err.Error())
			}
		})
	}
	if runs.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	err := show(a, append([]demo.Result{}, slices.Concat(results...)...), func() { a.demoTable(chosen, results, time.Since(began)) })
	return cmp.Or(errors.Join(errs...), err)
}

func mark(result demo.Result, text string) screen.Span {
	if result.Error != "" {
		return screen.Bad.Of("✗ " + cmp.Or(text, "wrong"))
	}
	return screen.Good.Of("✓ " + text)
}

func (a *app) narrate(number int, result demo.Result) {
	a.out.Line(screen.Accent.Sprintf("%d  ", number), screen.Plain.Of(demo.Steps[number-1].Story))
	a.out.Line(screen.Plain.Of("   "), mark(result, cmp.Or(result.Error, result.Detail)))
}

func (a *app) demoTable(chosen []sim.Face, results [][]demo.Result, took time.Duration) {
	header := []string{"CLOUD"}
	for _, step := range demo.Steps {
		header = append(header, strings.ToUpper(step.Name))
	}
	rows, right, requests := make([][]screen.Span, len(chosen)), 0, 0
	for i, face := range chosen {
		rows[i] = make([]screen.Span, len(header))
		rows[i][0] = screen.Strong.Of(face.Name)
		for step, result := range results[i] {
			rows[i][step+1] = mark(result, result.Summary)
			if requests += result.Requests; result.Error == "" {
				right++
			}
		}
	}
	a.out.Line()
	a.out.Table(header, rows)
	a.out.Line()
	a.out.Line(screen.Strong.Sprintf("%d of %d outcomes match the simulators' records.", right, len(chosen)*len(demo.Steps)),
		screen.Muted.Sprintf(" %d requests in %.1f s.", requests, took.Seconds()))
}
