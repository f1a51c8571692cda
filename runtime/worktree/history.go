package worktree

import (
	"context"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
)

// Span is a worktree's unlanded work.
type Span struct {
	Base    string       // the tree that it starts from
	Head    string       // the latest commit
	Commits []git.Commit // its own, oldest first
}

// Span describes the unlanded work. A session in place has only a Head: its commits are the user's already.
func (w *Work) Span(ctx context.Context) (Span, error) {
	st, err := w.read(ctx)
	if err != nil {
		return Span{}, err
	}
	if !st.Present {
		head, err := w.repo.Resolve(ctx, "HEAD")
		return Span{Head: head.Commit}, err
	}
	_, own, err := w.survey(ctx, st)
	if err != nil {
		return Span{}, err
	}
	return Span{own.Base, own.Head.Commit, own.Commits}, nil
}

// Content returns a file as a tree or a commit of the session's has it, or "" if it has none.
func (w *Work) Content(ctx context.Context, tree, path string) (string, error) {
	return w.objects.ContentAt(ctx, tree, path)
}

// Uncommit takes a worktree's branch back to commit and leaves its files, so that what was committed
// since goes into the next Commit. It reports whether that would have anything to commit. In place it
// changes nothing, and reports whether any file is uncommitted.
func (w *Work) Uncommit(ctx context.Context, commit string) (changed bool, err error) {
	return locked(ctx, w, w.Idle, func(st *state) (bool, error) {
		user, err := w.refresh(ctx, st)
		if err != nil {
			return false, err
		}
		now, err := w.look(ctx, st)
		if err != nil || !w.isolated() {
			return now.Tree != user.Head.Tree, err
		}
		if now.Head != commit {
			now.Head = commit
			if _, err := w.seatAt(ctx, st, reseating{to: now.moment()}); err != nil {
				return false, err
			}
		}
		own, err := w.ownWork(ctx, st.History, now)
		if err != nil {
			return false, err
		}
		changes, err := w.uncommitted(ctx, own)
		return len(changes) > 0, err
	})
}

// seatAt is reseat with nothing staged.
func (w *Work) seatAt(ctx context.Context, st *state, r reseating) (undo int, err error) {
	head, err := w.objects.Resolve(ctx, r.to.Head)
	if err != nil {
		return 0, err
	}
	r.Staged = head.Tree
	return w.reseat(ctx, st, r)
}

// Inherit gives a new worktree the commits and files of an ended session's, which is then removed. It
// refuses if that holds any other work.
func (w *Work) Inherit(ctx context.Context, from *Work) error {
	former, err := from.read(ctx)
	if err != nil {
		return err
	}
	theirs, err := from.look(ctx, former)
	if err != nil {
		return err
	}
	left, err := from.leftOut(ctx, former, theirs)
	if err != nil {
		return err
	}
	if len(left) > 0 {
		return fault.Conflict.Errorf("a new session cannot take over %s", prose.List(left)).
			Try("go on with the same agent and settings, or first commit or delete that in %s", from.Tree)
	}
	err = w.change(ctx, w.Idle, func(st *state) error {
		if err := w.private.Borrow(from.private.Own); err != nil {
			return err
		}
		_, err := w.seatAt(ctx, st, reseating{to: theirs.moment(), decide: func(sight) error {
			st.History = former.History
			st.Prepared = former.Prepared
			return w.noteCarried(Carried(w.repo.folders.Paths, w.Project, from.ID), true)
		}})
		return err
	})
	if err == nil {
		_, err = from.Remove(ctx, theirs.Tree)
	}
	return err
}
