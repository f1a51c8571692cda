package work

import (
	"context"
	"time"

	"meltemi/runtime/runner"
	"meltemi/sessions"
)

// CheckLimit is how long a check may run, unless it is told otherwise.
const CheckLimit = 30 * time.Minute

// The verdicts of a check.
const (
	Passed  = "passed"
	Failed  = "failed"
	Blocked = "blocked" // it failed, and the sandbox kept something from it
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
	Check        *string      `json:"check"` // passed, failed or blocked; null when none ran
	CheckCommand string       `json:"check_command,omitzero"`
	CheckRun     *runner.Exit `json:"check_run,omitzero"`
	// CheckFailure says how it failed, with the end of its output.
	CheckFailure string `json:"check_failure,omitzero"`
}

// Failed reports whether a check ran and did not pass.
func (c Checked) Failed() bool { return c.CheckFailure != "" }

// Check runs a check. In a worktree, what the command itself changes is not kept as the session's work.
func (f *Files) Check(ctx context.Context, check Check) (checked Checked, err error) {
	if check.Command == "" {
		return Checked{}, nil
	}
	err = f.aside(ctx, check.Session, func() (err error) {
		checked, err = f.runCheck(ctx, check)
		return err
	})
	return checked, err
}

func (f *Files) runCheck(ctx context.Context, c Check) (Checked, error) {
	if c.Session != nil {
		c.Dir = c.Session.Dir
	}
	exit, err := f.Runner(c.Session).Run(ctx, c.Limit, runner.Shell(c.Dir, c.Command))
	switch {
	case err != nil:
		return Checked{}, err
	case exit.OK:
		return Checked{Check: new(Passed), CheckCommand: c.Command, CheckRun: &exit}, nil
	}
	verdict := Failed
	if len(exit.Blocked) > 0 {
		verdict = Blocked
	}
	return Checked{Check: &verdict, CheckCommand: c.Command, CheckRun: &exit, CheckFailure: exit.Failure()}, nil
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
	if session != nil {
		dir, err = f.Dir(ctx, session)
		if err != nil {
			return none, err
		}
	}
	processes := f.Runner(session)
	command, err := processes.Command(dir, words)
	if err != nil {
		return none, err
	}
	return processes.Run(ctx, limit, command)
}
