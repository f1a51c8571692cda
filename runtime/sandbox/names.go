package sandbox

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"meltemi/internal/proxy"
)

// Some programs ignore the proxy variables, as Node's fetch does. (It can be told to heed them, but then every
// node starts 70 ms later.) For those, the sandbox has a name server that asks nobody. It gives each name a loopback
// address of its own, at whose web ports a connection is judged as one to that name.

var (
	nameServer = netip.MustParseAddrPort("127.0.0.53:53")
	// firstStandIn is the address that the first name gets.
	firstStandIn = netip.MustParseAddr("127.128.0.1")
	webPorts     = []uint16{80, 443}
)

// maxNames bounds the descriptors that a command can have this process hold.
const maxNames = 200

func (n *network) serveNames() error {
	socket, err := n.run.box.ListenForPackets(nameServer)
	if err != nil {
		return err
	}
	context.AfterFunc(n.ctx, func() { _ = socket.Close() })
	go func() {
		query := make([]byte, 1500)
		for {
			size, client, err := socket.ReadFrom(query)
			if err != nil {
				return
			}
			if answer, err := n.answerQuery(query[:size]); err == nil {
				_, _ = socket.WriteTo(answer, client)
			}
		}
	}()
	return nil
}

func (n *network) answerQuery(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	answer := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	host := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	if !couldBeHost(host) {
		answer.RCode = dnsmessage.RCodeNameError
		return answer.Pack()
	}
	if question.Type != dnsmessage.TypeA {
		return answer.Pack()
	}
	address, given := n.standInFor(host)
	if !given {
		answer.RCode = dnsmessage.RCodeServerFailure
		return answer.Pack()
	}
	answer.Answers = []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.AResource{A: address.As4()},
	}}
	return answer.Pack()
}

// couldBeHost leaves out the names that tests look up in order to fail, and those with more than a host's characters.
func couldBeHost(name string) bool {
	isPlain := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
	return isPlain && strings.Contains(name, ".") && !strings.HasSuffix(name, ".invalid")
}

// standInFor returns a host's address, and listens there unless a process inside has taken the port.
func (n *network) standInFor(host string) (address netip.Addr, given bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	address, given = n.standIns[host]
	if !given && len(n.standIns) == maxNames {
		return address, false
	}
	if !given {
		address = firstStandIn
		for range len(n.standIns) {
			address = address.Next()
		}
		n.standIns[host] = address
	}
	for _, port := range webPorts {
		at := netip.AddrPortFrom(address, port)
		if n.mirrors[at] != nil || time.Since(n.yielded[port]) < lookInterval {
			continue
		}
		if listener, err := n.run.box.Listen(at); err == nil {
			n.mirrors[at] = listener
			n.accept(listener, func(client net.Conn) { n.serveStandIn(client, host, port) })
		}
	}
	return address, true
}

func isStandIn(address netip.AddrPort) bool {
	return address.Addr().Is4() && !address.Addr().Less(firstStandIn)
}

func (n *network) serveStandIn(client net.Conn, host string, port uint16) {
	request := &proxy.Request{Host: host, Port: strconv.Itoa(int(port)), Tunnel: true}
	if route, err := n.route(n.judge.origin(client), request); err == nil {
		n.relay(client, route.Conn)
	}
}
