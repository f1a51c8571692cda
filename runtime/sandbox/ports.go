package sandbox

import (
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"meltemi/internal/enclosure"
	"meltemi/sessions"
)

// Two kinds of relay join the sandbox's loopback to the user's. A mirror listens inside on a port where something of
// the user's listens outside, and each connection to it is judged. A forward listens outside, on a free port, for
// something that listens inside.

// lookInterval is how often both loopbacks are looked at. The system tells nobody of a new listener.
const lookInterval = 500 * time.Millisecond

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func (n *network) keepUp() {
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-ticker.C:
			n.look()
		}
	}
}

// look brings the relays up to date. A failure leaves them as they are until the next look.
func (n *network) look() {
	_ = n.mirrorUsersPorts()
	if n.run.purpose == ForAgent || n.run.purpose == ForTerminal {
		n.forwardOwnPorts()
	}
}

// reachableAt lists the loopback addresses at which a socket takes connections.
func reachableAt(socket enclosure.Socket) (addresses []netip.AddrPort) {
	bound := socket.Address.Addr()
	if bound == loopback4 || bound.IsUnspecified() {
		addresses = append(addresses, netip.AddrPortFrom(loopback4, socket.Address.Port()))
	}
	if bound == netip.IPv6Loopback() || bound == netip.IPv6Unspecified() {
		addresses = append(addresses, netip.AddrPortFrom(netip.IPv6Loopback(), socket.Address.Port()))
	}
	return addresses
}

func portOf(listener net.Listener) uint16 {
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

func (n *network) mirrorUsersPorts() error {
	outside, err := enclosure.ListeningOutside()
	if err != nil {
		return err
	}
	inside, err := n.ownListeners()
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	wanted := map[netip.AddrPort]bool{}
	for _, socket := range outside {
		port := socket.Address.Port()
		_, isTaken := inside[port]
		isYielded := time.Since(n.yielded[port]) < 2*lookInterval
		isForward := slices.ContainsFunc(slices.Collect(maps.Values(n.forwards)), func(forward net.Listener) bool {
			return portOf(forward) == port
		})
		for _, address := range reachableAt(socket) {
			wanted[address] = !isTaken && !isYielded && !isForward
		}
	}
	n.closeMirrors(func(address netip.AddrPort) bool { return !wanted[address] && !isStandIn(address) })
	for address, isWanted := range wanted {
		if isWanted && n.mirrors[address] == nil {
			n.mirror(address)
		}
	}
	return nil
}

func (n *network) mirror(address netip.AddrPort) {
	listener, err := n.run.box.Listen(address)
	if err != nil { // something inside has the port
		return
	}
	n.mirrors[address] = listener
	n.accept(listener, func(client net.Conn) {
		port := strconv.Itoa(int(address.Port()))
		if n.permitAddress(n.judge.origin(client), address.Addr(), address.Addr().String(), port) != nil {
			return
		}
		if server, err := new(net.Dialer).DialContext(n.ctx, "tcp", address.String()); err == nil {
			n.relay(client, server)
		}
	})
}

// closeMirrors returns once their ports are free. A program that this process is starting holds a copy of every
// listener for a moment, and so keeps it listening.
func (n *network) closeMirrors(unwanted func(netip.AddrPort) bool) {
	var closed []netip.AddrPort
	for address, listener := range n.mirrors {
		if unwanted(address) {
			_ = listener.Close()
			delete(n.mirrors, address)
			closed = append(closed, address)
		}
	}
	wasClosed := func(socket enclosure.Socket) bool { return slices.Contains(closed, socket.Address) }
	for deadline := time.Now().Add(lookInterval); len(closed) > 0 && time.Now().Before(deadline); {
		if listening, _ := n.run.box.Listening(); !slices.ContainsFunc(listening, wasClosed) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// yield leaves a port to a process inside that is about to bind it.
func (n *network) yield(port uint16) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.yielded, func(_ uint16, when time.Time) bool { return time.Since(when) > time.Minute })
	n.closeMirrors(func(address netip.AddrPort) bool { return address.Port() == port })
	n.yielded[port] = time.Now()
}

// ownListeners returns what the sandbox's processes listen on, by port.
func (n *network) ownListeners() (map[uint16]enclosure.Socket, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	sockets, err := n.run.box.Listening()
	own := map[uint16]enclosure.Socket{}
	for _, socket := range sockets {
		if n.mirrors[socket.Address] == nil && socket.Address != proxyAddress && len(reachableAt(socket)) > 0 {
			own[socket.Address.Port()] = socket
		}
	}
	return own, err
}

// dialOwn connects to a port on which a process of the sandbox listens.
func (n *network) dialOwn(port string) (net.Conn, error) {
	number, _ := strconv.ParseUint(port, 10, 16)
	own, err := n.ownListeners()
	socket, listens := own[uint16(number)]
	if !listens {
		return nil, errors.Join(err, errors.New("nothing listens there"))
	}
	return n.run.box.Dial(reachableAt(socket)[0])
}

// firstEphemeral is the lowest port that the system hands out by itself. Tests take those, for a moment.
const firstEphemeral = 32768

func (n *network) forwardOwnPorts() {
	own, err := n.ownListeners()
	if err != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	changed := false
	for port, forward := range n.forwards {
		// A server that restarts keeps its address, so a forward is closed only at the second look without it.
		if _, listens := own[port]; !listens && !slices.Contains(n.sighted, port) {
			_ = forward.Close()
			delete(n.forwards, port)
			changed = true
		}
	}
	for port, socket := range own {
		hasLasted := port < firstEphemeral || slices.Contains(n.sighted, port)
		if n.forwards[port] == nil && hasLasted && !n.judge.isAgents(socket) {
			opened := n.forward(port)
			changed = changed || opened
		}
	}
	n.sighted = slices.Collect(maps.Keys(own))
	if changed {
		n.judge.portsChanged(n.forwarded())
	}
}

// forward opens one, at the port that it had before if that is free, so that a browser's tab goes on working.
func (n *network) forward(port uint16) (opened bool) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(loopback4, n.formerly[port]).String())
	if err != nil {
		delete(n.formerly, port)
		return false
	}
	n.formerly[port] = portOf(listener)
	n.forwards[port] = listener
	n.accept(listener, func(client net.Conn) {
		if server, err := n.dialOwn(strconv.Itoa(int(port))); err == nil {
			n.relay(client, server)
		}
	})
	return true
}

func (n *network) forwarded() (ports []sessions.Port) {
	for _, port := range slices.Sorted(maps.Keys(n.forwards)) {
		address := "http://localhost:" + strconv.Itoa(int(portOf(n.forwards[port])))
		ports = append(ports, sessions.Port{Port: int(port), URL: address})
	}
	return ports
}
