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
	name := supervisor.Name
	if c.Namespaces != nil {
		name = supervisor.SandboxName
	}
	cmd, lifeline, err := c.supervised(name)
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(cmd.ExtraFiles...)
	cmd.SysProcAttr.Setsid = true
	process, err := os.StartProcess(cmd.Path, cmd.Args, &os.ProcAttr{
		Dir: cmd.Dir, Env: cmd.Env, Files: append(stdio, cmd.ExtraFiles...), Sys: cmd.SysProcAttr,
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

// supervised returns the command that runs c under a supervisor of the given name. The caller must close the
// lifeline, and the command's ExtraFiles once it has started.
func (c Command) supervised(name string) (cmd *exec.Cmd, lifeline *os.File, err error) {
	self, err := runningBinary()
	if err != nil {
		return nil, nil, err
	}
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	cmd = &exec.Cmd{
		Path:        self,
		Args:        append([]string{name, c.Label}, c.Argv...),
		Dir:         c.Dir,
		Env:         c.Env,
		ExtraFiles:  []*os.File{watched},
		SysProcAttr: &syscall.SysProcAttr{},
	}
	if c.Namespaces != nil {
		cmd.Dir = "/" // the command's own folder is in the sandbox
		cmd.ExtraFiles = append(cmd.ExtraFiles, c.Namespaces.Control)
		cmd.SysProcAttr = c.Namespaces.attributes()
	}
	return cmd, lifeline, nil
}

// OnTerminal returns c as a command that is to be given the user's terminal, and a function to call once it has
// ended. Outside a sandbox it has no scope, because a scope would take its controlling terminal away.
func (c Command) OnTerminal() (cmd *exec.Cmd, release func(), err error) {
	c.Env = c.environment()
	if c.Namespaces == nil {
		return c.Unscoped(), func() {}, nil
	}
	cmd, lifeline, err := c.supervised(supervisor.TerminalName)
	if err != nil {
		return nil, nil, err
	}
	return cmd, func() { closeAll(append(cmd.ExtraFiles, lifeline)...) }, nil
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
