package exoscale

import (
	"context"
	"errors"
	"slices"
	"time"

	v3 "github.com/exoscale/egoscale/v3"
	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// firstBoot is the age after which an instance that is starting may have run before.
	firstBoot = 15 * time.Minute
	// evictionTime is how long an evicted instance is expected to change state.
	evictionTime = 5 * time.Minute
	// parallelGets bounds connections, not the rate: the limiter does that.
	parallelGets = 16
	// mostMembers is far above any real pool. Each member may take a request.
	mostMembers = 10_000
)

// instance is what the SDK's two types, for a list and for one instance, have in common.
type instance struct {
	nodegroup.Node
	state  v3.InstanceState
	poolID string
	// carried marks one that was taken over from an earlier reading, unread.
	carried bool
}

func newInstance(id v3.UUID, name string, state v3.InstanceState, manager *v3.Manager, created time.Time, addresses ...string) instance {
	node := nodegroup.Node{ID: id.String(), Name: name, Created: created, Addresses: lenient.Addresses(addresses...)}
	return instance{Node: node, state: state, poolID: sdkcall.Value(manager).ID.String()}
}

func (i *instance) going() bool {
	return i.state == v3.InstanceStateDestroying || i.state == v3.InstanceStateDestroyed || i.state == v3.InstanceStateExpunging
}

func (i *instance) settled() bool {
	return i.state == v3.InstanceStateRunning || i.state == v3.InstanceStateStopped
}

// machine never reports a failure: nothing says that an instance in error did not run.
func (i *instance) machine() nodegroup.Machine {
	node := i.Node
	node.State = nodegroup.StateRunning
	if i.ID != "" {
		node.ProviderID = providerPrefix + i.ID
	}
	if i.going() {
		node.State = nodegroup.StateDeleting
	} else if i.state == v3.InstanceStateStarting && time.Since(node.Created) < firstBoot {
		node.State = nodegroup.StateCreating
	}
	return nodegroup.Machine{Node: node}
}

// eviction is the last evict request of a group.
type eviction struct {
	ids  []string
	sent time.Time
}

func (e *eviction) names(id string) bool {
	return e != nil && time.Since(e.sent) < evictionTime && slices.Contains(e.ids, id)
}

func (h *handle) live() (n int) {
	for i := range h.members {
		if !h.members[i].going() {
			n++
		}
	}
	return n
}

// gather sets the members: those that were seen, and any others that the pool
// names. Those are read one by one, unless the key may not list instances and
// they had settled by the earlier reading.
func (h *handle) gather(ctx context.Context, seen []instance, earlier *handle) error {
	if len(h.pool.Instances) > mostMembers {
		return nodegroup.Errorf(nodegroup.ErrUnavailable, "the pool names %d members", len(h.pool.Instances))
	}
	known := make(map[string]bool, len(seen))
	for i := range seen {
		known[seen[i].ID] = true
	}
	settled := map[string]instance{}
	if earlier != nil && h.account.denies(listInstances) {
		h.evicted.Store(earlier.evicted.Load())
		for _, member := range earlier.members {
			if member.settled() && !h.evicted.Load().names(member.ID) {
				member.carried = true
				settled[member.ID] = member
			}
		}
	}
	h.members = slices.Clone(seen)
	for _, named := range h.pool.Instances {
		id := named.ID.String()
		if member, carry := settled[id]; carry && !known[id] {
			h.members = append(h.members, member)
		} else if !known[id] {
			h.members = append(h.members, instance{Node: nodegroup.Node{ID: id}})
		}
	}
	if err := h.api.update(ctx, h.members[len(seen):], func(i *instance) bool { return !i.carried }); err != nil {
		return err
	}

	staying := 0
	for i := range h.members {
		if !h.members[i].going() && !h.evicted.Load().names(h.members[i].ID) {
			staying++
		}
	}
	if staying <= h.size() {
		return nil
	}
	// Something else is removing members, and only they can say which.
	return h.api.update(ctx, h.members, func(i *instance) bool { return i.carried })
}

// update reads the picked instances again, in place.
func (a *api) update(ctx context.Context, instances []instance, pick func(*instance) bool) error {
	gets, ctx := errgroup.WithContext(paging.AsOneList(ctx))
	gets.SetLimit(parallelGets)
	for i := range instances {
		old := &instances[i]
		if old.ID == "" || !pick(old) {
			continue
		}
		gets.Go(func() error {
			i, err := get(ctx, "get-instance", a.sdk.GetInstance, v3.UUID(old.ID), func(i *v3.Instance) v3.UUID { return i.ID })
			if errors.Is(err, nodegroup.ErrNotFound) {
				// While a pool names it, its place must not look unfilled.
				i, err = v3.Instance{ID: v3.UUID(old.ID), Name: old.Name, State: v3.InstanceStateDestroyed}, nil
			}
			*old = newInstance(i.ID, i.Name, i.State, i.Manager, i.CreatedAT, i.PublicIP.String(), i.Ipv6Address)
			return err
		})
	}
	return gets.Wait()
}
