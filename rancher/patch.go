package rancher

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// step is one operation of a JSON patch.
type step struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

func expect[T any](path string, value T) step { return step{"test", path, encode(value)} }
func set[T any](path string, value T) step    { return step{"add", path, encode(value)} }
func unset(path string) step                  { return step{Op: "remove", Path: path} }

// patch changes an object by the verb that the role has, and returns the result.
// updates remembers which verb that is. A step that expects in vain is ErrBusy, and so
// is an update whose read outlasts patience, unless that is 0.
func (a *api) patch(ctx context.Context, path string, updates *atomic.Bool, patience time.Duration, steps ...step) ([]byte, error) {
	by := func(update bool) ([]byte, error) {
		if update {
			return a.update(ctx, path, patience, encode(steps))
		}
		return a.send(ctx, http.MethodPatch, path, encode(steps))
	}
	update := updates.Load()
	reply, refusal := by(update)
	if !forbidden(refusal) {
		return reply, refusal
	}
	reply, err := by(!update)
	if forbidden(err) {
		return nil, refusal
	}
	if err == nil {
		updates.Store(!update)
	}
	return reply, err
}

// update applies a patch here and sends the whole object back, as raw JSON so that
// no field is lost. Its resourceVersion makes the write conditional.
func (a *api) update(ctx context.Context, path string, patience time.Duration, steps []byte) ([]byte, error) {
	began := time.Now()
	current, err := a.send(transport.WithOp(ctx, "get for update", transport.Read), http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	if patience > 0 && time.Since(began) > patience {
		return nil, busy("not sent: reading the object for an update took over %v, and what was checked may have changed", patience)
	}
	patch, err := jsonpatch.DecodePatch(steps)
	if err != nil {
		return nil, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Err: err}
	}
	changed, err := patch.Apply(current)
	if err != nil || len(changed) == 0 {
		return nil, errChanged()
	}
	return a.send(ctx, http.MethodPut, path, changed)
}

func errChanged() *nodegroup.Error {
	return &nodegroup.Error{Kind: nodegroup.ErrBusy, Code: conflictCode, Message: "another writer changed it first"}
}

func conflicted(err error) bool {
	refusal, ok := errors.AsType[*nodegroup.Error](err)
	return ok && refusal.Code == conflictCode
}
