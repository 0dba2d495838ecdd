package datacrunch

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Grow knows of no node, so it shares no old script. Client calls GrowBeside instead.
func (h *handle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return h.GrowBeside(ctx, n, nil, []nodegroup.Quote{{Offer: h.group.offers()[0]}})
}

// GrowBeside fills each offer in turn, until there are n machines or no nodegroup.Offer is left.
func (h *handle) GrowBeside(ctx context.Context, n int, nodes []nodegroup.Node, offers []nodegroup.Quote) (nodegroup.Receipt, error) {
	script, err := h.provideScript(ctx, nodes)
	if err != nil {
		return nodegroup.Receipt{}, err
	}
	growth := &growth{handle: h, script: script}
	var soldOut []nodegroup.Offer
	for _, quote := range offers {
		o := quote.Offer
		if err = nil; quote.SoldOut {
			// One request tells whether it is still short.
			err = growth.order(ctx, o, 1)
		}
		if err == nil {
			err = growth.order(ctx, o, n-len(growth.created))
		}
		if !errors.Is(err, nodegroup.ErrNoCapacity) {
			break
		}
		soldOut = append(soldOut, o)
	}
	if err == nil && len(growth.doubts) > 0 {
		err = growth.doubts[0]
	}
	return nodegroup.Receipt{Created: growth.created, SoldOut: soldOut}, err
}

// growth is one call of Grow.
type growth struct {
	*handle
	script string

	mu sync.Mutex
	// created includes the machines whose replies were lost, each for one of the doubts.
	created []nodegroup.Machine
	doubts  []error
}

// order asks for n machines in parallel. After a refusal it starts no more, and lets
// those under way finish: to cancel one would be to lose its reply.
func (g *growth) order(ctx context.Context, o nodegroup.Offer, n int) error {
	var refusal error
	var orders errgroup.Group
	orders.SetLimit(parallel)
	for range n {
		orders.Go(func() error {
			g.mu.Lock()
			// In an outage every create is in doubt, and each then holds a place for long.
			stop := refusal != nil || len(g.doubts) >= parallel
			g.mu.Unlock()
			if stop {
				return nil
			}
			machine, err := g.create(ctx, o)

			g.mu.Lock()
			defer g.mu.Unlock()
			switch {
			case err == nil:
				g.created = append(g.created, machine)
			case inDoubt(err):
				g.created, g.doubts = append(g.created, machine), append(g.doubts, err)
			case refusal == nil || errors.Is(refusal, nodegroup.ErrNoCapacity):
				// Any other refusal is a reason not to fall back.
				refusal = err
			}
			return nil
		})
	}
	_ = orders.Wait() // The orders report through the variables above.
	return refusal
}

type instanceOrder struct {
	Type        string        `json:"instance_type"`
	Image       string        `json:"image"`
	Hostname    string        `json:"hostname"`
	Description string        `json:"description"`
	Location    string        `json:"location_code"`
	SSHKeys     []string      `json:"ssh_key_ids"`
	Script      string        `json:"startup_script_id,omitempty"`
	Spot        bool          `json:"is_spot"`
	Contract    string        `json:"contract"`
	Pricing     string        `json:"pricing,omitempty"`
	Tags        []tag         `json:"tags"`
	OSVolume    volumeOrder   `json:"os_volume"`
	Volumes     []volumeOrder `json:"volumes,omitempty"`
}

type volumeOrder struct {
	Name       string `json:"name"`
	Size       int    `json:"size"`
	Type       string `json:"type,omitempty"`
	OnEviction string `json:"on_spot_discontinue,omitempty"`
}

// create returns a machine with its name also beside an error.
func (g *growth) create(ctx context.Context, o nodegroup.Offer) (nodegroup.Machine, error) {
	group, cluster, location := g.group, g.driver.cluster, strings.ToUpper(o.Zone)
	order := instanceOrder{
		Type: o.InstanceType, Location: location, Spot: o.Spot, Contract: "PAY_AS_YOU_GO",
		Image: group.Image, Hostname: group.newHostname(location), SSHKeys: group.SSHKeyIDs, Script: g.script,
		Description: description,
		Tags:        []tag{{clusterTag, cluster}, {groupTag, group.Name}, {formTag, string(group.ProviderID)}},
	}
	// The cloud refuses an eviction policy on demand, and keeps billing for the volumes without one.
	var onEviction string
	if o.Spot {
		order.Contract, onEviction = "SPOT", "delete_permanently"
	} else if group.Pricing != "" {
		order.Pricing = strings.ToUpper(string(group.Pricing)) + "_PRICE"
	}
	order.OSVolume = volumeOrder{Name: group.volumeName(order.Hostname, "os"), Size: group.DiskGB, OnEviction: onEviction}
	for n, v := range group.Volumes {
		order.Volumes = append(order.Volumes, volumeOrder{group.volumeName(order.Hostname, strconv.Itoa(n+1)), v.SizeGB, v.Type, onEviction})
	}

	id, err := g.driver.api.orders.create(ctx, request{op: "create instance", path: "/instances", body: order})
	if inDoubt(err) {
		group.unanswered.add(serialOf(order.Hostname))
	} else if err != nil {
		group.refused.add(serialOf(order.Hostname))
	}
	machine := group.machine(&instance{ID: id, Hostname: order.Hostname, Location: location, Status: "ordered"})
	machine.Created = time.Now()
	return machine, err
}
