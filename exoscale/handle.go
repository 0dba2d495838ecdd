package exoscale

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// handle is a group as it was read.
type handle struct {
	*driver
	group
	members []instance
	account account
	// evicted tells later readings which settled members to read again.
	evicted atomic.Pointer[eviction]
}

func (h *handle) Read(ctx context.Context) (nodegroup.Reading, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := newSurvey(ctx, h.api, h.account)
	s.listInstances(h.id)
	if h.nodepool != nil {
		// A restricted key may list clusters, but not get one or its nodepool.
		s.listClusters(true)
	}
	fresh := &handle{driver: h.driver, group: h.group}
	// The pool's own answer comes first: lists may fail just because it has gone.
	if err := fresh.readPool(ctx, h.api); err != nil {
		return nodegroup.Reading{}, err
	}
	if err := s.requests.Wait(); err != nil {
		return nodegroup.Reading{}, err
	}
	if h.nodepool != nil {
		if err := fresh.findNodepool(s); err != nil {
			return nodegroup.Reading{}, err
		}
	}
	fresh.account = s.account
	if err := fresh.gather(ctx, s.members()[h.id], h); err != nil {
		return nodegroup.Reading{}, err
	}
	return fresh.reading(), nil
}

// findNodepool takes the group's nodepool from a later list of clusters.
func (g *group) findNodepool(s *survey) error {
	listed := s.groups()[g.id]
	if listed == nil || listed.cluster.ID != g.cluster.ID {
		return nodegroup.Errorf(nodegroup.ErrNotFound, "the cluster no longer has this nodepool")
	}
	g.nodepool, g.cluster = listed.nodepool, listed.cluster
	return nil
}

func (h *handle) TargetSize(ctx context.Context) (int, error) {
	fresh := &handle{group: h.group, members: h.members}
	if h.nodepool == nil {
		err := fresh.readPool(ctx, h.api)
		return fresh.size(), err
	}
	clusters, err := h.api.clusters(ctx)
	if err == nil {
		err = fresh.findNodepool(&survey{clusters: clusters})
	}
	return fresh.size(), err
}

func (h *handle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return h.scale(ctx, h.size()+n)
}

func (h *handle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return h.scale(ctx, h.size()-n)
}

// Both kinds of pool take the same requests.
func (h *handle) scale(ctx context.Context, size int) (nodegroup.Receipt, error) {
	resource, path := h.route()
	return write(ctx, h.api, "scale-"+resource, transport.Overwrite, path+":scale", v3.ScaleInstancePoolRequest{Size: int64(size)})
}

func (h *handle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	h.evicted.Store(&eviction{ids: slices.Clone(ids), sent: time.Now()})
	// Evicting a member that is going may lower the size twice, so none is taken on trust.
	unread := slices.DeleteFunc(slices.Clone(h.members), func(i instance) bool { return !i.carried || !slices.Contains(ids, i.ID) })
	if err := h.api.update(ctx, unread, func(*instance) bool { return true }); err != nil {
		return nodegroup.Receipt{}, err
	}
	if slices.ContainsFunc(unread, func(i instance) bool { return i.going() }) {
		return nodegroup.Receipt{}, nodegroup.Errorf(nodegroup.ErrBusy, "a member has begun to go since it was read")
	}

	var request v3.EvictInstancePoolMembersRequest
	for _, id := range ids {
		request.Instances = append(request.Instances, v3.UUID(id))
	}
	resource, path := h.route()
	return write(ctx, h.api, "evict-"+resource+"-members", transport.Once, path+":evict", request)
}

// route returns where the group is changed: a pool that SKS owns, only through SKS.
func (g *group) route() (resource, path string) {
	if g.nodepool != nil {
		return "sks-nodepool", "/sks-cluster/" + url.PathEscape(g.cluster.ID) + "/nodepool/" + url.PathEscape(g.nodepool.ID)
	}
	return "instance-pool", "/instance-pool/" + url.PathEscape(g.id)
}

func write[T any](ctx context.Context, a *api, op string, replay transport.Replay, path string, request T) (nodegroup.Receipt, error) {
	body, err := json.Marshal(request)
	if err == nil {
		body, err = a.do(ctx, op, replay, path, body)
	}
	if err != nil {
		return nodegroup.Receipt{}, err
	}
	return a.receipt(body)
}
