//go:build !linux

package enclosure

import (
	"errors"
	"net"
	"net/netip"
	"os"
)

// No Enclosure can be made here, so these methods only let its users compile.

const (
	fromInside  = "inside"
	fromOutside = "outside"
)

var errNoNamespaces = errors.New("only Linux has namespaces")

// New fails.
func New(bool) (*Enclosure, error) { return nil, errNoNamespaces }

// ListeningOutside fails.
func ListeningOutside() ([]Socket, error) { return nil, errNoNamespaces }

func (*Enclosure) exchange(string) (*os.File, error)              { return nil, errNoNamespaces }
func (*Enclosure) mount(_, _, _, _ string) error                  { return errNoNamespaces }
func (*Enclosure) bind(_, _, _ string, _ Access) error            { return errNoNamespaces }
func (*Enclosure) Enter() error                                   { return errNoNamespaces }
func (*Enclosure) Isolate() error                                 { return errNoNamespaces }
func (*Enclosure) Run(string) error                               { return errNoNamespaces }
func (*Enclosure) Unmount(string) error                           { return errNoNamespaces }
func (*Enclosure) IsMounted(string) bool                          { return false }
func (*Enclosure) ProtectTerminal() error                         { return errNoNamespaces }
func (*Enclosure) BeforeBind(func(uint16)) error                  { return errNoNamespaces }
func (*Enclosure) Watch(string, func()) error                     { return errNoNamespaces }
func (*Enclosure) Listen(netip.AddrPort) (net.Listener, error)    { return nil, errNoNamespaces }
func (*Enclosure) ListenOnFile(_, _ string) (net.Listener, error) { return nil, errNoNamespaces }
func (*Enclosure) Dial(netip.AddrPort) (net.Conn, error)          { return nil, errNoNamespaces }
func (*Enclosure) Listening() ([]Socket, error)                   { return nil, errNoNamespaces }
func (*Enclosure) FarEnd(net.Conn) (Socket, error)                { return Socket{}, errNoNamespaces }

func (*Enclosure) ShieldMachine() error { return errNoNamespaces }

func (*Enclosure) ListenForPackets(netip.AddrPort) (net.PacketConn, error) {
	return nil, errNoNamespaces
}
