package supervisor

import (
	"errors"
	"runtime"
	"syscall"
	"unsafe"
)

// These are the system calls of a sandbox that package syscall lacks. The package's comment says why
// x/sys/unix is not used.

// Calls that are newer than Linux 5.1 have one number on every processor.
const (
	sysOpenTree     = 428
	sysMoveMount    = 429
	sysCloseRange   = 436
	sysMountSetattr = 442
)

const (
	workingDirectory = -100   // AT_FDCWD
	noFollow         = 0x100  // AT_SYMLINK_NOFOLLOW
	emptyPath        = 0x1000 // AT_EMPTY_PATH
	recursive        = 0x8000 // AT_RECURSIVE
)

func asError(errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

// copyMounts returns a copy of what is mounted at and below path, which is attached nowhere yet.
func copyMounts(path string) (int, error) {
	const clone = 1 // OPEN_TREE_CLONE
	from := workingDirectory
	copied, _, errno := syscall.Syscall(sysOpenTree, uintptr(from), uintptr(unsafe.Pointer(cString(path))),
		clone|recursive|noFollow|syscall.O_CLOEXEC)
	return int(copied), asError(errno)
}

func attach(mounts int, target string) error {
	const fromDescriptor = 4 // MOVE_MOUNT_F_EMPTY_PATH
	to := workingDirectory
	_, _, errno := syscall.Syscall6(sysMoveMount, uintptr(mounts), uintptr(unsafe.Pointer(cString(""))),
		uintptr(to), uintptr(unsafe.Pointer(cString(target))), fromDescriptor, 0)
	return asError(errno)
}

func makeReadOnly(from int, path string) error {
	const readOnly = 1 // MOUNT_ATTR_RDONLY
	change := struct{ set, clear, propagation, namespace uint64 }{set: readOnly}
	_, _, errno := syscall.Syscall6(sysMountSetattr, uintptr(from), uintptr(unsafe.Pointer(cString(path))),
		emptyPath|recursive, uintptr(unsafe.Pointer(&change)), unsafe.Sizeof(change), 0)
	return asError(errno)
}

func unmount(target string) error {
	const leaveLink = 8 // UMOUNT_NOFOLLOW
	return syscall.Unmount(target, syscall.MNT_DETACH|leaveLink)
}

// stopPropagation keeps mounts from passing between this namespace and the user's, either way.
func stopPropagation() error {
	return syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
}

// closeOnExec keeps every descriptor but the standard streams from the command.
func closeOnExec() error {
	const onExec = 4 // CLOSE_RANGE_CLOEXEC
	_, _, errno := syscall.RawSyscall(sysCloseRange, lifelineFD, 1<<31-1, onExec)
	return asError(errno)
}

func prctl(option, argument uintptr) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, argument, 0, 0, 0, 0)
	return asError(errno)
}

// forbidInspection keeps the command from reaching this process's memory, or its whole view through /proc.
func forbidInspection() error { return prctl(syscall.PR_SET_DUMPABLE, 0) }

// passNoCapabilities keeps those that this thread was given for making the sandbox from its children.
func passNoCapabilities() error {
	const ambient, clearAll = 47, 4 // PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL
	return prctl(ambient, clearAll)
}

// disarm keeps this thread's children from getting any capability, even as root or from a set-user-id program.
func disarm() error {
	for capability := uintptr(0); ; capability++ {
		err := prctl(syscall.PR_CAPBSET_DROP, capability)
		if errors.Is(err, syscall.EINVAL) { // past the last
			break
		}
		if err != nil {
			return err
		}
	}
	const noNewPrivileges = 38 // PR_SET_NO_NEW_PRIVS
	return errors.Join(clearInheritable(), prctl(noNewPrivileges, 1))
}

func clearInheritable() error {
	const version3 = 0x20080522
	header := struct{ version, pid uint32 }{version: version3}
	var sets [2]struct{ effective, permitted, inheritable uint32 }
	call := func(number uintptr) error {
		_, _, errno := syscall.RawSyscall(number, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
		return asError(errno)
	}
	if err := call(syscall.SYS_CAPGET); err != nil {
		return err
	}
	sets[0].inheritable = 0
	sets[1].inheritable = 0
	return call(syscall.SYS_CAPSET)
}

// installFilter puts a seccomp program on this thread and its children. With the flag that asks for one, it
// returns the descriptor on which their calls are reported.
func installFilter(flags int, program []byte) (int, error) {
	const instructionSize, setModeFilter = 8, 1
	call, known := map[string]uintptr{"amd64": 317, "arm64": 277}[runtime.GOARCH]
	if !known || len(program) < instructionSize {
		return noDescriptor, syscall.ENOSYS
	}
	filter := syscall.SockFprog{
		Len:    uint16(len(program) / instructionSize),
		Filter: (*syscall.SockFilter)(unsafe.Pointer(&program[0])),
	}
	listener, _, errno := syscall.RawSyscall(call, setModeFilter, uintptr(flags), uintptr(unsafe.Pointer(&filter)))
	if listener == 0 {
		return noDescriptor, asError(errno)
	}
	return int(listener), asError(errno)
}
