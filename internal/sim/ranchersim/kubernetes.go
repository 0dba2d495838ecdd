package ranchersim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// refusal is a Kubernetes Status.
type refusal struct {
	code            int
	reason, message string
	details         sim.Object
}

func (f *refusal) write(w http.ResponseWriter) {
	sim.WriteJSON(w, f.code, sim.Object{
		"kind": "Status", "apiVersion": "v1", "metadata": sim.Object{}, "status": "Failure",
		"message": f.message, "reason": f.reason, "details": f.details, "code": f.code,
	})
}

func notFound(r *http.Request) *refusal {
	name := r.PathValue("name")
	return &refusal{http.StatusNotFound, "NotFound", fmt.Sprintf("%q not found", name), sim.Object{"name": name}}
}

func conflict(r *http.Request) *refusal {
	return &refusal{http.StatusConflict, "Conflict", "Operation cannot be fulfilled: the object has been modified", sim.Object{"name": r.PathValue("name")}}
}

func badRequest(message string) *refusal {
	return &refusal{code: http.StatusBadRequest, reason: "BadRequest", message: message}
}

// written returns what a PUT or PATCH makes of an object.
func written(r *http.Request, current sim.Object) (sim.Object, *refusal) {
	body, err := io.ReadAll(r.Body)
	switch media := r.Header.Get("Content-Type"); {
	case err != nil, r.Method == http.MethodPut && media == "application/json":
	case r.Method == http.MethodPatch && media == "application/merge-patch+json":
		body, err = jsonpatch.MergePatch(encode(current), body)
	case r.Method == http.MethodPatch && media == "application/json-patch+json":
		var patch jsonpatch.Patch
		if patch, err = jsonpatch.DecodePatch(body); err != nil {
			break
		}
		if body, err = patch.Apply(encode(current)); err != nil {
			return nil, &refusal{http.StatusUnprocessableEntity, "Invalid", "the server rejected our request due to an error in our request", sim.Object{}}
		}
	default:
		return nil, &refusal{code: http.StatusUnsupportedMediaType, reason: "UnsupportedMediaType", message: "the body of the request was in an unknown format"}
	}
	var changed sim.Object
	if err != nil || json.Unmarshal(body, &changed) != nil || changed == nil {
		return nil, badRequest("the body cannot be decoded")
	}
	if child(changed, "metadata")["resourceVersion"] != child(current, "metadata")["resourceVersion"] {
		return nil, conflict(r)
	}
	return changed, nil
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // Objects hold only what JSON can.
	return data
}

// child returns the object at a path, which it makes if need be.
func child(object sim.Object, path ...string) sim.Object {
	for _, key := range path {
		next, ok := object[key].(sim.Object)
		if !ok {
			next = sim.Object{}
			object[key] = next
		}
		object = next
	}
	return object
}
