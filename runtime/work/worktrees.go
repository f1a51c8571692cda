package work

import (
	"cmp"
	"context"
	"fmt"
	goruntime "runtime"
	"slices"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/parallel"
	"meltemi/internal/prose"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// WorktreeRow is one session's worktree.
type WorktreeRow struct {
	worktree.Place
	worktree.Status
	Live  sessions.State `json:"live,omitzero"` // the session's state, unless it has ended
	Error *fault.Error   `json:"error,omitzero"`
	// Checkpoint, after a removal, holds the unlanded changes.
	Checkpoint int `json:"checkpoint,omitzero"`
	// Notices, after a removal, say what went wrong with the tear-down command.
	Notices []string `json:"notices,omitempty"`
}

// Holding says in a few words what the worktree has that is not landed, or nothing.
func (r WorktreeRow) Holding() string {
	switch {
	case len(r.Files) > 0:
		return fmt.Sprintf("%s +%d -%d", prose.Count(len(r.Files), "file"), r.Added, r.Removed)
	case len(r.Left) > 0:
		return r.Left[0]
	case r.Commits > 0:
		return prose.Count(r.Commits, "commit")
	case len(r.Dropped) > 0:
		return "removals of your uncommitted work"
	case len(r.Ignored) > 0:
		return "ignored files"
	}
	return ""
}

// Worktrees lists those of the project at root, or of every project if root is empty.
func (f *Files) Worktrees(ctx context.Context, root string) ([]WorktreeRow, error) {
	places, err := worktree.Places(f.Store.Paths)
	if err != nil {
		return nil, err
	}
	places = slices.DeleteFunc(places, func(p worktree.Place) bool { return !p.HasWorktree || !isOf(root, p) })
	rows := make([]WorktreeRow, len(places))
	var repos openRepos
	err = parallel.Each(len(places), goruntime.NumCPU(), func(i int) error {
		rows[i], _ = f.inspect(ctx, places[i], &repos, true)
		return ctx.Err()
	})
	// One whose session has just closed may have gone meanwhile.
	rows = slices.DeleteFunc(rows, func(r WorktreeRow) bool { return !r.Present && r.Error == nil })
	slices.SortFunc(rows, func(a, b WorktreeRow) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Name, b.Name))
	})
	return rows, err
}

// isOf reports whether a place belongs to the project at root. All do if root is empty.
func isOf(root string, place worktree.Place) bool { return root == "" || place.Project == root }

// inspect puts any failure in the row, so that one broken worktree hides no other. With foresee, it also
// looks for the conflicts that landing would meet.
func (f *Files) inspect(
	ctx context.Context, place worktree.Place, repos *openRepos, foresee bool,
) (WorktreeRow, *worktree.Work) {
	row := WorktreeRow{Place: place, Live: f.stateOf(place)}
	repo, err := repos.open(ctx, f, place.Project)
	if err != nil {
		row.Error = fault.From(err)
		return row, nil
	}
	var rivals *worktree.Rivals
	if foresee {
		rivals = repo.rivals()
	}
	work := f.in(repo.Repo, place)
	row.Status, err = work.Status(ctx, rivals)
	row.Error = fault.From(err)
	return row, work
}

// RemovedWorktrees is the result of `worktrees remove`.
type RemovedWorktrees struct {
	Worktrees []WorktreeRow `json:"worktrees"`
	consent.Preview
}

// RemoveWorktrees deletes the worktrees of ended sessions.
func (f *Files) RemoveWorktrees(
	ctx context.Context, headers []*sessions.Header, confirm consent.Confirm,
) (r RemovedWorktrees, err error) {
	var works []*worktree.Work
	var shown []string
	for _, header := range headers {
		if slices.ContainsFunc(r.Worktrees, func(other WorktreeRow) bool { return other.ID == header.ID }) {
			continue
		}
		row, work, err := f.removable(ctx, header)
		if err != nil {
			return RemovedWorktrees{}, err
		}
		r.Worktrees = append(r.Worktrees, row)
		works = append(works, work)
		shown = append(shown, row.ID, row.Token)
	}
	token := consent.Token(shown...)
	if !confirm.Yes {
		r.Preview = consent.Preview{Question: "Remove " + prose.Count(len(works), "worktree") + "?", Token: token}
		return r, nil
	}
	if err := confirm.Holds(token); err != nil {
		return RemovedWorktrees{}, err
	}
	defer f.emptyTrashLater(headers[0].Project)
	for i, work := range works {
		row := &r.Worktrees[i]
		if row.Error != nil {
			err = worktree.Discard(f.Store.Paths, row.Place)
		} else {
			work.Notify = func(text string) { row.Notices = append(row.Notices, text) }
			row.Checkpoint, err = work.Remove(ctx, row.Token)
		}
		if err != nil {
			return r, fault.From(err).After(RemovedWorktrees{Worktrees: r.Worktrees[:i]})
		}
	}
	return r, nil
}

// removable inspects the worktree of an ended session. A row with an Error is a folder that its
// repository has left behind.
func (f *Files) removable(ctx context.Context, header *sessions.Header) (WorktreeRow, *worktree.Work, error) {
	row, work := f.inspect(ctx, placeOf(header), &openRepos{}, false)
	leftBehind := row.Error != nil && fspath.Exists(row.Tree)
	switch {
	case row.Branch == "", !row.Present && !leftBehind:
		return row, nil, fault.NotFound.Errorf("%s has no worktree", row.Name).
			Try("`worktrees` lists those that there are")
	case row.Live != "":
		return row, work, f.requireEnded(row.Place)
	case row.Error != nil && !isBeyondRepair(row.Place, work):
		return row, nil, row.Error
	}
	return row, work, nil
}

// isBeyondRepair reports whether a worktree has lost its history or its project. Any other failure to read it,
// such as a mistake in git's settings, may pass. work is nil if the project could not be opened.
func isBeyondRepair(place worktree.Place, work *worktree.Work) bool {
	if work == nil {
		return !worktree.IsRepo(place.Project)
	}
	return work.Orphaned()
}
