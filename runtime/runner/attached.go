package runner

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/scope"
	"meltemi/runtime/sandbox"
)

// Command returns the command that runs words in dir. One word is a line for the system's shell; more are
// a program and its arguments, which no shell reads. With none, it is the user's own shell.
func (r Runner) Command(dir string, words []string) (scope.Command, error) {
	switch len(words) {
	case 0:
		return r.program(dir, userShell(), nil)
	case 1:
		return Shell(dir, words[0]), nil
	}
	return r.program(dir, words[0], words[1:])
}

func userShell() string {
	if runtime.GOOS == "windows" {
		return cmp.Or(os.Getenv("SHELL"), os.Getenv("ComSpec"), "cmd.exe")
	}
	return cmp.Or(os.Getenv("SHELL"), "/bin/sh")
}

// program finds name on PATH, or from dir if it is a relative path.
func (r Runner) program(dir, name string, args []string) (scope.Command, error) {
	if filepath.Base(name) != name && !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	path, err := exec.LookPath(name)
	if r.Place != nil && filepath.IsAbs(name) {
		path, err = name, nil // only the sandbox can tell whether it is there
	}
	if err != nil {
		return scope.Command{}, fault.NotFound.Errorf("%w", err).Try("install it, or give its path")
	}
	if r.Tree != r.Project && fspath.IsWithin(r.Project, path) {
		inProject, _ := filepath.Rel(r.Project, path)
		if own, err := exec.LookPath(filepath.Join(r.Tree, inProject)); err == nil {
			path = own // as from a virtual environment that the session has a copy of
		}
	}
	command, err := scope.Program(append([]string{r.Seen(path)}, args...))
	command.Dir = dir
	return command, err
}

// Attach runs a command on a person's own streams. handOver connects the streams, starts the process and waits
// for it. The error is for a command that could not be started, and the Exit has no output.
//
// Outside a sandbox only SessionVariable marks it as the session's, and what it leaves in the background goes on
// running.
func (r Runner) Attach(command scope.Command, handOver func(*exec.Cmd) error) (exit Exit, err error) {
	enclosed, err := r.For(sandbox.ForTerminal).enclose(r.inTree(command))
	if err != nil {
		return exit, err
	}
	cmd, release, err := enclosed.command.OnTerminal()
	if err == nil {
		enclosed.tellOfPorts(os.Stderr)
		err = handOver(cmd)
		release()
	}
	if unmade := enclosed.close(); unmade != nil {
		return exit, unmade
	}
	var exited *exec.ExitError
	if !errors.As(err, &exited) {
		return Exit{OK: err == nil}, err
	}
	exit.Status = exited.ExitCode()
	if how, known := exited.Sys().(syscall.WaitStatus); known && how.Signaled() {
		exit.Status = 128 + int(how.Signal())
	}
	enclosed.explain(&exit)
	return exit, nil
}

// ExitStatus is the status to pass on when the command is all that Meltemi was asked to run.
func (e Exit) ExitStatus() int { return e.Status }
