//go:build real && linux

// Package real runs the real agent CLIs against the model stub: `go test -tags real ./test/real`,
// after install.sh. The tests run in a network namespace that has only loopback, with an
// environment made from nothing.
package real

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"meltemi/test/harness"
)

const (
	agentsVariable = "MELTEMI_TEST_AGENTS"
	insideVariable = "MELTEMI_TEST_OFFLINE"
	// goVariable carries the path of the go command, and cacheVariable its build cache, for tests that run a Go check.
	goVariable    = "MELTEMI_TEST_GO"
	cacheVariable = "MELTEMI_TEST_GOCACHE"
)

func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) == "" {
		os.Exit(runOffline())
	}
	if err := raiseLoopback(); err != nil {
		panic(err)
	}
	harness.Main(m)
}

// runOffline builds meltemi, and then runs this test binary again, cut off.
func runOffline() int {
	defer harness.Build()()
	cache, _ := os.UserCacheDir()
	goCommand, _ := exec.LookPath("go")
	again := exec.Command(os.Args[0], os.Args[1:]...)
	again.Stdout = os.Stdout
	again.Stderr = os.Stderr
	again.Env = []string{
		insideVariable + "=1", harness.BinVariable + "=" + harness.Bin,
		agentsVariable + "=" + cmp.Or(os.Getenv(agentsVariable), filepath.Join(cache, "meltemi-test-agents")),
		goVariable + "=" + goCommand,
		cacheVariable + "=" + cmp.Or(os.Getenv("GOCACHE"), filepath.Join(cache, "go-build")),
	}
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := again.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "the tests, in their own network namespace:", err)
		return 1
	}
	return 0
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
