package scope

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"syscall"
)

// identify returns a process's parent and its argv[0]. One that exists and is hidden has neither.
func identify(pid int) (parent int, name string, exists bool) {
	line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	if err != nil {
		return 0, "", !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	first, _, _ := bytes.Cut(line, []byte{0})
	return parentOf(pid), string(first), true
}
