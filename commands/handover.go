package commands

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"meltemi/internal/tty"

	"golang.org/x/term"
)

// handOver runs a program on the person's terminal, or else on this process's own streams, until it exits.
// Nothing comes between the program and its output. A Stdin that is already set is kept.
func (c *Console) handOver(ctx context.Context, cmd *exec.Cmd) error {
	if c.inInteractiveShell() {
		return c.Terminal.Exec(cmd)
	}
	if cmd.Stdin == nil && c.In != nil {
		cmd.Stdin = os.Stdin
	}
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if !c.InShell && onTerminal() { // a shell that reads a pipe goes on afterwards, so Ctrl-C must still end it
		stopIgnoring := ignoreSignalKeys()
		defer stopIgnoring()
	}
	defer tty.KeepForeground()()
	if err := cmd.Start(); err != nil {
		return err
	}
	stopWatching := context.AfterFunc(ctx, func() { terminate(cmd.Process) })
	defer stopWatching()
	return cmd.Wait()
}

// inInteractiveShell reports whether the shell is drawing on the terminal, and must step aside for a program.
func (c *Console) inInteractiveShell() bool {
	_, plain := c.Terminal.(controllingTerminal)
	return c.Terminal != nil && !plain
}

// onTerminal reports whether any of this process's standard streams is a terminal.
func onTerminal() bool {
	for _, stream := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		if term.IsTerminal(int(stream.Fd())) {
			return true
		}
	}
	return false
}

// ignoreSignalKeys leaves Ctrl-C and Ctrl-\ to the program that has the terminal, which may well survive them.
// Once stop is called they end this process at once, so it suits only the last thing that a command line does.
func ignoreSignalKeys() (stop func()) {
	// The signals are caught and dropped. If they were really ignored, the program would inherit that.
	dropped := make(chan os.Signal, 1)
	signal.Reset(os.Interrupt)
	signal.Notify(dropped, os.Interrupt, syscall.SIGQUIT)
	return func() { signal.Stop(dropped) }
}

// terminate asks a process to end, or kills it where the system has no way to ask.
func terminate(process *os.Process) {
	if err := process.Signal(syscall.SIGTERM); err != nil {
		_ = process.Kill()
	}
}
