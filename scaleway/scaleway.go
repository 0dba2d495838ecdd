// Package scaleway manages the pools of one Kapsule or Kosmos cluster.
//
// A group is a pool, and its ID the pool's UUID. A pool without autoscaling keeps
// the bounds that Scaleway reports, which often equal its size: give it bounds with
// [nodegroup.WithBounds]. See docs/scaleway.md for permissions and limits.
package scaleway

import (
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	cloudName = "scaleway"
	// lag covers the slowest node record in recorded traffic, which took 11 s.
	lag = 15 * time.Second
)

// Scaleway publishes no limit. Its support has quoted 100 requests a second.
var limits = transport.Limits{Rate: 25, Burst: 60}

// New returns a client for the configured cluster. It sends nothing.
func New(config Config, opts ...nodegroup.Option) (*nodegroup.Client, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	return nodegroup.New(func(base transport.Config) (nodegroup.Driver, error) {
		api, err := newAPI(config, base)
		return &driver{api: api, allowPools: config.AllowPools, soldOut: nodegroup.Catalog[map[string]bool]{Age: time.Minute}}, err
	}, opts...)
}

type driver struct {
	api        *api
	allowPools []string
	// The catalogues are by zone, then by server type.
	serverTypes nodegroup.Catalog[map[string]serverType]
	prices      nodegroup.Catalog[map[string]nodegroup.Price]
	soldOut     nodegroup.Catalog[map[string]bool]
}

func (*driver) Traits() nodegroup.Traits {
	// A delete names its node and lowers the size itself, so a race can at worst
	// lose a decrement.
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, BatchSize: 1, ParallelRemoves: true, Keys: keys}
}

func keys(ref nodegroup.NodeRef) []string {
	if id := serverID(ref.ProviderID); id != "" {
		return []string{id}
	}
	return nil
}

// serverID takes the UUID from scaleway://instance/ZONE/UUID or scaleway://UUID.
func serverID(providerID string) string {
	if !strings.HasPrefix(providerID, "scaleway://") {
		return ""
	}
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}
