package repl

import (
	"io"
	"os/exec"

	"meltemi/internal/tty"
)

// guest is a program that is given the terminal. It is a tea.ExecCommand, and keeps any stream that is already set.
type guest struct{ cmd *exec.Cmd }

func (g guest) Run() error {
	defer tty.KeepForeground()()
	return g.cmd.Run()
}

func (g guest) SetStdin(in io.Reader) {
	if g.cmd.Stdin == nil {
		g.cmd.Stdin = in
	}
}

func (g guest) SetStdout(out io.Writer) {
	if g.cmd.Stdout == nil {
		g.cmd.Stdout = out
	}
}

func (g guest) SetStderr(out io.Writer) {
	if g.cmd.Stderr == nil {
		g.cmd.Stderr = out
	}
}
