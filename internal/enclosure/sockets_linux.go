package enclosure

import (
	"encoding/binary"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The kernel is asked about sockets as sock_diag(7) describes. Reading /proc/net/tcp would take a hundred
// times as long, since that visits every bucket of a table that all networks share.

// socketID is struct inet_diag_sockid.
type socketID struct {
	LocalPort, RemotePort [2]byte // big-endian
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// socketQuery is struct inet_diag_req_v2, with its header.
type socketQuery struct {
	Header              unix.NlMsghdr
	Family, Protocol, _ uint8
	_                   uint8
	States              uint32
	ID                  socketID
}

// socketReport is struct inet_diag_msg.
type socketReport struct {
	Family, _, _, _ uint8
	ID              socketID
	_               [4]uint32
	Inode           uint32
}

const stateListening = 1 << unix.BPF_TCP_LISTEN

// opener makes a socket in the network that is asked about.
type opener func(family, kind, protocol int) (*os.File, error)

func listSockets(open opener, states uint32) (sockets []Socket, err error) {
	dump := unix.NlMsghdr{Flags: unix.NLM_F_DUMP}
	return querySockets(open,
		socketQuery{Header: dump, Family: unix.AF_INET, States: states},
		socketQuery{Header: dump, Family: unix.AF_INET6, States: states})
}

func findSocket(open opener, local, remote netip.AddrPort) (Socket, error) {
	const anyCookie = ^uint32(0)
	query := socketQuery{Family: unix.AF_INET6, ID: socketID{Cookie: [2]uint32{anyCookie, anyCookie}}}
	if local.Addr().Unmap().Is4() {
		query.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(query.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(query.ID.RemotePort[:], remote.Port())
	copy(query.ID.Local[:], local.Addr().Unmap().AsSlice())
	copy(query.ID.Remote[:], remote.Addr().Unmap().AsSlice())
	found, err := querySockets(open, query)
	if err != nil || len(found) == 0 {
		return Socket{}, os.ErrNotExist
	}
	return found[0], nil
}

func querySockets(open opener, queries ...socketQuery) (sockets []Socket, err error) {
	kernel, err := open(unix.AF_NETLINK, unix.SOCK_DGRAM, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer kernel.Close()
	for _, query := range queries {
		query.Protocol = unix.IPPROTO_TCP
		query.Header.Len = uint32(binary.Size(query))
		query.Header.Type = unix.SOCK_DIAG_BY_FAMILY
		query.Header.Flags |= unix.NLM_F_REQUEST | unix.NLM_F_ACK
		if err := binary.Write(kernel, binary.NativeEndian, query); err != nil {
			return nil, err
		}
		reported, err := readSockets(kernel)
		if err != nil {
			return nil, err
		}
		sockets = append(sockets, reported...)
	}
	return sockets, nil
}

// readSockets reads the answer to one query, which ends with a message that is no report.
func readSockets(kernel *os.File) (sockets []Socket, err error) {
	buffer := make([]byte, 32<<10)
	for {
		size, err := kernel.Read(buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return sockets, failureIn(message)
			}
			var report socketReport
			if _, err := binary.Decode(message.Data, binary.NativeEndian, &report); err != nil {
				return nil, err
			}
			sockets = append(sockets, report.socket())
		}
	}
}

func failureIn(last syscall.NetlinkMessage) error {
	var negated int32
	if _, err := binary.Decode(last.Data, binary.NativeEndian, &negated); err != nil || negated == 0 {
		return err
	}
	return os.NewSyscallError("listing sockets", syscall.Errno(-negated))
}

func (r socketReport) socket() Socket {
	address := netip.AddrFrom16(r.ID.Local).Unmap()
	if r.Family == unix.AF_INET {
		address = netip.AddrFrom4([4]byte(r.ID.Local[:4]))
	}
	return Socket{netip.AddrPortFrom(address, binary.BigEndian.Uint16(r.ID.LocalPort[:])), r.Inode}
}
