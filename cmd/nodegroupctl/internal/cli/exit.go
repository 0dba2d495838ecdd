package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// The exit codes. Scripts depend on them: see docs/nodegroupctl.md.
const (
	exitOK = iota
	exitFailed
	exitInvalid
	exitNotFound
	exitRefused
	exitShortage
	exitDenied
	exitTryAgain
	exitUnknown
	exitUnfinished
	exitInterrupted = 130
)

// exitCodes is in order of precedence, for an error of several kinds.
var exitCodes = []struct {
	kind error
	code int
}{
	{nodegroup.ErrInvalid, exitInvalid},
	{nodegroup.ErrDenied, exitDenied},
	{nodegroup.ErrNotFound, exitNotFound},
	{nodegroup.ErrOutOfBounds, exitRefused},
	{nodegroup.ErrWouldRemoveNodes, exitRefused},
	{errors.ErrUnsupported, exitRefused},
	{nodegroup.ErrNoCapacity, exitShortage},
	{nodegroup.ErrQuota, exitShortage},
	{nodegroup.ErrThrottled, exitTryAgain},
	{nodegroup.ErrBusy, exitTryAgain},
	{nodegroup.ErrUnavailable, exitTryAgain},
}

// failure is an error with what the command adds to it.
type failure struct {
	error
	// code, if not 0, overrules the error's kind.
	code int
	// advice says what to do next.
	advice []string
}

func (f *failure) Unwrap() error { return f.error }

func failureOf(err error) *failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	return &failure{error: err}
}

func failf(code int, format string, args ...any) error {
	return &failure{error: fmt.Errorf(format, args...), code: code}
}

func usagef(format string, args ...any) error { return failf(exitInvalid, format, args...) }

func advise(err error, format string, args ...any) error {
	f := failureOf(err)
	f.advice = append(f.advice, fmt.Sprintf(format, args...))
	return f
}

// unfinished marks an error that came after the cloud had taken a change, so that
// no script reads it as "nothing happened, try again".
func unfinished(err error) error {
	f := failureOf(err)
	if !errors.Is(err, nodegroup.ErrNoCapacity) && !errors.Is(err, nodegroup.ErrQuota) {
		f.code = exitUnfinished
	}
	return f
}

func exitCode(ctx context.Context, err error) int {
	switch {
	case errors.Is(err, nodegroup.ErrOutcomeUnknown):
		return exitUnknown
	case ctx.Err() != nil:
		return exitInterrupted
	case failureOf(err).code != 0:
		return failureOf(err).code
	}
	for _, known := range exitCodes {
		if errors.Is(err, known.kind) {
			return known.code
		}
	}
	return exitFailed
}

// report prints an error and its advice.
func (a *app) report(err error, code int) {
	f := failureOf(err)
	if code == exitInterrupted {
		a.errOut.Linef("Interrupted.")
	} else {
		a.printError(f.error)
	}
	for _, advice := range f.advice {
		a.errOut.Linef("%s", advice)
	}
}

// printError gives each of several joined errors a line. Any other line break may
// be the cloud's, and is escaped.
func (a *app) printError(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			a.printError(each)
		}
		return
	}
	a.errOut.Line(screen.Bad.Of("error: "), screen.Plain.Of(err.Error()))
}
