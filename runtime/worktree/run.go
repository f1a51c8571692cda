package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"meltemi/internal/scope"
)

// MaxOutput is how much of the end of a command's output is kept, in bytes.
const MaxOutput = 4 << 20

// Outcome is how a command ended.
type Outcome struct {
	OK       bool    `json:"ok"`
	Status   int     `json:"status"`
	Output   string  `json:"output"` // standard output and standard error, as they came
	TimedOut bool    `json:"timed_out,omitzero"`
	Seconds  float64 `json:"seconds"`
}

// Failure says how a command failed, with the end of its output, to follow the command's name.
func (o Outcome) Failure() string {
	const shown = 8 << 10
	how := fmt.Sprintf("exited with status %d", o.Status)
	if o.TimedOut {
		how = "ran out of time"
	}
	if said := strings.TrimRight(o.Output[max(0, len(o.Output)-shown):], "\r\n"); said != "" {
		return how + ":\n" + said
	}
	return how
}

var errTimeLimit = errors.New("the time limit passed")

// Run runs a line of the system's shell in dir, in a process scope, with no input. A limit of 0 is
// none. A failing status and a time-out are outcomes; the error is for a command that could not be
// started, or the end of ctx.
func Run(ctx context.Context, dir, line string, limit time.Duration, env ...string) (Outcome, error) {
	command := scope.Shell(line)
	command.Dir = dir
	return RunCommand(ctx, command, limit, env...)
}

// RunCommand is Run for any command. Its environment is this process's, Confined, with env added.
func RunCommand(ctx context.Context, command scope.Command, limit time.Duration, env ...string) (Outcome, error) {
	if limit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, limit, errTimeLimit)
		defer stop()
	}
	command.Env = append(append(Confined(os.Environ()), "PWD="+command.Dir), env...)
	return capture(ctx, command)
}

func capture(ctx context.Context, command scope.Command) (Outcome, error) {
	var output ending
	began := time.Now()
	status, err := scope.Run(ctx, command, &output)
	outcome := Outcome{
		OK:      err == nil && status == 0,
		Status:  status,
		Output:  output.String(),
		Seconds: time.Since(began).Round(time.Millisecond).Seconds(),
	}
	outcome.TimedOut = errors.Is(err, errTimeLimit)
	if outcome.TimedOut {
		return outcome, nil
	}
	return outcome, err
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
