package fake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type driver struct{ *Cloud }

func (d driver) name() string { return cmp.Or(d.cloudName, "fake") }

func (d driver) Traits() nodegroup.Traits {
	scheme := d.name() + "://"
	return nodegroup.Traits{Cloud: d.name(), Lag: d.lag, Groupless: d.fleet.Behavior.Groupless, Keys: func(ref nodegroup.NodeRef) []string {
		if strings.HasPrefix(ref.ProviderID, scheme) {
			return []string{ref.ProviderID}
		}
		return nil
	}}
}

func (d driver) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	var groups []sim.Group
	if err := d.carry(ctx, Call{Op: OpList}, func() error { groups = d.fleet.Groups(); return nil }); err != nil {
		return nil, err
	}
	var readings []nodegroup.Reading
	for _, group := range groups {
		if !group.Foreign {
			readings = append(readings, d.reading(group))
		}
	}
	return readings, nil
}

func (d driver) reading(group sim.Group) nodegroup.Reading {
	reading := nodegroup.Reading{
		Group:   nodegroup.Group{ID: group.Name, Name: group.Name, MinSize: group.Min, MaxSize: group.Max, TargetSize: group.Target, Autoscaled: true},
		Failure: failureOf(group.Failure),
		Handle:  handle{d, group.Name, group.Target},
	}
	reading.Failure.Time = group.FailedAt
	configured := d.groups[group.Name]
	reading.Offers = []nodegroup.Offer{{InstanceType: configured.Template.InstanceType, Zone: configured.Template.Zone, Spot: configured.Template.Spot}}
	for _, m := range group.Machines {
		reading.Machines = append(reading.Machines, d.machine(m, &configured))
	}
	return reading
}

var states = map[sim.Phase]nodegroup.State{
	sim.Ordered: nodegroup.StateCreating, sim.Booting: nodegroup.StateCreating, sim.Running: nodegroup.StateRunning,
	sim.Failed: nodegroup.StateFailed, sim.Deleting: nodegroup.StateDeleting,
}

func (d driver) machine(m sim.Machine, group *Group) nodegroup.Machine {
	node := nodegroup.Node{
		ID: m.ID, Name: m.Name, State: states[m.Phase], Failure: failureOf(m.Failure), Created: m.Created,
		Zone: group.Template.Zone, Spot: group.Template.Spot, Price: group.Price,
	}
	if m.ServerID != "" {
		node.ProviderID = d.name() + "://" + m.ServerID
	}
	return nodegroup.Machine{Node: node, NeverBooted: m.Phase == sim.Ordered}
}

func failureOf(err error) nodegroup.Failure {
	if err == nil {
		return nodegroup.Failure{}
	}
	return nodegroup.Failure{Reason: nodegroup.ReasonNoCapacity, Code: "out_of_stock", Message: err.Error()}
}

func translate(err error) error {
	for refusal, kind := range map[error]error{
		sim.ErrNotFound: nodegroup.ErrNotFound, sim.ErrBusy: nodegroup.ErrBusy,
		sim.ErrOutOfBounds: nodegroup.ErrOutOfBounds, sim.ErrNoStock: nodegroup.ErrNoCapacity,
	} {
		if errors.Is(err, refusal) {
			return &nodegroup.Error{Kind: kind}
		}
	}
	return err
}

type handle struct {
	driver
	group  string
	target int
}

func (h handle) Read(ctx context.Context) (nodegroup.Reading, error) {
	var group sim.Group
	err := h.carry(ctx, Call{Op: OpRead, Group: h.group}, func() error {
		var found bool
		if group, found = h.fleet.Group(h.group); !found {
			return translate(sim.ErrNotFound)
		}
		return nil
	})
	if err != nil {
		return nodegroup.Reading{}, err
	}
	return h.reading(group), nil
}

func (h handle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	if h.fleet.Behavior.Groupless {
		return h.createEach(ctx, n)
	}
	return nodegroup.Receipt{}, h.carry(ctx, Call{Op: OpGrow, Group: h.group, Count: n}, func() error { return h.setTarget(h.target + n) })
}

// createEach asks for machines one by one, until one is refused.
func (h handle) createEach(ctx context.Context, n int) (receipt nodegroup.Receipt, doubt error) {
	group := h.groups[h.group]
	for range n {
		// If the reply is lost, the machine is known by this name.
		name := h.group + "-" + h.fleet.NewID()[:8]
		reply := make(chan sim.Machine, 1)
		err := h.carry(ctx, Call{Op: OpGrow, Group: h.group, Count: 1}, func() error {
			m, err := h.fleet.Create(h.group, name)
			reply <- m
			return translate(err)
		})
		// The reply to a create does not say how the machine will fare.
		created := sim.Machine{Name: name, Phase: sim.Ordered, Created: time.Now()}
		switch {
		case err == nil:
			created.ID = (<-reply).ID
		case errors.Is(err, nodegroup.ErrOutcomeUnknown):
			doubt = err
		default:
			return receipt, err
		}
		receipt.Created = append(receipt.Created, h.machine(created, &group))
	}
	return receipt, doubt
}

func (h handle) setTarget(target int) error {
	_, err := h.fleet.SetTarget(h.group, target)
	return translate(err)
}

func (h handle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.carry(ctx, Call{Op: OpShrink, Group: h.group, Count: n}, func() error { return h.setTarget(h.target - n) })
}

func (h handle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.carry(ctx, Call{Op: OpRemove, Group: h.group, Count: len(ids), Nodes: slices.Clone(ids)}, func() error {
		_, err := h.fleet.Remove(h.group, ids...)
		return translate(err)
	})
}

func (h handle) Template(context.Context) (nodegroup.Template, error) {
	standard := nodegroup.Template{InstanceType: "standard", Capacity: nodegroup.Resources{MilliCPU: 2000, Memory: 8 << 30, Disk: 50 << 30}}
	return standard.Merge(h.groups[h.group].Template), nil
}

func (h handle) Price(context.Context) (nodegroup.Price, error) { return h.groups[h.group].Price, nil }
