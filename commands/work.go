package commands

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

func workVerbs() []*Verb {
	return []*Verb{
		dispatchVerb(),
		Define(Spec{
			Name: "diff", Summary: "Show what a session has changed",
			Help: "For a session in a worktree this is all that has not been landed, committed or not; in place, all " +
				"since its first checkpoint. New and binary files are included, and to a pipe it is a patch that " +
				"`git apply` takes.",
			Examples: []string{"diff api", "diff api --stat", "diff api --since 3", "diff api > api.patch"},
		}, onWork(diffSession), showDiff),
		landVerb(),
		Define(Spec{
			Name: "checkpoints", Summary: "List the saved states of a session's files",
			Help:     "One is taken before every turn, and before anything replaces the files.",
			Examples: []string{"checkpoints api"},
		}, onWork(listCheckpoints), showCheckpoints),
		Define(Spec{
			Name: "revert", Summary: "Put a session's files back as they were at a checkpoint",
			Help: "By default it goes to the latest checkpoint, which undoes the last turn. The state that it " +
				"replaces is checkpointed first, so a second revert undoes the first. The agent's conversation does " +
				"not go back.",
			Examples: []string{"revert api", "revert api 1 --yes"},
		}, onWork(revertSession), showReverted),
		worktreesVerb(),
		removeWorktreeVerb(),
		pruneVerb(),
	}
}

// sessionWork is a session with its files.
type sessionWork struct {
	runtime.Found
	*worktree.Work
}

// onWork is onSession for a verb that acts on the session's files.
func onWork[P any, PP namesSession[P], R any](run func(*Call, sessionWork, P) (R, error)) func(*Call, P) (R, error) {
	return func(c *Call, p P) (none R, err error) {
		found, err := c.Daemon.Find(c.Daemon.HomeOf(c.Dir), *PP(&p).ref())
		if err != nil {
			return none, err
		}
		work, err := c.Daemon.Work(c.Context, found.Header)
		if err != nil {
			return none, err
		}
		return run(c, sessionWork{found, work}, p)
	}
}

// OfSession names the session in the result of a verb that acts on its files.
type OfSession struct {
	Session string `json:"session"`
	Name    string `json:"name"`
}

func (w sessionWork) named() OfSession { return OfSession{w.ID, w.Name} }

func (c Confirm) consent() worktree.Consent { return worktree.Consent{Act: c.Yes, Token: c.Expect} }

// checkGiver refuses a yes from inside an agent's scope; a preview is anyone's.
func (c Confirm) checkGiver(call *Call, doing string) error {
	if !c.Yes {
		return nil
	}
	return call.CheckPerson(doing)
}

// promptLines returns the first line of each of a session's prompts, by number.
func promptLines(log sessions.Log) map[int]string {
	lines := map[int]string{}
	_ = log.Each(func(r *sessions.Record) { // they are only labels
		if r.Type == sessions.RecordPrompt {
			lines[r.Turn] = firstLineOf(r.Prompt.Text)
		}
	})
	return lines
}

func firstLineOf(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

// digestOf makes a preview's token.
func digestOf(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

type diffParams struct {
	SessionArg
	Stat  bool `json:"stat,omitzero" help:"list the files and their line counts, without the patch"`
	Since int  `json:"since,omitzero" help:"compare with this checkpoint"`
}

// SessionDiff is the result of `diff`.
type SessionDiff struct {
	OfSession
	worktree.Diff
}

func diffSession(c *Call, w sessionWork, p diffParams) (SessionDiff, error) {
	if taken, err := w.Checkpoints(); err == nil && len(taken) == 0 && w.Branch == "" && w.Idle() == nil &&
		len(promptLines(w.Log)) > 0 {
		return SessionDiff{}, fault.NotFound.Errorf("%s has no checkpoint to compare with", w.Name).
			Try("`git diff` shows what is uncommitted")
	}
	diff, err := w.Diff(c.Context, worktree.DiffOptions{Since: p.Since, NoPatch: p.Stat})
	return SessionDiff{w.named(), diff}, err
}

func showDiff(console *Console, d SessionDiff) {
	switch {
	case len(d.Files) == 0:
		console.Err.Line("%s", view.Dim(d.Name+" has no changes."))
	case d.Patch == "":
		showFiles(console.Out, d.Stat, 0)
	case console.Out.Width == 0:
		_, _ = io.WriteString(console.Out.To, d.Patch)
	default:
		console.Out.Print(view.Patch(withoutBinary(d.Patch)))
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
func showFiles(out *view.Stream, stat worktree.Stat, limit int) {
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
	out.Line("  %s", view.Changes(runtime.ChangesOf(stat, false)))
}

func lineCounts(added, removed int) view.Styled {
	return view.Sprintf("%s %s", view.Green(fmt.Sprintf("+%d", added)), view.Red(fmt.Sprintf("-%d", removed)))
}

// CheckpointRow is one line of `checkpoints`.
type CheckpointRow struct {
	worktree.Checkpoint
	Prompt string `json:"prompt,omitzero"` // the first line of the prompt that it was taken before
}

func listCheckpoints(_ *Call, w sessionWork, _ SessionArg) (rows []CheckpointRow, err error) {
	all, err := w.Checkpoints()
	prompts := promptLines(w.Log)
	for _, checkpoint := range all {
		rows = append(rows, CheckpointRow{checkpoint, prompts[checkpoint.Turn]})
	}
	return rows, err
}

func showCheckpoints(console *Console, all []CheckpointRow) {
	if len(all) == 0 {
		console.Err.Line("%s", view.Dim("No checkpoints yet: one is taken before every turn."))
	}
	var rows [][]any
	for _, c := range all {
		var taken string
		switch c.Reason {
		case worktree.BeforeTurn:
			taken = fmt.Sprintf("before turn %d", c.Turn)
		case worktree.AfterCheck:
			taken = "after the check"
		default:
			taken = "before a " + c.Reason
		}
		rows = append(rows, []any{view.Bold(c.Number), view.Age(time.Since(c.Time)), taken, c.Prompt})
	}
	console.Out.Table([]string{"#", "AGE", "TAKEN", "PROMPT"}, rows)
}

type revertParams struct {
	SessionArg
	Checkpoint int `json:"checkpoint,omitzero" arg:"[CHECKPOINT]" help:"its number; by default the latest"`
	Confirm
}

// Reverted is the result of `revert`.
type Reverted struct {
	OfSession
	worktree.Reversal
	InPlace bool `json:"in_place"`
	Preview
}

func revertSession(c *Call, w sessionWork, p revertParams) (Reverted, error) {
	if err := p.checkGiver(c, "revert a session"); err != nil {
		return Reverted{}, err
	}
	reversal, err := w.Revert(c.Context, p.Checkpoint, p.consent())
	r := Reverted{OfSession: w.named(), Reversal: reversal, InPlace: w.Branch == ""}
	if !p.Yes && len(r.Files) > 0 {
		r.Preview = Preview{
			Question: fmt.Sprintf("Revert %s?", view.Count(len(r.Files), "file")),
			Token:    reversal.Token,
		}
	}
	return r, err
}

func showReverted(console *Console, r Reverted) {
	switch name := view.Bold(r.Name); {
	case len(r.Files) == 0:
		console.Out.Line("The files of %s are already as they were at checkpoint %d.", name, r.Checkpoint)
	case r.Question == "":
		console.Out.Line("%s reverted %s to checkpoint %d, %s",
			view.Green("✓"), name, r.Checkpoint, view.Changes(runtime.ChangesOf(r.Stat, false)))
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
