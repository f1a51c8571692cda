package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/git"
	"meltemi/runtime/store"
)

// Close removes the worktree of a session that has just ended, if it holds nothing of the session's. A
// session that never had a turn is forgotten altogether. For a large worktree it only marks that as
// due, and reports true: FinishClosing then does it.
func (w *Work) Close(ctx context.Context) (due bool, err error) {
	return locked(ctx, w, nil, func(st *state) (bool, error) {
		if !w.isolated() || fspath.Exists(w.announcementPath()) {
			return false, nil
		}
		// A tear-down command's failure needs someone to be told.
		settings, err := w.Settings()
		if err == nil && settings.Teardown == "" && st.Present && w.isLarge(st) {
			st.Closing = true
			return true, w.save(st)
		}
		_, err = w.tidy(ctx, st)
		return false, err
	})
}

// FinishClosing does what Close has left due, unless the session has been resumed since.
func (w *Work) FinishClosing(ctx context.Context) error {
	return w.change(ctx, nil, func(st *state) error {
		if !st.Closing {
			return nil
		}
		st.Closing = false
		if err := w.save(st); err != nil {
			return err
		}
		_, err := w.tidy(ctx, st)
		return err
	})
}

// IsLarge reports whether the worktree is worth leaving to the background, to make and to delete.
func (w *Work) IsLarge() bool {
	st, err := w.load()
	return err == nil && w.isolated() && w.isLarge(st)
}

func (w *Work) isLarge(st *state) bool { return w.repo.IsLarge() || st.Copies.Files() >= manyFiles }

// tidy removes the worktree if it holds nothing that anyone may want, and returns what it found there.
func (w *Work) tidy(ctx context.Context, st *state) (Status, error) {
	s, err := w.status(ctx, st, nil)
	mayBeWanted := len(s.Ignored) > 0 || len(s.Dropped) > 0
	if err != nil || s.Unlanded || mayBeWanted {
		return s, err
	}
	s.Present = false
	return s, w.remove(ctx, st, len(st.Checkpoints) == 0)
}

// Remove deletes an ended session's worktree, whatever it holds. It refuses if token is set and differs from
// the Token of its Status. Unlanded work is first kept as a checkpoint, whose number is returned.
func (w *Work) Remove(ctx context.Context, token string) (kept int, err error) {
	return locked(ctx, w, w.Ended, func(st *state) (kept int, err error) {
		s, err := w.status(ctx, st, nil)
		if err != nil {
			return 0, err
		}
		if err := (consent.Confirm{Expect: token}).Holds(s.Token); err != nil {
			return 0, err
		}
		if len(s.Files)+s.Commits > 0 {
			kept = st.addCheckpoint(s.at, Checkpoint{Reason: BeforeRemoval})
			// A resumed session lacks this work, so it must not replace the branches that have it.
			st.Exported = nil
		}
		return kept, w.remove(ctx, st, false)
	})
}

// Forget deletes all that is kept for an ended session, unless it has unlanded work.
func (w *Work) Forget(ctx context.Context) error {
	return w.change(ctx, w.Ended, func(st *state) error {
		s, err := w.status(ctx, st, nil)
		if err != nil {
			return err
		}
		if s.Unlanded {
			return fault.Conflict.Errorf("%s has work that has not been landed", w.Name).
				Try("`land %s`, or `worktrees remove %[1]s`", w.Name)
		}
		return w.remove(ctx, st, true)
	})
}

// remove deletes the worktree, and with history the checkpoints too.
func (w *Work) remove(ctx context.Context, st *state, history bool) error {
	if w.isolated() {
		if w.onDisk(st) {
			w.runTeardown(context.WithoutCancel(ctx), st)
		}
		st.Present = false
		st.Landing = nil
		st.Latest = moment{st.History.Start.Head.Commit, st.History.Start.Files}
		if err := w.save(st); err != nil {
			return err
		}
		w.withdraw()
		if err := w.discard(w.Tree); err != nil {
			return err
		}
		if w.Sandboxed {
			for _, cache := range w.Runner.Place.Caches() {
				_ = w.discard(cache) // Abandon takes what is left
			}
		}
		if !w.isLarge(st) {
			EmptyTrash(w.repo.folders.Paths)
		}
		_ = os.Remove(filepath.Dir(w.Tree)) // if it was the last
	}
	if history {
		return Abandon(w.repo.folders.Paths, w.Place)
	}
	return nil
}

// Discard deletes an orphaned worktree, or one whose repository is gone, and what is remembered of it.
func Discard(paths store.Paths, place Place) error {
	if err := fspath.RemoveAll(place.Tree); err != nil {
		return err
	}
	return Abandon(paths, place)
}

// Abandon deletes a session's checkpoints and all else that is remembered of its files.
func Abandon(paths store.Paths, place Place) error {
	if place.ID == "" {
		return nil
	}
	if err := fspath.RemoveAll(foldersOf(paths, place.Project).own(place.ID)); err != nil {
		return err
	}
	if err := fspath.RemoveAll(paths.Sandbox(place.ID)); err != nil {
		return err
	}
	if err := os.Remove(statePath(paths, place.ID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func trashIn(paths store.Paths) string { return filepath.Join(paths.Trees(), ".trash") }

// discard takes a folder out of the way at once, and leaves deleting it to EmptyTrash.
func (w *Work) discard(folder string) error {
	if !fspath.Exists(folder) {
		return nil
	}
	trash := trashIn(w.repo.folders.Paths)
	if os.MkdirAll(trash, 0o700) == nil && os.Rename(folder, filepath.Join(trash, rand.Text())) == nil {
		return nil
	}
	return fspath.RemoveAll(folder)
}

// HasTrash reports whether EmptyTrash has anything to do.
func HasTrash(paths store.Paths) bool { return fspath.Exists(trashIn(paths)) }

// EmptyTrash deletes the folders that have been discarded. What it cannot delete waits for the next time.
func EmptyTrash(paths store.Paths) {
	names, _ := fspath.Names(trashIn(paths))
	for _, name := range names {
		_ = fspath.RemoveAll(filepath.Join(trashIn(paths), name))
	}
	_ = os.Remove(trashIn(paths))
}

// Sweep deletes what killed processes have left in the data folder, and the pools that no session uses any more.
func Sweep(paths store.Paths) (err error) {
	EmptyTrash(paths)
	git.Sweep(paths.InData("scratch"))
	keys, err := fspath.Names(paths.InData("repositories"))
	for _, key := range keys {
		f := folders{paths, key}
		git.Sweep(f.passing())
		err = errors.Join(err, f.pools().Sweep(f.gitFolders))
	}
	return err
}

// gitFolders lists all of Meltemi's for a project, those of submodules included.
func (f folders) gitFolders() (all []string) {
	for _, parent := range []string{f.own(""), f.passing()} {
		for _, pattern := range []string{"*", "*/" + submodulesFolder + "/*"} {
			names, _ := fs.Glob(os.DirFS(parent), pattern)
			for _, name := range names {
				all = append(all, filepath.Join(parent, name))
			}
		}
	}
	return all
}
