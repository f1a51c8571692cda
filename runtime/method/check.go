package method

import (
	"context"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/work"
	"meltemi/sessions"
)

// Checking says which command decides whether work is good.
type Checking struct {
	Check   string `json:"check,omitzero" help:"a command that must succeed; by default project.check of config.toml"`
	NoCheck bool   `json:"no_check,omitzero" help:"run no check command"`
}

// checkCommand returns the command to run, if any. An untrusted project's own is not run, and
// neither is it skipped in silence.
func (p *Documents) checkCommand(checking Checking, noProject bool) (string, error) {
	switch {
	case checking.NoCheck && checking.Check != "":
		return "", fault.Usage.Errorf("--check and --no-check contradict each other").Try("leave one out")
	case checking.NoCheck || checking.Check != "":
		return checking.Check, nil
	}
	project, err := p.daemon.Projects.Load(p.Root)
	if noProject {
		project, err = p.daemon.Projects.ForSession(p.Root, true)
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

// check runs command in a session's files, or in the project if session is nil.
func (c *Change) check(
	ctx context.Context, caller *runtime.Caller, session *sessions.Header, command string,
) (work.Checked, error) {
	if command != "" {
		caller.Say(c.Name, "checking with "+command)
	}
	check := work.Check{Command: command, Limit: work.CheckLimit, Session: session, Dir: c.project.Root}
	return c.project.daemon.Files.Check(ctx, check)
}
