package nodegroup

import (
	"errors"
	"slices"
)

// This file has what a controller needs to decide on a retry, and to write a status.

// Retryable reports whether the same call may succeed later, with nothing changed by you. Wait
// for the [Error.RetryAfter] first. A shortage is not retryable: it lasts for minutes or days.
//
// After [ErrOutcomeUnknown], repeat a growth with [To] or [ForOrder], and never with a plain [By].
func Retryable(err error) bool {
	failure, typed := errors.AsType[*Error](err)
	return typed && slices.ContainsFunc([]error{ErrBusy, ErrThrottled, ErrUnavailable, ErrOutcomeUnknown}, failure.Is)
}

var conditionReasons = map[error]string{
	ErrNotFound: "NotFound", ErrOutOfBounds: "OutOfBounds", ErrWouldRemoveNodes: "WouldRemoveNodes", ErrNoCapacity: "NoCapacity",
	ErrQuota: "QuotaExceeded", ErrThrottled: "Throttled", ErrBusy: "Busy", ErrDenied: "Denied", ErrInvalid: "Invalid",
	ErrUnavailable: "Unavailable", ErrOutcomeUnknown: "OutcomeUnknown", errors.ErrUnsupported: "Unsupported",
}

// ConditionReason returns the error's kind as the reason of a Kubernetes condition, such as
// "NoCapacity". It is "Error" for an error that is not this package's, and empty for nil.
func ConditionReason(err error) string {
	if err == nil {
		return ""
	}
	if failure, typed := errors.AsType[*Error](err); typed {
		err = failure.Kind
	}
	for kind, reason := range conditionReasons {
		if errors.Is(err, kind) {
			return reason
		}
	}
	return "Error"
}

// Blocked says why the group cannot grow or cannot shrink, as the reason and message of a
// Kubernetes condition. Both are empty if it can do both.
func (g Group) Blocked() (reason, message string) {
	switch {
	case g.ReadOnly != "":
		return "ReadOnly", g.ReadOnly
	case g.Err != nil:
		return ConditionReason(g.Err), g.Err.Error()
	case g.CannotGrow != "" && g.CannotShrink != "":
		return "CannotChange", g.CannotGrow
	case g.CannotGrow != "":
		return "CannotGrow", g.CannotGrow
	case g.CannotShrink != "":
		return "CannotShrink", g.CannotShrink
	}
	return "", ""
}

// Err returns the failure as an error of the kind [ErrNoCapacity], [ErrQuota] or
// [ErrUnavailable], or nil if it is zero.
func (f Failure) Err() error {
	if f == (Failure{}) {
		return nil
	}
	return &Error{Kind: f.Reason.kind(), Code: f.Code, Message: f.Message}
}
