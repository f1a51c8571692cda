package enclosure

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"meltemi/internal/scope/supervisor"
)

// A socket stays in the network in which it was made. So the supervisor only makes them, and all else is done here.

func (e *Enclosure) socket(family, kind, protocol int) (*os.File, error) {
	return e.ask(supervisor.RequestSocket, strconv.Itoa(family), strconv.Itoa(kind), strconv.Itoa(protocol))
}

func (e *Enclosure) raiseLoopback() error {
	socket, err := e.socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer socket.Close()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	err = unix.IoctlIfreq(int(socket.Fd()), unix.SIOCSIFFLAGS, request)
	return os.NewSyscallError("switching the loopback on", err)
}

func (e *Enclosure) tcpSocket(address netip.AddrPort) (*os.File, unix.Sockaddr, error) {
	if address.Addr().Is4() {
		socket, err := e.socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		return socket, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}, err
	}
	socket, err := e.socket(unix.AF_INET6, unix.SOCK_STREAM, 0)
	return socket, &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}, err
}

// Listen opens a TCP port on the sandbox's loopback.
func (e *Enclosure) Listen(address netip.AddrPort) (net.Listener, error) {
	socket, at, err := e.tcpSocket(address)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	descriptor := int(socket.Fd())
	if err := unix.SetsockoptInt(descriptor, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return nil, err
	}
	if err := unix.Bind(descriptor, at); err != nil {
		return nil, err
	}
	if err := unix.Listen(descriptor, unix.SOMAXCONN); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// ListenForPackets opens a UDP port on the sandbox's loopback, in IPv4.
func (e *Enclosure) ListenForPackets(address netip.AddrPort) (net.PacketConn, error) {
	socket, err := e.socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	at := &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	if err := unix.Bind(int(socket.Fd()), at); err != nil {
		return nil, err
	}
	return net.FilePacketConn(socket)
}

// Dial connects to a TCP port on the sandbox's loopback.
func (e *Enclosure) Dial(address netip.AddrPort) (net.Conn, error) {
	socket, at, err := e.tcpSocket(address)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := unix.Connect(int(socket.Fd()), at); err != nil {
		return nil, err
	}
	return net.FileConn(socket)
}

// ListenOnFile opens a Unix socket in a folder of the stage. No process outside the sandbox can reach it.
func (e *Enclosure) ListenOnFile(folder, name string) (net.Listener, error) {
	opened, err := e.Stage.Open(folder)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: pathOf(opened) + "/" + name, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // by then the path means another folder
	return listener, nil
}

// Listening lists the TCP sockets that listen in the sandbox.
func (e *Enclosure) Listening() ([]Socket, error) { return listSockets(e.socket, stateListening) }

// ListeningOutside lists the TCP sockets that listen in this process's network.
func ListeningOutside() ([]Socket, error) {
	open := func(family, kind, protocol int) (*os.File, error) {
		socket, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
		return os.NewFile(uintptr(socket), "sockets"), err
	}
	return listSockets(open, stateListening)
}

// FarEnd returns the socket, in the sandbox, that made a connection which one of its listeners has accepted.
func (e *Enclosure) FarEnd(conn net.Conn) (Socket, error) {
	near, _ := conn.LocalAddr().(*net.TCPAddr)
	far, _ := conn.RemoteAddr().(*net.TCPAddr)
	if near == nil || far == nil {
		return Socket{}, errors.New("it is no TCP connection")
	}
	return findSocket(e.socket, far.AddrPort(), near.AddrPort())
}
