//go:build unix

package ipc

import (
	"cmp"
	"errors"
	"net"
	"syscall"
)

// PeerPID returns the process that dialled conn, or 0 if it is outside this process's container.
func PeerPID(conn net.Conn) (pid int, err error) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(fd uintptr) { pid, err = peerPID(int(fd)) })
	return pid, cmp.Or(closed, err)
}
