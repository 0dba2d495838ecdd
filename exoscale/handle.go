package exoscale

import (
	"context"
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

// A pool that SKS owns is changed only through SKS.
func (h *handle) scale(ctx context.Context, size int) (nodegroup.Receipt, error) {
	if h.nodepool != nil {
		return h.api.write(ctx, "scale-sks-nodepool", transport.Overwrite, func(ctx context.Context) (*v3.Operation, error) {
			return h.api.sdk.ScaleSKSNodepool(ctx, inPath(h.cluster.ID), inPath(h.nodepool.ID), v3.ScaleSKSNodepoolRequest{Size: int64(size)})
		})
	}
	return h.api.write(ctx, "scale-instance-pool", transport.Overwrite, func(ctx context.Context) (*v3.Operation, error) {
		return h.api.sdk.ScaleInstancePool(ctx, inPath(h.id), v3.ScaleInstancePoolRequest{Size: int64(size)})
	})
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

	var members []v3.UUID
	for _, id := range ids {
		members = append(members, v3.UUID(id))
	}
	if h.nodepool != nil {
		return h.api.write(ctx, "evict-sks-nodepool-members", transport.Once, func(ctx context.Context) (*v3.Operation, error) {
			return h.api.sdk.EvictSKSNodepoolMembers(ctx, inPath(h.cluster.ID), inPath(h.nodepool.ID), v3.EvictSKSNodepoolMembersRequest{Instances: members})
		})
	}
	return h.api.write(ctx, "evict-instance-pool-members", transport.Once, func(ctx context.Context) (*v3.Operation, error) {
		return h.api.sdk.EvictInstancePoolMembers(ctx, inPath(h.id), v3.EvictInstancePoolMembersRequest{Instances: members})
	})
}
