// Package cli is the nodegroupctl command.
package cli

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cluster"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/serve"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

// app is what the commands share: the global flags and the streams.
type app struct {
	source  config.Source
	cluster cluster.Flags
	format  format
	verbose bool
	// clouds is the configuration once it is loaded. A file that is a pipe can be read only once.
	clouds []config.Cloud
	// journal is that of the last connection.
	journal *journal.Selector
	// options go to every client, after the command's own.
	options []nodegroup.Option
	// clusterTransport, if set, sends the requests to the cluster.
	clusterTransport http.RoundTripper

	stdin       io.Reader
	out, errOut *screen.Screen
	// interactive says that a person sees a question and can answer it.
	interactive bool
}

// Run runs one command line and returns its exit code. The end of ctx is an interrupt.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{
		format: formatTable, stdin: stdin, out: screen.New(stdout), errOut: screen.New(stderr),
		interactive: screen.IsTerminal(stdin) && screen.IsTerminal(stderr),
	}
	return a.run(ctx, args, stdout, stderr)
}

func (a *app) run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := a.rootCommand()
	// Cobra takes nil to mean the process's own arguments.
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	root.InitDefaultCompletionCmd(args...)
	for _, cmd := range append(root.Commands(), root) {
		if !cmd.Runnable() {
			refuseUnknownCommands(cmd)
		}
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = advise(usagef("%v", err), "See '%s --help'.", cmd.CommandPath())
	}
	if err = cmp.Or(err, a.out.Err()); err == nil {
		return exitOK
	}
	code := exitCode(ctx, err)
	a.report(err, code)
	return code
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "nodegroupctl",
		Short: "List, grow and shrink node groups on several clouds",
		Long: `List, grow and shrink node groups on Scaleway, Exoscale, Huawei Cloud, Rancher
and DataCrunch. A machine that may have run is only ever removed by name.`,
		Example: `  # See it work, with no account
  nodegroupctl demo

  # Try any command on a simulated cloud
  nodegroupctl simulate scaleway > sim.yaml &
  nodegroupctl --config sim.yaml resize workers --by 2 --wait

  # Use the settings of the cloud's Cluster Autoscaler provider
  nodegroupctl --cloud scaleway groups`,
		Version:       buildVersion().Version,
		SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.source.File, "config", "", "configuration `FILE` for one or several clouds\n(default: $"+configVariable+")")
	flags.StringVar(&a.source.Cloud, "cloud", "", "read what this `CLOUD`'s autoscaler provider reads:\n"+strings.Join(config.CloudNames(), ","))
	flags.StringVar(&a.source.CloudConfig, "cloud-config", "", "that provider's cloud-config `FILE`")
	flags.StringArrayVar(&a.source.Nodes, "nodes", nil, "bounds of a group, as `MIN:MAX:NAME` (repeatable)")
	flags.VarP(&a.format, "output", "o", "`FORMAT`: table, wide, json or yaml")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "show each request on stderr")
	a.cluster.Register(root)
	completeFlag(root, "cloud", config.CloudNames())
	completeFlag(root, "output", formats)

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Look", a.groupsCommand(), a.nodesCommand(), a.templateCommand(), a.costCommand(), a.historyCommand(), a.watchCommand(), a.doctorCommand())
	section("Change", a.resizeCommand(), a.deleteCommand(), a.replaceCommand(), a.acquireCommand(), serve.Command(a.configSource, &a.cluster))
	section("Try with no account", a.demoCommand(), a.simulateCommand())
	root.AddCommand(a.versionCommand())
	return root
}

// refuseUnknownCommands keeps a mistyped subcommand from passing for a call for help.
func refuseUnknownCommands(parent *cobra.Command) {
	parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	parent.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown command %q: did you mean %s?", args[0], strings.Join(near, " or "))
		}
		return usagef("unknown command %q", args[0])
	}
}

// takes is cobra.RangeArgs with a message that shows the arguments. A negative
// most is no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usagef("usage: %s %s", cmd.Root().Name(), cmd.Use)
		}
		return nil
	}
}
