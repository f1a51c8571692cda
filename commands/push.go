package commands

import (
	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
)

func pushVerb() *Verb {
	return Define(Spec{
		Name: "push", Summary: "Push a session's own changes as a branch, and open a pull request", Yields: true,
		Help: "Neither your uncommitted files nor commits that you have not pushed go with them. Your commit " +
			"hooks judge the commits, and your own git pushes them. The session keeps its work, so it can go on " +
			"and be pushed again.",
		Examples:   []string{"push api", "push api --branch pagination --pr --yes"},
		Access:     Anyone,
		NeverBlank: []string{"branch", "remote", "check"},
	}, onSession(func(c *Call, s runtime.Handle, p pushParams) (work.Pushed, error) {
		return c.Daemon.Files.Push(c.Context, s.Found(), p.PushRequest, c.Say)
	}), showPushed)
}

type pushParams struct {
	SessionArg
	work.PushRequest
}

func showPushed(console *Console, r work.Pushed) {
	out := console.Out
	name := view.Bold(r.Name)
	where := view.Sprintf("to %s as %s", view.Bold(r.Remote+"/"+r.Branch), prose.Count(len(r.Commits), "commit"))
	switch {
	case r.Pushed:
		out.Line("%s %s", view.Green("✓"), view.Join(", ", view.Sprintf("pushed %s %s", name, where),
			view.Changes(worktree.ChangesOf(r.Stat, false))))
	case len(r.Commits) > 0:
		out.Line("%s would be pushed %s:", name, where)
		showFiles(out, r.Stat, previewedFiles)
	case r.Tip != "":
		out.Line("%s has all of %s already.", view.Bold(r.Remote+"/"+r.Branch), name)
	default:
		out.Line("%s has nothing to push.", name)
	}
	showCommits(out, r.Commits, r.Pushed, r.Squashed)
	if r.Rewritten {
		out.Line("  %s", view.Yellow("This replaces what the session pushed before, which built on an older commit."))
	}
	switch {
	case r.URL != "":
		out.Line("  %s", r.URL)
	case r.Forge != "" && r.Question != "":
		out.Line("  %s", view.Dim(r.Forge+" opens a pull request for it."))
	}
	out.Print(view.LeftOut(r.Left))
}
