package deps

import (
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile makes a new file that shares source's blocks until either is written to. A failure leaves no file.
func cloneFile(source *os.File, target string) error {
	return unix.Fclonefileat(int(source.Fd()), unix.AT_FDCWD, target, unix.CLONE_NOFOLLOW)
}
