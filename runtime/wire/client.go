package wire

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/ipc"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/internal/scope"
	"meltemi/runtime/access"
	"meltemi/runtime/store"
	"meltemi/sessions"
)

// greetingWait is how long another meltemi has to answer initialize, which takes it no work.
const greetingWait = 5 * time.Second

var errJustEnded = fault.Unreachable.Errorf("the meltemi that owns the session has just ended").
	Try("run the command again")

// Call is a verb to run in another process.
type Call struct {
	From   Origin
	Method string
	Params any
	Result any // where the answer goes; it may be nil
}

// Forward makes the call in the process that listens on endpoint. Its events reach From.Sink, and
// cancelling ctx cancels it there.
func (c Call) Forward(ctx context.Context, endpoint string) error {
	conn, err := ipc.Dial(ctx, endpoint)
	if err != nil {
		return fault.Unreachable.Errorf("the meltemi that owns the session cannot be reached: %w", err).
			Try("`meltemi status` lists the running ones")
	}
	return c.relay(ctx, conn, conn)
}

// DetachedRole is the hidden argument that makes this binary a background owner.
const DetachedRole = "__detached"

// Detach starts a background owner, with this process's environment, and makes the call there.
func (c Call) Detach(ctx context.Context, paths store.Paths) error {
	self, err := scope.Self()
	if err != nil {
		return err
	}
	owner := exec.Command(self, DetachedRole)
	owner.Dir = c.From.Dir
	owner.Env = append(os.Environ(), "MELTEMI_CONFIG_DIR="+paths.Config, "MELTEMI_DATA_DIR="+paths.Data)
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
	return c.relay(ctx, out, in)
}

// relay makes the call over r and w, and closes both.
func (c Call) relay(ctx context.Context, r io.ReadCloser, w io.WriteCloser) error {
	peer := rpc.New(r, w, c.From.listener())
	defer func() {
		_ = w.Close()
		_ = r.Close()
		peer.Finish()
	}()
	if err := c.From.greet(ctx, peer); err != nil {
		return err
	}
	request, err := peer.Send(ctx, c.Method, c.Params)
	if err != nil {
		return err
	}
	// A cancelled verb still answers, with what it got done; one that does not is given up on.
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), rpc.ErrClosed) {
			giveUp()
		} else {
			time.AfterFunc(2*greetingWait, giveUp)
			_ = request.Cancel(patience)
		}
	})()
	err = request.Wait(patience, c.Result)
	if errors.Is(err, rpc.ErrClosed) {
		return fault.Crash.Errorf("the meltemi that owned the session ended before it answered").
			Try("`meltemi log` shows how far it got, and `meltemi direct` resumes it")
	}
	return fromWire(err)
}

// listener passes the other side's notifications on, events in batches.
func (o Origin) listener() rpc.Handler {
	var batch []sessions.Event
	return rpc.Handler{
		Notify: func(method string, params jsonx.Raw) {
			var event sessions.Event
			var change Change
			switch {
			case method == methodEvent && o.Sink != nil && jsonx.Unmarshal(params, &event) == nil:
				batch = append(batch, event)
			case method == methodChange && o.Changes != nil && jsonx.Unmarshal(params, &change) == nil:
				o.Changes(change)
			}
		},
		Drained: func() {
			if len(batch) > 0 {
				o.Sink(batch)
				batch = batch[:0]
			}
		},
	}
}

func (o Origin) greet(ctx context.Context, peer *rpc.Peer) error {
	ctx, cancel := context.WithTimeout(ctx, greetingWait)
	defer cancel()
	err := peer.Call(ctx, methodInitialize, Hello{
		Version:   Version,
		Dir:       o.Dir,
		Events:    o.Sink != nil,
		Attended:  o.Attended,
		Forwarded: true,
		Principal: o.Principal,
	}, nil)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fault.Failed.Errorf("the meltemi that owns the session does not answer: %w", err).
			Try("if it is suspended, resume it with fg; `meltemi status` gives its process id")
	case errors.Is(err, rpc.ErrClosed):
		return errJustEnded
	}
	return fromWire(err)
}

// Bridge joins r and w to the process that listens on endpoint, and reports whether there was one.
func Bridge(ctx context.Context, endpoint string, r io.Reader, w io.Writer) (bool, error) {
	conn, err := ipc.Dial(ctx, endpoint)
	if err != nil {
		return false, nil // nothing listens there
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := introduce(conn, access.OfThisProcess()); err != nil {
		return true, err
	}
	go func() {
		_, _ = io.Copy(conn, r)
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, err = io.Copy(w, conn)
	return true, cmp.Or(ctx.Err(), err)
}

// introduce tells the server who started a bridge, before the bridge's client speaks: that client cannot be
// relied on to say so.
func introduce(conn net.Conn, p access.Principal) error {
	return jsonx.Write(conn, struct {
		Version string           `json:"jsonrpc"`
		Method  string           `json:"method"`
		Params  access.Principal `json:"params"`
	}{"2.0", methodPrincipal, p})
}
