// Package exoscale manages SKS nodepools and Instance Pools in one zone.
//
// A group's ID is the Instance Pool's UUID, also for a nodepool, whose own ID and
// name find it too. Exoscale keeps no bounds, so a pool runs from 1 to what the
// quota leaves room for: give it others with [nodegroup.WithBounds]. See
// docs/exoscale.md for scopes, permissions and limits.
package exoscale

import (
	"strings"
	"sync"
	"time"

	v3 "github.com/exoscale/egoscale/v3"
	"github.com/google/uuid"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	cloudName      = "exoscale"
	providerPrefix = "exoscale://"
	// lag is a guess. Members have been seen to appear after their operation had
	// ended, and a whole scale-up to take 33 s.
	lag = time.Minute
)

// Exoscale publishes no limit.
var limits = transport.Limits{Rate: 20, Burst: 60}

// New returns a client for the pools in the configured scope. It sends nothing.
func New(config Config, opts ...nodegroup.Option) (*nodegroup.Client, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	return nodegroup.New(func(base transport.Config) (nodegroup.Driver, error) {
		api, err := newAPI(config, base)
		if err != nil {
			return nil, err
		}
		prices, err := newPriceList(config.PricesURL, base)
		return &driver{api: api, config: config, prices: prices}, err
	}, opts...)
}

type driver struct {
	api           *api
	config        Config
	instanceTypes nodegroup.Catalog[v3.InstanceType]
	prices        *priceList
	// homes holds where each configured name was first found, so that it never
	// passes to another cluster's pool. It must outlast the pool's readings.
	homes sync.Map
}

func (*driver) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, Keys: keys}
}

// keys takes the UUID from exoscale://UUID. Like Exoscale's cloud controller, it
// accepts a bare UUID too.
func keys(ref nodegroup.NodeRef) []string {
	if id := strings.TrimPrefix(ref.ProviderID, providerPrefix); isUUID(id) {
		return []string{strings.ToLower(id)}
	}
	return nil
}

// isUUID accepts only the hyphenated form.
func isUUID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }
