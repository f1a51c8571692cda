package commands

import (
	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/runtime/method"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
)

func landVerb() *Verb {
	return Define(Spec{
		Name: "land", Summary: "Bring a session's changes from its worktree to your branch",
		Help: "Only the session's own changes come, as commits on the current branch. If they touch a file in which " +
			"you have uncommitted edits, or git has no identity, they are merged into your files and nothing is " +
			"committed. On a conflict nothing changes.",
		Examples: []string{"land api", `land api -m "Add cursor pagination" --yes`, "land api --no-commit --yes"},
		Access:   Anyone,
	}, onSession(land), showLanded)
}

type landParams struct {
	SessionArg
	work.LandRequest
}

func land(c *Call, session runtime.Handle, p landParams) (work.Landed, error) {
	if p.NoCommit && p.Message != "" {
		return work.Landed{}, c.Verb.misuse("--no-commit makes no commit for --message to describe")
	}
	found := session.Found()
	return c.Daemon.Files.Land(c.Context, found, p.LandRequest, method.Carried(c.Daemon, found.Header), c.Dir)
}

func showLanded(console *Console, r work.Landed) {
	out := console.Out
	name := view.Bold(r.Name)
	where := view.Sprintf("on %s as %s", view.Bold(r.Branch), prose.Count(len(r.Commits), "commit"))
	if r.Uncommitted != "" {
		where = "in your files"
	}
	switch {
	case r.Name == "":
		return
	case r.Landed:
		out.Line("%s %s", view.Green("✓"), view.Join(", ", view.Sprintf("landed %s %s", name, where),
			view.Changes(work.ChangesOf(r.Stat, false))))
	case r.Question != "":
		out.Line("%s would land %s:", name, where)
		showFiles(out, r.Stat, previewedFiles)
	default:
		out.Line("%s has nothing to land.", name)
	}
	for _, commit := range r.Commits {
		label := "commit "
		if r.Landed {
			label = commit.ID[:7]
		}
		out.Line("  %s %s", view.Yellow(label), commit.Subject())
	}
	if r.Resumed {
		out.Line("  %s", view.Dim("This finishes a landing that was cut short."))
	}
	switch nothing := view.Yellow("Nothing is committed"); r.Uncommitted {
	case worktree.AsAsked:
		out.Line("  %s, as you asked.", nothing)
	case worktree.WithoutIdent:
		out.Line("  %s: git has no identity (user.name and user.email).", nothing)
	case worktree.OverEdits:
		out.Line("  %s: you have uncommitted edits in %s.", nothing, prose.List(r.Overlap))
	}
	if r.Detached && len(r.Commits) > 0 {
		out.Line("  %s; `git switch -c NAME` makes one.", view.Yellow("You are on no branch"))
	}
	if r.Saved != "" {
		out.Line("  %s", view.Dim("Your files as they were: "+r.Saved))
	}
	if len(r.Ignored) > 0 {
		out.Line("  %s", view.Dim("Its worktree stays for what git ignores: "+prose.List(r.Ignored)))
		out.Line("  %s", view.Dim("worktrees remove "+r.Name+" deletes it"))
	}
	out.Print(view.LeftOut(r.Left))
}
