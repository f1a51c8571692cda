package enclosure

import (
	"encoding/binary"
	"os"
	"runtime"
	"strconv"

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
