package headless

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestConfinementBindsOnlyItsOwnThread(t *testing.T) {
	version := landlockVersion()
	if version == 0 {
		t.Skip("this system has no Landlock")
	}
	inside := t.TempDir()
	outside := t.TempDir()
	closed := filepath.Join(outside, "a")
	listed := filepath.Join(outside, "b")
	file := filepath.Join(outside, "file")
	for _, path := range []string{closed, listed} {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
	}
	connect := func(path string) error {
		socket, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		defer unix.Close(socket)
		return unix.Connect(socket, &unix.SockaddrUnix{Name: path})
	}
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	onSpareThread(func() {
		if err := (confinement{version, []string{inside, listed}}).restrictThread(); err != nil {
			t.Error(err)
			return
		}
		for _, attempt := range []struct {
			what    string
			err     error
			allowed bool
		}{
			{"writing inside", os.WriteFile(filepath.Join(inside, "file"), nil, 0o600), true},
			{"writing outside", os.WriteFile(file, nil, 0o600), false},
			{"truncating outside", os.Truncate(file, 0), version < truncateVersion},
			{"connecting to a listed socket", connect(listed), true},
			{"connecting to another", connect(closed), version < socketVersion},
		} {
			if (attempt.err == nil) != attempt.allowed {
				t.Errorf("%s: %v", attempt.what, attempt.err)
			}
		}
	})
	if err := os.Remove(file); err != nil {
		t.Errorf("the rest of the process should be free: %v", err)
	}
}
