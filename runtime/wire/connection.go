package wire

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/ipc"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/internal/version"
	"meltemi/runtime/access"
	"meltemi/sessions"
)

const (
	// farewell is how long a closing daemon waits for clients to take their answers.
	farewell = 2 * time.Second
	// maxCalls is how many calls of one connection may run at once.
	maxCalls = 1024
)

// connection is one client. Only its read loop uses origin and hello, until the input has ended.
type connection struct {
	closing context.Context
	self    Process
	service Service
	origin  Origin
	hello   *Hello // nil until initialize

	peer    *rpc.Peer
	hasPeer chan struct{}
	gone    chan struct{}

	// A meltemi that forwards a verb cannot tell whether one that got no answer was run. So once it has
	// been welcomed, its call is waited for, even if this process is closing.
	mu           sync.Mutex
	callPromised bool
	callArrived  chan struct{}
}

func newConnection(closing context.Context, self Process, service Service, origin Origin) *connection {
	c := &connection{
		closing:     closing,
		self:        self,
		service:     service,
		origin:      origin,
		hasPeer:     make(chan struct{}),
		gone:        make(chan struct{}),
		callArrived: make(chan struct{}, 1),
	}
	c.origin.Gone = c.gone
	return c
}

func (c *connection) serveSocket(conn net.Conn) {
	defer context.AfterFunc(c.closing, func() {
		_ = conn.SetWriteDeadline(time.Now().Add(farewell))
		c.awaitPromisedCall()
		_ = conn.SetReadDeadline(time.Now())
	})()
	c.serve(conn, conn, func() {
		if ipc.AwaitHangUp(conn) {
			close(c.gone)
			_ = conn.Close()
		}
	})
}

// serve returns once the input has ended and its calls are answered. afterInput runs meanwhile.
func (c *connection) serve(r io.Reader, w io.Writer, afterInput func()) {
	c.peer = rpc.New(r, w, rpc.Handler{
		MaxCalls: maxCalls,
		Request:  c.request,
		Notify:   c.notified,
		Noise: func([]byte) {
			<-c.hasPeer
			c.peer.Reject(&rpc.Error{Code: rpc.CodeParse, Message: "each line must be one JSON-RPC 2.0 message"})
		},
	})
	close(c.hasPeer)
	defer context.AfterFunc(c.closing, func() { time.AfterFunc(farewell, c.peer.Close) })()

	<-c.peer.Ended()
	// A client may close its side and still await answers. One that stands for a person has left.
	if (c.origin.Forwarded || c.origin.Attended) && c.closing.Err() == nil {
		c.peer.Close()
	}
	go afterInput()
	c.peer.Finish()
}

func (c *connection) notified(method string, params jsonx.Raw) {
	var claimed access.Principal
	switch {
	case method == methodStarted:
		c.service.NeighbourStarted()
	case c.origin.Principal.Confined: // its endpoint says who it is, where its own view of its ancestors cannot
	case method == methodPrincipal && jsonx.Unmarshal(params, &claimed) == nil:
		c.origin.Principal = c.origin.Principal.And(claimed)
	}
}

func (c *connection) request(ctx context.Context, method string, params jsonx.Raw) rpc.Reply {
	<-c.hasPeer
	if method == methodInitialize {
		if err := c.greet(params); err != nil {
			return rpc.Fail(toWire(err))
		}
		return func() (any, error) { return Welcome{Version, version.Number, c.self}, nil }
	}
	if c.hello == nil {
		return rpc.Fail(toWire(fault.Contract.Errorf("%s came before initialize", method).
			Try(`start with {"method":"initialize","params":{"version":%d}}`, Version)))
	}
	select {
	case c.callArrived <- struct{}{}:
	default:
	}
	origin := c.origin
	origin.Changes = func(change Change) { _ = c.peer.Notify(ctx, methodChange, change) }
	if c.hello.Events {
		origin.Sink = c.sendEvents
	}
	return func() (result any, err error) {
		defer func() { err = toWire(err) }()
		defer crash.Recover(&err)
		return c.service.Call(ctx, origin, method, params)
	}
}

func (c *connection) sendEvents(events []sessions.Event) {
	for i := range events {
		_ = c.peer.Notify(context.Background(), methodEvent, &events[i])
	}
}

// greet reads initialize. What the client says of itself is added to what the system says of it.
func (c *connection) greet(params jsonx.Raw) error {
	hello := Hello{Version: Version}
	if len(params) > 0 {
		if err := jsonx.Unmarshal(params, &hello); err != nil {
			return fault.Contract.Errorf("initialize: %w", err).Try("see docs/socket.md")
		}
	}
	if hello.Version < Version {
		return fault.Contract.Errorf("the client speaks contract version %d, and this meltemi version %d",
			hello.Version, Version).
			Try("update the client")
	}
	if c.origin.Principal.Confined { // it is in no other folder, and no person is behind it
		c.hello = &Hello{Events: hello.Events}
		return nil
	}
	dir, err := fspath.Folder(c.origin.Dir, hello.Dir)
	if err != nil {
		return err
	}
	if hello.Forwarded && !c.promiseCall() {
		return errJustEnded
	}
	c.hello = &hello
	c.origin.Dir = dir
	c.origin.Attended = hello.Attended
	c.origin.Forwarded = hello.Forwarded
	c.origin.Principal = c.origin.Principal.And(hello.Principal)
	return nil
}

// promiseCall makes a closing server wait for this client's call. It reports false if closing has begun.
func (c *connection) promiseCall() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.callPromised = c.closing.Err() == nil
	return c.callPromised
}

func (c *connection) awaitPromisedCall() {
	c.mu.Lock()
	promised := c.callPromised
	c.mu.Unlock()
	if promised {
		select {
		case <-c.callArrived:
		case <-time.After(farewell):
		}
	}
}
