// Package datacrunch manages groups of DataCrunch (now Verda) instances.
//
// The cloud has no groups: a [Group] says what to order, and tags on each instance
// say whose it is. See docs/datacrunch.md for the settings, the startup script's
// variables, and what is stored in the account.
package datacrunch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/nodegroupkit/nodegroupkit/internal/checkup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	cloudName = "datacrunch"
	// lag is what the vendor's own autoscaler allows for a new instance to be listed.
	lag        = 5 * time.Minute
	sweepEvery = 10 * time.Minute
	// parallel bounds the requests in flight, and so those wasted on a shortage.
	parallel = 16
)

// A project is thought to get 500 requests a minute, shared with other tools.
var limits = transport.Limits{Rate: 6, Burst: 60}

// New returns a client for the configured cluster. It reads the groups' scripts,
// and sends nothing.
func New(config Config, opts ...nodegroup.Option) (*nodegroup.Client, error) {
	config, groups, err := config.checked()
	if err != nil {
		return nil, err
	}
	return nodegroup.New(func(base transport.Config) (nodegroup.Driver, error) {
		api, err := newAPI(config, base)
		return &driver{api: api, cluster: config.ClusterName, adopt: config.Adopt, groups: groups, pace: rate.NewLimiter(readRate, readBurst),
			stock: nodegroup.Catalog[map[nodegroup.Offer]bool]{Age: time.Minute}}, err
	}, opts...)
}

type driver struct {
	api     *api
	cluster string
	adopt   bool
	groups  map[string]*group

	types nodegroup.Catalog[map[string]instanceType]
	// stock holds the offers that the cloud has, for spot ("true") and on demand.
	stock nodegroup.Catalog[map[nodegroup.Offer]bool]
	// unfiltered says that the cloud was seen to ignore a filter by tag.
	unfiltered atomic.Bool

	pace     *rate.Limiter
	nextList singleflight.Group
}

func (*driver) Traits() nodegroup.Traits {
	// How one delete's volumes spread over several instances is not known, hence batches of 1.
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, Groupless: true, BatchSize: 1, ParallelRemoves: true, SweepEvery: sweepEvery, Keys: keys}
}

func (d *driver) List(ctx context.Context, hints nodegroup.Hints) ([]nodegroup.Reading, error) {
	members, err := d.members(ctx)
	if err != nil {
		return nil, err
	}
	if report := checkup.Asked(ctx); report != nil {
		report.Settings = d.checkSettings(ctx)
		report.Volumes, report.VolumesErr = d.leftovers(ctx)
	}
	earlier := map[string]map[string]*instance{}
	for _, known := range hints.Known {
		earlier[known.ID] = known.Handle.(*handle).instances
	}
	var readings []nodegroup.Reading
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if reading := d.reading(name, members[name], earlier[name]); d.groups[name] != nil || len(reading.Machines) > 0 {
			readings = append(readings, reading)
		}
	}
	return readings, nil
}

// reading describes a group. earlier holds its instances as the reading before showed them.
func (d *driver) reading(name string, members []instance, earlier map[string]*instance) nodegroup.Reading {
	h := &handle{driver: d, group: d.groups[name], instances: make(map[string]*instance, len(members)), listing: semaphore.NewWeighted(1)}
	reading := nodegroup.Reading{
		Group: nodegroup.Group{ID: name, Name: name}, Key: d.cluster + "/" + name,
		Machines: make([]nodegroup.Machine, 0, len(members)), Handle: h,
	}
	if h.group == nil {
		// Its machines bill all the same, so they must stay in sight.
		h.group = &group{Group: Group{Name: name, ProviderID: FormVerdacloud}}
		reading.ReadOnly = "machines are tagged for it, but the configuration does not define it"
	} else if flaws := h.group.flaws(); len(flaws) > 0 {
		reading.CannotGrow, reading.Misconfigured = flaws[0].Fault, true
	}
	reading.Offers = h.group.offers()
	reading.MinSize, reading.MaxSize, reading.Autoscaled = h.group.MinSize, h.group.MaxSize, h.group.MaxSize > 0
	for n := range members {
		// Several readings may share the list.
		member := new(members[n])
		// If a new machine just dropped out, the client would blame a list that lags, and
		// report it as running. So one that was discontinued is shown once as deleting.
		if before := earlier[member.ID]; member.discontinued() && (before == nil || before.discontinued() || before.Status == "deleting") {
			continue
		}
		machine := h.group.machine(member)
		// The tags have been read, and would be a tenth of all that is kept.
		member.Tags = nil
		h.instances[member.ID], reading.Machines = member, append(reading.Machines, machine)
		if machine.State != nodegroup.StateDeleting {
			reading.TargetSize++
		}
	}
	return reading
}

// handle is a group as one list of instances showed it.
type handle struct {
	driver    *driver
	group     *group
	instances map[string]*instance

	// The deletes that follow one reading share one list of volumes.
	listing *semaphore.Weighted
	volumes []volume
}

func (h *handle) Read(ctx context.Context) (nodegroup.Reading, error) {
	members, err := h.driver.pacedMembers(ctx)
	if err != nil {
		return nodegroup.Reading{}, err
	}
	return h.driver.reading(h.group.Name, members[h.group.Name], h.instances), nil
}

func (*handle) Shrink(context.Context, int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, nodegroup.Errorf(errors.ErrUnsupported, "the cloud keeps no target to lower")
}
