package newcloud

import (
	"context"
	"net/http"
	"net/url"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type pool struct {
	ID, Name               string
	Size, Min, Max         int
	CPUs, MemoryGB, DiskGB int64
	Servers                []struct{ ID, Name, Status, Error string }
}

func (d *driver) reading(p pool) nodegroup.Reading {
	reading := nodegroup.Reading{
		Group:  nodegroup.Group{ID: p.ID, Name: p.Name, TargetSize: p.Size, MinSize: p.Min, MaxSize: p.Max},
		Handle: handle{d, p},
	}
	for _, server := range p.Servers {
		// A status that we do not know may be a machine at work.
		m := nodegroup.Machine{Node: nodegroup.Node{ID: server.ID, ProviderID: "newcloud://" + server.ID, Name: server.Name, State: nodegroup.StateRunning}}
		switch server.Status {
		case "ordered", "booting":
			m.State, m.NeverBooted = nodegroup.StateCreating, server.Status == "ordered"
		case "failed":
			m.State, m.Failure = nodegroup.StateFailed, nodegroup.Failure{Reason: nodegroup.ReasonOther, Message: server.Error}
		case "deleting":
			m.State = nodegroup.StateDeleting
		}
		reading.Machines = append(reading.Machines, m)
	}
	return reading
}

// handle acts on a pool as it was read.
type handle struct {
	*driver
	pool pool
}

func (h handle) path() string { return "/pools/" + url.PathEscape(h.pool.ID) }

func (h handle) Read(ctx context.Context) (nodegroup.Reading, error) {
	reply, err := h.call(transport.WithOp(ctx, "get pool", transport.Read), http.MethodGet, h.path(), nil)
	if err != nil {
		return nodegroup.Reading{}, err
	}
	if reply.Pool == nil {
		return nodegroup.Reading{}, errEmpty
	}
	return h.reading(*reply.Pool), nil
}

// TargetSize is asked after a slow Read, before the size is overwritten. A cloud that
// lists servers apart from their pool would leave them out here.
func (h handle) TargetSize(ctx context.Context) (int, error) {
	reading, err := h.Read(ctx)
	return reading.TargetSize, err
}

func (h handle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	_, err := h.call(transport.WithOp(ctx, "set size", transport.Overwrite), http.MethodPost, h.path()+"/size", &body{Size: new(h.pool.Size + n)})
	return nodegroup.Receipt{}, err
}

func (h handle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) { return h.Grow(ctx, -n) }

func (h handle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	_, err := h.call(transport.WithOp(ctx, "remove servers", transport.Once), http.MethodPost, h.path()+"/remove", &body{Servers: ids})
	return nodegroup.Receipt{}, err
}

func (h handle) Template(context.Context) (nodegroup.Template, error) {
	return nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: h.pool.CPUs * 1000, Memory: h.pool.MemoryGB << 30, Disk: h.pool.DiskGB << 30}}, nil
}
