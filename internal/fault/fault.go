// Package fault is the error type that reaches people: what happened, and what to do about it.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// Exit statuses of the program.
const (
	ExitFailed     = 1   // failed, or findings
	ExitUsage      = 2   // the command line is wrong
	ExitRefused    = 3   // refused before any prompt was sent
	ExitShort      = 4   // the turn ended short
	ExitUnanswered = 5   // a request was denied because nobody could be asked
	ExitCancelled  = 130 // cancelled
	ExitUnread     = 141 // the output's reader left, as `head` does
)

// Error is a failure with a remedy. It keeps its shape across the socket and into Lua.
type Error struct {
	Code    int    `json:"code"`
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	Exit    int    `json:"exit"`
	// Done is what was achieved before the failure; it marshals as a JSON object.
	Done  any `json:"-"`
	cause error
}

// Errorf makes an error of this kind; %w wraps as in fmt.Errorf.
func (k Kind) Errorf(format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: k.Code, Kind: k.Name, Exit: k.Exit, Message: cause.Error(), cause: cause}
}

// Is reports whether err is of this kind.
func (k Kind) Is(err error) bool {
	var e *Error
	return errors.As(err, &e) && e.Kind == k.Name
}

// Try sets the remedy.
func (e *Error) Try(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

// After returns a copy that carries what was done so far.
func (e *Error) After(done any) *Error {
	c := *e
	c.Done = done
	return &c
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// From turns any error into an Error that has a remedy, keeping the context that wrapping added.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	var known *Error
	e := Failed.Errorf("%w", err)
	switch {
	case errors.As(err, &known):
		*e = *known
		e.Message = err.Error()
	case errors.Is(err, context.Canceled):
		e = Cancelled.Errorf("cancelled").Try("run it again when you are ready")
	}
	if e.Remedy == "" {
		e.Remedy = generalRemedy(err)
	}
	return e
}

func generalRemedy(err error) string {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return "free some disk space, then try again"
	case errors.Is(err, syscall.EROFS):
		return "use a folder that can be written; MELTEMI_DATA_DIR moves Meltemi's own"
	case errors.Is(err, fs.ErrPermission):
		return "check the owner and mode of that path"
	case errors.Is(err, fs.ErrNotExist):
		return "check the path"
	}
	return "run `meltemi doctor` to check this machine"
}
