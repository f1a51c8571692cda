package commands

import (
	"strings"

	"meltemi/commands/view"
	"meltemi/runtime/method"
	"meltemi/runtime/spec"
	"meltemi/runtime/work"
)

func deliveryVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name:    "implement",
			Summary: "Have an agent do a change's tasks, one commit each",
			Long:    true,
			Watch:   WatchTurn,
			Help: "The tasks run in order, in one worktree and one session named after the change. A task is ticked, " +
				"inside its commit, only if its turn finishes and the check passes. Running this again resumes; " +
				"`land CHANGE` brings the commits to your branch.",
			Examples: []string{
				`implement add-dark-mode -a claude --check "go test ./..."`, "implement add-dark-mode --dry-run",
				"implement add-dark-mode -a codex --task 1.2",
			},
			Access: OwnProcess,
		}, onChange(func(c *Call, change *method.Change, p implementParams) (method.Implementation, error) {
			return change.Implement(c.Context, &c.Caller, p.Implementing)
		}), showImplementation),
		Define(Spec{
			Name: "verify", Summary: "Link a change's scenarios to tests, and run the check", Long: true,
			Help: "A scenario is linked when a test says `Scenario: NAME`, in any language, and manual when you have " +
				"marked it. This looks at the change's worktree until that has landed.",
			Examples: []string{
				"verify add-dark-mode", `verify add-dark-mode --mark "Follows the system" --note "toggled it on macOS"`,
			},
			Access: OwnProcess,
		}, onChange(verifyChange), showVerified),
		Define(Spec{
			Name: "archive", Summary: "Fold a finished change into the living specs", Long: true,
			Help: "It refuses a change that is invalid, rejected or unverified, or whose requirements were altered " +
				"meanwhile. It is all or nothing, also when it is killed, and it does not commit.",
			Examples: []string{"archive add-dark-mode", "archive add-dark-mode --dry-run"},
			Access:   OwnProcess,
		}, onChange(func(c *Call, change *method.Change, p archiveParams) (method.Archival, error) {
			return change.Archive(c.Context, &c.Caller, p.Archiving)
		}), showArchival),
	}
}

type implementParams struct {
	ChangeArg
	method.Implementing
}

type archiveParams struct {
	ChangeArg
	method.Archiving
}

type verifyParams struct {
	ChangeArg
	method.Checking
	Mark   []string `json:"mark,omitempty" help:"a scenario that you checked yourself; may be repeated" access:"person"`
	Note   string   `json:"note,omitzero" help:"how you checked it"`
	Unmark []string `json:"unmark,omitempty" help:"a scenario whose mark to withdraw; may be repeated" access:"person"`
}

func verifyChange(c *Call, change *method.Change, p verifyParams) (v method.Verification, err error) {
	note := strings.TrimSpace(p.Note)
	if (len(p.Mark) > 0) != (note != "") {
		return v, c.Verb.misuse("--mark and --note go together")
	}
	if len(p.Mark)+len(p.Unmark) == 0 {
		return change.Verify(c.Context, &c.Caller, p.Checking)
	}
	if err := change.Mark(p.Mark, note, p.Unmark); err != nil {
		return v, err
	}
	v, err = change.Verify(c.Context, &c.Caller, method.Checking{NoCheck: true})
	v.Marked = true
	v.Verified = false
	return v, err
}

func showCheckFailure(console *Console, checked work.Checked) {
	if checked.CheckFailure != "" {
		console.Out.Line("%s %s %s", verdictMark(false), view.Cyan(checked.CheckCommand), checked.CheckFailure)
	}
}

func showImplementation(console *Console, r method.Implementation) {
	var rows [][]any
	var failed method.Progress
	for _, task := range r.Tasks {
		state := view.Dim(task.State)
		switch task.State {
		case "done":
			state = view.Green(task.State)
			if task.Unchanged {
				state += view.Yellow(", no change")
			}
		case "failed":
			state = view.Red(task.State)
			failed = task
		}
		rows = append(rows, []any{task.ID, state, view.Yellow(task.Commit[:min(len(task.Commit), 7)]), task.Title})
	}
	showCheckFailure(console, failed.Checked)
	console.Out.Table([]string{"TASK", "STATE", "COMMIT", "TITLE"}, rows)
	switch {
	case r.DryRun:
	case failed.Reason != "":
		console.Out.Print(view.Sprintf("%s task %s is not ticked: %s\n",
			verdictMark(false), failed.ID, failed.Reason).Wrap(console.Out.Width))
		suggestNext(console, "diff "+r.Name, "implement "+r.Change)
	case r.Complete:
		console.Out.Line("%s every task is done", verdictMark(true))
		suggestNext(console, "verify "+r.Change)
	case failed.ID == "":
		suggestNext(console, "implement "+r.Change)
	}
}

func showEvidence(console *Console, v method.Verification) {
	showFindings(console.Out, v.Findings)
	var rows [][]any
	for _, e := range v.Scenarios {
		status := view.Green(e.Status)
		evidence := e.Test
		switch e.Status {
		case method.Manual:
			status = view.Cyan(e.Status)
			evidence = e.Note
		case method.NotVerified:
			status = view.Red(e.Status)
			evidence = e.Note
		}
		rows = append(rows, []any{status, e.Scenario, view.Dim(evidence)})
	}
	console.Out.Table(nil, rows)
	showCheckFailure(console, v.Checked)
}

func showVerified(console *Console, v method.Verification) {
	showEvidence(console, v)
	where := ""
	next := "archive " + v.Change
	if v.Worktree {
		where = " in its worktree"
		next = "land " + v.Session
	}
	switch name := view.Bold(v.Change); {
	case v.Marked:
	case v.Verified && v.Check == nil:
		console.Out.Line("%s %s is verified%s; no check command was run", verdictMark(true), name, where)
	case v.Verified:
		console.Out.Line("%s %s is verified%s, and the check passed", verdictMark(true), name, where)
	default:
		console.Out.Line("%s %s is not verified%s", verdictMark(false), name, where)
	}
	switch {
	case v.Unverified > 0:
		console.Err.Line("%s", view.Dim("  write `Scenario: NAME` in a test, or add --mark NAME --note HOW"))
	case v.Verified && v.Pending > 0:
		suggestNext(console, "implement "+v.Change)
	case v.Verified:
		suggestNext(console, next)
	}
}

func showArchival(console *Console, a method.Archival) {
	showFindings(console.Out, a.Findings)
	if a.Verification != nil && !a.Verification.Verified {
		showEvidence(console, *a.Verification)
	}
	var rows [][]any
	for _, folded := range a.Specs {
		if a.DryRun {
			console.Out.Line("%s", view.Bold(folded.File))
			console.Out.Print(view.Patch(view.Hunks(new(spec.Plain(folded.Before)), spec.Plain(folded.After))))
		}
		var parts []view.Styled
		if folded.Created {
			parts = append(parts, "created")
		}
		for i, n := range []int{folded.Added, folded.Modified, folded.Removed, folded.Renamed, folded.Skipped} {
			if n > 0 {
				parts = append(parts, view.Sprintf("%d %s",
					n, [...]string{"added", "modified", "removed", "renamed", "already applied"}[i]))
			}
		}
		rows = append(rows, []any{folded.File, view.Join(", ", parts...)})
	}
	for _, file := range a.Projected {
		rows = append(rows, []any{file, "context refreshed"})
	}
	console.Out.Table(nil, rows)
	switch {
	case a.Folder != "":
		console.Out.Line("%s archived as %s", verdictMark(true), a.Folder)
		console.Err.Line("%s", view.Dim("  Nothing was committed."))
	case a.Ready:
		console.Out.Line("%s %s can be archived; nothing was written", verdictMark(true), view.Bold(a.Change))
	}
}
