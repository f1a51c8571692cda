package tty

import (
	"os"

	"golang.org/x/sys/unix"
)

const device = "/dev/tty"

func discardInput(f *os.File) error {
	return unix.IoctlSetPointerInt(int(f.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
}
