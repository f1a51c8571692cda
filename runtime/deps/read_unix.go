//go:build linux || darwin

package deps

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// sourceFlags keep a file that was replaced since the survey from being followed, or from blocking as a pipe.
const sourceFlags = os.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK

// readFolder lists what can be read of a folder. It calls the system directly, which spares the
// allocations of package os, and a lookup of the whole path for each file.
func readFolder(dir string) []item {
	descriptor, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	for errors.Is(err, unix.EINTR) {
		descriptor, err = unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil
	}
	defer unix.Close(descriptor)

	names := readNames(descriptor)
	items := make([]item, 0, len(names))
	for _, name := range names {
		if found, isItem := readItemAt(descriptor, name); isItem {
			items = append(items, found)
		}
	}
	return items
}

func readNames(descriptor int) []string {
	var buffer [8192]byte
	names := make([]string, 0, 16)
	for {
		length, err := unix.ReadDirent(descriptor, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || length <= 0 {
			return names
		}
		_, _, names = unix.ParseDirent(buffer[:length], -1, names)
	}
}

func readItemAt(descriptor int, name string) (item, bool) {
	var status unix.Stat_t
	err := unix.Fstatat(descriptor, name, &status, unix.AT_SYMLINK_NOFOLLOW)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(descriptor, name, &status, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return item{}, false
	}
	found := item{name: name, mode: fs.FileMode(status.Mode).Perm(), modified: status.Mtim.Nano()}
	switch status.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		found.size = status.Size
	case unix.S_IFDIR:
		found.mode |= fs.ModeDir
	case unix.S_IFLNK:
		found.mode |= fs.ModeSymlink
	default:
		return item{}, false
	}
	return found, true
}
