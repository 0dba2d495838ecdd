package scaleway

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type pool struct {
	k8s.Pool
	// size is -1 if the reply had none. Such a pool is read-only, not empty.
	size int
}

// poolOf checks a pool, and the error of its request.
func poolOf(p k8s.Pool, reply *sdkcall.Reply, err error) (pool, error) {
	if err == nil && p.ID == "" {
		err = errHollow
	}
	if p.Size == 0 && !reply.SaysZero(p.ID, "size") {
		return pool{p, -1}, err
	}
	return pool{p, int(p.Size)}, err
}

func (a *api) listPools(ctx context.Context) ([]pool, error) {
	return paging.Numbered[pool]{
		PageSize: pageSize,
		ID:       func(p pool) string { return p.ID },
		Created:  func(p pool) string { return sdkcall.Value(p.CreatedAt).Format(time.RFC3339) },
		Fetch: func(ctx context.Context, n, size int) ([]pool, int, error) {
			page, reply, err := send(ctx, "list pools", transport.Read, a.k8s.ListPools, &k8s.ListPoolsRequest{
				Region: a.region, ClusterID: a.cluster, OrderBy: k8s.ListPoolsRequestOrderByCreatedAtDesc, Page: new(int32(n + 1)), PageSize: new(uint32(size)),
			})
			listed, total, err := pageOf(page.Pools, page.TotalCount, err)
			pools := make([]pool, len(listed))
			for i := range listed {
				pools[i], _ = poolOf(listed[i], reply, nil) // One without an ID is left out later.
			}
			return pools, total, err
		},
	}.Read(ctx)
}

func (a *api) getPool(ctx context.Context, id string) (pool, error) {
	return poolOf(send(ctx, "get pool", transport.Read, a.k8s.GetPool, &k8s.GetPoolRequest{Region: a.region, PoolID: url.PathEscape(id)}))
}

func (d *driver) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	var pools []pool
	var nodes []k8s.Node
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { pools, err = d.api.listPools(ctx); return err })
	both.Go(func() (err error) { nodes, err = d.api.listNodes(ctx, nil); return err })
	if err := both.Wait(); errors.Is(err, nodegroup.ErrNotFound) {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "there is no cluster %s in %s: check clusterID and region", d.api.cluster, d.api.region)
	} else if err != nil {
		return nil, err
	}
	machines := make(map[string][]nodegroup.Machine, len(pools))
	for i := range nodes {
		machines[nodes[i].PoolID] = append(machines[nodes[i].PoolID], machineOf(&nodes[i]))
	}
	var readings []nodegroup.Reading
	for _, p := range pools {
		if d.owns(&p) {
			readings = append(readings, d.reading(p, machines[p.ID]))
		}
	}
	return readings, nil
}

// owns guards the routes that name a pool but no cluster.
func (d *driver) owns(p *pool) bool {
	return p.ID != "" && p.ClusterID == d.api.cluster && p.Status != k8s.PoolStatusDeleted
}

// placementGroupSize is the most Instances in a placement group.
const placementGroupSize = 20

func (d *driver) reading(p pool, machines []nodegroup.Machine) nodegroup.Reading {
	reading := nodegroup.Reading{
		Group:    nodegroup.Group{ID: p.ID, Name: p.Name, MinSize: int(p.MinSize), MaxSize: int(p.MaxSize), TargetSize: p.size, Autoscaled: p.Autoscaling},
		Machines: machines,
		Handle:   &handle{d, p},
	}
	switch {
	case p.NodeType == "external":
		reading.ReadOnly, reading.Autoscaled = "its nodes are external machines that Scaleway does not create", false
	case p.Status == k8s.PoolStatusLocked || p.Status == k8s.PoolStatusDeleting:
		reading.ReadOnly = "the pool is " + string(p.Status)
	case p.Status == k8s.PoolStatusUpgrading:
		reading.CannotShrink = "the pool is upgrading, and Scaleway is replacing its nodes"
	}
	if sdkcall.Value(p.PlacementGroupID) != "" {
		reading.Ceiling = placementGroupSize
	}
	if message := sdkcall.Value(p.ErrorMessage); message != "" {
		reading.Failure = failureOf("pool_"+string(p.Status), message)
	}
	return reading
}

// handle is a pool as it was read.
type handle struct {
	*driver
	pool pool
}

func (h *handle) Read(ctx context.Context) (nodegroup.Reading, error) {
	var p pool
	var nodes []k8s.Node
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { p, err = h.api.getPool(ctx, h.pool.ID); return err })
	both.Go(func() (err error) { nodes, err = h.api.listNodes(ctx, &h.pool.ID); return err })
	if err := both.Wait(); err != nil {
		return nodegroup.Reading{}, err
	}
	if p.ID != h.pool.ID || !h.owns(&p) {
		return nodegroup.Reading{}, nodegroup.Errorf(nodegroup.ErrNotFound, "the cluster no longer has this pool")
	}
	machines := make([]nodegroup.Machine, 0, len(nodes))
	for i := range nodes {
		machine := machineOf(&nodes[i])
		if nodes[i].PoolID == "" {
			machine.Protected = "Scaleway does not say which pool it is in"
		} else if nodes[i].PoolID != p.ID {
			continue
		}
		machines = append(machines, machine)
	}
	return h.reading(p, machines), nil
}

func (h *handle) TargetSize(ctx context.Context) (int, error) {
	p, err := h.api.getPool(ctx, h.pool.ID)
	return p.size, err
}

func (h *handle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setSize(ctx, h.pool.size+n)
}

func (h *handle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setSize(ctx, h.pool.size-n)
}

func (h *handle) setSize(ctx context.Context, size int) error {
	updated, err := poolOf(send(ctx, "resize pool", transport.Overwrite, h.api.k8s.UpdatePool, &k8s.UpdatePoolRequest{
		Region: h.api.region, PoolID: url.PathEscape(h.pool.ID), Size: new(uint32(size)),
	}))
	if err != nil {
		return err
	}
	if updated.size == h.pool.size {
		return nodegroup.Errorf(nodegroup.ErrOutOfBounds, "Scaleway kept the size at %d: see the pool's own min_size and max_size", updated.size)
	} else if updated.size != size {
		return nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "Scaleway answered with a size of %d, not %d", updated.size, size)
	}
	return nil
}
