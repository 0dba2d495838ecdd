package datacrunch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Remove deletes one instance, with its OS volume and the extra ones that we made for it.
func (h *handle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	i := h.instances[ids[0]]
	if i == nil {
		return nodegroup.Receipt{}, nodegroup.Errorf(nodegroup.ErrBusy, "the cloud does not list the instance yet")
	}
	listed, err := h.volumesFor(ctx, i)
	if err != nil {
		return nodegroup.Receipt{}, err
	}
	volumes, hasOS := h.group.volumesOf(i, listed)
	named := volumes
	if !hasOS {
		// A list without the OS volume would keep it, and no list deletes it.
		named = nil
	}
	deleted, err := h.driver.api.deleteInstance(ctx, i.ID, named)
	if refused, ok := errors.AsType[*nodegroup.Error](err); ok && !inDoubt(err) && lenient.Mentions(refused.Message, "volume") {
		// A volume has gone or been detached, which must not keep a GPU billing. Clean-up
		// deletes those that the instance still has. If they cannot be listed, they stay.
		listed, _ = h.driver.api.listVolumes(ctx, allVolumes)
		volumes, _ = h.group.volumesOf(&instance{ID: i.ID, Hostname: i.Hostname}, listed)
		deleted, err = h.driver.api.deleteInstance(ctx, i.ID, nil)
	}
	if deleted {
		h.group.deleted.add(volumes...)
	}
	return nodegroup.Receipt{}, err
}

// volumesFor lists the project's volumes, unless the instance is known to have only its OS volume.
func (h *handle) volumesFor(ctx context.Context, i *instance) (_ []volume, err error) {
	if i.OSVolume != "" && !slices.ContainsFunc(i.Volumes, func(id string) bool { return id != i.OSVolume }) {
		return nil, nil
	}
	if err := h.listing.Acquire(ctx, 1); err != nil {
		return nil, &nodegroup.Error{Kind: nodegroup.ErrUnavailable, Err: err}
	}
	defer h.listing.Release(1)
	if h.volumes == nil {
		h.volumes, err = h.driver.api.listVolumes(ctx, allVolumes)
	}
	return h.volumes, err
}

// volumesOf returns the IDs of the volumes that go with an instance. Of those that are
// attached to it, only their names tell ours from a user's.
func (g *group) volumesOf(i *instance, listed []volume) (ids []string, hasOS bool) {
	if hasOS = i.OSVolume != ""; hasOS {
		ids = append(ids, i.OSVolume)
	}
	for _, v := range listed {
		if serial := g.volumeSerial(v.Name); v.Instance == i.ID && v.ID != i.OSVolume && serial != "" && serial == serialOf(i.Hostname) {
			ids, hasOS = append(ids, v.ID), hasOS || v.OS
		}
	}
	return ids, hasOS
}

// deleteInstance is safe to resend: an ID is never reused. deleted is false if the
// instance had ended already, as one does that a user hibernates.
func (a *api) deleteInstance(ctx context.Context, id string, volumes []string) (deleted bool, _ error) {
	reply, err := a.deletes.do(ctx, request{op: "delete instance", replay: transport.Idempotent, method: http.MethodPut, path: "/instances", body: struct {
		Action    string   `json:"action"`
		ID        string   `json:"id"`
		Volumes   []string `json:"volume_ids,omitempty"`
		Permanent bool     `json:"delete_permanently"`
	}{"delete", id, volumes, true}})
	if err != nil {
		return false, err
	}
	var results []struct {
		Status, Error string
		StatusCode    int
	}
	_ = lenient.Unmarshal(reply.body, &results) // What is not understood is judged below.
	for _, result := range results {
		if result.Status == "error" {
			verdict, err := refusal{status: cmp.Or(result.StatusCode, http.StatusBadRequest), message: result.Error}.judgeDelete()
			return false, &transport.Error{Op: "delete instance", Verdict: verdict, MaybeApplied: result.StatusCode >= 500, Err: err}
		}
	}
	if len(results) == 0 && (reply.status == http.StatusMultiStatus || reply.status == http.StatusOK && len(reply.body) > 0 && !json.Valid(reply.body)) {
		return false, nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "the reply to a delete is not understood")
	}
	return reply.status != http.StatusNoContent, nil
}
