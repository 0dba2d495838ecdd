package huaweicloud

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// cceDriver manages the node pools of one cluster.
type cceDriver struct {
	*api
	// cluster is the cluster's URL.
	cluster  string
	networks nodegroup.Catalog[clusterReply]
}

func (*cceDriver) Traits() nodegroup.Traits {
	// A delete names its node and lowers the size itself, so a race can at worst
	// lose a decrement.
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, BatchSize: 1, ParallelRemoves: true, Keys: keys}
}

// poolQuery asks for conditions that cover the whole pool, and for Error not to be shown as Deleting.
var poolQuery = url.Values{"advanceStatus": {"true"}, "errorStatus": {"true"}}

type poolList struct {
	Kind  string     `json:"kind"`
	Items list[pool] `json:"items"`
}

func (l poolList) complete() bool { return l.Kind != "" && l.Items != nil }

func (d *cceDriver) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	readings, err := d.read(ctx, func(ctx context.Context) ([]pool, error) {
		pools, err := get[poolList](ctx, d.api, "list pools", d.cluster+"/nodepools", poolQuery)
		return pools.Items, err
	})
	if errors.Is(err, nodegroup.ErrNotFound) {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "project %s has no cluster %s: check clusterID, projectID and region", d.config.ProjectID, d.config.ClusterID)
	}
	return readings, err
}

// read joins pools with the cluster's nodes, which CCE cannot list by pool.
func (d *cceDriver) read(ctx context.Context, readPools func(context.Context) ([]pool, error)) ([]nodegroup.Reading, error) {
	var pools []pool
	var machines map[string][]nodegroup.Machine
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { pools, err = readPools(ctx); return err })
	both.Go(func() (err error) { machines, err = d.machinesByPool(ctx); return err })
	if err := both.Wait(); err != nil {
		return nil, err
	}
	readings := make([]nodegroup.Reading, 0, len(pools))
	for _, p := range pools {
		if p.complete() {
			reading := p.reading(machines[p.Metadata.UID], len(machines[""]) > 0)
			reading.Handle = &poolHandle{d, p, reading.TargetSize}
			readings = append(readings, reading)
		}
	}
	return readings, nil
}

// poolHandle is a pool as it was read.
type poolHandle struct {
	*cceDriver
	pool   pool
	target int
}

func (h *poolHandle) url() string {
	return h.cluster + "/nodepools/" + url.PathEscape(h.pool.Metadata.UID)
}

// show reads the pool without its nodes.
func (h *poolHandle) show(ctx context.Context) (pool, error) {
	p, err := get[pool](ctx, h.api, "get pool", h.url(), poolQuery)
	if err == nil && p.Metadata.UID != h.pool.Metadata.UID {
		err = errHollow
	}
	return p, err
}

func (h *poolHandle) Read(ctx context.Context) (nodegroup.Reading, error) {
	readings, err := h.read(ctx, func(ctx context.Context) ([]pool, error) {
		p, err := h.show(ctx)
		return []pool{p}, err
	})
	if err != nil {
		return nodegroup.Reading{}, err
	}
	return readings[0], nil
}

func (h *poolHandle) TargetSize(ctx context.Context) (int, error) {
	p, err := h.show(ctx)
	if err != nil || p.Spec.Target == nil {
		// CCE may leave out a count of 0. Its count of nodes then says whether that still holds.
		return int(p.Status.Current), err
	}
	return int(*p.Spec.Target), nil
}

func (h *poolHandle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.scale(ctx, h.target+n)
}

func (h *poolHandle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	if err := h.pool.Status.Current.fits(h.target - n); err != nil {
		return nodegroup.Receipt{}, err
	}
	return nodegroup.Receipt{}, h.scale(ctx, h.target-n)
}

// scale is not an update of the pool, which would reset the settings that it left out.
func (h *poolHandle) scale(ctx context.Context, target int) error {
	type spec struct {
		DesiredNodeCount int      `json:"desiredNodeCount"`
		ScaleGroups      []string `json:"scaleGroups"`
	}
	return h.write(ctx, "resize pool", transport.Overwrite, http.MethodPost, h.url()+"/operation/scale", struct {
		Kind       string `json:"kind"`
		APIVersion string `json:"apiVersion"`
		Spec       spec   `json:"spec"`
	}{"NodePool", "v3", spec{target, []string{"default"}}})
}

func (h *poolHandle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.write(ctx, "delete node", transport.Once, http.MethodDelete, h.cluster+"/nodes/"+url.PathEscape(ids[0]), nil)
}
