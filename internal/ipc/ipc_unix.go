//go:build unix

package ipc

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// maxPath is what a socket address can hold on every supported system.
const maxPath = 100

// Endpoint returns the address called name for the folder dir: a socket in dir, or, if that path is
// too long for a socket, in a short folder of the user's own.
func Endpoint(dir, name string) string {
	if path := filepath.Join(dir, name+".sock"); len(path) <= maxPath {
		return path
	}
	return fmt.Sprintf("/tmp/meltemi-%d/%s-%s.sock", os.Getuid(), digest(dir), name)
}

// Listen opens endpoint, replacing a dead socket. The caller must have claimed the name.
func Listen(endpoint string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(endpoint), 0o700); err != nil {
		return nil, err
	}
	if err := checkPrivate(filepath.Dir(endpoint)); err != nil {
		return nil, err
	}
	_ = os.Remove(endpoint)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: endpoint, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(endpoint, 0o600); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}

func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(owner.Uid) != os.Getuid() {
		return fmt.Errorf("the socket folder %s is not yours: %w", dir, os.ErrPermission)
	}
	if info.Mode().Perm() != 0o700 {
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// Dial connects to endpoint.
func Dial(_ context.Context, endpoint string) (net.Conn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: endpoint, Net: "unix"})
}
