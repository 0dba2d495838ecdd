package huaweicloudsim

import (
	"errors"
	"net/http"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// asError is a refusal of AS. All of them, "busy" and "not found" too, are HTTP 400.
// The texts are those of the manual's list of error codes.
type asError struct{ code, message string }

func (e asError) Error() string { return e.message }

var (
	errInvalid      = asError{"AS.0022", "Request body error"}
	errNoGroup      = asError{"AS.2007", "The AS group does not exist."}
	errUnchanged    = asError{"AS.2028", "The modified expected number of instances is the same as the original number."}
	errBelowMinimum = asError{"AS.2036", "The number of instances manually deleted is less than the minimum number of the instances required in the AS group."}
	errTooMany      = asError{"AS.4026", "The number of instances deleted exceeds the upper limit."}
	// The real cloud accepts this, and the servers stay on the bill.
	errDetaches = asError{"AS.0022", "The simulator does not detach servers: set instance_delete to yes."}
)

var fleetRefusals = map[error]asError{
	sim.ErrNotFound:    {"AS.4006", "The instance does not exist."},
	sim.ErrBusy:        {"AS.2033", "You are not allowed to perform the operation when the AS group is in current [scaling] status."},
	sim.ErrOutOfBounds: {"AS.2005", "The expected number cannot be less than the minimum number of instances or greater than the maximum number of instances."},
	sim.ErrNoStock:     {"AS.2038", "The type [" + Flavor + "] of ECS in the AZ you selected has been sold out."},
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
