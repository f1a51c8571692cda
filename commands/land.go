package commands

import (
	"fmt"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

func landVerb() *Verb {
	return Define(Spec{
		Name: "land", Summary: "Bring a session's changes from its worktree to your branch",
		Help: "Only the session's own changes come, as commits on the current branch. If they touch a file in which " +
			"you have uncommitted edits, or git has no identity, they are merged into your files and nothing is " +
			"committed. On a conflict nothing changes.",
		Examples: []string{"land api", `land api -m "Add cursor pagination" --yes`, "land api --no-commit --yes"},
	}, onWork(landSession), showLanded)
}

type landParams struct {
	SessionArg
	Message  string `json:"message,omitzero" short:"m" help:"land as one commit with this message"`
	NoCommit bool   `json:"no_commit,omitzero" help:"merge the changes into your files, and commit nothing"`
	NoVerify bool   `json:"no_verify,omitzero" help:"skip the pre-commit and commit-msg hooks"`
	Confirm
}

// Landed is the result of `land`.
type Landed struct {
	OfSession
	worktree.Landing
	Landed    bool `json:"landed"`    // false for a preview, and when there was nothing to land
	Committed bool `json:"committed"` // the user's branch has moved
	Preview
}

func landSession(c *Call, w sessionWork, p landParams) (Landed, error) {
	if p.NoCommit && p.Message != "" {
		return Landed{}, c.Verb.misuse("--no-commit makes no commit for --message to describe")
	}
	if err := p.checkGiver(c, "land a session"); err != nil {
		return Landed{}, err
	}
	landing, err := w.Land(c.Context, worktree.LandOptions{
		Consent:  p.consent(),
		Message:  p.Message,
		NoCommit: p.NoCommit,
		NoVerify: p.NoVerify,
		Carry:    changeCarried(c, w.Header),
		Keep:     runtime.IsWithin(w.Tree, c.Dir),
		Vet:      func(paths []string) error { return vetEdits(c, w.Header, paths) },
		Describe: func(turns []int) string {
			var prompts []string
			lines := promptLines(w.Log)
			for _, turn := range turns {
				prompts = append(prompts, lines[turn])
			}
			return commitMessage(w.Header, prompts...)
		},
	})
	r := Landed{OfSession: w.named(), Landing: landing}
	switch {
	case len(r.Files) == 0 && len(r.Commits) == 0 && !r.Resumed:
	case p.Yes:
		r.Landed = true
		r.Committed = len(r.Commits) > 0
	default:
		r.Preview = Preview{Question: "Land " + r.Name + "?", Token: landing.Token}
	}
	return r, err
}

// vetEdits holds the rules against an agent that has no permission channel, and so was never asked.
func vetEdits(c *Call, header *sessions.Header, paths []string) error {
	if header.Level != 3 {
		return nil
	}
	denied, err := c.Daemon.DeniedEdits(header, paths)
	if err != nil || len(denied) == 0 {
		return err
	}
	var edits []string
	for _, action := range denied {
		edits = append(edits, fmt.Sprintf("%s (%s)", action.Path, action.Source))
	}
	return fault.Refused.Errorf("nothing was landed, because %s made edits that a rule denies: %s",
		header.Name, fault.List(edits)).
		Try("undo those in %s, then land again", header.Tree)
}

// commitMessage describes work by the prompts that asked for it: the first is the subject.
func commitMessage(header *sessions.Header, prompts ...string) string {
	const widest = 72
	var lines []string
	for _, prompt := range prompts {
		line := []rune(view.Visible(firstLineOf(prompt)).Plain())
		if len(line) > widest {
			line = append([]rune(strings.TrimSpace(string(line[:widest-1]))), '…')
		}
		if len(line) > 0 {
			lines = append(lines, string(line))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	if len(lines) > 1 {
		lines[0] += "\n\n- " + strings.Join(lines[1:], "\n- ")
	}
	return fmt.Sprintf("%s\n\nMeltemi-Agent: %s\n", lines[0], header.Agent)
}

func showLanded(console *Console, r Landed) {
	out := console.Out
	name := view.Bold(r.Name)
	where := view.Sprintf("on %s as %s", view.Bold(r.Branch), view.Count(len(r.Commits), "commit"))
	if r.Uncommitted != "" {
		where = "in your files"
	}
	switch {
	case r.Name == "":
		return
	case r.Landed:
		out.Line("%s %s", view.Green("✓"), view.Join(", ", view.Sprintf("landed %s %s", name, where),
			view.Changes(runtime.ChangesOf(r.Stat, false))))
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
		out.Line("  %s: you have uncommitted edits in %s.", nothing, fault.List(r.Overlap))
	}
	if r.Detached && len(r.Commits) > 0 {
		out.Line("  %s; `git switch -c NAME` makes one.", view.Yellow("You are on no branch"))
	}
	if r.Saved != "" {
		out.Line("  %s", view.Dim("Your files as they were: "+r.Saved))
	}
	if len(r.Ignored) > 0 {
		out.Line("  %s", view.Dim("Its worktree stays for what git ignores: "+fault.List(r.Ignored)))
		out.Line("  %s", view.Dim("worktrees remove "+r.Name+" deletes it"))
	}
	out.Print(view.LeftOut(r.Left))
}
