package headless

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"meltemi/internal/scope"
)

// landlockVersion is the kernel's Landlock ABI, or 0 without one.
func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// writeRights is every way of writing that an ABI can restrict.
func writeRights(version int) uint64 {
	rights := uint64(unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | deviceRights)
	if version >= 2 {
		rights |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if version >= truncateVersion {
		rights |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version >= socketVersion { // a service, Meltemi's own among them, would write on the command's behalf
		rights |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	return rights
}

const (
	// The first ABIs that can restrict signals, and connections to sockets that have a path.
	signalVersion, socketVersion = 6, 9
	// fileRights are the only ones that a rule on a file may give.
	fileRights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
		unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// deviceRights are given nowhere: a device made inside the tree would lead to a disk outside it.
	deviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// start runs command so that it, and all it starts, can write only to c.writable.
func (c confinement) start(command scope.Command) (process *scope.Process, err error) {
	if c.version == 0 {
		return scope.Start(command)
	}
	onSpareThread(func() {
		err = c.restrictThread()
		if err != nil {
			err = fmt.Errorf("confining it with Landlock: %w", err)
			return
		}
		process, err = scope.Start(command)
	})
	return process, err
}

// onSpareThread runs work on a thread that ends with it. Landlock binds one thread and its children for good.
func onSpareThread(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			work()
			return
		}
		defer runtime.UnlockOSThread() // the main thread never ends, so it is held while another is found
		onSpareThread(work)
	}()
	<-done
}

func (c confinement) restrictThread() error {
	rights := writeRights(c.version)
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: rights}
	if c.version >= signalVersion {
		attributes.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)),
		unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	for _, path := range append([]string{"/dev/null", "/dev/zero", "/dev/full"}, c.writable...) {
		if err := allow(ruleset, path, rights&^deviceRights); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allow(ruleset uintptr, path string, rights uint64) error {
	target, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	if info, err := target.Stat(); err != nil || !info.IsDir() {
		rights &= fileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(target.Fd())}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
