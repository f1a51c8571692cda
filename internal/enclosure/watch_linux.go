package enclosure

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// Watch has changed called whenever a name appears in one of the user's folders or leaves it, until the enclosure is
// closed. Only the first call's function counts. It must not be called from two goroutines at once.
func (e *Enclosure) Watch(folder string, changed func()) error {
	if e.events == nil {
		descriptor, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return os.NewSyscallError("inotify", err)
		}
		e.events = os.NewFile(uintptr(descriptor), "inotify")
		e.hold(unhurried{e.events})
		go awaitEvents(e.events, changed)
	}
	events, err := e.events.SyscallConn()
	if err != nil {
		return err
	}
	var refusal error
	err = events.Control(func(descriptor uintptr) {
		_, refusal = unix.InotifyAddWatch(int(descriptor), folder, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE)
	})
	return cmp.Or(err, refusal)
}

func awaitEvents(events *os.File, changed func()) {
	buffer := make([]byte, 64<<10)
	for {
		if _, err := events.Read(buffer); err != nil {
			return
		}
		changed()
	}
}

// unhurried is closed in the background. The kernel takes milliseconds to let go of a watch.
type unhurried struct{ file *os.File }

func (u unhurried) Close() error {
	go u.file.Close()
	return nil
}
