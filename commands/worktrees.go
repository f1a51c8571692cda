package commands

import (
	"cmp"
	"path/filepath"
	"slices"

	"meltemi/commands/view"
	"meltemi/internal/consent"
	"meltemi/internal/prose"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

func worktreesVerb() *Verb {
	return Define(Spec{
		Name: "worktrees", Summary: "List this project's worktrees and the work that they hold",
		Examples: []string{"worktrees", "worktrees --all --json"},
		Access:   Anyone,
	}, func(c *Call, p worktreesParams) ([]work.WorktreeRow, error) {
		return c.Daemon.Files.Worktrees(c.Context, c.rootUnless(p.All))
	}, showWorktrees)
}

func removeWorktreeVerb() *Verb {
	return Define(Spec{
		Name: "worktrees remove", Summary: "Delete the worktrees of ended sessions",
		Help: "Unlanded changes are kept as a checkpoint, which `revert` brings back until the session is " +
			"pruned. Ignored files are not.",
		Examples: []string{"worktrees remove api", "worktrees remove alt alt-2 --yes"},
		Access:   Anyone,
	}, removeWorktrees, showRemovedWorktrees)
}

type worktreesParams struct {
	All bool `json:"all,omitzero" help:"those of every project"`
}

func holding(r work.WorktreeRow) view.Styled {
	switch {
	case r.Error != nil:
		return view.Red(r.Error.Message)
	case len(r.Files) > 0:
		return view.Changes(worktree.ChangesOf(r.Stat, true))
	}
	return cmp.Or(view.Text(r.Holding()), view.Dim("nothing"))
}

func showWorktrees(console *Console, all []work.WorktreeRow) {
	if len(all) == 0 {
		console.Err.Line("%s", view.Dim("No worktrees: a session keeps one only while it is open or has work to land."))
	}
	severalProjects := slices.ContainsFunc(all, func(r work.WorktreeRow) bool { return r.Project != all[0].Project })
	var rows [][]any
	for _, r := range all {
		var project string
		if severalProjects {
			project = filepath.Base(r.Project)
		}
		rows = append(rows, []any{
			view.Bold(r.Name), cmp.Or(r.Live, "ended"), holding(r), view.Clashes(r.Conflicts), project,
			view.Dim(r.ID[:6]), r.Tree,
		})
	}
	// A path is for copying, so the table is never cut to the terminal's width.
	uncut := &view.Stream{To: console.Out.To, Color: console.Out.Color}
	uncut.Table([]string{"NAME", "SESSION", "UNLANDED", "CONFLICTS WITH", "PROJECT", "ID", "PATH"}, rows)
}

type removeWorktreesParams struct {
	Sessions []string `json:"sessions" arg:"SESSION..." help:"names or id prefixes" complete:"session"`
	consent.Confirm
}

func removeWorktrees(c *Call, p removeWorktreesParams) (work.RemovedWorktrees, error) {
	var headers []*sessions.Header
	for _, ref := range p.Sessions {
		session, err := c.find(ref)
		if err != nil {
			return work.RemovedWorktrees{}, err
		}
		headers = append(headers, session.Found().Header)
	}
	return c.Daemon.Files.RemoveWorktrees(c.Context, headers, p.Confirm)
}

func showRemovedWorktrees(console *Console, r work.RemovedWorktrees) {
	for _, row := range r.Worktrees {
		if r.Question == "" {
			console.Out.Line("%s removed the worktree of %s", view.Green("✓"), view.Bold(row.Name))
			showNotices(console, row.Notices)
			if row.Checkpoint > 0 {
				console.Out.Line("  %s",
					view.Dim(view.Sprintf("revert %s %d brings its changes back", row.Name, row.Checkpoint)))
			}
			continue
		}
		console.Out.Line("%s  %s", view.Bold(row.Name), row.Tree)
		if len(row.Files) > 0 {
			showFiles(console.Out, row.Stat, previewedFiles)
			console.Out.Line("  %s", view.Yellow("These changes have not been landed. A checkpoint will keep them."))
		}
		if lost := slices.Concat(row.Left, row.Ignored); len(lost) > 0 {
			console.Out.Line("  %s %s", view.Red("Lost for good:"), prose.List(lost))
		}
		if row.Error != nil {
			console.Out.Line("  %s %s", view.Red("Whatever it holds is lost for good:"), row.Error.Message)
		}
	}
}

func showNotices(console *Console, notices []string) {
	for _, notice := range notices {
		console.Err.Print(view.Notice(notice))
	}
}
