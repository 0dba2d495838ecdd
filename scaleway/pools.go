package scaleway

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func (a *api) listPools(ctx context.Context) ([]k8s.Pool, error) {
	return paging.Numbered[k8s.Pool]{
		PageSize: pageSize,
		ID:       func(p k8s.Pool) string { return p.ID },
		Created:  func(p k8s.Pool) string { return sdkcall.Value(p.CreatedAt).Format(time.RFC3339) },
		Fetch: func(ctx context.Context, n, size int) ([]k8s.Pool, int, error) {
			page, err := send(ctx, "list pools", transport.Read, a.k8s.ListPools, &k8s.ListPoolsRequest{
				Region: a.region, ClusterID: a.cluster, OrderBy: k8s.ListPoolsRequestOrderByCreatedAtDesc, Page: new(int32(n + 1)), PageSize: new(uint32(size)),
			}, func(r *k8s.ListPoolsResponse) bool { return isPage(r.Pools, r.TotalCount) })
			return values(page.Pools), int(page.TotalCount), err
		},
	}.Read(ctx)
}

func (a *api) getPool(ctx context.Context, id string) (k8s.Pool, error) {
	return send(ctx, "get pool", transport.Read, a.k8s.GetPool, &k8s.GetPoolRequest{Region: a.region, PoolID: url.PathEscape(id)}, isPool)
}

func isPool(p *k8s.Pool) bool { return p.ID != "" }

func (d *driver) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	var pools []k8s.Pool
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
func (d *driver) owns(p *k8s.Pool) bool {
	return p.ID != "" && p.ClusterID == d.api.cluster && p.Status != k8s.PoolStatusDeleted
}

func (d *driver) allows(p *k8s.Pool) bool {
	return slices.ContainsFunc(d.allowPools, func(name string) bool {
		name = strings.TrimSpace(name)
		return name == p.Name || strings.EqualFold(name, p.ID)
	})
}

// placementGroupSize is the most Instances in a placement group.
const placementGroupSize = 20

func (d *driver) reading(p k8s.Pool, machines []nodegroup.Machine) nodegroup.Reading {
	reading := nodegroup.Reading{
		Group:    nodegroup.Group{ID: p.ID, Name: p.Name, MinSize: int(p.MinSize), MaxSize: int(p.MaxSize), TargetSize: sdkcall.Count(p.Size), Autoscaled: p.Autoscaling},
		Machines: machines,
		Handle:   &handle{d, p},
	}
	if p.NodeType != "external" {
		reading.Offers = []nodegroup.Offer{{InstanceType: typeName(p.NodeType), Zone: string(p.Zone)}}
		for i := range machines {
			machines[i].Zone = string(p.Zone)
		}
	}
	switch {
	case p.NodeType == "external":
		reading.ReadOnly, reading.Autoscaled = "its nodes are external machines that Scaleway does not create", false
	case p.Status == k8s.PoolStatusLocked || p.Status == k8s.PoolStatusDeleting:
		reading.ReadOnly = "the pool is " + string(p.Status)
	case p.Status == k8s.PoolStatusUpgrading:
		reading.CannotShrink = "the pool is upgrading, and Scaleway is replacing its nodes"
	}
	if reading.Autoscaled && !d.allows(&p) {
		reading.Withheld = "the pool has autoscaling on, so Scaleway runs an autoscaler for it and the two would fight: " +
			"turn that off and give the pool bounds, or name it in allowPools (SCW_ALLOW_POOLS)"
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
	pool k8s.Pool
}

func (h *handle) Read(ctx context.Context) (nodegroup.Reading, error) {
	var p k8s.Pool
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
	return sdkcall.Count(p.Size), err
}

func (h *handle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setSize(ctx, int(h.pool.Size)+n)
}

func (h *handle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setSize(ctx, int(h.pool.Size)-n)
}

func (h *handle) setSize(ctx context.Context, size int) error {
	updated, err := send(ctx, "resize pool", transport.Overwrite, h.api.k8s.UpdatePool, &k8s.UpdatePoolRequest{
		Region: h.api.region, PoolID: url.PathEscape(h.pool.ID), Size: new(uint32(size)),
	}, isPool)
	if err != nil {
		return err
	}
	if got := sdkcall.Count(updated.Size); updated.Size == h.pool.Size {
		return nodegroup.Errorf(nodegroup.ErrOutOfBounds, "Scaleway kept the size at %d: see the pool's own min_size and max_size", got)
	} else if got != size {
		return nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "Scaleway answered with a size of %d, not %d", got, size)
	}
	return nil
}
