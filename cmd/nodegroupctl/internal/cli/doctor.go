package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/doctor"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var verdicts = map[doctor.Status]screen.Span{
	doctor.OK:      screen.Good.Of("✓"),
	doctor.Note:    screen.Muted.Of("·"),
	doctor.Warning: screen.Warn.Of("!"),
	doctor.Fault:   screen.Bad.Of("✗"),
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration and the groups, and say how to mend each fault",
		Long: `Check the configuration, credentials, reach, permissions and scope of each cloud; and of
each group its bounds, whether it can change and scale from zero, and what an earlier
provider left behind. It only reads. It fails if it finds a fault, but not for a warning.`,
		Example: "  nodegroupctl --cloud rancher --cloud-config rancher.yaml doctor",
		Args:    takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts := readOnce
			// A configuration that does not load is one of the findings.
			if clouds, err := config.Load(a.configSource()); err == nil {
				selector, err := a.selectJournal(clouds, reading)
				if err != nil {
					return err
				}
				opts = append(slices.Clone(opts), nodegroup.WithJournal(selector))
			}
			progress := a.errOut.Progress(screen.Plain.Of("Checking the clouds"))
			findings := doctor.Examine(cmd.Context(), a.configSource(), slices.Concat(opts, []nodegroup.Option{a.showRequests()}, a.options)...)
			if progress.Stop(); cmd.Context().Err() != nil {
				return cmd.Context().Err()
			}
			found := map[doctor.Status]int{}
			for _, finding := range findings {
				found[finding.Status]++
			}
			err := show(a, findings, func() {
				a.printFindings(findings)
				if found[doctor.Fault] == 0 {
					a.out.Line(screen.Strong.Sprintf("No faults, %s.", count(found[doctor.Warning], "warning")))
				}
			})
			if found[doctor.Fault] > 0 {
				return failf(exitFailed, "%s, %s", count(found[doctor.Fault], "fault"), count(found[doctor.Warning], "warning"))
			}
			return err
		},
	}
}

func (a *app) printFindings(findings []doctor.Finding) {
	for i, f := range findings {
		if i == 0 || f.Cloud != findings[i-1].Cloud {
			if i > 0 {
				a.out.Line()
			}
			a.out.Line(screen.Strong.Of(cmp.Or(f.Cloud, "configuration")))
		}
		indent := "  "
		if f.Group != "" {
			if indent = "    "; f.Group != findings[i-1].Group {
				a.out.Line(screen.Plain.Of("  "), screen.Strong.Of(f.Group))
			}
		}
		width := 16 - len(indent)
		a.out.Line(screen.Plain.Of(indent), verdicts[f.Status], screen.Plain.Sprintf(" %-*s %s", width, f.Check, f.Detail))
		if f.Fix != "" {
			a.out.Line(screen.Plain.Sprintf("%s  %*s ", indent, width, ""), screen.Accent.Of(f.Fix))
		}
	}
	a.out.Line()
}
