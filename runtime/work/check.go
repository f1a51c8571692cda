package work

import (
	"context"
	"os/exec"
	"path/filepath"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime/runner"
	"meltemi/sessions"
)

// CheckLimit is how long a check may run, unless it is told otherwise.
const CheckLimit = 30 * time.Minute

// The verdicts of a check.
const (
	Passed = "passed"
	Failed = "failed"
)

// Check is a command that says whether work is good.
type Check struct {
	Command string        // a line for the system's shell; if it is empty, nothing runs
	Limit   time.Duration // 0 is none
	// Session is whose files are judged. Without one, they are those in Dir.
	Session *sessions.Header
	Dir     string
}

// Checked is how a check went.
type Checked struct {
	Check        *string      `json:"check"` // passed or failed; null when none ran
	CheckCommand string       `json:"check_command,omitzero"`
	CheckRun     *runner.Exit `json:"check_run,omitzero"`
	// CheckFailure says how it failed, with the end of its output.
	CheckFailure string `json:"check_failure,omitzero"`
}

// Failed reports whether a check ran and did not pass.
func (c Checked) Failed() bool { return c.CheckFailure != "" }

// Check runs a check. In a worktree, what the command itself changes is not kept as the session's work.
func (f *Files) Check(ctx context.Context, check Check) (Checked, error) {
	if check.Command == "" {
		return Checked{}, nil
	}
	var processes runner.Runner
	if check.Session != nil {
		processes.Session = check.Session.ID
		check.Dir = check.Session.Dir
	}
	var exit runner.Exit
	err := f.aside(ctx, check.Session, func() (err error) {
		exit, err = processes.Run(ctx, check.Limit, runner.Shell(check.Dir, check.Command))
		return err
	})
	switch {
	case err != nil:
		return Checked{}, err
	case exit.OK:
		return Checked{Check: new(Passed), CheckCommand: check.Command, CheckRun: &exit}, nil
	}
	return Checked{Check: new(Failed), CheckCommand: check.Command, CheckRun: &exit, CheckFailure: exit.Failure()}, nil
}

func (f *Files) aside(ctx context.Context, session *sessions.Header, act func() error) error {
	if session == nil || session.Worktree == nil {
		return act()
	}
	work, err := f.Of(ctx, session)
	if err != nil {
		return err
	}
	return work.Aside(ctx, act)
}

// Exec runs a command in a session's folder, or without a session in dir. One word is a line for the
// shell; more are a program and its arguments, which no shell reads. A limit of 0 is none.
func (f *Files) Exec(
	ctx context.Context, session *sessions.Header, dir string, words []string, limit time.Duration,
) (none runner.Exit, err error) {
	var processes runner.Runner
	if session != nil {
		processes.Session = session.ID
		dir, err = f.Dir(ctx, session)
		if err != nil {
			return none, err
		}
	}
	if len(words) == 1 {
		return processes.Run(ctx, limit, runner.Shell(dir, words[0]))
	}
	program := words[0]
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	program, err = exec.LookPath(program)
	if err != nil {
		return none, fault.NotFound.Errorf("%w", err).Try("install it, or give its path")
	}
	return processes.Run(ctx, limit, scope.Command{Argv: append([]string{program}, words[1:]...), Dir: dir})
}
