// Package pricehost is for clouds whose prices are on another host than their API. A cluster
// may well be unable to reach that host, and nothing else must suffer from it.
package pricehost

import (
	"errors"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	attempts = 2
	timeout  = 5 * time.Second
)

// NewClient returns a client that gives up soon, since a purchase may be waiting for the price.
// It has a limiter of its own, so that this host's throttling does not pause the API's requests.
func NewClient(config transport.Config) (*transport.Client, error) {
	retry := config.Retry.WithDefaults()
	retry.Attempts, retry.CallTimeout = min(retry.Attempts, attempts), min(retry.CallTimeout, timeout)
	config.Retry, config.Limiter, config.Limits = retry, nil, transport.Limits{}
	return transport.New(config)
}

// Unknown reports a failure to get a price as an unknown price. A [nodegroup.Catalog] remembers
// that for a minute, so a host that is blocked does not hold up every caller. Nil stays nil.
func Unknown(err error) error {
	if err == nil {
		return nil
	}
	return nodegroup.Errorf(errors.ErrUnsupported, "the cloud gave no price (%v): configure one for the group", err)
}
