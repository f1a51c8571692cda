package scope

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"meltemi/internal/scope/supervisor"
)

// identify returns a process's parent and its arguments, each ended by a NUL. Both are empty for a process that
// exists but that the system hides.
func identify(pid int) (parent int, arguments string, exists bool) {
	line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	if err != nil {
		return 0, "", !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return supervisor.ParentOf(pid), string(line), true
}
