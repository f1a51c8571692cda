package scope

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// identify returns a process's parent and its arguments, each ended by a NUL. Those of another
// user's process are hidden.
func identify(pid int) (parent int, arguments string, exists bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, "", false
	}
	// The arguments come as their count in four bytes, the program's path, padding, and then argv.
	if args, err := unix.SysctlRaw("kern.procargs2", pid); err == nil && len(args) > 4 {
		_, argv, _ := bytes.Cut(args[4:], []byte{0})
		arguments = string(bytes.TrimLeft(argv, "\x00"))
	}
	return int(info.Eproc.Ppid), arguments, true
}
