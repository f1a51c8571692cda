package tty

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// KeepForeground returns a function that takes the terminal back, if this process has it now. A shell in a sandbox
// cannot hand it back as it exits, since it does not see this process.
func KeepForeground() (restore func()) {
	terminal, err := os.Open(device)
	if err != nil {
		return func() {}
	}
	descriptor := int(terminal.Fd())
	foreground, _ := unix.IoctlGetUint32(descriptor, unix.TIOCGPGRP)
	return func() {
		defer terminal.Close()
		if int(foreground) != unix.Getpgrp() {
			return
		}
		// Without the block, asking from the background would stop this process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var stop, before unix.Sigset_t
		stop.Val[0] = 1 << (unix.SIGTTOU - 1)
		if unix.PthreadSigmask(unix.SIG_BLOCK, &stop, &before) == nil {
			_ = unix.IoctlSetPointerInt(descriptor, unix.TIOCSPGRP, int(foreground))
			_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
		}
	}
}
