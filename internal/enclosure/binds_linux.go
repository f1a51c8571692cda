package enclosure

import (
	"encoding/binary"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// BeforeBind has notify called, and waited for, whenever a process of the sandbox is about to bind a port of its
// own choice. It fails where something around this process already watches system calls, as WSL may.
func (e *Enclosure) BeforeBind(notify func(port uint16)) error {
	reports, err := e.filter(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		load(callArchitecture), skipUnless(architecture, 3),
		load(callNumber), skipUnless(unix.SYS_BIND, 1),
		verdict(unix.SECCOMP_RET_USER_NOTIF),
		verdict(unix.SECCOMP_RET_ALLOW))
	if err != nil {
		return err
	}
	pollable, err := pollable(reports)
	if err != nil {
		return err
	}
	e.hold(pollable)
	calls, err := pollable.SyscallConn()
	if err != nil {
		return err
	}
	go answerBinds(calls, notify)
	return nil
}

// pollable returns a file on which a goroutine can wait without holding a thread. It closes the one that it is given.
func pollable(file *os.File) (*os.File, error) {
	defer file.Close()
	copied, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(copied, true)
	return os.NewFile(uintptr(copied), file.Name()), err
}

// reportedCall is struct seccomp_notif.
type reportedCall struct {
	id         uint64
	pid        uint32
	_          uint32
	_, _       uint32
	_          uint64
	parameters [6]uint64
}

// callAnswer is struct seccomp_notif_resp.
type callAnswer struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

// answerBinds lets every call go on, until the sandbox has ended. It calls notify without holding the descriptor:
// closing that waits for whoever holds it, and notify may be waiting for whoever closes it.
func answerBinds(reports syscall.RawConn, notify func(port uint16)) {
	for {
		var call *reportedCall
		err := reports.Read(func(descriptor uintptr) (done bool) {
			call, done = receiveCall(descriptor)
			return done
		})
		if err != nil || call == nil {
			return
		}
		if port := call.port(); port != 0 {
			notify(port)
		}
		answer := callAnswer{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		_ = reports.Control(func(descriptor uintptr) {
			_ = ioctl(descriptor, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer)) // its process may have gone
		})
	}
}

// receiveCall returns a call that waits. It is done if it has one, or if no more can come.
func receiveCall(reports uintptr) (call *reportedCall, done bool) {
	for {
		// Receiving would block, whatever the descriptor's mode.
		state := []unix.PollFd{{Fd: int32(reports), Events: unix.POLLIN}}
		if _, err := unix.Poll(state, 0); err != nil { // interrupted
			continue
		}
		if state[0].Revents&unix.POLLIN == 0 {
			return nil, state[0].Revents&unix.POLLHUP != 0
		}
		call = &reportedCall{}
		if ioctl(reports, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(call)) == nil { // or its process has gone
			return call, true
		}
	}
}

func ioctl(descriptor, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, descriptor, request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// port is the one that a call of bind names, or 0. The process may change it meanwhile, so no right rests on it.
func (c *reportedCall) port() uint16 {
	var start [4]byte // of any internet address: its family, then its port
	into := []unix.Iovec{{Base: &start[0], Len: 4}}
	from := []unix.RemoteIovec{{Base: uintptr(c.parameters[1]), Len: len(start)}}
	if _, err := unix.ProcessVMReadv(int(c.pid), into, from, 0); err != nil {
		return 0
	}
	if family := binary.NativeEndian.Uint16(start[:]); family != unix.AF_INET && family != unix.AF_INET6 {
		return 0
	}
	return binary.BigEndian.Uint16(start[2:])
}
