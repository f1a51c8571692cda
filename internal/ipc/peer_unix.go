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

// AwaitHangUp is for a connection whose input has ended. It waits until the other side has closed it
// altogether, and so can read no answer either. It reports false if this side ends the wait first.
func AwaitHangUp(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	// This is called again at each change of the socket. Writing nothing fails only if nobody reads.
	hungUp := func(fd uintptr) bool {
		_, err := syscall.Write(int(fd), nil)
		return err != nil && !errors.Is(err, syscall.EAGAIN)
	}
	return raw.Read(hungUp) == nil
}
