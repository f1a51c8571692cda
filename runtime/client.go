package runtime

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/ipc"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/internal/scope"
	"meltemi/sessions"
)

// greetingWait is how long another meltemi has to answer initialize, which takes it no work.
const greetingWait = 5 * time.Second

// Unreachable is the failure to reach a session's owner. The call was not made.
var Unreachable = fault.Kind{Name: "unreachable", Code: 1008, Exit: fault.ExitFailed}

// Forward runs a verb in the process that listens on endpoint, as c: its events reach c.Sink, and
// cancelling c.Context cancels it there.
func Forward(c *Caller, endpoint, method string, params, result any) error {
	conn, err := ipc.Dial(c.Context, endpoint)
	if err != nil {
		return Unreachable.Errorf("the meltemi that owns the session cannot be reached: %w", err).
			Try("`meltemi status` lists the running ones")
	}
	return relay(c, conn, conn, method, params, result)
}

// relay makes one call over r and w, and closes both.
func relay(c *Caller, r io.ReadCloser, w io.WriteCloser, method string, params, result any) error {
	var batch []sessions.Event
	peer := rpc.New(r, w, rpc.Handler{
		Notify: func(method string, params jsonx.Raw) {
			var event sessions.Event
			if method == methodEvent && c.Sink != nil && jsonx.Unmarshal(params, &event) == nil {
				batch = append(batch, event)
			}
		},
		Drained: func() {
			if len(batch) > 0 {
				c.Sink(batch)
				batch = batch[:0]
			}
		},
	})
	defer func() {
		_ = w.Close()
		_ = r.Close()
		peer.Finish()
	}()

	greeting, cancel := context.WithTimeout(c.Context, greetingWait)
	defer cancel()
	hello := Hello{
		Version:   ContractVersion,
		Dir:       c.Dir,
		Events:    c.Sink != nil,
		Attended:  c.Attended,
		Forwarded: true,
		Scopes:    c.Within(),
	}
	switch err := peer.Call(greeting, methodInitialize, hello, nil); {
	case errors.Is(err, context.DeadlineExceeded):
		return fault.Failed.Errorf("the meltemi that owns the session does not answer").
			Try("if it is suspended, resume it with fg; `meltemi status` gives its process id")
	case errors.Is(err, rpc.ErrClosed):
		return Unreachable.Errorf("the meltemi that owns the session has just ended").Try("run the command again")
	case err != nil:
		return fromWire(err)
	}
	request, err := peer.Send(c.Context, method, params)
	if err != nil {
		return err
	}
	// A cancelled verb still answers, with what it got done; one that does not is given up on.
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(c.Context, func() {
		if errors.Is(context.Cause(c.Context), rpc.ErrClosed) {
			giveUp()
		} else {
			time.AfterFunc(2*greetingWait, giveUp)
			_ = request.Cancel(patience)
		}
	})()
	err = request.Wait(patience, result)
	if errors.Is(err, rpc.ErrClosed) {
		return fault.Crash.Errorf("the meltemi that owned the session ended before it answered").
			Try("`meltemi log` shows how far it got, and `meltemi direct` resumes it")
	}
	return fromWire(err)
}

// DetachedRole is the hidden argument that makes this binary a background owner.
const DetachedRole = "__detached"

// Detach starts a background owner, with this process's environment, and runs a verb in it as c.
func (d *Daemon) Detach(c *Caller, method string, params, result any) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	owner := exec.Command(self, DetachedRole)
	owner.Dir = c.Dir
	owner.Env = append(os.Environ(), "MELTEMI_CONFIG_DIR="+d.Paths.Config, "MELTEMI_DATA_DIR="+d.Paths.Data)
	scope.Detach(owner)
	in, inErr := owner.StdinPipe()
	out, outErr := owner.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return err
	}
	if err := owner.Start(); err != nil {
		return err
	}
	defer func() { go owner.Wait() }() //nolint:errcheck // it reports through its sessions' logs
	return relay(c, out, in, method, params, result)
}

// Bridge joins r and w to the running `serve`, and reports whether there was one.
func (d *Daemon) Bridge(ctx context.Context, r io.Reader, w io.Writer) (bool, error) {
	conn, err := ipc.Dial(ctx, d.ServeEndpoint())
	if err != nil {
		return false, nil // nothing listens there
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		_, _ = io.Copy(conn, r)
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, err = io.Copy(w, conn)
	return true, cmp.Or(ctx.Err(), err)
}
