// Package work is what is done with a session's files: making a place for them, checking, landing and
// reverting them, and clearing them away. Package worktree does the git beneath it.
package work

import (
	"context"

	"meltemi/internal/fault"
	"meltemi/runtime/govern"
	"meltemi/runtime/project"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Files is the files of every session. All their state is on disk, so it serves for the sessions of
// any process, and for those that have ended.
type Files struct {
	Store    *store.Store
	Projects project.Loader
	Governor *govern.Governor

	chores chores
}

// Repo opens the git repository whose top is root.
func (f *Files) Repo(ctx context.Context, root string) (*worktree.Repo, error) {
	if !worktree.IsRepo(root) {
		return nil, fault.Refused.Errorf("%s is not a git repository, so it has no worktrees or checkpoints", root).
			Try("run `git init` there")
	}
	return worktree.Open(ctx, root, f.Store.Paths)
}

func placeOf(h *sessions.Header) worktree.Place {
	place := worktree.Place{ID: h.ID, Name: h.Name, Project: h.Project, Tree: h.Tree, Dir: h.Dir}
	place.NoProject = h.Settings.NoProject
	place.Sandboxed = h.Sandboxed()
	if h.Worktree != nil {
		place.Branch = h.Worktree.Branch
		place.From = h.Worktree.From
	}
	return place
}

// Of returns a session's files and their history. Outside git it is refused.
func (f *Files) Of(ctx context.Context, header *sessions.Header) (*worktree.Work, error) {
	repo, err := f.Repo(ctx, header.Project)
	if err != nil {
		return nil, err
	}
	return f.in(repo, placeOf(header)), nil
}

func (f *Files) in(repo *worktree.Repo, place worktree.Place) *worktree.Work {
	work := repo.Work(place)
	work.Runner = f.runnerAt(place)
	work.Settings = func() (worktree.Settings, error) {
		p, err := f.Projects.ForSession(place.Project, place.NoProject)
		if err != nil {
			return worktree.Settings{}, err
		}
		return p.Config.Worktrees(), nil
	}
	work.Idle = func() error {
		if state := f.stateOf(place); state != "" && state != sessions.Idle {
			return fault.Busy.Errorf("%s is in the middle of a turn", place.Name).
				Try("`wait %s` or `cancel %[1]s` first", place.Name)
		}
		return nil
	}
	work.Ended = func() error { return f.requireEnded(place) }
	return work
}

func (f *Files) requireEnded(place worktree.Place) error {
	if f.stateOf(place) != "" {
		return fault.Busy.Errorf("%s is still open", place.Name).Try("`close %s` first", place.Name)
	}
	return nil
}

// stateOf returns the state of a session that some process owns, or nothing if none does.
func (f *Files) stateOf(place worktree.Place) sessions.State {
	if live, held := f.Store.LiveState(&sessions.Header{ID: place.ID, Name: place.Name, Project: place.Project}); held {
		return live.State
	}
	return ""
}

// Dir returns the folder that a session works in, after bringing its worktree back if it has gone away.
func (f *Files) Dir(ctx context.Context, header *sessions.Header) (string, error) {
	if header.Worktree == nil {
		return header.Dir, nil
	}
	work, err := f.Of(ctx, header)
	if err != nil {
		return "", err
	}
	return header.Dir, work.Ensure(ctx, nil, worktree.Progress{})
}

// OfSession names the session in the result of something that was done to its files.
type OfSession struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	Project string `json:"project,omitzero"`
}

func named(h *sessions.Header) OfSession { return OfSession{h.ID, h.Name, h.Project} }
