package commands

import (
	"slices"

	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/runtime/method"
	"meltemi/runtime/store"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

func landVerb() *Verb {
	return Define(Spec{
		Name: "land", Summary: "Bring sessions' changes from their worktrees to your branch",
		Help: "Only a session's own changes come, as commits on the current branch. If they touch a file in which " +
			"you have uncommitted edits, or git has no identity, they are merged into your files and nothing is " +
			"committed. On a conflict nothing changes. Several land in order; one that fails is skipped, and the " +
			"exit status is then 1.",
		Examples: []string{
			"land api", `land api -m "Add cursor pagination" --yes`, `land api web docs --check "npm test"`,
			"land api --branch pagination --yes",
		},
		Access:     Anyone,
		NeverBlank: []string{"branch", "check"},
	}, land, showLandings)
}

type landParams struct {
	SessionArg
	More []string `json:"more,omitempty" arg:"[SESSION...]" help:"more sessions, which land after it" complete:"session"`
	work.LandRequest
}

// goesOn has the shell keep its prompt free while a check runs.
func (p *landParams) goesOn() bool { return p.Check != "" }

func land(c *Call, p landParams) (none work.Landings, err error) {
	switch {
	case p.NoCommit && p.Message != "":
		return none, c.Verb.misuse("--no-commit makes no commit for --message to describe")
	case p.NoCommit && p.Branch != "":
		return none, c.Verb.misuse("--no-commit makes no commit for --branch to hold")
	case len(p.More) > 0 && (p.Branch != "" || p.Message != ""):
		return none, c.Verb.misuse("--branch and --message are for one session at a time")
	}
	var all []store.Found
	for _, ref := range append([]string{p.Session}, p.More...) {
		session, err := c.find(ref)
		if err != nil {
			return none, err
		}
		found := session.Found()
		if !slices.ContainsFunc(all, func(other store.Found) bool { return other.Log == found.Log }) {
			all = append(all, found)
		}
	}
	carry := func(header *sessions.Header) *worktree.Carry { return method.Carried(c.Daemon, header) }
	return c.Daemon.Files.Land(c.Context, all, p.LandRequest, work.Lander{Dir: c.Dir, Say: c.Say, Carry: carry})
}

func showLandings(console *Console, r work.Landings) {
	for _, one := range r.All() {
		if one.Error != nil {
			console.Out.Line("%s %s is skipped: %s", view.Red("✗"), view.Bold(one.Name), one.Error.Message)
			console.Out.Line("  %s", view.Dim(one.Error.Remedy))
			continue
		}
		showLanded(console, one)
	}
}

func showLanded(console *Console, r work.Landed) {
	out := console.Out
	name := view.Bold(r.Name)
	branch := view.Bold(r.Branch)
	if r.NewBranch {
		branch = view.Sprintf("the branch %s", branch)
	}
	where := view.Sprintf("on %s as %s", branch, prose.Count(len(r.Commits), "commit"))
	if r.Uncommitted != "" {
		where = "in your files"
	}
	switch {
	case r.Landed:
		var checked view.Styled
		if r.Check != nil {
			checked = "check passed"
		}
		out.Line("%s %s", view.Green("✓"), view.Join(", ", view.Sprintf("landed %s %s", name, where),
			view.Changes(worktree.ChangesOf(r.Stat, false)), checked))
	case r.HasWork():
		out.Line("%s would land %s:", name, where)
		showFiles(out, r.Stat, previewedFiles)
	default:
		out.Line("%s has nothing to land.", name)
	}
	showCommits(out, r.Commits, r.Landed, r.Squashed)
	showLandingsEffects(out, r.Landing)
	for _, clash := range r.After {
		out.Line("  %s %s", view.Yellow("! skipped if "+clash.With+" lands, which conflicts with it in"),
			prose.List(clash.Paths))
	}
	if len(r.Ignored) > 0 {
		out.Line("  %s", view.Dim("Its worktree stays for what git ignores: "+prose.List(r.Ignored)))
		out.Line("  %s", view.Dim("worktrees remove "+console.referTo(r.OfSession)+" deletes it"))
	}
	out.Print(view.LeftOut(r.Left))
}

// showCommits lists commits that have been made, or that would be.
func showCommits(out *view.Stream, commits []git.Commit, made, squashed bool) {
	for _, commit := range commits {
		label := "commit "
		if made {
			label = commit.ID[:7]
		}
		out.Line("  %s  %s", view.Yellow(label), commit.Subject())
	}
	if squashed {
		out.Line("  %s", view.Dim("Its commits became one, because your hooks accepted only the whole."))
	}
}

// showLandingsEffects says what a landing means for the user's own work.
func showLandingsEffects(out *view.Stream, r worktree.Landing) {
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
	for _, path := range r.Replaced {
		out.Line("  %s %s", view.Red("Replaces what you had not committed in"), view.Visible(path))
	}
	if len(r.Untracked) > 0 {
		out.Line("  %s", view.Dim("No longer tracked, and still on your disk: "+prose.List(r.Untracked)))
	}
	if r.Detached && len(r.Commits) > 0 {
		out.Line("  %s; `git switch -c NAME` makes one.", view.Yellow("You are on no branch"))
	}
	if r.Saved != "" {
		out.Line("  %s", view.Dim("Your files as they were: git show "+r.Saved+":PATH"))
	}
}
