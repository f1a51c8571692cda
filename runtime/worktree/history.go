package worktree

import (
	"context"
	"slices"
	"strings"
)

// Files lists the files of the checkout at root that git does not ignore, tracked or not.
func Files(ctx context.Context, root string) ([]string, error) {
	files, err := checkout{root: root}.records(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	slices.Sort(files)
	return slices.Compact(files), err
}

// blob returns a file of a tree or a commit, or "" if it has none.
func (c checkout) blob(ctx context.Context, revision, path string) (string, error) {
	if revision == "" {
		return "", nil
	}
	object, err := c.optional(ctx, "rev-parse", "--quiet", "--verify", revision+":"+path)
	if err != nil || object == "" {
		return "", err
	}
	return c.git(ctx, "cat-file", "blob", strings.TrimSpace(object))
}

// Committed returns a file as a commit has it, or "" if it has none.
func (r *Repo) Committed(ctx context.Context, commit, path string) (string, error) {
	return r.blob(ctx, commit, path)
}

// Span returns the commit that a worktree's unlanded work starts from, and its latest.
func (w *Work) Span(ctx context.Context) (base, tip string, err error) {
	st, err := w.load()
	if err != nil {
		return "", "", err
	}
	at, err := w.tip(ctx, st)
	return st.Base.Commit, at.Commit, err
}

// Uncommit takes a worktree's branch back to commit and leaves its files, so that what was committed
// since goes into the next Commit. It reports whether the files differ from that commit.
func (w *Work) Uncommit(ctx context.Context, commit string) (changed bool, err error) {
	return locked(ctx, w, w.Idle, func(st *state) (bool, error) {
		tip, err := w.tip(ctx, st)
		if err == nil && tip.Commit != commit && w.isolated() {
			err = w.moveBranch(ctx, commit)
			if err == nil {
				tip, err = w.tip(ctx, st)
			}
		}
		if err != nil {
			return false, err
		}
		now, err := w.current(ctx, st)
		return now.tree != tip.Tree, err
	})
}

// Inherit gives a new worktree the commits and files of an ended session's, which is then removed.
// It must have been made from the other's base.
func (w *Work) Inherit(ctx context.Context, from *Work) error {
	former, err := from.load()
	if err != nil {
		return err
	}
	tip, err := from.tip(ctx, former)
	if err != nil {
		return err
	}
	files, err := from.current(ctx, former)
	if err != nil {
		return err
	}
	err = w.change(ctx, w.Idle, func(st *state) error {
		if err := w.files.fill(ctx, files.tree); err != nil {
			return err
		}
		st.Base = former.Base
		if err := w.save(st); err != nil {
			return err
		}
		return w.moveBranch(ctx, tip.Commit)
	})
	if err == nil {
		_, err = from.Remove(ctx, files.tree)
	}
	return err
}
