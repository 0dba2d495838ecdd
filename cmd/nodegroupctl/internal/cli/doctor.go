package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/doctor"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

var verdicts = map[doctor.Status]screen.Span{
	doctor.OK:      screen.Good.Of("✓"),
	doctor.Note:    screen.Muted.Of("·"),
	doctor.Warning: screen.Warn.Of("!"),
	doctor.Fault:   screen.Bad.Of("✗"),
}

func (a *app) doctorCommand() *cobra.Command {
	var gpuLabel string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration and the groups, and say how to mend each fault",
		Long: `Check the configuration, credentials, reach, permissions and scope of each
cloud; and of each group its bounds, whether it can change and scale from zero,
and what an earlier provider left behind. It only reads. It fails if it finds a
fault, but not for a warning.

With a cluster, also compare each template with the group's Nodes, and print the
override that would make it exact.`,
		Example: "  nodegroupctl --cloud rancher --cloud-config rancher.yaml doctor",
		Args:    takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := a.examine(cmd.Context(), gpuLabel)
			if err != nil {
				return err
			}
			found := map[doctor.Status]int{}
			for _, finding := range findings {
				found[finding.Status]++
			}
			err = show(a, findings, func() {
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
	cmd.Flags().StringVar(&gpuLabel, "gpu-label", "", "the GPU `LABEL` that serve is given, if any")
	return cmd
}

func (a *app) examine(ctx context.Context, gpuLabel string) ([]doctor.Finding, error) {
	clouds, err := config.Load(a.configSource())
	if err != nil {
		return doctor.Unloadable(err), nil
	}
	selector, err := a.selectJournal(clouds, reading)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, cloud := range clouds {
		names = append(names, cloud.Name)
	}
	cluster := doctor.Cluster{GPULabel: cmp.Or(gpuLabel, autoscaler.DefaultGPULabel(names...))}
	if access, err := journal.Cluster(a.clusterOptions(clouds)); access != nil || err != nil {
		cluster.Nodes = sync.OnceValues(func() ([]corev1.Node, error) {
			if err != nil {
				return nil, err
			}
			reader, err := reachCluster(ctx, access)
			if err != nil {
				return nil, err
			}
			return reader.Nodes(ctx)
		})
		// Beside the clouds, so that a silent cluster is waited for once, and not again for its journal.
		go cluster.Nodes() //nolint:errcheck // Examine asks again, and reports it.
	}
	defer a.errOut.Progress(screen.Plain.Of("Checking the clouds")).Stop()
	opts := slices.Concat(readOnce, []nodegroup.Option{nodegroup.WithJournal(selector), a.showRequests()}, a.options)
	return doctor.Examine(ctx, clouds, cluster, opts...), ctx.Err()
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
		a.printDifferences(f.Differences)
		if f.Fix != "" {
			a.out.Line(screen.Plain.Sprintf("%s  %*s ", indent, width, ""), screen.Accent.Of(f.Fix))
		}
		for line := range strings.Lines(f.Override) {
			a.out.Lines(templateIndent + line)
		}
	}
	a.out.Line()
}

// templateIndent is the depth of a group's template in the manual's file, so that it can be pasted as it is.
const templateIndent = "      "

func (a *app) printDifferences(differences []inventory.Difference) {
	var rows [][]screen.Span
	for _, d := range differences {
		name := string(d.Kind) + " " + d.Name
		if d.Kind == inventory.KindResource {
			name = d.Name
		}
		rows = append(rows, []screen.Span{screen.Plain.Of(templateIndent + name), screen.Plain.Of(cmp.Or(d.Template, "-")), screen.Plain.Of(cmp.Or(d.Nodes, "-"))})
	}
	a.out.Table([]string{templateIndent + "ALLOCATABLE, LABEL OR TAINT", "TEMPLATE", "NODES"}, rows)
}
