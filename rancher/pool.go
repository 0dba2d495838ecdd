package rancher

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// The annotations of the Cluster Autoscaler's provider, in a pool's
// machineDeploymentAnnotations.
const (
	providerPrefix    = "cluster.provisioning.cattle.io/autoscaler-"
	minSizeAnnotation = providerPrefix + "min-size"
	maxSizeAnnotation = providerPrefix + "max-size"
)

const (
	// A deletion that has taken slowAfter is not worth a caller's wait, and after
	// stuckAfter it is no longer expected to end at any moment.
	slowAfter  = 30 * time.Second
	stuckAfter = 10 * time.Minute
)

// pool is one machine pool as it was read, and its handle.
type pool struct {
	*driver
	cluster  *cluster
	index    int
	spec     *poolSpec
	machines []machine
	census
	// deploymentPause is why its MachineDeployment is paused, if that was read.
	deploymentPause string
}

func (d *driver) newPool(cluster *cluster, index int, machines []machine) *pool {
	p := &pool{driver: d, cluster: cluster, index: index, spec: &cluster.pools()[index], machines: machines}
	if p.spec.Quantity.known {
		p.census = takeCensus(machines, p.quantity(), time.Now())
	}
	return p
}

func (p *pool) quantity() int { return p.spec.Quantity.n }

func (p *pool) Read(ctx context.Context) (nodegroup.Reading, error) {
	var pause string
	var fresh *pool
	reads, together := errgroup.WithContext(ctx)
	if !transport.IsPolling(ctx) {
		// One after the other, so that the Machines are as fresh as can be when a write leaves.
		reads.SetLimit(1)
	}
	reads.Go(func() (err error) { pause, err = p.api.pauseOf(together, p.spec.Name); return err })
	reads.Go(func() (err error) { fresh, err = p.reread(together); return err })
	if err := reads.Wait(); err != nil {
		return nodegroup.Reading{}, err
	}
	fresh.deploymentPause = pause
	return fresh.reading(), nil
}

func (p *pool) TargetSize(ctx context.Context) (int, error) {
	cluster, err := p.api.getCluster(ctx)
	if err != nil {
		return 0, err
	}
	index, err := p.findIn(cluster)
	if err != nil {
		return 0, err
	}
	return cluster.pools()[index].Quantity.n, nil
}

// findIn returns the pool's index in a later reading of the cluster.
func (p *pool) findIn(cluster *cluster) (int, error) {
	index := cluster.indexOf(p.spec.Name)
	if index < 0 {
		return 0, nodegroup.Errorf(nodegroup.ErrNotFound, "the cluster no longer has the pool")
	}
	return index, nil
}

func (p *pool) reread(ctx context.Context) (*pool, error) {
	cluster, err := p.api.getCluster(ctx)
	if err != nil {
		return nil, err
	}
	return p.relist(ctx, cluster)
}

// relist reads the pool's Machines afresh, and takes the rest from cluster.
func (p *pool) relist(ctx context.Context, cluster *cluster) (*pool, error) {
	index, err := p.findIn(cluster)
	if err != nil {
		return nil, err
	}
	machines, err := p.api.listMachines(ctx, p.spec.Name)
	if err != nil {
		return nil, err
	}
	return p.newPool(cluster, index, machines), nil
}

func (p *pool) reading() nodegroup.Reading {
	reading := nodegroup.Reading{
		Group: nodegroup.Group{
			ID: p.spec.Name, Name: p.spec.Name, TargetSize: p.quantity(),
			ReadOnly: p.readOnly(), CannotGrow: p.paused(), CannotShrink: p.cannotShrink(),
		},
		Key:      p.cluster.Metadata.UID + "/" + p.spec.Name,
		Machines: make([]nodegroup.Machine, len(p.machines)),
		Untidy:   p.untidy(),
		Handle:   p,
	}
	going := map[*machine]bool{}
	for _, m := range p.going() {
		going[m] = true
	}
	for i := range p.machines {
		if reading.Machines[i] = p.machines[i].describe(); going[&p.machines[i]] {
			reading.Machines[i].State = nodegroup.StateDeleting
		}
	}
	if !p.spec.Quantity.known {
		reading.TargetSize = len(p.machines)
	}
	if p.spec.EtcdRole || p.spec.ControlPlaneRole {
		reading.Floor = min(1, reading.TargetSize)
	}
	p.bound(&reading.Group)
	return reading
}

// bound gives the group the bounds that the pool states, or else holds it at its size.
func (p *pool) bound(group *nodegroup.Group) {
	group.MinSize, group.MaxSize = group.TargetSize, group.TargetSize
	low, high := p.spec.AutoscalingMinSize, p.spec.AutoscalingMaxSize
	minText, hasMin := p.spec.Annotations[minSizeAnnotation]
	maxText, hasMax := p.spec.Annotations[maxSizeAnnotation]
	annotated := hasMin && hasMax
	if annotated {
		low, high = countOf(minText), countOf(maxText)
	}
	if low.known && high.known && low.n <= high.n {
		group.MinSize, group.MaxSize, group.Autoscaled = low.n, high.n, annotated
	} else if annotated && group.ReadOnly == "" {
		group.ReadOnly = fmt.Sprintf("its annotations %s and %s are %.20q and %.20q: need 0 <= minimum <= maximum", minSizeAnnotation, maxSizeAnnotation, minText, maxText)
	}
}

func (p *pool) readOnly() string {
	const optIn = ": name it in allowPools to change it all the same"
	switch {
	case p.cluster.Metadata.DeletionTimestamp != "":
		return "the cluster is being deleted"
	case !p.spec.Quantity.known:
		return "it has no quantity, so its size is Cluster API's choice: set one"
	case slices.ContainsFunc(p.cluster.pools()[p.index+1:], func(other poolSpec) bool { return other.Name == p.spec.Name }):
		return "the cluster has several pools of this name"
	case slices.Contains(p.config.AllowPools, p.spec.Name):
		return ""
	case p.spec.EtcdRole || p.spec.ControlPlaneRole:
		return "it has the etcd or control-plane role" + optIn
	case p.spec.AutoscalingMinSize.known || p.spec.AutoscalingMaxSize.known:
		return "it belongs to Rancher's own autoscaler" + optIn
	}
	return ""
}

// paused says why a new quantity would not be acted on, or is empty.
func (p *pool) paused() string {
	switch _, annotated := p.spec.Annotations[pausedKey]; {
	case p.spec.Paused:
		// Such a pool may still scale, but not once its machine config has changed.
		return "the pool is paused: its spec has paused: true"
	case annotated:
		return "the pool is paused: its machineDeploymentAnnotations have " + pausedKey
	}
	return p.deploymentPause
}

func (p *pool) cannotShrink() string {
	switch {
	case p.paused() != "":
		return p.paused()
	case p.rolling:
		return "a rollout is under way, in which Cluster API would choose which machines go"
	case len(p.foreign) > 0:
		return fmt.Sprintf("another tool has left Machines marked for deletion, which would go in place of the named ones. "+
			"If nothing is deleting them, run this against Rancher's own cluster: kubectl -n %s annotate machines.cluster.x-k8s.io %s %s-",
			p.config.ClusterNamespace, names(p.foreign), markKey)
	}
	return ""
}

func names(machines []*machine) string {
	all := make([]string, len(machines))
	for i, m := range machines {
		all[i] = m.Metadata.Name
	}
	return strings.Join(all, " ")
}

func (p *pool) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	// A higher quantity would call off the deletions that Rancher has not begun.
	if going := p.going(); len(going) > 0 {
		switch _, err := p.finishAbsorbed(ctx); {
		case forbidden(err) && p.surplus <= 0:
			// Neither Rancher nor this role will finish them, so there is nothing to wait for.
			p.report("finish deletion", err)
		case err != nil && !forbidden(err):
			return nodegroup.Receipt{}, sizeUnchanged(err)
		default:
			return nodegroup.Receipt{}, busy("Rancher has yet to begin deleting %s", names(going))
		}
	}
	_, err := p.api.setQuantity(ctx, p.cluster, p.index, p.quantity()+n)
	return nodegroup.Receipt{}, err
}

func (p *pool) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	if err := p.heldPlace(ctx); err != nil {
		return nodegroup.Receipt{}, err
	}
	// A lower quantity would make any mark of ours look paid for.
	err := p.clearWay(ctx, nil)
	if err == nil {
		_, err = p.api.setQuantity(ctx, p.cluster, p.index, p.quantity()-n)
	}
	return nodegroup.Receipt{}, err
}

// heldPlace is ErrBusy while a Machine is being deleted. A MachineSet fills its place the
// moment that it has gone, and the newcomer can then be removed by name.
func (p *pool) heldPlace(ctx context.Context) (err error) {
	for i := range p.machines {
		m := &p.machines[i]
		took := time.Since(lenient.Time(m.Metadata.DeletionTimestamp))
		if !m.deleting() || took >= stuckAfter {
			continue
		}
		held := nodegroup.Errorf(nodegroup.ErrBusy, "an unfilled slot cannot be given up while Machine %s is being drained or deleted, "+
			"since Cluster API may fill it at any moment", m.Metadata.Name)
		slow := m.draining() || m.mayHaveRun() && took > slowAfter
		if deadline, bounded := ctx.Deadline(); slow && bounded && time.Until(deadline) < stuckAfter-took {
			// A wait beyond the deadline has the caller told at once.
			held.RetryAfter = stuckAfter - took
			return held
		}
		err = held
	}
	return err
}
