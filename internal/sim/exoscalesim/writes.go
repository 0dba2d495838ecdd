package exoscalesim

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

func (s server) changePool(r *http.Request) (int, sim.Object) {
	id, verb, _ := strings.Cut(r.PathValue("action"), ":")
	g, found := s.group(id)
	switch {
	case !found:
		return notFound()
	case !s.plain(g):
		return problem(http.StatusForbidden, "This Instance Pool is managed by an SKS Nodepool")
	}
	return s.change(r, g, verb, "instance-pool")
}

func (s server) changeNodepool(r *http.Request) (int, sim.Object) {
	id, verb, _ := strings.Cut(r.PathValue("action"), ":")
	groups := s.cloud.Groups()
	at := slices.IndexFunc(groups, func(g sim.Group) bool {
		return NodepoolID(g.ID) == id && clusterOf(g) == r.PathValue("cluster") && !s.plain(g)
	})
	if at < 0 {
		return notFound()
	}
	return s.change(r, groups[at], verb, "sks-nodepool")
}

func (s server) change(r *http.Request, g sim.Group, verb, resource string) (int, sim.Object) {
	var body struct {
		Size      *int
		Instances []string
	}
	_ = json.NewDecoder(r.Body).Decode(&body) // A bad body fits neither case.
	unique := len(slices.Compact(slices.Sorted(slices.Values(body.Instances))))
	switch {
	case verb == "scale" && body.Size != nil:
		return s.permit("scale-"+resource, func(*http.Request) (int, sim.Object) {
			return s.answer(s.cloud.SetTarget(g.ID, *body.Size))
		})(r)
	case verb == "evict" && unique > 0 && unique == len(body.Instances):
		return s.permit("evict-"+resource+"-members", func(*http.Request) (int, sim.Object) {
			return s.answer(s.cloud.Remove(g.ID, body.Instances...))
		})(r)
	}
	return problem(http.StatusBadRequest, "Invalid request body")
}

func (s server) answer(op sim.Operation, err error) (int, sim.Object) {
	const busy = "The nodepool is already being updated."
	switch {
	case err == nil:
		return http.StatusOK, operation(op)
	case errors.Is(err, sim.ErrNotFound):
		return notFound()
	case errors.Is(err, sim.ErrQuota):
		// The status is not known. This is the one that could pass for a missing permission.
		return problem(http.StatusForbidden, failureText(err))
	case errors.Is(err, sim.ErrNoStock):
		// Likewise, this could pass for a busy pool.
		return problem(http.StatusConflict, failureText(err))
	case !errors.Is(err, sim.ErrBusy):
		return problem(http.StatusBadRequest, "Invalid size")
	case s.Busy == BusyConflict:
		return problem(http.StatusConflict, "Conflict")
	case s.Busy == BusyFailedOperation:
		return http.StatusOK, sim.Object{"id": s.cloud.NewID(), "state": "failure", "reason": "busy"}
	}
	return problem(http.StatusBadRequest, busy)
}

func (s server) getOperation(r *http.Request) (int, sim.Object) {
	op, found := s.cloud.Operation(r.PathValue("id"))
	if !found {
		return notFound()
	}
	return http.StatusOK, operation(op)
}

func operation(op sim.Operation) sim.Object {
	switch {
	case !op.Done:
		return sim.Object{"id": op.ID, "state": "pending", "reference": sim.Object{"id": op.ID, "command": "get-operation", "link": "/v2/operation/" + op.ID}}
	case op.Failure != nil:
		return sim.Object{"id": op.ID, "state": "failure", "reason": "unavailable", "message": failureText(op.Failure)}
	}
	// A finished operation has been seen to lose its reference.
	return sim.Object{"id": op.ID, "state": "success"}
}
