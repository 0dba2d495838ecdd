package datacrunch

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/internal/checkup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	allVolumes      = "/volumes"
	detachedVolumes = "/volumes?status=detached"
	trashedVolumes  = "/volumes/trash"
)

type volume struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Status   string `json:"status"`
	GB       int    `json:"size"`
	OS       bool   `json:"is_os_volume"`
	Instance string `json:"instance_id"`
	Purged   bool   `json:"is_permanently_deleted"`
}

func (v *volume) trashed() bool { return v.Status == "deleted" }

// unused is true of a volume that no instance has, and that is billed or holds quota.
func (v *volume) unused() bool {
	return v.ID != "" && !v.Purged && (v.trashed() || v.Status == "detached" && v.Instance == "")
}

func (a *api) listVolumes(ctx context.Context, path string) ([]volume, error) {
	volumes, _, err := list[volume](ctx, a, "list volumes", path)
	return volumes, err
}

func (a *api) unusedVolumes(ctx context.Context, paths ...string) (all []volume, _ error) {
	for _, path := range paths {
		volumes, err := a.listVolumes(ctx, path)
		if err != nil {
			return nil, err
		}
		all = append(all, volumes...)
	}
	return slices.DeleteFunc(all, func(v volume) bool { return !v.unused() }), nil
}

// tidyVolumes deletes the unused volumes that the group's records allow it to. A name
// alone is not enough: a volume that a user has detached, put in the trash or kept by
// hibernating its instance still has the name that we gave it.
func (h *handle) tidyVolumes(ctx context.Context, nodes []nodegroup.Node) error {
	deleted, neverCame, unanswered := h.group.deleted.current(), map[string]bool{}, h.group.unanswered.current()
	for serial := range h.group.refused.current() {
		neverCame[serial] = true
	}
	// Failed alone is not enough either. An instance that the cloud accepted may have
	// run and been hibernated while nobody was listing.
	for _, n := range nodes {
		if _, ours := unanswered[serialOf(n.Name)]; ours && n.State == nodegroup.StateFailed {
			neverCame[serialOf(n.Name)] = true
		}
	}
	var paths []string
	if len(deleted)+len(neverCame) > 0 {
		paths = append(paths, detachedVolumes)
	}
	if len(deleted) > 0 {
		paths = append(paths, trashedVolumes)
	}
	volumes, err := h.driver.api.unusedVolumes(ctx, paths...)
	for _, v := range volumes {
		if _, wasDeleted := deleted[v.ID]; !wasDeleted && !neverCame[h.group.volumeSerial(v.Name)] || ctx.Err() != nil {
			continue
		}
		_, failure := h.driver.api.do(ctx, request{
			op: "delete volume", replay: transport.Idempotent, method: http.MethodDelete, path: "/volumes/" + url.PathEscape(v.ID),
			body: map[string]bool{"is_permanent": true},
		})
		err = errors.Join(err, failure)
	}
	return err
}

// leftovers finds the unused volumes that have the name of a configured group's.
func (d *driver) leftovers(ctx context.Context) (left []checkup.Volume, _ error) {
	volumes, err := d.api.unusedVolumes(ctx, detachedVolumes, trashedVolumes)
	for _, v := range volumes {
		for _, g := range d.groups {
			if g.volumeSerial(v.Name) != "" {
				left = append(left, checkup.Volume{Group: g.Name, ID: v.ID, Name: v.Name, GB: v.GB, Trashed: v.trashed()})
			}
		}
	}
	return left, err
}
