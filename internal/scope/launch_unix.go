//go:build unix

package scope

import (
	"os"
	"os/exec"
	"syscall"

	"meltemi/internal/scope/supervisor"
)

// launch starts the supervisor, which holds the far end of a lifeline. When the near end closes,
// on purpose or because this process died, the supervisor ends the tree.
func launch(c Command, stdio []*os.File) (wait func() int, end func(), err error) {
	self, err := runningBinary()
	if err != nil {
		return nil, nil, err
	}
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer watched.Close()
	argv := append([]string{supervisor.Name, c.Label}, c.Argv...)
	process, err := os.StartProcess(self, argv, &os.ProcAttr{
		Dir: c.Dir, Env: c.Env, Files: append(stdio, watched), Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = lifeline.Close()
		return nil, nil, err
	}
	wait = func() int {
		state, err := process.Wait()
		if err != nil {
			return -1
		}
		status, _ := state.Sys().(syscall.WaitStatus)
		return supervisor.ExitStatus(status)
	}
	return wait, func() { _ = lifeline.Close() }, nil
}

// Shell returns the command that runs a line which the user wrote.
func Shell(line string) Command { return Command{Argv: []string{"/bin/sh", "-c", line}} }

// Detach makes cmd independent of this process and its terminal.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Unscoped returns c as an ordinary command, for one that is given the user's terminal.
func (c Command) Unscoped() *exec.Cmd {
	return &exec.Cmd{Path: c.Argv[0], Args: c.Argv, Env: c.Env, Dir: c.Dir}
}

// Yield lets every other program have the processor before this detached process and those that it starts.
func Yield() {
	const lowest = 19
	_ = syscall.Setpriority(syscall.PRIO_PGRP, 0, lowest) // on Linux, PRIO_PROCESS would be one thread
}
