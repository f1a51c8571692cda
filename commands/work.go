package commands

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/consent"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/runtime/git"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
)

func workVerbs() []*Verb {
	return []*Verb{
		dispatchVerb(),
		Define(Spec{
			Name: "diff", Summary: "Show what a session has changed",
			Help: "For a session in a worktree this is all that has not been landed, committed or not; in place, all " +
				"since its first checkpoint. New and binary files are included, and to a pipe it is a patch that " +
				"`git apply` takes.",
			Examples: []string{
				"diff api", "diff api src/server", "diff api --stat", "diff api --since 3", "diff api > api.patch",
			},
			Access: Anyone,
		}, onSession(diffSession), showDiff),
		syncVerb(),
		landVerb(),
		pushVerb(),
		Define(Spec{
			Name: "checkpoints", Summary: "List the saved states of a session's files",
			Help:     "One is taken before every turn, and before anything replaces the files.",
			Examples: []string{"checkpoints api"},
			Access:   Anyone,
		}, onSession(func(c *Call, s runtime.Handle, _ SessionArg) ([]work.CheckpointRow, error) {
			return c.Daemon.Files.Checkpoints(c.Context, s.Found())
		}), showCheckpoints),
		Define(Spec{
			Name: "revert", Summary: "Put a session's files back as they were at a checkpoint",
			Help: "By default it goes to the latest checkpoint, which undoes the last turn. The state that it " +
				"replaces is checkpointed first, so a second revert undoes the first. The agent's conversation does " +
				"not go back.",
			Examples: []string{"revert api", "revert api 1 --yes"},
			Access:   Anyone,
		}, onSession(func(c *Call, s runtime.Handle, p revertParams) (work.Reverted, error) {
			return c.Daemon.Files.Revert(c.Context, s.Found().Header, p.Checkpoint, p.Confirm)
		}), showReverted),
		worktreesVerb(),
		removeWorktreeVerb(),
		pruneVerb(),
	}
}

type diffParams struct {
	SessionArg
	Paths []string `json:"paths,omitempty" arg:"[PATH...]" help:"only these files and folders" complete:"file"`
	Stat  bool     `json:"stat,omitzero" help:"list the files and their line counts, without the patch"`
	Since int      `json:"since,omitzero" help:"compare with this checkpoint" complete:"checkpoint"`
}

// SessionDiff is the result of `diff`.
type SessionDiff struct {
	work.SessionDiff

	asked diffParams // so that an empty result can say what it was limited to
}

func diffSession(c *Call, s runtime.Handle, p diffParams) (SessionDiff, error) {
	paths, err := work.Pathspecs(s.Found().Header, c.Dir, p.Paths)
	if err != nil {
		return SessionDiff{}, err
	}
	options := worktree.DiffOptions{Since: p.Since, NoPatch: p.Stat, Pathspecs: paths}
	diff, err := c.Daemon.Files.Diff(c.Context, s.Found(), options)
	return SessionDiff{SessionDiff: diff, asked: p}, err
}

// noChanges names the limits of an empty diff, so that a mistyped path is not taken for an untouched session.
func noChanges(d SessionDiff) string {
	text := d.Name + " has no changes"
	if len(d.asked.Paths) > 0 {
		text += " in " + prose.List(d.asked.Paths)
	}
	if d.asked.Since > 0 {
		text += fmt.Sprintf(" since checkpoint %d", d.asked.Since)
	}
	return text + "."
}

func showDiff(console *Console, d SessionDiff) {
	switch {
	case len(d.Files) == 0:
		console.Err.Line("%s", view.Dim(noChanges(d)))
	case d.Patch == "":
		showFiles(console.Out, d.Stat, 0)
	case console.Out.Width == 0:
		_, _ = io.WriteString(console.Out.To, d.Patch)
	default:
		console.Page(view.Patch(withoutBinary(d.Patch)))
	}
	console.Err.Print(view.LeftOut(d.Left))
}

// withoutBinary replaces the encoded content of binary files with a line that says so.
func withoutBinary(patch string) string {
	var b strings.Builder
	encoded := false
	for line := range strings.Lines(patch) {
		if line == "GIT binary patch\n" {
			b.WriteString("(binary)\n")
			encoded = true
		}
		encoded = encoded && !strings.HasPrefix(line, "diff --git ")
		if !encoded {
			b.WriteString(line)
		}
	}
	return b.String()
}

// previewedFiles is how many files a preview names.
const previewedFiles = 40

// showFiles lists up to limit files, or all if it is 0, and their total.
func showFiles(out *view.Stream, stat git.Stat, limit int) {
	var rows [][]any
	shown := stat.Files[:min(len(stat.Files), cmp.Or(limit, len(stat.Files)))]
	for _, file := range shown {
		name := view.Visible(strings.ReplaceAll(file.Path, "\n", "␊"))
		if file.From != "" {
			name = view.Sprintf("%s → %s", view.Visible(strings.ReplaceAll(file.From, "\n", "␊")), name)
		}
		lines := lineCounts(file.Added, file.Removed)
		if file.Binary {
			lines = view.Dim("binary")
		}
		rows = append(rows, []any{view.Dim("  " + file.Status), name, lines})
	}
	out.Table(nil, rows)
	if more := len(stat.Files) - len(shown); more > 0 {
		out.Line("  %s", view.Dim(fmt.Sprintf("and %d more", more)))
	}
	out.Line("  %s", view.Changes(worktree.ChangesOf(stat, false)))
}

func lineCounts(added, removed int) view.Styled {
	return view.Sprintf("%s %s", view.Green(fmt.Sprintf("+%d", added)), view.Red(fmt.Sprintf("-%d", removed)))
}

func showCheckpoints(console *Console, all []work.CheckpointRow) {
	if len(all) == 0 {
		console.Err.Line("%s", view.Dim("No checkpoints yet: one is taken before every turn."))
	}
	var rows [][]any
	for _, c := range all {
		rows = append(rows, []any{view.Bold(c.Number), view.Age(time.Since(c.Time)), whenTaken(c), c.Prompt})
	}
	console.Out.Table([]string{"#", "AGE", "TAKEN", "PROMPT"}, rows)
}

func whenTaken(c work.CheckpointRow) string {
	switch c.Reason {
	case worktree.BeforeTurn:
		return fmt.Sprintf("before turn %d", c.Turn)
	case worktree.AfterCheck:
		return "after the check"
	}
	return "before a " + c.Reason
}

// completeCheckpoints lists those of the session that the line names, the latest first.
func completeCheckpoints(c *Call, given func(string) string) (all []Completion) {
	session, err := c.Daemon.Store.Find(c.Root(), given("session"))
	if err != nil {
		return nil
	}
	checkpoints, _ := c.Daemon.Files.Checkpoints(c.Context, session)
	for _, checkpoint := range slices.Backward(checkpoints) {
		all = append(all, Completion{strconv.Itoa(checkpoint.Number), whenTaken(checkpoint)})
	}
	return all
}

type revertParams struct {
	SessionArg
	Checkpoint int `json:"checkpoint,omitzero" arg:"[CHECKPOINT]" help:"by default the latest" complete:"checkpoint"`
	consent.Confirm
}

func showReverted(console *Console, r work.Reverted) {
	switch name := view.Bold(r.Name); {
	case len(r.Files) == 0:
		console.Out.Line("The files of %s are already as they were at checkpoint %d.", name, r.Checkpoint)
	case r.Question == "":
		console.Out.Line("%s reverted %s to checkpoint %d, %s",
			view.Green("✓"), name, r.Checkpoint, view.Changes(worktree.ChangesOf(r.Stat, false)))
		console.Out.Line("  %s", view.Dim(fmt.Sprintf("revert %s %d undoes this", r.Name, r.Undo)))
	default:
		console.Out.Line("Reverting %s to checkpoint %d changes:", name, r.Checkpoint)
		showFiles(console.Out, r.Stat, previewedFiles)
		if r.InPlace {
			console.Out.Line("%s", view.Yellow("These are your own files: your edits since then go back too."))
		}
		console.Out.Line("%s", view.Dim("The files as they are now are checkpointed first."))
	}
}
