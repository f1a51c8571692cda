package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"meltemi/internal/fspath"
	"meltemi/runtime/runner"
)

// A commit runs the user's hooks, so it is ended when meltemi is. Git removes its locks as it goes,
// except one that it has just made, or if it does not get the time. A mark says that this may have happened.

// dyingGit is how long a git that has been told to end may still hold its locks.
const dyingGit = time.Second

func (w *Work) commitMark() string { return filepath.Join(w.files.gitDir, "meltemi-committing") }

// marked runs commit, and leaves the mark if that does not end by itself. In place, the locks are
// the user's own, and are never touched.
func (w *Work) marked(commit func() (runner.Exit, error)) (runner.Exit, error) {
	if !w.isolated() {
		return commit()
	}
	if err := os.WriteFile(w.commitMark(), nil, 0o600); err != nil {
		return runner.Exit{}, err
	}
	outcome, err := commit()
	if err == nil && outcome.Status <= 128 {
		err = os.Remove(w.commitMark())
	}
	return outcome, err
}

// clearStaleLocks removes what a commit that was cut short left in the session's worktree and on
// its branch. The caller holds the session's lock.
func (w *Work) clearStaleLocks() error {
	if !w.isolated() || !fspath.Exists(w.commitMark()) {
		return nil
	}
	locks := []string{
		filepath.Join(w.files.gitDir, "index.lock"), filepath.Join(w.files.gitDir, "HEAD.lock"),
		filepath.Join(w.repo.common, filepath.FromSlash(w.branchRef())+".lock"),
	}
	held := func(path string) bool { return fspath.Exists(path) }
	for deadline := time.Now().Add(dyingGit); slices.ContainsFunc(locks, held) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	for _, path := range append(locks, w.commitMark()) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
