package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"meltemi/internal/fault"
	"meltemi/internal/rpc"
)

// errUnread ends work as a closed connection does, so a turn that another process runs goes on.
var errUnread = fmt.Errorf("the output is no longer read: %w", rpc.ErrClosed)

// GuardOutput takes charge of failures to write to c, which verbs do not check. A closed pipe ends
// the returned context, where SIGPIPE would kill the process in the middle of its work. Any other
// failure lets the work finish. settle turns the verb's exit status into the process's.
func (c *Console) GuardOutput(ctx context.Context) (guarded context.Context, settle func(status int) int) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancelCause(ctx)
	var unread atomic.Bool
	var lost atomic.Pointer[error]
	guard := func(to io.Writer, holdsResult bool) writerFunc {
		return func(p []byte) (int, error) {
			if unread.Load() { // the failures that follow are no news
				return 0, errUnread
			}
			if _, err := to.Write(p); errors.Is(err, syscall.EPIPE) {
				unread.Store(true)
				cancel(errUnread)
				return 0, errUnread
			} else if err != nil && holdsResult {
				lost.CompareAndSwap(nil, &err)
			}
			return len(p), nil
		}
	}
	c.Out.To = guard(c.Out.To, true)
	c.Err.To = guard(c.Err.To, false)
	return ctx, func(status int) int {
		defer cancel(nil)
		if unread.Load() {
			return fault.ExitUnread
		}
		if err := lost.Load(); err != nil {
			return max(status, StatusOf(c.Fail(fmt.Errorf("the output is incomplete: %w", *err))))
		}
		return status
	}
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(p []byte) (int, error) { return write(p) }
