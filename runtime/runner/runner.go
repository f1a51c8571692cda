// Package runner is the one place that starts a session's processes: its agent, set-up, checks,
// `exec` and git's hooks. Whatever must hold for all of them is applied in Runner.command.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"meltemi/internal/scope"
	"meltemi/runtime/deps"
	"meltemi/runtime/sandbox"
	"meltemi/sessions"
	"meltemi/sessions/grant"
)

// SessionVariable names, to every process of a session, the session that it belongs to.
const SessionVariable = "MELTEMI_SESSION"

// Runner starts the processes of one session. The zero Runner starts those that belong to none.
type Runner struct {
	Session string // its id
	// Project and Tree are set for a session that has a tree of its own.
	Project, Tree string
	// Place is set for a sandboxed session, and Load reads its sandbox as that is now.
	Place *sandbox.Place
	Load  func() (*sandbox.Sandbox, error)

	OnPorts func([]sessions.Port) // as in sandbox.Config

	purpose sandbox.Purpose
}

// inTree returns a command whose environment leads to the session's code where the person's leads to their own,
// as an active virtual environment does. An agent gets no such change, since it could then replace what `ls` runs.
func (r Runner) inTree(c scope.Command) scope.Command {
	if c.Env == nil {
		c.Env = Environment()
	}
	if r.Tree != r.Project && r.Place == nil { // in a sandbox, the person's own paths lead to the tree
		c.Env = deps.Environment(c.Env, r.Project, r.Tree)
	}
	return r.command(c)
}

// command marks c as the session's in two ways: by its scope's label, which it cannot remove, and by a variable,
// which can be read even where the scope cannot be seen.
func (r Runner) command(c scope.Command) scope.Command {
	if c.Env == nil {
		c.Env = Environment()
	}
	if r.Session != "" {
		c.Label = r.Session
		c.Env = append(slices.Clip(c.Env), SessionVariable+"="+r.Session)
	}
	return c
}

// Start starts an agent. It is a sessions.Starter.
func (r Runner) Start(c scope.Command) (sessions.Process, error) {
	process, err := scope.Start(r.command(c))
	if err != nil {
		return nil, err
	}
	return process, nil
}

// Shell returns the command that runs a line of the system's shell in dir, with more variables.
func Shell(dir, line string, variables ...string) scope.Command {
	command := scope.Shell(line)
	command.Dir = dir
	command.Env = append(Environment(), variables...)
	return command
}

// MaxOutput is how much of the end of a command's output is kept, in bytes.
const MaxOutput = 4 << 20

// Exit is how a command ended.
type Exit struct {
	OK       bool    `json:"ok"`
	Status   int     `json:"status"`
	Output   string  `json:"output"` // standard output and standard error, as they came
	TimedOut bool    `json:"timed_out,omitzero"`
	Seconds  float64 `json:"seconds"`
	// Blocked is what the sandbox kept from a command that failed, and Explanation says so to a person.
	Blocked     grant.Set `json:"blocked,omitempty"`
	Explanation string    `json:"explanation,omitzero"`
}

// Failure says how a command failed, with the end of its output, to follow the command's name.
func (e Exit) Failure() string {
	const shown = 8 << 10
	how := fmt.Sprintf("exited with status %d", e.Status)
	if e.TimedOut {
		how = "ran out of time"
	}
	if e.Explanation != "" {
		how += " (" + e.Explanation + ")"
	}
	if said := strings.TrimRight(e.Output[max(0, len(e.Output)-shown):], "\r\n"); said != "" {
		return how + ":\n" + said
	}
	return how
}

var errTimeLimit = errors.New("the time limit passed")

// Run runs a command to its end, with no input. A limit of 0 is none. A failing status and a time-out
// are in the Exit; the error is for a command that could not be started, or for the end of ctx.
func (r Runner) Run(ctx context.Context, limit time.Duration, command scope.Command) (Exit, error) {
	if limit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, limit, errTimeLimit)
		defer stop()
	}
	var output ending
	began := time.Now()
	enclosed, err := r.enclose(r.inTree(command))
	if err != nil {
		return Exit{}, err
	}
	status, err := scope.Run(ctx, enclosed.command, &output)
	unmade := enclosed.close()
	err = cmp.Or(err, unmade)
	exit := Exit{
		OK:      err == nil && status == 0,
		Status:  status,
		Output:  output.String(),
		Seconds: time.Since(began).Round(time.Millisecond).Seconds(),
	}
	exit.TimedOut = errors.Is(err, errTimeLimit)
	enclosed.explain(&exit)
	if exit.TimedOut {
		return exit, nil
	}
	return exit, err
}

// ending keeps the last MaxOutput bytes written to it.
type ending struct {
	text []byte
	cut  bool
}

func (e *ending) Write(b []byte) (int, error) {
	e.text = append(e.text, b...)
	if len(e.text) > 2*MaxOutput {
		e.text = e.text[:copy(e.text, e.text[len(e.text)-MaxOutput:])]
		e.cut = true
	}
	return len(b), nil
}

func (e *ending) String() string {
	if e.cut || len(e.text) > MaxOutput {
		return "[earlier output left out]\n" + string(e.text[len(e.text)-MaxOutput:])
	}
	return string(e.text)
}
