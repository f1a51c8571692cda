package worktree

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strconv"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
)

// Reversal is what Revert did, or would do.
type Reversal struct {
	Stat
	Checkpoint int `json:"checkpoint"`
	// Undo is the checkpoint of the state that was replaced; 0 if nothing was.
	Undo  int    `json:"undo,omitzero"`
	Token string `json:"-"`
}

// Revert puts the files back as they were at a checkpoint; 0 means the latest. In a worktree the
// branch goes back too. In place, only files change.
func (w *Work) Revert(ctx context.Context, number int, confirm consent.Confirm) (Reversal, error) {
	return locked(ctx, w, w.Idle, func(st *state) (r Reversal, err error) {
		r.Checkpoint = cmp.Or(number, len(st.Checkpoints))
		if !w.isolated() {
			release, err := w.repo.lock(ctx)
			if err != nil {
				return r, err
			}
			defer release()
		}
		from, to, err := w.wayBack(ctx, st, r.Checkpoint)
		if err != nil {
			return r, err
		}
		r.Token = from + to
		r.Stat, err = w.repo.stat(ctx, from, to)
		if err != nil || !confirm.Yes || from == to {
			return r, err
		}
		if err := confirm.Holds(r.Token); err != nil {
			return r, err
		}
		r.Undo, err = w.goBack(ctx, st, r.Checkpoint, from, to)
		return r, err
	})
}

// goBack carries out a revert from one tree to another, and returns the checkpoint that undoes it.
func (w *Work) goBack(ctx context.Context, st *state, checkpoint int, from, to string) (undo int, err error) {
	if !w.onDisk(st) {
		if err := w.ensure(ctx, st, "", nil); err != nil {
			return 0, err
		}
		from, to, err = w.wayBack(ctx, st, checkpoint) // the worktree has come back on newer files
		if err != nil {
			return 0, err
		}
	}
	undo, err = w.restore(ctx, st, from, to, BeforeRevert)
	if err != nil || !w.isolated() {
		return undo, err
	}
	return undo, w.rewindBranch(context.WithoutCancel(ctx), st, checkpoint)
}

// wayBack returns the session's files now, and as they would be after going back to a checkpoint.
func (w *Work) wayBack(ctx context.Context, st *state, number int) (from, to string, err error) {
	to, err = w.checkpointTree(ctx, st, number)
	if err != nil {
		return "", "", err
	}
	now, err := w.current(ctx, st)
	if err != nil || !w.onDisk(st) {
		return now.tree, to, err
	}
	return w.files.route(ctx, now.tree, to)
}

// route corrects both ends of a move from a snapshot back to an earlier one, for the files that only
// one of the two ignored: those that would be overwritten are saved, and those that merely were
// not ignored in the meantime stay.
func (c checkout) route(ctx context.Context, from, to string) (string, string, error) {
	changes, err := c.changes(ctx, from, to)
	if err != nil {
		return "", "", err
	}
	from, err = c.exact(ctx, from, changes)
	if err != nil {
		return "", "", err
	}
	isRules := func(file string) bool { return path.Base(file) == ".gitignore" }
	if !slices.ContainsFunc(pathsOf(changes), isRules) {
		return from, to, nil
	}
	files, err := c.records(ctx, "ls-tree", "-r", "-z", "--name-only", to)
	if err != nil {
		return "", "", err
	}
	then := c
	then.root = c.temp()
	defer os.RemoveAll(then.root) //nolint:errcheck // prune sweeps what is left
	if err := os.Mkdir(then.root, 0o700); err != nil {
		return "", "", err
	}
	if err := c.export(ctx, to, slices.DeleteFunc(files, func(file string) bool {
		return !isRules(file)
	}), then.root); err != nil {
		return "", "", err
	}
	leaving := map[string]entry{}
	var asked []string
	for _, ch := range changes {
		if ch.new.absent() { // the ./ keeps a leading colon from being read as pathspec magic
			leaving["./"+ch.path] = ch.old
			asked = append(asked, "./"+ch.path)
		}
	}
	ignored, err := then.withPaths(asked).optional(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil {
		return "", "", err
	}
	var staying []change
	for _, file := range splitRecords(ignored) {
		staying = append(staying, change{path: file[len("./"):], new: leaving[file]})
	}
	to, err = c.edited(ctx, to, staying)
	return from, to, err
}

// restore replaces the session's files, after saving them as a checkpoint, whose number it returns.
func (w *Work) restore(ctx context.Context, st *state, from, to, reason string) (int, error) {
	update, err := w.files.prepare(ctx, from, to)
	defer update.discard()
	if err != nil {
		return 0, err
	}
	number, err := w.checkpoint(ctx, st, from, Checkpoint{Reason: reason})
	if err != nil {
		return 0, err
	}
	if err := update.apply(w.Dir); err != nil {
		return number, fault.Failed.Errorf("only some of the files were replaced: %w", err).
			Try("remove the cause; `revert %s %d` puts them back as they were just now", w.Name, number)
	}
	return number, nil
}

// rewindBranch puts the branch where it was at a checkpoint, but never behind what has been landed.
func (w *Work) rewindBranch(ctx context.Context, st *state, number int) error {
	then, err := w.repo.resolve(ctx, w.ref(strconv.Itoa(number)+"-head"))
	if err != nil {
		return err
	}
	if then.Commit == "" || !w.repo.isAncestor(ctx, st.Base.Commit, then.Commit) {
		then = st.Base
	}
	return w.moveBranch(ctx, then.Commit)
}

func (c checkout) isAncestor(ctx context.Context, older, newer string) bool {
	return c.do(ctx, "merge-base", "--is-ancestor", older, newer) == nil
}
