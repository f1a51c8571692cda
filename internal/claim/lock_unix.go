//go:build unix

package claim

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const (
	shared    = unix.LOCK_SH
	exclusive = unix.LOCK_EX
)

func lock(f *os.File, mode int, wait bool) error {
	if !wait {
		mode |= unix.LOCK_NB
	}
	for {
		switch err := unix.Flock(int(f.Fd()), mode); {
		case errors.Is(err, unix.EWOULDBLOCK):
			return ErrHeld
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
}

func unlock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_UN) }
