package datacrunch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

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
	volumes, err := h.volumesOf(ctx, i)
	if err != nil {
		return nodegroup.Receipt{}, err
	}
	err = h.driver.api.deleteInstance(ctx, i.ID, volumes)
	if refused, ok := errors.AsType[*nodegroup.Error](err); ok && !inDoubt(err) && strings.Contains(refused.Message, "Volume ID") {
		// A volume that has gone must not keep a GPU billing. A sweep finds the others.
		err = h.driver.api.deleteInstance(ctx, i.ID, nil)
	}
	return nodegroup.Receipt{}, err
}

func (h *handle) volumesOf(ctx context.Context, i *instance) ([]string, error) {
	var ids []string
	if i.OSVolume != "" {
		ids = append(ids, i.OSVolume)
		if !slices.ContainsFunc(i.Volumes, func(id string) bool { return id != i.OSVolume }) {
			return ids, nil
		}
	}
	// Only their names tell our volumes from those that a user has attached.
	if err := h.listing.Acquire(ctx, 1); err != nil {
		return nil, &nodegroup.Error{Kind: nodegroup.ErrUnavailable, Err: err}
	}
	defer h.listing.Release(1)
	if h.volumes == nil {
		var err error
		if h.volumes, _, err = list[volume](ctx, h.driver.api, "list volumes", "/volumes"); err != nil {
			return nil, err
		}
	}
	osKnown := i.OSVolume != ""
	for _, v := range h.volumes {
		if serial := h.group.volumeSerial(v.Name); v.Instance == i.ID && v.ID != i.OSVolume && serial != "" && serial == serialOf(i.Hostname) {
			ids, osKnown = append(ids, v.ID), osKnown || v.OS
		}
	}
	if !osKnown {
		// A list without the OS volume would keep it, and no list deletes it.
		return nil, nil
	}
	return ids, nil
}

// deleteInstance is safe to resend: an ID is never reused.
func (a *api) deleteInstance(ctx context.Context, id string, volumes []string) error {
	reply, err := a.do(ctx, request{op: "delete instance", replay: transport.Idempotent, method: http.MethodPut, path: "/instances", body: struct {
		Action    string   `json:"action"`
		ID        string   `json:"id"`
		Volumes   []string `json:"volume_ids,omitempty"`
		Permanent bool     `json:"delete_permanently"`
	}{"delete", id, volumes, true}})
	if err != nil {
		return err
	}
	var results []struct {
		Status, Error string
		StatusCode    int
	}
	_ = lenient.Unmarshal(reply.body, &results) // What is not understood is judged below.
	for _, result := range results {
		if result.Status == "error" {
			verdict, err := errorOf(cmp.Or(result.StatusCode, http.StatusBadRequest), "", result.Error)
			return &transport.Error{Op: "delete instance", Verdict: verdict, MaybeApplied: result.StatusCode >= 500, Err: err}
		}
	}
	if len(results) == 0 && (reply.status == http.StatusMultiStatus || reply.status == http.StatusOK && len(reply.body) > 0 && !json.Valid(reply.body)) {
		return nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "the reply to a delete is not understood")
	}
	return nil
}
