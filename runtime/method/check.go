package method

import (
	"slices"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/worktree"
)

// checkLimit is how long a check command may run.
const checkLimit = 30 * time.Minute

// Checking says which command decides whether work is good.
type Checking struct {
	Check   string `json:"check,omitzero" help:"a command that must succeed; by default project.check of config.toml"`
	NoCheck bool   `json:"no_check,omitzero" help:"run no check command"`
}

// Checked is how a check went.
type Checked struct {
	Check        *string `json:"check"` // passed or failed; null when none ran
	CheckCommand string  `json:"check_command,omitzero"`
	// CheckFailure says how it failed, with the end of its output.
	CheckFailure string `json:"check_failure,omitzero"`
}

func (c Checked) failed() bool { return c.CheckFailure != "" }

// checkCommand returns the command to run, if any. An untrusted project's own is not run, and
// neither is it skipped in silence.
func (p *Project) checkCommand(checking Checking, noProject bool) (string, error) {
	switch {
	case checking.NoCheck && checking.Check != "":
		return "", fault.Usage.Errorf("--check and --no-check contradict each other").Try("leave one out")
	case checking.NoCheck || checking.Check != "":
		return checking.Check, nil
	}
	project, err := p.daemon.Project(p.Root)
	if noProject {
		project, err = p.daemon.SessionProject(p.Root, true)
	}
	if err != nil {
		return "", err
	}
	const config = ownFolder + "/config.toml"
	text, _ := p.read(config)
	if !noProject && slices.Contains(project.Untrusted, config) && strings.Contains(text, "check") {
		return "", fault.Refused.Errorf("%s is not trusted, so its check cannot be run", config).
			Try("read it and run `trust`, or pass --check or --no-check")
	}
	return project.Config.Project.Check, nil
}

// check runs command in a session's files, or in the project if work is nil.
func (c *Change) check(caller *runtime.Caller, work *worktree.Work, command string) (checked Checked, err error) {
	if command == "" {
		return checked, nil
	}
	caller.Say(c.Name, "checking with "+command)
	var outcome worktree.Outcome
	if work != nil {
		outcome, err = work.Check(caller.Context, command, checkLimit)
	} else {
		outcome, err = worktree.Run(caller.Context, c.project.Root, command, checkLimit)
	}
	switch {
	case err != nil:
		return checked, err
	case outcome.OK:
		return Checked{Check: new("passed"), CheckCommand: command}, nil
	}
	return Checked{new("failed"), command, outcome.Failure()}, nil
}
