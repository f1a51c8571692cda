package ipc

import (
	"errors"
	"net"

	"golang.org/x/sys/windows"
)

// PeerPID returns the process that dialled conn.
func PeerPID(conn net.Conn) (int, error) {
	pipe, ok := conn.(interface{ Fd() uintptr })
	if !ok {
		return 0, errors.ErrUnsupported
	}
	var pid uint32
	err := windows.GetNamedPipeClientProcessId(windows.Handle(pipe.Fd()), &pid)
	return int(pid), err
}

// AwaitHangUp reports false: a pipe does not tell a client that has gone from one that has only stopped sending.
func AwaitHangUp(net.Conn) bool { return false }
