package offline

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"meltemi/test/harness"
)

// RunAgain runs this program with args in a network namespace of its own, and waits for it. Its environment
// is env, and where to find the agents and what harness.Build has built. It must first call RaiseLoopback.
func RunAgain(args []string, env ...string) error {
	again := exec.Command(os.Args[0], args...)
	again.Stdout = os.Stdout
	again.Stderr = os.Stderr
	again.Env = append([]string{
		insideVariable + "=1", harness.BinVariable + "=" + harness.Bin, agentsVariable + "=" + Installed(),
	}, env...)
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return again.Run()
}

// RaiseLoopback switches on the loopback interface, which is off in a new namespace.
func RaiseLoopback() error {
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
