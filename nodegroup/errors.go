package nodegroup

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// The kinds of error, for [errors.Is]. Each names the caller's next move. One
// more is [errors.ErrUnsupported]: this group or node never allows the call.
var (
	// ErrNotFound means no such group or node in this client's scope.
	ErrNotFound = errors.New("not found")
	// ErrOutOfBounds means that the size would pass the minimum or maximum.
	ErrOutOfBounds = errors.New("out of bounds")
	// ErrWouldRemoveNodes means that a machine that may have run would have to
	// go. Drain it and delete it by name.
	ErrWouldRemoveNodes = errors.New("would remove nodes")
	// ErrNoCapacity means that the cloud is out of stock. Try another group.
	ErrNoCapacity = errors.New("no capacity")
	// ErrQuota means that the account may not have more. Try another group.
	ErrQuota = errors.New("quota exceeded")
	// ErrThrottled means too many requests. Try again after RetryAfter.
	ErrThrottled = errors.New("throttled")
	// ErrBusy means that another change is under way. Try again.
	ErrBusy = errors.New("busy")
	// ErrDenied means that the credentials are wrong or lack a permission.
	ErrDenied = errors.New("denied")
	// ErrInvalid means that the call or the configuration must be mended.
	ErrInvalid = errors.New("invalid")
	// ErrUnavailable means that the cloud gave no usable answer. Try again.
	ErrUnavailable = errors.New("unavailable")
	// ErrOutcomeUnknown means that a write may have been applied. Read before
	// asking again, or ask with [To].
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Error is the type of every error of a [Client]. It matches exactly one kind.
type Error struct {
	// Kind is one of this package's Err values, or [errors.ErrUnsupported].
	Kind error

	Cloud, Op, Group string
	// Code and RequestID are the cloud's own, as is Message when it sent one.
	Code, Message, RequestID string
	// RetryAfter is how long to wait before trying again, if that is known.
	RetryAfter time.Duration
	// Err is the cause, such as a network or context error.
	Err error

	// retryable marks a failure that was not applied and may pass by itself.
	retryable bool
	// classified marks a kind that Err must no longer have a say in.
	classified bool
	// retryAt is the moment that RetryAfter points to, for a wait that begins later.
	retryAt time.Time
}

// Errorf returns an [Error] of the given kind. Drivers use it.
func Errorf(kind error, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	var parts []string
	for _, part := range []string{e.Cloud, strings.TrimSpace(e.Op + " " + e.Group), text(e.Kind), e.Code, e.Message, text(e.Err)} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	message := strings.Join(parts, ": ")
	if e.RetryAfter > 0 {
		message += fmt.Sprintf(" (try again in %s)", e.RetryAfter.Round(time.Millisecond))
	}
	if e.RequestID != "" {
		message += " (request " + e.RequestID + ")"
	}
	return message
}

// Is reports whether target is the error's kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// KindOfStatus returns the kind that an HTTP status usually stands for. Drivers
// use it when the cloud's own code says no more.
func KindOfStatus(status int) error {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return ErrDenied
	case http.StatusPaymentRequired:
		return ErrQuota
	case http.StatusNotFound:
		return ErrNotFound
	case http.StatusConflict:
		return ErrBusy
	case http.StatusTooManyRequests:
		return ErrThrottled
	case http.StatusRequestTimeout:
		return ErrUnavailable
	}
	if status >= 400 && status < 500 {
		return ErrInvalid
	}
	return ErrUnavailable
}

func (r Reason) isShortage() bool { return r == ReasonNoCapacity || r == ReasonQuota }

func (r Reason) kind() error {
	switch r {
	case ReasonNoCapacity:
		return ErrNoCapacity
	case ReasonQuota:
		return ErrQuota
	default:
		return ErrUnavailable
	}
}

func (e *Error) failure() Failure {
	failure := Failure{Reason: ReasonOther, Code: e.Code, Message: e.Message}
	if e.Is(ErrNoCapacity) {
		failure.Reason = ReasonNoCapacity
	} else if e.Is(ErrQuota) {
		failure.Reason = ReasonQuota
	}
	return failure
}
