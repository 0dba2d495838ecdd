package scaleway

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"

	k8s "github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"
	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type pool struct {
	ID             string            `json:"id"`
	ClusterID      string            `json:"cluster_id"`
	Name           string            `json:"name"`
	CreatedAt      string            `json:"created_at"`
	Status         k8s.PoolStatus    `json:"status"`
	ErrorMessage   string            `json:"error_message"`
	Autoscaling    bool              `json:"autoscaling"`
	Size           int               `json:"size"`
	MinSize        int               `json:"min_size"`
	MaxSize        int               `json:"max_size"`
	NodeType       string            `json:"node_type"`
	Region         string            `json:"region"`
	Zone           string            `json:"zone"`
	RootVolumeSize int64             `json:"root_volume_size"`
	PlacementGroup string            `json:"placement_group_id"`
	Tags           []string          `json:"tags"`
	Labels         map[string]string `json:"labels"`
	Taints         []nodegroup.Taint `json:"taints"`
	KubeletArgs    struct {
		MaxPods string `json:"maxPods"`
	} `json:"kubelet_args"`
}

func (p *pool) UnmarshalJSON(data []byte) error {
	type plain pool
	// A pool without a size is read-only, not empty.
	p.Size = -1
	return lenient.Unmarshal(data, (*plain)(p))
}

func (p *pool) complete() bool { return p.ID != "" }

type poolPage struct {
	Total *int   `json:"total_count"`
	Pools []pool `json:"pools"`
}

func (p *poolPage) complete() bool { return p.Total != nil && p.Pools != nil }

func (a *api) listPools(ctx context.Context) ([]pool, error) {
	return paging.Numbered[pool]{
		PageSize: pageSize,
		ID:       func(p pool) string { return p.ID },
		Created:  func(p pool) string { return p.CreatedAt },
		Fetch: func(ctx context.Context, n, size int) ([]pool, int, error) {
			var page poolPage
			if err := a.get(ctx, "list pools", a.k8s+"/clusters/"+a.cluster+"/pools", onPage(n, size, newestFirst()), &page); err != nil {
				return nil, 0, err
			}
			return page.Pools, *page.Total, nil
		},
	}.Read(ctx)
}

func (a *api) poolPath(id string) string { return a.k8s + "/pools/" + url.PathEscape(id) }

func (d *driver) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	var pools []pool
	var nodes []node
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { pools, err = d.api.listPools(ctx); return err })
	both.Go(func() (err error) { nodes, err = d.api.listNodes(ctx, ""); return err })
	if err := both.Wait(); errors.Is(err, nodegroup.ErrNotFound) {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "there is no cluster %s in %s: check clusterID and region", d.api.cluster, path.Base(d.api.k8s))
	} else if err != nil {
		return nil, err
	}
	machines := make(map[string][]nodegroup.Machine, len(pools))
	for i := range nodes {
		machines[nodes[i].PoolID] = append(machines[nodes[i].PoolID], nodes[i].machine())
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
		Group:    nodegroup.Group{ID: p.ID, Name: p.Name, MinSize: p.MinSize, MaxSize: p.MaxSize, TargetSize: p.Size, Autoscaled: p.Autoscaling},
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
	if p.PlacementGroup != "" {
		reading.Ceiling = placementGroupSize
	}
	if p.ErrorMessage != "" {
		reading.Failure = failureOf("pool_"+string(p.Status), p.ErrorMessage)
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
	var nodes []node
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return h.api.get(ctx, "get pool", h.api.poolPath(h.pool.ID), nil, &p) })
	both.Go(func() (err error) { nodes, err = h.api.listNodes(ctx, h.pool.ID); return err })
	if err := both.Wait(); err != nil {
		return nodegroup.Reading{}, err
	}
	if p.ID != h.pool.ID || !h.owns(&p) {
		return nodegroup.Reading{}, nodegroup.Errorf(nodegroup.ErrNotFound, "the cluster no longer has this pool")
	}
	machines := make([]nodegroup.Machine, 0, len(nodes))
	for i := range nodes {
		machine := nodes[i].machine()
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
	var p pool
	err := h.api.get(ctx, "get pool", h.api.poolPath(h.pool.ID), nil, &p)
	return p.Size, err
}

func (h *handle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setSize(ctx, h.pool.Size+n)
}

func (h *handle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setSize(ctx, h.pool.Size-n)
}

func (h *handle) setSize(ctx context.Context, size int) error {
	req := &scw.ScalewayRequest{Method: http.MethodPatch, Path: h.api.poolPath(h.pool.ID)}
	if err := req.SetBody(struct {
		Size int `json:"size"`
	}{size}); err != nil {
		return err
	}
	var updated pool
	if err := h.api.do(ctx, "resize pool", transport.Overwrite, req, &updated); err != nil {
		return err
	}
	if updated.Size == h.pool.Size {
		return nodegroup.Errorf(nodegroup.ErrOutOfBounds, "Scaleway kept the size at %d: see the pool's own min_size and max_size", updated.Size)
	} else if updated.Size != size {
		return nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "Scaleway answered with a size of %d, not %d", updated.Size, size)
	}
	return nil
}
