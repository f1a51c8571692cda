package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"meltemi/internal/crash"
	"meltemi/internal/enclosure"
	"meltemi/internal/proxy"
	"meltemi/sessions"
	"meltemi/sessions/grant"
)

// proxyAddress is in every sandbox. Its port is above those that the system hands out.
var proxyAddress = netip.MustParseAddrPort("127.0.0.1:61080")

// dialLimit is how long a name may take to resolve, and a connection to open.
const dialLimit = 30 * time.Second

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
	run     *Run
	judge   judge
	onward  proxy.Onward
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	ctx     context.Context
	close   context.CancelFunc

	mu       sync.Mutex // guards the rest
	mirrors  map[netip.AddrPort]net.Listener
	yielded  map[uint16]time.Time // when each port was last left to a process inside
	forwards map[uint16]net.Listener
	formerly map[uint16]uint16 // the port outside that each was last forwarded to
	sighted  []uint16          // the ports that listened inside at the last look
}

func newNetwork(run *Run, onward proxy.Onward) *network {
	n := &network{
		run:      run,
		onward:   onward,
		resolve:  net.DefaultResolver.LookupNetIP,
		mirrors:  map[netip.AddrPort]net.Listener{},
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
	n.accept(listener, func(client net.Conn) {
		proxy.Serve(client, func(request *proxy.Request) (proxy.Route, error) {
			return n.route(n.judge.origin(client), request)
		})
	})
	// Without this, a port on which the user listens is taken inside too, as it would be without a sandbox.
	_ = n.run.box.BeforeBind(n.yield)
	if err := n.mirrorUsersPorts(); err != nil {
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

// route judges a request by its name, and then by each address that the name has.
func (n *network) route(from origin, request *proxy.Request) (none proxy.Route, err error) {
	if grant.IsLoopback(request.Host) {
		if conn, err := n.dialOwn(request.Port); err == nil {
			return proxy.Route{Conn: conn}, nil
		}
	}
	if err := n.permit(from, request.Address()); err != nil {
		return none, err
	}
	if next := n.onward.For(request); next != nil {
		ctx, cancel := context.WithTimeout(n.ctx, dialLimit)
		defer cancel()
		return proxy.Through(ctx, next, request)
	}
	addresses, err := n.addressesOf(request.Host)
	if err != nil {
		return none, err
	}
	for _, address := range addresses {
		var conn net.Conn
		conn, err = n.dialJudged(from, address, request)
		if err == nil || errors.As(err, new(proxy.Refusal)) {
			return proxy.Route{Conn: conn}, err
		}
	}
	return none, err
}

func (n *network) permit(from origin, address string) error {
	if from == fromAgent {
		return nil
	}
	return n.judge.permit(n.ctx, from, address)
}

// addressesOf lists those of IPv4 first, since a route to the others is more often missing.
func (n *network) addressesOf(host string) ([]netip.Addr, error) {
	if _, err := netip.ParseAddr(host); err != nil && grant.IsLoopback(host) {
		return []netip.Addr{loopback4, netip.IPv6Loopback()}, nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, dialLimit)
	defer cancel()
	addresses, err := n.resolve(ctx, "ip", host)
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses, err
}

// dialJudged connects to the very address that it has judged, so a second answer for the name changes nothing.
func (n *network) dialJudged(from origin, address netip.Addr, request *proxy.Request) (net.Conn, error) {
	target := net.JoinHostPort(address.String(), request.Port)
	if grant.IsNear(address.String()) && from != fromAgent {
		// A company's own package source may well have a private address.
		if named, _ := grant.ToReach(request.Address()); n.run.sources().Covers(named) {
			from = fromAllowed
		}
		if err := n.permit(from, target); err != nil {
			return nil, err
		}
	}
	if !grant.IsNear(address.String()) && from != fromAgent && n.run.Policy().DeniesHost(address.String()) {
		return nil, proxy.Refusal("Meltemi's sandbox blocked " + request.Host + ": a rule denies its address")
	}
	return (&net.Dialer{Timeout: dialLimit}).DialContext(n.ctx, "tcp", target)
}
