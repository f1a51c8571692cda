package commands

import (
	"cmp"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

func worktreesVerb() *Verb {
	return Define(Spec{
		Name: "worktrees", Summary: "List this project's worktrees and the work that they hold",
		Examples: []string{"worktrees", "worktrees --all --json"},
	}, listWorktrees, showWorktrees)
}

func removeWorktreeVerb() *Verb {
	return Define(Spec{
		Name: "worktrees remove", Summary: "Delete the worktrees and branches of ended sessions",
		Help: "Unlanded changes are kept as a checkpoint, which `revert` brings back until the session is " +
			"pruned. Ignored files are not.",
		Examples: []string{"worktrees remove api", "worktrees remove alt alt-2 --yes"},
	}, removeWorktrees, showRemovedWorktrees)
}

type worktreesParams struct {
	All bool `json:"all,omitzero" help:"those of every project"`
}

// WorktreeRow is one session's worktree.
type WorktreeRow struct {
	worktree.Site
	worktree.Status
	Live  sessions.State `json:"live,omitzero"` // the session's state, unless it has ended
	Error *fault.Error   `json:"error,omitzero"`
	// Checkpoint, after a removal, holds the unlanded changes.
	Checkpoint int `json:"checkpoint,omitzero"`
}

func listWorktrees(c *Call, p worktreesParams) ([]WorktreeRow, error) {
	sites, err := worktree.Sites(c.Daemon.Paths.Data)
	if err != nil {
		return nil, err
	}
	root := c.Daemon.Root(c.Daemon.HomeOf(c.Dir))
	sites = slices.DeleteFunc(sites, func(s worktree.Site) bool {
		return !s.HasWorktree || (!p.All && s.Project != root)
	})
	rows := make([]WorktreeRow, len(sites))
	var readers errgroup.Group
	readers.SetLimit(goruntime.NumCPU())
	for i, site := range sites {
		readers.Go(func() error {
			rows[i], _ = inspectWorktree(c, site)
			return c.Context.Err()
		})
	}
	err = readers.Wait()
	slices.SortFunc(rows, func(a, b WorktreeRow) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Name, b.Name))
	})
	return rows, err
}

// inspectWorktree puts any failure in the row, so that one broken worktree hides no other.
func inspectWorktree(c *Call, site worktree.Site) (WorktreeRow, *worktree.Work) {
	row := WorktreeRow{Site: site, Live: c.Daemon.StateOf(site.ID, site.Name)}
	work, err := c.Daemon.WorkAt(c.Context, site)
	if err == nil {
		row.Status, err = work.Status(c.Context)
	}
	row.Error = fault.From(err)
	return row, work
}

// holding says in a few words what a worktree has.
func (r WorktreeRow) holding() view.Styled {
	switch {
	case r.Error != nil:
		return view.Red(r.Error.Message)
	case len(r.Files) > 0:
		return view.Changes(runtime.ChangesOf(r.Stat, true))
	case len(r.Left) > 0:
		return view.Text(r.Left[0])
	case r.Commits > 0:
		return view.Text(view.Count(r.Commits, "commit"))
	case len(r.Ignored) > 0:
		return "ignored files"
	}
	return view.Dim("nothing")
}

func showWorktrees(console *Console, all []WorktreeRow) {
	if len(all) == 0 {
		console.Err.Line("%s", view.Dim("No worktrees: a session keeps one only while it is open or has work to land."))
	}
	severalProjects := slices.ContainsFunc(all, func(r WorktreeRow) bool { return r.Project != all[0].Project })
	var rows [][]any
	for _, r := range all {
		var project string
		if severalProjects {
			project = filepath.Base(r.Project)
		}
		rows = append(rows, []any{
			view.Bold(r.Name), cmp.Or(r.Live, "ended"), r.holding(), project, view.Dim(r.ID[:6]), r.Tree,
		})
	}
	// A path is for copying, so the table is never cut to the terminal's width.
	uncut := &view.Stream{To: console.Out.To, Color: console.Out.Color}
	uncut.Table([]string{"NAME", "SESSION", "UNLANDED", "PROJECT", "ID", "PATH"}, rows)
}

type removeWorktreesParams struct {
	Sessions []string `json:"sessions" arg:"SESSION..." help:"names or id prefixes" complete:"session"`
	Confirm
}

// RemovedWorktrees is the result of `worktrees remove`.
type RemovedWorktrees struct {
	Worktrees []WorktreeRow `json:"worktrees"`
	Preview
}

func removeWorktrees(c *Call, p removeWorktreesParams) (r RemovedWorktrees, err error) {
	if err := p.checkGiver(c, "remove a worktree"); err != nil {
		return RemovedWorktrees{}, err
	}
	var works []*worktree.Work
	var tokens []string
	for _, ref := range p.Sessions {
		row, work, err := removableWorktree(c, ref)
		if err != nil {
			return RemovedWorktrees{}, err
		}
		if !slices.ContainsFunc(r.Worktrees, func(other WorktreeRow) bool { return other.ID == row.ID }) {
			r.Worktrees = append(r.Worktrees, row)
			works = append(works, work)
			tokens = append(tokens, row.ID, row.Token)
		}
	}
	if !p.Yes {
		r.Preview = Preview{Question: "Remove " + view.Count(len(works), "worktree") + "?", Token: digestOf(tokens...)}
		return r, nil
	}
	if err := p.consent().Holds(digestOf(tokens...)); err != nil {
		return RemovedWorktrees{}, err
	}
	for i, work := range works {
		if row := &r.Worktrees[i]; row.Error != nil {
			err = worktree.Discard(c.Daemon.Paths.Data, row.Site)
		} else {
			row.Checkpoint, err = work.Remove(c.Context, row.Token)
		}
		if err != nil {
			return r, fault.From(err).After(RemovedWorktrees{Worktrees: r.Worktrees[:i]})
		}
	}
	return r, nil
}

// removableWorktree inspects the worktree of an ended session. A row with an Error is a folder that
// its repository has left behind.
func removableWorktree(c *Call, ref string) (WorktreeRow, *worktree.Work, error) {
	found, err := c.Daemon.Find(c.Daemon.HomeOf(c.Dir), ref)
	if err != nil {
		return WorktreeRow{}, nil, err
	}
	row, work := inspectWorktree(c, runtime.SiteOf(found.Header))
	_, absent := os.Lstat(row.Tree)
	switch {
	case row.Branch == "" || (!row.Present && (row.Error == nil || absent != nil)):
		return row, nil, fault.NotFound.Errorf("%s has no worktree", row.Name).
			Try("`worktrees` lists those that there are")
	case row.Live != "":
		return row, work, c.Daemon.CheckEnded(row.ID, row.Name)
	case row.Error != nil && work != nil && !work.Orphaned():
		return row, nil, row.Error
	}
	return row, work, nil
}

func showRemovedWorktrees(console *Console, r RemovedWorktrees) {
	for _, row := range r.Worktrees {
		if r.Question == "" {
			console.Out.Line("%s removed the worktree of %s", view.Green("✓"), view.Bold(row.Name))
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
			console.Out.Line("  %s %s", view.Red("Lost for good:"), fault.List(lost))
		}
		if row.Error != nil {
			console.Out.Line("  %s %s", view.Red("Whatever it holds is lost for good:"), row.Error.Message)
		}
	}
}
