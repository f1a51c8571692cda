package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"meltemi/internal/proxy"
	"meltemi/sessions/grant"
)

// dialLimit is how long a name may take to resolve, and a connection to open.
const dialLimit = 30 * time.Second

// route judges a request by its name, and then by each address that the name has.
func (n *network) route(from origin, request *proxy.Request) (none proxy.Route, err error) {
	if !grant.IsLoopback(request.Host) { // which is judged by its port, below
		if err := n.permit(from, request.Address()); err != nil {
			return none, err
		}
		if next := n.onward.For(request); next != nil {
			ctx, cancel := context.WithTimeout(n.ctx, dialLimit)
			defer cancel()
			return proxy.Through(ctx, next, request)
		}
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

// addressesOf lists those of IPv4 first, since a route to the others is more often missing.
func (n *network) addressesOf(host string) ([]netip.Addr, error) {
	if _, err := netip.ParseAddr(host); err != nil && grant.IsLoopback(host) {
		return []netip.Addr{loopback4, netip.IPv6Loopback()}, nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, dialLimit)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses, err
}

// dialJudged connects to the very address that it has judged, so a second answer for the name changes nothing.
// On loopback, a server of the sandbox's own comes before the user's.
func (n *network) dialJudged(from origin, address netip.Addr, request *proxy.Request) (net.Conn, error) {
	if grant.IsLoopback(address.String()) {
		if conn, err := n.dialOwn(request.Port); err == nil {
			return conn, nil
		}
	}
	if err := n.permitAddress(from, address, request.Host, request.Port); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialLimit}
	return dialer.DialContext(n.ctx, "tcp", net.JoinHostPort(address.String(), request.Port))
}

// permitAddress judges the address at which a host was found. One that is near takes a decision of its own.
func (n *network) permitAddress(from origin, address netip.Addr, host, port string) error {
	if from == fromAgent {
		return nil
	}
	literal := address.String()
	if rules := n.run.Policy(); rules.DeniesHost(literal) || rules.DeniesHost(host) {
		return proxy.Refusal("Meltemi's sandbox blocked the connection to " + host + ": a rule denies its address")
	}
	isNear := grant.IsNear(literal)
	isUsers := grant.IsLoopback(literal) || (!isNear && isThisMachine(address))
	if !isNear && !isUsers {
		return nil
	}
	if isUsers && !userListensOn(port) { // it would be allowed, and so would a server that starts later
		return fmt.Errorf("nothing listens on port %s", port)
	}
	// A company's own package source may well have a private address.
	if host != literal && sourcesOf(n.run.home).serveAt(host, port) {
		from = fromAllowed
	}
	if isUsers {
		literal = "localhost" // the one name by which rules and hooks know the user's ports
	}
	return n.permit(from, net.JoinHostPort(literal, port))
}

// isThisMachine reports whether an address is one of its own. Many a laptop has a public one, in IPv6.
func isThisMachine(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(held net.Addr) bool {
		prefix, err := netip.ParsePrefix(held.String())
		return err == nil && prefix.Addr() == address
	})
}

func (n *network) permit(from origin, address string) error {
	if from == fromAgent {
		return nil
	}
	return n.judge.permit(n.ctx, from, address)
}
