package rancher

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const pageSize = "500"

type machineList struct {
	typed
	Metadata struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []machine `json:"items"`
}

// listMachines lists one pool's Machines, or with no name, the whole cluster's.
func (a *api) listMachines(ctx context.Context, pool string) ([]machine, error) {
	selector := clusterNameKey + "=" + a.config.ClusterName
	if pool != "" {
		selector += "," + poolLabel + "=" + pool
	}
	machines, err := a.listPages(ctx, selector)
	if statusOf(err) == http.StatusGone {
		// The list expired between two pages.
		return a.listPages(ctx, selector)
	}
	return machines, err
}

func (a *api) listPages(ctx context.Context, selector string) ([]machine, error) {
	return paging.Linked(ctx, func(m machine) string { return m.id() }, func(ctx context.Context, cursor string) ([]machine, string, error) {
		query := url.Values{"labelSelector": {selector}, "limit": {pageSize}}
		if cursor != "" {
			query.Set("continue", cursor)
		}
		page, err := getClusterAPI[machineList](ctx, a, "list machines", "MachineList", "machines", "", query)
		if err != nil {
			return nil, "", err
		}
		if page.Items == nil {
			return nil, "", nodegroup.Errorf(nodegroup.ErrUnavailable, "a list of Machines has no items, not even an empty list")
		}
		return page.Items, page.Metadata.Continue, nil
	})
}

// patchMachine may be replayed, since every patch expects what it replaces.
func (a *api) patchMachine(ctx context.Context, op string, m *machine, steps ...step) error {
	path, err := a.clusterAPIPath(ctx, "machines", m.Metadata.Name)
	if err == nil {
		_, err = a.patch(transport.WithOp(ctx, op, transport.Idempotent), path, &a.updatesMachines, 0, steps...)
	}
	return err
}

// deleteMachine deletes a Machine if it is still exactly as it was read.
func (a *api) deleteMachine(ctx context.Context, m *machine) error {
	path, err := a.clusterAPIPath(ctx, "machines", m.Metadata.Name)
	if err != nil {
		return err
	}
	type preconditions struct {
		UID             string `json:"uid"`
		ResourceVersion string `json:"resourceVersion"`
	}
	_, err = a.send(transport.WithOp(ctx, "delete machine", transport.Idempotent), http.MethodDelete, path, encode(struct {
		Preconditions preconditions `json:"preconditions"`
	}{preconditions{m.Metadata.UID, m.Metadata.ResourceVersion}}))
	return err
}

// overtaken reports a write to a Machine that had changed or gone since it was read.
func overtaken(err error) bool { return conflicted(err) || errors.Is(err, nodegroup.ErrNotFound) }
