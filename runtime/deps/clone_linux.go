package deps

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile makes a new file that shares source's blocks until either is written to. A failure leaves no file.
func cloneFile(source *os.File, target string) error {
	clone, err := createFile(target)
	if err != nil {
		return err
	}
	err = unix.IoctlFileClone(int(clone.Fd()), int(source.Fd()))
	err = errors.Join(err, clone.Close())
	if err != nil {
		return errors.Join(err, os.Remove(target))
	}
	return nil
}
