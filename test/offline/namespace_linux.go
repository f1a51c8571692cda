package offline

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"meltemi/test/harness"
)

// ordinaryID is the user's and the group's number inside. It is not root's, whom agents and sandboxes treat apart.
const ordinaryID = 1000

// RunAgain runs this program with args in a network namespace of its own, as an ordinary user, and waits for it. Its
// environment is env, and where to find the agents and what harness.Build has built. It must first call RaiseLoopback.
func RunAgain(args []string, env ...string) error {
	again := exec.Command(os.Args[0], args...)
	again.Stdout = os.Stdout
	again.Stderr = os.Stderr
	again.Env = append([]string{
		insideVariable + "=1", harness.BinVariable + "=" + harness.Bin, agentsVariable + "=" + Installed(),
	}, env...)
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: ordinaryID, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: ordinaryID, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN}, // for RaiseLoopback
	}
	return again.Run()
}

// RaiseLoopback switches on the loopback interface, which is off in a new namespace. It then starts the program
// afresh without the capability that this took, and returns when it is called there.
func RaiseLoopback() error {
	mayRaise, err := unix.PrctlRetInt(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_IS_SET, unix.CAP_NET_ADMIN, 0, 0)
	if err != nil || mayRaise == 0 {
		return err
	}
	if err := switchOnLoopback(); err != nil {
		return err
	}
	runtime.LockOSThread() // capabilities are a thread's, and the new program gets those of this one
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return err
	}
	return syscall.Exec(os.Args[0], os.Args, os.Environ())
}

func switchOnLoopback() error {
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
