// Package rancher manages the machine pools of one RKE2 or K3s cluster that Rancher
// provisions, from Rancher 2.9 on.
//
// A group is a pool, and its ID the pool's name. A node is a Cluster API Machine, and
// its ID the Machine's UID. A pool without the autoscaler's annotations is bounded by
// its own size: give it bounds with [nodegroup.WithBounds]. See docs/rancher.md for
// permissions and limits.
package rancher

import (
	"context"
	"log/slog"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	cloudName = "rancher"
	// Reads are consistent. lag is for a new quantity to become Machines.
	lag = 3 * time.Second
)

// Rancher has no fixed limit. These are kube-controller-manager's, with room in the
// burst for a large delete.
var limits = transport.Limits{Rate: 20, Burst: 60}

// New returns a client for the configured cluster. It sends nothing.
func New(config Config, opts ...nodegroup.Option) (*nodegroup.Client, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	return nodegroup.New(func(base transport.Config) (nodegroup.Driver, error) {
		api, err := newAPI(config, base)
		return &driver{api: api, config: config, log: base.Logger, retry: base.Retry.WithDefaults()}, err
	}, opts...)
}

type driver struct {
	api    *api
	config Config
	log    *slog.Logger
	retry  transport.Policy
	// machineConfigs holds what they say of their nodes, by path.
	machineConfigs nodegroup.Catalog[virtualMachine]
}

func (d *driver) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, Keys: d.keys}
}

// keys takes every provider ID for one of ours, since it may be any cloud's.
func (d *driver) keys(ref nodegroup.NodeRef) []string {
	name := ref.Annotations[nodeMachineAnnotation]
	// Cluster API annotates the nodes of other management clusters too.
	if owner := ref.Annotations[clusterNameKey]; owner != "" && owner != d.config.ClusterName {
		name = ""
	}
	var keys []string
	for _, key := range [...]string{ref.ProviderID, ref.Labels[nodeMachineLabel], name} {
		if key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func (d *driver) List(ctx context.Context, hints nodegroup.Hints) ([]nodegroup.Reading, error) {
	cluster, err := d.api.getCluster(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := d.api.listMachines(ctx, "")
	if err != nil {
		return nil, err
	}
	pauses, err := d.pauses(ctx, hints.Known)
	if err != nil {
		return nil, err
	}
	byPool := map[string][]machine{}
	for _, m := range machines {
		name := m.Metadata.Labels.Pool
		byPool[name] = append(byPool[name], m)
	}
	var readings []nodegroup.Reading
	for index, spec := range cluster.pools() {
		if spec.Name != "" && cluster.indexOf(spec.Name) == index {
			p := d.newPool(cluster, index, byPool[spec.Name])
			p.deploymentPause = pauses[d.api.deploymentName(spec.Name)]
			readings = append(readings, p.reading())
		}
	}
	return readings, nil
}

// pauses says why MachineDeployments are paused, by their names. A pause is rare, and each
// write looks for one, so only the first list reads them all. Later ones follow those that
// are known to be paused.
func (d *driver) pauses(ctx context.Context, known []nodegroup.Reading) (pauses map[string]string, err error) {
	if len(known) == 0 {
		return d.api.allPauses(ctx)
	}
	pauses = map[string]string{}
	for _, reading := range known {
		if p, ok := reading.Handle.(*pool); ok && p.deploymentPause != "" {
			if pauses[d.api.deploymentName(p.spec.Name)], err = d.api.pauseOf(ctx, p.spec.Name); err != nil {
				return nil, err
			}
		}
	}
	return pauses, nil
}
