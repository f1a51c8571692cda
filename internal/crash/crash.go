// Package crash turns a panic into an error, so that a bug in one call does not end every session
// of its process.
package crash

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/version"
)

var traceFolder atomic.Pointer[string]

// KeepTracesIn says where traces are written. Until it is called, they go to the temporary folder.
func KeepTracesIn(dir string) { traceFolder.Store(&dir) }

// Recover must be deferred. It stops a panic, and sets *err to a failure that names the file with its trace.
func Recover(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	failure := fault.Bug.Errorf("meltemi met a bug of its own: %v", cause)
	path, unwritten := writeTrace(cause)
	if unwritten != nil {
		*err = failure.Try("please report it; its trace could not be saved: %s", unwritten)
		return
	}
	*err = failure.Try("please report it, with the trace in %s", path)
}

// Guard runs work, and returns a panic in it as an error.
func Guard(work func() error) (err error) {
	defer Recover(&err)
	return work()
}

func writeTrace(cause any) (path string, err error) {
	dir := os.TempDir()
	if chosen := traceFolder.Load(); chosen != nil {
		dir = *chosen
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "meltemi-"+time.Now().UTC().Format("20060102T150405")+"-*.txt")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(file, "meltemi %s\npanic: %v\n\n%s", version.Number, cause, debug.Stack())
	return file.Name(), errors.Join(err, file.Close())
}
