package huaweicloud

import (
	"cmp"
	"context"
	"errors"

	cce "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"
	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// cceDriver manages the node pools of one cluster.
type cceDriver struct {
	config   Config
	cce      service[cce.CceClient]
	flavors  *flavors
	billing  *billing
	networks nodegroup.Catalog[network]
}

func (*cceDriver) Traits() nodegroup.Traits {
	// A delete names its node and lowers the size itself, so a race can at worst
	// lose a decrement.
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, BatchSize: 1, ParallelRemoves: true, Keys: keys}
}

func (d *cceDriver) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	readings, err := d.read(ctx, func(ctx context.Context) ([]model.NodePoolResp, error) {
		// Without ErrorStatus, CCE shows Error as Deleting. Without AdvanceStatus, conditions do not cover the whole pool.
		request := &model.ListNodePoolsRequest{ClusterId: d.config.ClusterID, ErrorStatus: new("true"), AdvanceStatus: new(true)}
		pools, err := get(ctx, d.cce, "list pools", (*cce.CceClient).ListNodePools, request,
			func(r *model.ListNodePoolsResponse) bool { return r.Kind != nil && r.Items != nil })
		return val(pools.Items), err
	})
	if errors.Is(err, nodegroup.ErrNotFound) {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "project %s has no cluster %s: check clusterID, projectID and region", d.config.ProjectID, d.config.ClusterID)
	}
	return readings, err
}

// read joins pools with the cluster's nodes, which CCE cannot list by pool.
func (d *cceDriver) read(ctx context.Context, readPools func(context.Context) ([]model.NodePoolResp, error)) ([]nodegroup.Reading, error) {
	var pools []model.NodePoolResp
	var machines map[string][]nodegroup.Machine
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { pools, err = readPools(ctx); return err })
	both.Go(func() (err error) { machines, err = d.machinesByPool(ctx); return err })
	if err := both.Wait(); err != nil {
		return nil, err
	}
	readings := make([]nodegroup.Reading, 0, len(pools))
	for _, listed := range pools {
		if p := poolOf(listed); p.id != "" {
			reading := p.reading(machines[p.id], len(machines[""]) > 0)
			reading.Handle = &poolHandle{d, p, reading.TargetSize}
			readings = append(readings, reading)
		}
	}
	return readings, nil
}

// poolHandle is a pool as it was read.
type poolHandle struct {
	*cceDriver
	pool   *pool
	target int
}

// show reads the pool without its nodes.
func (h *poolHandle) show(ctx context.Context) (model.NodePoolResp, error) {
	request := &model.ShowNodePoolRequest{ClusterId: h.config.ClusterID, NodepoolId: h.pool.id, ErrorStatus: new("true"), AdvanceStatus: new(true)}
	shown, err := get(ctx, h.cce, "get pool", (*cce.CceClient).ShowNodePool, request,
		func(r *model.ShowNodePoolResponse) bool { return val(val(r.Metadata).Uid) == h.pool.id })
	return model.NodePoolResp{Metadata: shown.Metadata, Spec: shown.Spec, Status: shown.Status}, err
}

func (h *poolHandle) Read(ctx context.Context) (nodegroup.Reading, error) {
	readings, err := h.read(ctx, func(ctx context.Context) ([]model.NodePoolResp, error) {
		p, err := h.show(ctx)
		return []model.NodePoolResp{p}, err
	})
	if err != nil {
		return nodegroup.Reading{}, err
	}
	return readings[0], nil
}

func (h *poolHandle) TargetSize(ctx context.Context) (int, error) {
	p, err := h.show(ctx)
	// CCE may leave out a count of 0. Its count of nodes then says whether that still holds.
	return int(val(cmp.Or(val(p.Spec).InitialNodeCount, val(p.Status).CurrentNode))), err
}

func (h *poolHandle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.scale(ctx, h.target+n)
}

func (h *poolHandle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	if err := holdsAll(h.target-n, h.pool.status.CurrentNode); err != nil {
		return nodegroup.Receipt{}, err
	}
	return nodegroup.Receipt{}, h.scale(ctx, h.target-n)
}

// scale is not an update of the pool, which would reset the settings that it left out.
func (h *poolHandle) scale(ctx context.Context, target int) error {
	spec := &model.ScaleNodePoolSpec{DesiredNodeCount: int32(target), ScaleGroups: []string{"default"}}
	return write(ctx, h.cce, "resize pool", transport.Overwrite, (*cce.CceClient).ScaleNodePool, &model.ScaleNodePoolRequest{
		ClusterId: h.config.ClusterID, NodepoolId: h.pool.id, Body: &model.ScaleNodePoolRequestBody{Kind: "NodePool", ApiVersion: "v3", Spec: spec},
	})
}

func (h *poolHandle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	request := &model.DeleteNodeRequest{ClusterId: h.config.ClusterID, NodeId: ids[0]}
	return nodegroup.Receipt{}, write(ctx, h.cce, "delete node", transport.Once, (*cce.CceClient).DeleteNode, request)
}
