package huaweicloudsim

import (
	"errors"
	"net/http"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// asError is a refusal of AS. All of them, "busy" and "not found" too, are HTTP 400.
type asError struct{ code, message string }

func (e asError) Error() string { return e.message }

var (
	errInvalid      = asError{"AS.0022", "The request is invalid."}
	errNoGroup      = asError{"AS.2007", "The AS group does not exist."}
	errUnchanged    = asError{"AS.2028", "The expected number of instances is unchanged."}
	errBelowMinimum = asError{"AS.2036", "The number of instances would fall below the minimum."}
	errTooMany      = asError{"AS.4026", "Too many instances in one batch."}
	// The real cloud accepts this, and the servers stay on the bill.
	errDetaches = asError{"AS.0022", "The simulator does not detach servers: set instance_delete to yes."}
)

var fleetRefusals = map[error]asError{
	sim.ErrNotFound:    {"AS.4006", "The instance does not exist."},
	sim.ErrBusy:        {"AS.2033", "The operation is not allowed in the AS group's current status."},
	sim.ErrOutOfBounds: {"AS.2005", "The expected number of instances is outside the minimum and maximum."},
	sim.ErrNoStock:     {"AS.2038", "The flavor is sold out."},
	sim.ErrQuota:       {"AS.7111", "Insufficient instance quota."},
}

func refusalOf(err error) asError {
	if refusal, own := errors.AsType[asError](err); own {
		return refusal
	}
	if refusal, known := fleetRefusals[err]; known {
		return refusal
	}
	return errInvalid
}

func asRefuse(w http.ResponseWriter, err error) {
	refusal := refusalOf(err)
	sim.WriteJSON(w, http.StatusBadRequest, sim.Object{"error": sim.Object{"code": refusal.code, "message": refusal.message}})
}
