package enclosure

import (
	"encoding/binary"
	"os"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"meltemi/internal/scope/supervisor"
)

// Where a seccomp program finds the parts of a call, on a little-endian processor.
const (
	callNumber         = 0
	callArchitecture   = 4
	callSecondArgument = 24
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// skipUnless passes over some instructions unless the loaded word has the given value.
func skipUnless(value uint32, instructions uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: instructions}
}

func verdict(value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: value}
}

var architecture = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

func (e *Enclosure) filter(flags int, program ...unix.SockFilter) (*os.File, error) {
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW // older kernels would otherwise slow the command down
	request := []byte(supervisor.RequestFilter + "\x00" + strconv.Itoa(flags) + "\x00")
	request, err := binary.Append(request, binary.NativeEndian, program)
	if err != nil {
		return nil, err
	}
	return e.exchange(string(request))
}

// ProtectTerminal keeps the command from typing into the person's terminal, where their own shell would read it.
// Programs for another processor than this one's, whose calls have other numbers, do not run.
func (e *Enclosure) ProtectTerminal() error {
	const firstX32Call = 0x40000000
	refuse := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM))
	_, err := e.filter(0,
		load(callArchitecture), skipUnless(architecture, 2),
		load(callNumber), unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: firstX32Call, Jf: 1},
		refuse,
		skipUnless(unix.SYS_IOCTL, 5), load(callSecondArgument),
		skipUnless(unix.TIOCSTI, 1), refuse,
		skipUnless(unix.TIOCLINUX, 1), refuse,
		verdict(unix.SECCOMP_RET_ALLOW))
	return err
}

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
	go calls.Read(func(descriptor uintptr) (done bool) { //nolint:errcheck // it ends with the sandbox
		return answerBinds(descriptor, notify)
	})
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

// answerBinds lets every waiting call go on, and reports whether no more can come.
func answerBinds(reports uintptr, notify func(port uint16)) (ended bool) {
	for {
		// Receiving would block, whatever the descriptor's mode.
		state := []unix.PollFd{{Fd: int32(reports), Events: unix.POLLIN}}
		if _, err := unix.Poll(state, 0); err != nil { // interrupted
			continue
		}
		if state[0].Revents&unix.POLLIN == 0 {
			return state[0].Revents&unix.POLLHUP != 0
		}
		var call reportedCall
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, reports, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
		if errno != 0 { // its process has gone
			continue
		}
		if port := call.port(); port != 0 {
			notify(port)
		}
		answer := callAnswer{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, reports, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
	}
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
