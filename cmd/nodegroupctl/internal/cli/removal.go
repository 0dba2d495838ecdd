package cli

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

// podsShown is how many pods a report of progress names.
const podsShown = 5

// removal is what delete and replace share: the nodes that are to go, and their drain.
type removal struct {
	yes, noDrain, force bool
	drainTimeout        time.Duration

	group subject
	view  groupView
	nodes []nodegroup.Node
	// drainer is nil if there is no cluster to drain in or to wait for.
	drainer *drain.Drainer
	// pods holds what previewPods has found, by the machine's ID.
	pods map[string][]drain.Pod
}

// groupView is a group's machines, joined with the cluster's Nodes if there is a cluster.
type groupView struct {
	inventory.Inventory
	cluster *rest.Config
	nodes   []corev1.Node
}

func (r *removal) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&r.noDrain, "no-drain", false, "evict no pod: they end with their machine")
	flags.BoolVar(&r.force, "force", false, "also evict pods that have no controller")
	flags.DurationVar(&r.drainTimeout, "drain-timeout", 10*time.Minute, "how long a drain may take")
}

func (r *removal) check(a *app, verb string, dryRun bool) error {
	switch {
	case r.drainTimeout <= 0:
		return usagef("--drain-timeout must be above 0")
	case r.force && r.noDrain:
		return usagef("--force is for a drain, and cannot go with --no-drain")
	case !r.yes && !dryRun && !a.interactive:
		return usagef("there is no terminal to ask on: add --yes to %s, or --dry-run to see what would happen", verb)
	}
	return nil
}

func (r *removal) drains() bool { return r.drainer != nil && !r.noDrain }

// prepare finds the nodes that args name, as resolve does, and refuses those that may have pods
// which a drain would miss.
func (a *app) prepare(ctx context.Context, r *removal, args []string, gone func(id string) bool) error {
	machines, err := r.group.client.Nodes(ctx, r.group.ID)
	if err != nil {
		return err
	}
	// Another cloud's Nodes do not show that this is the group's cluster.
	fleet := inventory.Fleet{Client: r.group.cloud, Machines: machines}
	if r.view, err = a.viewCluster(ctx, fleet); err != nil {
		if !r.noDrain {
			return advise(err, "To go on without a drain, add --no-drain. To do without the cluster, add --no-cluster.")
		}
		a.warnf("the Nodes are not checked: %v", err)
		r.view = groupView{}
		r.view.Inventory, _ = inventory.Join(ctx, nil, fleet) // With no Nodes it asks nothing, and cannot fail.
	}
	if r.nodes, err = resolve(ctx, r.group, r.view, args, gone); err != nil {
		return err
	}
	if err := a.checkDrain(r); err != nil || r.view.cluster == nil || r.noDrain && !r.view.Related {
		return err
	}
	r.drainer, err = a.newDrainer(r, r.group.cloud)
	return err
}

func (a *app) newDrainer(r *removal, client nodegroup.NodeGroupClient) (*drain.Drainer, error) {
	var joining sync.Map
	return drain.New(r.view.cluster, client, drain.Options{
		Force: r.force, Timeout: r.drainTimeout, Progress: a.showRemaining,
		Joining: func(machine nodegroup.Node) {
			if _, said := joining.LoadOrStore(machine.ID, true); !said {
				a.step(machine, "running, and waiting for its Node to be ready")
			}
		},
	})
}

func (a *app) viewCluster(ctx context.Context, fleet inventory.Fleet) (groupView, error) {
	cluster, err := journal.Cluster(a.clusterOptions(a.clouds))
	if err != nil {
		return groupView{}, err
	}
	defer a.errOut.Progress(screen.Plain.Of("Reading the cluster's Nodes")).Stop()
	return readView(ctx, cluster, fleet)
}

func readView(ctx context.Context, cluster *rest.Config, fleet inventory.Fleet) (view groupView, err error) {
	if view.cluster = cluster; cluster != nil {
		reader, err := inventory.NewReader(cluster)
		if err != nil {
			return view, err
		}
		if view.nodes, err = reader.Nodes(ctx); err != nil {
			return view, err
		}
	}
	view.Inventory, err = inventory.Join(ctx, view.nodes, fleet)
	return view, err
}

// checkDrain refuses the machines whose pods a drain could miss, and says which will not be drained.
func (a *app) checkDrain(r *removal) error {
	for _, machine := range r.view.Machines {
		if r.noDrain || !slices.ContainsFunc(r.nodes, func(n nodegroup.Node) bool { return n.ID == machine.ID }) {
			continue
		}
		running := machine.State == nodegroup.StateRunning
		if running && r.view.cluster == nil {
			a.warnf("there is no cluster, so nothing is drained")
			return nil
		}
		if err := r.view.CheckDrain(machine); err != nil {
			err = advise(err, "The cluster is %s. Name another with --context,", r.view.cluster.Host)
			return advise(err, "or drain with kubectl and then add --no-drain.")
		}
		if running && machine.Registered == nil {
			a.warnf("%s has no Node in the cluster, so it is not drained", nameOf(machine.Node))
		}
	}
	return nil
}

// previewPods lists the pods that the drains would evict, and fails if one would refuse.
func (a *app) previewPods(ctx context.Context, r *removal) error {
	if !r.drains() {
		return nil
	}
	staying := slices.DeleteFunc(slices.Clone(r.nodes), func(n nodegroup.Node) bool { return n.State == nodegroup.StateDeleting })
	progress := a.errOut.Progress(screen.Plain.Of("Reading the pods"))
	pods, err := r.drainer.PodsOfAll(ctx, staying)
	progress.Stop()
	r.pods = pods
	var rows [][]screen.Span
	for _, node := range staying {
		for _, pod := range pods[node.ID] {
			var note string
			if pod.NoController {
				note = "no controller"
			}
			rows = append(rows, []screen.Span{screen.Strong.Of(nameOf(node)), screen.Plain.Of(pod.String()), screen.Warn.Of(note)})
		}
	}
	if a.errOut.Table([]string{"NODE", "POD TO EVICT", "NOTE"}, rows); len(rows) > 0 {
		a.errOut.Line()
	}
	return r.explain(err)
}

// explain adds the flag that would help to the error of a drain.
func (r *removal) explain(err error) error {
	switch {
	case errors.Is(err, drain.ErrNoController):
		return advise(err, "To evict them all the same, add --force.")
	case errors.Is(err, drain.ErrPodsRemain) && errors.Is(err, context.DeadlineExceeded):
		return advise(err, "The drain gave up after %s. To wait longer, raise --drain-timeout.", r.drainTimeout)
	}
	return err
}

// showRemaining prints lines that stay, since the name of a budget would not fit a progress line.
func (a *app) showRemaining(machine nodegroup.Node, pods []drain.Pod) {
	if len(pods) == 0 {
		a.step(machine, "drained")
		return
	}
	a.step(machine, "waiting for "+count(len(pods), "pod"))
	// Those that are held come first.
	isHeld := func(pod drain.Pod) bool { return pod.Held != "" }
	held := slices.DeleteFunc(slices.Clone(pods), func(pod drain.Pod) bool { return !isHeld(pod) })
	pods = slices.Concat(held, slices.DeleteFunc(pods, isHeld))
	for _, pod := range pods[:min(len(pods), podsShown)] {
		if a.errOut.Linef("  %s/%s", pod.Namespace, pod.Name); isHeld(pod) {
			a.errOut.Line(screen.Warn.Of("    " + pod.Held))
		}
	}
}

func (a *app) step(machine nodegroup.Node, text string) {
	a.errOut.Line(screen.Strong.Of(nameOf(machine)), screen.Plain.Of(": "+text))
}
