package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"meltemi/internal/crash"
	"meltemi/internal/enclosure"
	"meltemi/internal/proxy"
	"meltemi/sessions"
)

// proxyAddress is in every sandbox. Its port is above those that the system hands out.
var proxyAddress = netip.MustParseAddrPort("127.0.0.1:61080")

// judge decides on the connections of a run.
type judge interface {
	// origin says who has made a connection that was accepted in the sandbox.
	origin(conn net.Conn) origin
	// permit returns a proxy.Refusal unless the connection may go to address, which is HOST:PORT.
	permit(ctx context.Context, from origin, address string) error
	// isAgents reports whether a socket is the agent's own, which is not for the person to connect to.
	isAgents(socket enclosure.Socket) bool
	// portsChanged is told of those that are forwarded.
	portsChanged(ports []sessions.Port)
}

// origin is what a connection comes from.
type origin int

const (
	fromCommand origin = iota
	fromAllowed        // a command that was allowed in order to connect elsewhere
	fromAgent
)

// network is a run's only ways out and in: the proxy, and relays between its loopback and the user's.
type network struct {
	run    *Run
	judge  judge
	onward proxy.Onward
	ctx    context.Context
	close  context.CancelFunc

	mu       sync.Mutex // guards the rest
	mirrors  map[netip.AddrPort]net.Listener
	standIns map[string]netip.Addr // by host; their listeners are among the mirrors
	yielded  map[uint16]time.Time  // when each port was last left to a process inside
	forwards map[uint16]net.Listener
	formerly map[uint16]uint16 // the port outside that each was last forwarded to
	sighted  []uint16          // the ports that listened inside at the last look
}

func newNetwork(run *Run, onward proxy.Onward) *network {
	n := &network{
		run:      run,
		onward:   onward,
		mirrors:  map[netip.AddrPort]net.Listener{},
		standIns: map[string]netip.Addr{},
		yielded:  map[uint16]time.Time{},
		forwards: map[uint16]net.Listener{},
		formerly: map[uint16]uint16{},
	}
	n.ctx, n.close = context.WithCancel(context.Background())
	return n
}

func (n *network) open() error {
	listener, err := n.run.box.Listen(proxyAddress)
	if err != nil {
		return err
	}
	n.accept(listener, n.serveProxy)
	// Without this, a port on which the user listens is taken inside too, as it would be without a sandbox.
	_ = n.run.box.BeforeBind(n.yield)
	if err := errors.Join(n.serveNames(), n.mirrorUsersPorts()); err != nil {
		return err
	}
	go n.keepUp()
	return nil
}

// accept serves a listener's connections until it, or the network, is closed.
func (n *network) accept(listener net.Listener, serve func(net.Conn)) {
	forget := context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	go func() {
		defer forget()
		proxy.Accept(listener, func(conn net.Conn) {
			defer conn.Close()
			defer context.AfterFunc(n.ctx, func() { _ = conn.Close() })()
			_ = crash.Guard(func() error { // which keeps the trace
				serve(conn)
				return nil
			})
		})
	}()
}

func (n *network) serveProxy(client net.Conn) {
	served, done := context.WithCancel(n.ctx)
	defer done()
	proxy.Serve(client, func(request *proxy.Request) (proxy.Route, error) {
		route, err := n.route(n.judge.origin(client), request)
		if err == nil { // a server that stays silent would otherwise be waited for after the run has ended
			context.AfterFunc(served, func() { _ = route.Close() })
		}
		return route, err
	})
}

// relay joins two connections until they, or the network, have ended. It closes server.
func (n *network) relay(client, server net.Conn) {
	defer server.Close()
	defer context.AfterFunc(n.ctx, func() { _ = server.Close() })()
	proxy.Join(client, server)
}
