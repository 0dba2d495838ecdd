package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

type purchaseOutput struct {
	capacity.Acquired
	// Met says that all the nodes run.
	Met      bool            `json:"met"`
	DryRun   bool            `json:"dryRun"`
	Plan     capacity.Plan   `json:"plan"`
	Attempts []attemptOutput `json:"attempts,omitempty"`
}

type attemptOutput struct {
	Group string `json:"group"`
	nodegroup.Quote
	Nodes   int    `json:"nodes"`
	Ordered int    `json:"ordered"`
	Error   string `json:"error,omitempty"`
}

// purchase is one run of acquire. Its removal is for the nodes that it takes back.
type purchase struct {
	removal
	need         capacity.Need
	dryRun, trim bool
	timeout      time.Duration

	clouds connection
	result purchaseOutput
}

func (a *app) acquireCommand() *cobra.Command {
	var p purchase
	cmd := &cobra.Command{
		Use:   "acquire N --key NAME",
		Short: "Buy N nodes from the cheapest groups that fit and have them",
		Long: `Buy N nodes from the cheapest groups that fit, go on to the next when one has
sold out, and wait until they run. On a terminal it shows the ranking and asks
first; elsewhere it needs --yes.

N is how many nodes the key is to have. So it is safe to run again, also after
Ctrl-C or a crash: it buys only those that are missing.`,
		Example: `  nodegroupctl --config clouds.yaml acquire 4 --gpus 8 --dry-run
  nodegroupctl --config clouds.yaml acquire 4 --gpus 8 --key job-7 \
    --gpu-memory 80Gi --max-price 25EUR --all-or-nothing`,
		Args: takes(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := p.check(a, args[0]); err != nil {
				return err
			}
			clouds, err := a.load()
			if err != nil {
				return err
			}
			if p.clouds, err = a.connect(clouds, writing, a.warnOfLeftovers()); err != nil {
				return err
			}
			p.result.Key, p.result.DryRun = p.need.Key, p.dryRun
			if err = a.preparePurchase(cmd.Context(), &p); err != nil {
				err = advise(err, "Nothing changed.")
			} else if !p.dryRun {
				err = a.buy(cmd.Context(), &p)
			}
			p.result.Nodes = append([]nodegroup.Node{}, p.result.Nodes...)
			// A script needs the result after a failure too. The tables have been printed on the way.
			return cmp.Or(err, show(a, p.result, func() {}))
		},
	}
	registerNeed(cmd, &p.need)
	p.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&p.dryRun, "dry-run", false, "show the ranking, and buy nothing")
	flags.BoolVar(&p.trim, "trim", false, "delete the key's running nodes beyond N")
	flags.DurationVar(&p.timeout, "timeout", 30*time.Minute, "how long to try and to wait")
	return cmd
}

func (p *purchase) check(a *app, nodes string) (err error) {
	switch p.need.Nodes, err = strconv.Atoi(nodes); {
	case err != nil:
		return usagef("%q is not a number of nodes. A group is named with --group", nodes)
	case p.need.Key == "" && !p.dryRun:
		// A key that we made up would be another at the next run, which would buy everything again.
		return usagef("name the purchase with --key, so that a rerun does not buy twice")
	case p.timeout <= 0:
		return usagef("--timeout must be above 0")
	}
	return p.removal.check(a, "buy", p.dryRun)
}

// preparePurchase shows the plan, and asks if it must.
func (a *app) preparePurchase(ctx context.Context, p *purchase) error {
	limited, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	progress := a.errOut.Progress(screen.Plain.Of("Reading the groups, their prices and what the key has"))
	plan, err := capacity.Preview(limited, p.clouds.client, p.need)
	progress.Stop()
	p.result.Plan, p.result.Nodes = plan, plan.Nodes
	if p.dryRun && a.format.isTable() {
		p.printPlan(a.out, a.format == formatWide)
	} else if !p.dryRun && (!p.yes || err != nil) {
		p.printPlan(a.errOut, a.format == formatWide)
	}
	if err != nil {
		return p.explainRefusal(err)
	}
	if surplus := countStates(plan.Unwanted)[nodegroup.StateRunning]; surplus > 0 && !p.trim {
		err := failf(exitRefused, "this would delete %s of the key %q", count(surplus, "running node"), p.need.Key)
		return advise(err, "N counts all the key's nodes. To buy more, raise it. To delete, add --trim.")
	}
	if plan.Room < plan.Missing {
		a.warnf("the groups that fit have room for only %d of %s", plan.Room, count(plan.Missing, "node"))
	}
	// A node that is still on its way may fail. Another is then bought, or all are taken back.
	met := p.awaited() == 0
	if p.need.AllOrNothing && len(plan.Nodes) > 0 && !met {
		a.warnf("after a failure or Ctrl-C, the key's %s will go too", count(len(plan.Nodes), "earlier node"))
	}
	if err := a.findCluster(p); err != nil || p.dryRun || p.yes || met && len(plan.Unwanted) == 0 {
		return err
	}
	return a.ask(ctx, p.question())
}

// awaited is how many of the wanted nodes do not run yet, ordered or not.
func (p *purchase) awaited() int {
	return p.need.Nodes - countStates(p.result.Plan.Nodes)[nodegroup.StateRunning]
}

func (p *purchase) explainRefusal(err error) error {
	if typed, ok := errors.AsType[*nodegroup.Error](err); ok && typed.Is(nodegroup.ErrInvalid) && typed.Code == string(capacity.ReasonPrice) {
		err = advise(err, "Set currency and rates in the configuration, or keep to one with --max-price.")
	}
	if p.clouds.client.Snapshot().Partial && len(p.need.Groups) == 0 {
		err = advise(err, "A cloud has not answered: see 'nodegroupctl groups'. To buy without it,")
		err = advise(err, "name the other groups with --group.")
	}
	return p.adviseDeleting(err, "Give up the failed nodes", slices.DeleteFunc(slices.Clone(p.result.Plan.Unwanted), hasNotFailed))
}

// findCluster prepares the drain of what is taken back. It sends nothing.
func (a *app) findCluster(p *purchase) (err error) {
	p.view.cluster, err = journal.Cluster(a.clusterOptions(a.clouds))
	switch {
	case p.noDrain:
		return nil
	case err != nil:
		return advise(err, "To do without the cluster, add --no-cluster.")
	case p.view.cluster != nil:
		p.drainer, err = a.newDrainer(&p.removal, p.clouds.client)
	case p.need.AllOrNothing || p.need.OneGroup || p.trim:
		a.warnf("there is no cluster, so a node that is taken back is not drained")
	}
	return err
}
