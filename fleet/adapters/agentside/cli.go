package agentside

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/rpc"
	"meltemi/internal/scope"
)

const (
	// ExitGrace is how long a CLI has to leave after its input closes. It is shorter than the adapter's own.
	ExitGrace   = time.Second
	versionWait = 20 * time.Second
)

// CLI is the program that an adapter pilots, and how it was asked to launch it.
type CLI struct {
	Config
	program, install string
	loginArgs        []string
}

// Path finds the program.
func (c CLI) Path() (string, error) {
	path, err := exec.LookPath(cmp.Or(c.CLI, c.program))
	if err != nil {
		return "", fault.MissingAgent.Errorf("%s was not found", cmp.Or(c.CLI, c.program)).
			Try("install it: %s", c.install)
	}
	return filepath.Abs(path)
}

func (c CLI) command(args []string) (scope.Command, error) {
	path, err := c.Path()
	if err != nil {
		return scope.Command{}, err
	}
	return scope.Program(append([]string{path}, args...))
}

// Run runs the program to its end, and returns both its outputs.
func (c CLI) Run(ctx context.Context, args ...string) (output string, status int, err error) {
	command, err := c.command(args)
	if err != nil {
		return "", 0, err
	}
	var said strings.Builder
	status, err = scope.Run(ctx, command, &said)
	return said.String(), status, err
}

// Start runs the program in a process scope of its own, so that nothing outlives the adapter under any client.
func (c CLI) Start(dir string, env []string, args ...string) (*scope.Process, error) {
	command, err := c.command(args)
	if err != nil {
		return nil, err
	}
	command.Env = env
	command.Dir = dir
	process, err := scope.Start(command)
	if err != nil {
		return nil, fault.Refused.Errorf("%w", err).Try("check that %s exists", dir)
	}
	return process, nil
}

// version asks the program; it is "unknown" if it does not say.
func (c CLI) version(ctx context.Context) string {
	if c.program == "" { // Config.CLI is then a headless agent, which must not run unconfined
		return "unknown"
	}
	ctx, cancel := context.WithTimeout(ctx, versionWait)
	defer cancel()
	said, _, _ := c.Run(ctx, "--version")
	found := regexp.MustCompile(`(?m)^(?:[\w-]+ )?v?(\d+\.\d+\.\d+\S*)`).FindStringSubmatch(said)
	if found == nil {
		return "unknown"
	}
	return found[1]
}

// ParseVersion returns the three numbers of a version, for slices.Compare, or nil.
func ParseVersion(text string) []int {
	parts := make([]int, 3)
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &parts[0], &parts[1], &parts[2]); err != nil {
		return nil
	}
	return parts
}

// SignedOut is the failure of an account that has no login, or one that the provider turned down.
func (c CLI) SignedOut(message string) error {
	gesture := cmp.Or(c.Login, strings.Join(append([]string{c.program}, c.loginArgs...), " "))
	return fault.SignedOut.Errorf("%s", message).Try("sign in: %s", gesture)
}

// Crashed stops a process whose output has ended, and describes its end.
func (c CLI) Crashed(process *scope.Process) *fault.Error {
	process.Stop(ExitGrace)
	said := strings.TrimSpace(process.Stderr())
	if said != "" {
		said = "; the end of its standard error:\n" + said
	}
	return fault.Crash.Errorf("%s exited with status %d%s", c.program, process.Status(), said).
		Try("resume the session; if this repeats, run %s by itself to see why", c.program)
}

// Environ is this process's environment with some changes: NAME=VALUE sets, and a bare NAME removes.
func Environ(changes ...string) []string {
	env := os.Environ()
	for _, change := range changes {
		name, _, sets := strings.Cut(change, "=")
		env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		if sets {
			env = append(env, change)
		}
	}
	return env
}

// EachLine calls take with every line that process writes, until its output ends. A line is valid only during the call.
func EachLine(process *scope.Process, take func(line []byte)) {
	lines := rpc.Lines{From: process.Stdout}
	for {
		batch, err := lines.Next()
		if err != nil {
			return
		}
		for line := range bytes.Lines(batch) {
			take(line)
		}
	}
}
