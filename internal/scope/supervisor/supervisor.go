//go:build unix

package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"
)

// The supervisor's argv[0] is one of these, and the scope's label and the command follow it. None is the
// program's own name, so that killing every meltemi by name leaves the supervisors to clean up.
const (
	Name = "agent-scope"
	// SandboxName is that of a supervisor that makes a sandbox before it starts the command.
	SandboxName = "agent-sandbox"
	// TerminalName is the same for a command that has the person's terminal, and so stays in their process group.
	TerminalName = "agent-terminal"
)

// IsName reports whether a process with that argv[0] is a supervisor.
func IsName(name string) bool { return name == Name || name == SandboxName || name == TerminalName }

const (
	lifelineFD = 3
	termGrace  = 300 * time.Millisecond // between SIGTERM and SIGKILL
)

// Any binary that links this package can be its own supervisor, test binaries included.
func init() {
	if len(os.Args) > 2 && IsName(os.Args[0]) {
		syscall.Exit(supervise(os.Args[0], os.Args[2:]))
	}
}

// supervise runs argv until it exits or the lifeline closes, ends what is left, and returns argv's status.
func supervise(name string, argv []string) int {
	const cannotRun = 127
	syscall.CloseOnExec(lifelineFD)
	if err := adoptOrphans(); err != nil {
		complain("no process scope can be had here", err)
		return cannotRun
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGHUP)
	if name == TerminalName { // the keys are meant for the command, which may well survive them
		signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	} else {
		signal.Notify(stop, syscall.SIGINT)
	}
	child, err := start(name, argv)
	if err != nil {
		complain(argv[0], err)
		return cannotRun
	}
	for _, stream := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		_ = stream.Close()
	}
	go func() {
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1))
		stop <- syscall.SIGHUP
	}()

	var status int
	exited := make(chan struct{})
	empty := make(chan struct{})
	go reap(child, &status, exited, empty)
	select {
	case <-exited:
	case <-stop:
	}
	sig := syscall.SIGTERM
	pause := termGrace
	for hasChildren() {
		for _, pid := range descendants(os.Getpid()) {
			_ = syscall.Kill(pid, sig)
		}
		_ = syscall.Kill(-child, sig)
		select {
		case <-empty:
		case <-time.After(pause):
		}
		sig = syscall.SIGKILL
		pause = 10 * time.Millisecond
	}
	_ = syscall.Kill(-child, syscall.SIGKILL) // where orphans are not adopted, the group may remain
	<-empty
	return status
}

func start(name string, argv []string) (child int, err error) {
	switch name {
	case SandboxName:
		return startSandboxed(argv, childAttributes())
	case TerminalName:
		// A shell by itself wants to hand the terminal back to its first process group, and can name none outside.
		isShell := len(argv) == 1 && hasTerminal()
		return startSandboxed(argv, &syscall.SysProcAttr{Foreground: isShell})
	}
	return syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys:   childAttributes(),
	})
}

// hasTerminal reports whether standard input is this process's controlling terminal.
func hasTerminal() bool {
	var group int32
	_, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, 0, syscall.TIOCGPGRP, uintptr(unsafe.Pointer(&group)))
	return errno == 0
}

func complain(about string, err error) {
	_, _ = os.Stderr.WriteString(about + ": " + err.Error() + "\n")
}

// ExitStatus is a process's exit status, or 128 plus the signal that ended it.
func ExitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// reap collects every child, adopted ones too. It closes exited after the first child, and empty after the last.
func reap(child int, status *int, exited, empty chan struct{}) {
	defer close(empty)
	for {
		var ws syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &ws, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid == child {
			*status = ExitStatus(ws)
			close(exited)
		}
	}
}

// descendants lists the processes below root, as kill(2) takes them.
func descendants(root int) []int {
	if root == 1 { // the first of a namespace, where -1 is all the others
		return []int{-1}
	}
	children := map[int][]int{}
	for pid, parent := range parents() {
		children[parent] = append(children[parent], pid)
	}
	found := []int{root}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}
