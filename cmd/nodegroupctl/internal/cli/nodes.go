package cli

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

// clusterPatience is how long a read waits for the cluster's first answer.
const clusterPatience = 2 * time.Second

var errNoCluster = errors.New("there is no cluster")

type nodeOutput struct {
	nodegroup.Node
	Kubernetes kubernetesOutput `json:"kubernetes,omitzero"`

	groupName string
}

type kubernetesOutput struct {
	Status   inventory.Status `json:"status"`
	Name     string           `json:"name,omitempty"`
	Cordoned bool             `json:"cordoned,omitempty"`
	Pods     *int             `json:"pods,omitempty"`
}

func kubernetesOutputOf(machine inventory.Machine) kubernetesOutput {
	out := kubernetesOutput{Status: machine.Status()}
	if node := machine.Registered; node != nil {
		out.Name, out.Cordoned = node.Name, node.Spec.Unschedulable
	}
	return out
}

// clusterReading is what could be read of the cluster.
type clusterReading struct {
	host              string
	nodes             []corev1.Node
	pods              map[string]int
	nodesErr, podsErr error
}

func (a *app) nodesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "nodes [GROUP]",
		Short: "List the nodes of one group, or of all, with their Kubernetes Nodes",
		Long: `List a node for each place of the target, filled or not, and each machine that
is still being deleted. With a cluster, show which are ready, how many pods they
have, which have not joined, and the Nodes whose machine has gone.`,
		Example: `  nodegroupctl --cloud scaleway nodes workers -o wide
  nodegroupctl --config clouds.yaml nodes -o json`,
		Args: takes(0, 1), ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error { return a.nodes(cmd.Context(), args) },
	}
}

func (a *app) nodes(ctx context.Context, args []string) error {
	if _, err := a.load(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Beside the clouds, so that a silent cluster is waited for once, and not again for its journal.
	cluster := make(chan clusterReading, 1)
	go func() { cluster <- a.readCluster(ctx) }()
	all, err := a.read(ctx, args)
	if all == nil {
		cancel()
		<-cluster
		return err
	}
	if a.format == formatWide {
		a.fillPrices(ctx, all)
	}
	nodes := nodeOutputs(all...)
	progress := a.errOut.Progress(screen.Plain.Of("Reading the cluster's Nodes and pods"))
	orphans := a.joinNodes(ctx, <-cluster, all, nodes)
	progress.Stop()
	if len(args) > 0 || err != nil {
		// An orphan has no group, and may be a machine of the cloud that has failed.
		orphans = nil
	}
	err = cmp.Or(show(a, nodes, func() {
		if printNodes(a.out, nodes, orphans, a.format == formatWide); len(nodes) == 0 {
			a.errOut.Linef("No nodes.")
		}
	}), err, ctx.Err())
	if !a.format.isTable() {
		for _, node := range orphans {
			a.warnf("the Node %s has no machine", node.Name)
		}
	}
	return err
}

func (a *app) readCluster(ctx context.Context) clusterReading {
	config, err := journal.Cluster(a.clusterOptions(a.clouds))
	if config == nil {
		return clusterReading{nodesErr: cmp.Or(err, errNoCluster)}
	}
	reader, err := reachCluster(ctx, config)
	if err != nil {
		return clusterReading{nodesErr: err}
	}
	reading := clusterReading{host: config.Host}
	var pods sync.WaitGroup
	pods.Go(func() { reading.pods, reading.podsErr = reader.PodCounts(ctx) })
	reading.nodes, reading.nodesErr = reader.Nodes(ctx)
	pods.Wait()
	return reading
}

// reachCluster returns a reader of a cluster that has answered within clusterPatience.
func reachCluster(ctx context.Context, config *rest.Config) (*inventory.Reader, error) {
	reader, err := inventory.NewReader(config)
	if err != nil {
		return nil, err
	}
	soon, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	return reader, reader.Check(soon)
}

// joinNodes adds what the cluster knows to the outputs, or says why it cannot. It returns the orphans.
func (a *app) joinNodes(ctx context.Context, cluster clusterReading, all []listed, outputs []nodeOutput) []*corev1.Node {
	var fleets []inventory.Fleet
	for i, each := range all {
		if i == 0 || each.client != all[i-1].client {
			fleets = append(fleets, inventory.Fleet{Client: each.client})
		}
		last := &fleets[len(fleets)-1]
		last.Machines = append(last.Machines, each.nodes...)
	}
	var joined inventory.Inventory
	err := cluster.nodesErr
	if err == nil {
		joined, err = inventory.Join(ctx, cluster.nodes, fleets...)
	}
	switch {
	case len(outputs) == 0, ctx.Err() != nil:
		return nil
	case errors.Is(err, errNoCluster):
		a.errOut.Line(screen.Muted.Of("There is no cluster, so readiness and pods are not shown."))
		return nil
	case err != nil:
		a.warnf("readiness and pods are not shown: %v", err)
		return nil
	case !joined.Related:
		a.warnf("no Node at %s has the provider ID of any of these machines, so it may be another cluster", cluster.host)
	case cluster.podsErr != nil:
		a.warnf("pods are not shown: %v", cluster.podsErr)
	}
	for i, machine := range joined.Machines {
		if !joined.Related && machine.Lookalike == nil {
			continue
		}
		out := &outputs[i].Kubernetes
		if *out = kubernetesOutputOf(machine); machine.Registered != nil && cluster.podsErr == nil {
			out.Pods = new(cluster.pods[out.Name])
		}
	}
	if !joined.Related {
		return nil
	}
	return joined.Orphans
}

// fillPrices gives its group's price to each machine for which the cloud names none.
func (a *app) fillPrices(ctx context.Context, all []listed) {
	defer a.errOut.Progress(screen.Plain.Of("Reading the prices")).Stop()
	var reads sync.WaitGroup
	for _, each := range all {
		reads.Go(func() {
			price := sync.OnceValue(func() nodegroup.Price {
				price, err := each.client.Price(ctx, each.group.ID)
				if err != nil && !errors.Is(err, errors.ErrUnsupported) {
					a.warnf("the price of %s is not shown: %v", each.group.Name, err)
				}
				return price
			})
			for i := range each.nodes {
				// By the rule of cost, so that the two agree.
				if cost := nodegroup.CostOf(each.nodes[i:i+1], nodegroup.Price{}); len(cost.Unpriced) > 0 {
					each.nodes[i].Price = price()
				}
			}
		})
	}
	reads.Wait()
}
