package scope

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// attributes start a supervisor in the namespaces, as the same user, with the capabilities that mounting takes.
func (n Namespaces) attributes() *syscall.SysProcAttr {
	if n.FilesOnly && mayMount() { // as root, whose commands would lose their rights in a user namespace
		return &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	}
	attributes := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		// An overlay copies files with the rights of whoever mounted it, hence the last three.
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN,
		},
	}
	if !n.FilesOnly {
		attributes.Cloneflags |= unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWNET
	}
	return attributes
}

func mayMount() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}
