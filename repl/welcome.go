package repl

import (
	"strings"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/version"
)

// enter does what comes before the first typed line: it runs first, or else may offer to trust the project.
func (l *live) enter(first func(*commands.Call) error, offerTrust bool) {
	if first != nil {
		c := *l.base
		_ = c.Console.Fail(first(&c))
		l.board.edit(func() {})
		return
	}
	if offerTrust {
		_ = l.runLine(line{text: "trust"})
	}
}

// greet writes the shell's opening lines, and reports whether the project has files that are not trusted yet.
func (l *live) greet(firstStart bool) (untrusted bool) {
	out := l.stream()
	project, err := l.base.Daemon.Projects.Load(l.base.Dir)
	if err != nil {
		out.Print(view.Failure(err))
		return false
	}
	found := project.Fleet.Installed()
	agents := view.Sprintf("agents: %s", strings.Join(found, ", "))
	if len(found) == 0 {
		agents = "no agent found; `fleet` says how to install one"
	}
	out.Line("%s %s", view.Bold("Meltemi "+version.Number), view.Dim("· "+agents))
	if firstStart || len(found) == 0 {
		next := `session -a demo "show me around"`
		if _, err := project.Fleet.Resolve(""); err == nil {
			next = `session "explain this project"`
		} else if len(found) > 0 {
			next = "session -a " + found[0] + ` "explain this project"`
		}
		out.Line("Try  %s  %s", view.Cyan(next), view.Dim("or `help`. Tab completes."))
	}
	return len(project.Untrusted) > 0
}
