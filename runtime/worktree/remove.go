package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
)

// Status is what a worktree holds.
type Status struct {
	Stat
	// Present is false for a worktree that has gone away, and for a session that works in place.
	Present bool `json:"-"`
	Commits int  `json:"commits"`
	// Left names work that landing does not carry.
	Left []string `json:"left_out,omitempty"`
	// Ignored names ignored files and folders that were written after the worktree was made.
	Ignored []string `json:"ignored,omitempty"`
	// Unlanded says that there are changes, commits or anything in Left.
	Unlanded bool `json:"unlanded"`
	// Token changes when the files do.
	Token string `json:"-"`
}

// Status looks at the worktree. It may be called during a turn.
func (w *Work) Status(ctx context.Context) (Status, error) {
	st, err := w.load()
	if err != nil {
		return Status{}, err
	}
	return w.status(ctx, st)
}

func (w *Work) status(ctx context.Context, st *state) (s Status, err error) {
	s.Present = st.Present
	if !s.Present {
		return s, nil
	}
	now, err := w.current(ctx, st)
	if err != nil {
		return s, err
	}
	s.Stat, err = w.repo.stat(ctx, st.Base.Tree, now.tree)
	if err != nil {
		return s, err
	}
	s.Left, err = w.leftOut(ctx, st, now)
	if err != nil {
		return s, err
	}
	reader := w.repo.checkout
	tips := []string{w.branchRef()}
	if w.onDisk(st) {
		reader = w.files
		tips = append(tips, "HEAD")
		s.Ignored, err = w.freshlyIgnored(ctx, st)
		if err != nil {
			return s, err
		}
	}
	commits, err := reader.git(ctx,
		append(append([]string{"rev-list", "--ignore-missing"}, tips...), "^"+st.Base.Commit, "--")...)
	s.Commits = strings.Count(commits, "\n")
	s.Unlanded = len(s.Files)+len(s.Left)+s.Commits > 0 || st.Landing != nil
	s.Token = now.tree
	return s, err
}

// leftOut describes the work in a worktree that now, its snapshot, does not hold.
func (w *Work) leftOut(ctx context.Context, st *state, now snapshot) (left []string, err error) {
	for line := range strings.Lines(now.skipped) {
		said, is := strings.CutPrefix(strings.TrimSpace(line), "error: ")
		if is && !strings.HasPrefix(said, "unable to index") {
			left = append(left, "what git cannot store: "+said)
		}
	}
	if len(left) == 0 && now.skipped != "" {
		left = append(left, "what git cannot store: "+now.skipped)
	}
	for _, sub := range st.Submodules {
		if info, _ := w.files.lstat(sub.Path); info == nil || !info.IsDir() {
			continue
		}
		if !fspath.Exists(sub.GitDir) { // git does not look inside one that was not checked out
			if w.writtenSince(st, sub.Path) {
				left = append(left, "files inside the submodule "+sub.Path)
			}
			continue
		}
		inside, err := newCheckout(w.files.path(sub.Path), sub.GitDir, w.files.scratch).snapshot(ctx)
		if err != nil {
			return nil, err
		}
		if inside.tree != sub.Start.Tree {
			left = append(left, "changes inside the submodule "+sub.Path)
		}
	}
	return left, nil
}

// freshlyIgnored lists the ignored files and folders in which something has been written since the worktree was made.
func (w *Work) freshlyIgnored(ctx context.Context, st *state) (fresh []string, err error) {
	ignored, err := w.files.records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, path := range ignored {
		if n := len(fresh); n > 0 && strings.HasSuffix(fresh[n-1], "/") && strings.HasPrefix(path, fresh[n-1]) {
			continue
		}
		if w.writtenSince(st, path) {
			fresh = append(fresh, path)
		}
	}
	return fresh, err
}

func (w *Work) writtenSince(st *state, path string) bool {
	return holds(w.files.path(path), func(_ string, d fs.DirEntry) bool {
		info, err := d.Info()
		return err != nil || info.ModTime().After(st.Ready)
	})
}

// Tidy removes a worktree that holds nothing of the session's. A session that never had a turn is
// forgotten altogether.
func (w *Work) Tidy(ctx context.Context) error {
	return w.change(ctx, nil, func(st *state) error {
		if w.heldWork == st.stage() {
			return nil
		}
		_, err := w.tidy(ctx, st)
		return err
	})
}

func (w *Work) tidy(ctx context.Context, st *state) (Status, error) {
	s, err := w.status(ctx, st)
	switch {
	case err != nil || s.Unlanded || !w.isolated():
		return s, err
	case len(s.Ignored) > 0:
		return s, w.park(ctx, st)
	}
	s.Present = false
	return s, w.remove(ctx, st, len(st.Checkpoints) == 0)
}

// park deletes the branch of a worktree that has nothing to land, since most builds leave ignored
// files and the user's list of branches would grow with every session. Ensure makes it again.
func (w *Work) park(ctx context.Context, st *state) error {
	st.Parked = true
	if err := w.save(st); err != nil {
		return err
	}
	if err := w.files.do(ctx, "update-ref", "--no-deref", "HEAD", "HEAD"); err != nil {
		return err
	}
	return w.repo.do(ctx, "update-ref", "-d", w.branchRef())
}

// Remove deletes an ended session's worktree and branch, whatever they hold, unless token is set and
// is not its Status's. Unlanded work is first kept as a checkpoint, whose number is returned.
func (w *Work) Remove(ctx context.Context, token string) (kept int, err error) {
	return locked(ctx, w, w.Ended, func(st *state) (kept int, err error) {
		s, err := w.status(ctx, st)
		if err != nil {
			return 0, err
		}
		if err := (consent.Confirm{Expect: token}).Holds(s.Token); err != nil {
			return 0, err
		}
		if len(s.Files)+s.Commits > 0 {
			kept, err = w.checkpoint(ctx, st, s.Token, Checkpoint{Reason: BeforeRemoval})
			if err != nil {
				return 0, err
			}
		}
		return kept, w.remove(ctx, st, false)
	})
}

// Forget deletes all that is kept for an ended session, unless it has unlanded work.
func (w *Work) Forget(ctx context.Context) error {
	return w.change(ctx, w.Ended, func(st *state) error {
		s, err := w.status(ctx, st)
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

// Orphaned reports whether the repository has forgotten the worktree, so that nothing can be known of its files.
func (w *Work) Orphaned() bool { return !fspath.Exists(w.files.gitDir) }

// Discard deletes an orphaned worktree, or one whose repository is gone, and what is remembered of it.
func Discard(data string, place Place) error {
	if err := removeAll(place.Tree); err != nil {
		return err
	}
	return Abandon(data, place.ID)
}

// Abandon deletes what is remembered of a session whose repository is gone.
func Abandon(data, id string) error {
	if err := os.Remove(statePath(data, id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// remove deletes the worktree and its branch, and with history the checkpoints too.
func (w *Work) remove(ctx context.Context, st *state, history bool) error {
	ctx = context.WithoutCancel(ctx)
	var refs []string
	if history {
		out, err := w.repo.git(ctx, "for-each-ref", "--format=%(refname)", w.ref(""))
		if err != nil {
			return err
		}
		refs = strings.Fields(out)
	}
	if w.isolated() {
		// The files go before the repository is locked, since there may be many.
		st.Present = false
		st.Landing = nil
		if err := w.save(st); err != nil {
			return err
		}
		if err := removeAll(w.Tree); err != nil {
			return err
		}
		refs = append(refs, w.branchRef())
	}
	release, err := w.repo.lock(ctx)
	if err != nil {
		return err
	}
	defer release()
	if w.isolated() {
		if err := w.unregister(st); err != nil {
			return err
		}
	}
	if len(refs) > 0 {
		commands := "delete " + strings.Join(refs, "\ndelete ") + "\n"
		if err := w.repo.withInput(commands).do(ctx, "update-ref", "--no-deref", "--stdin"); err != nil {
			return err
		}
	}
	if history {
		return Abandon(w.repo.data, w.ID)
	}
	return nil
}

// clear deletes whatever an earlier worktree left, and records that one is being made.
func (w *Work) clear(st *state) error {
	if err := errors.Join(removeAll(w.Tree), w.unregister(st)); err != nil {
		return err
	}
	st.Present = false
	st.Parked = false
	st.Submodules = nil
	return w.save(st)
}

// unregister makes git forget the worktree. `git worktree prune` would also forget those of the
// user's that are on a drive which is not mounted.
func (w *Work) unregister(st *state) error {
	dirs := []string{w.files.gitDir}
	for _, sub := range st.Submodules {
		// Its name may have gone to another worktree since.
		owner, _ := os.ReadFile(filepath.Join(sub.GitDir, "gitdir"))
		if sub.GitDir != "" && strings.Contains(string(owner), "/"+filepath.Base(w.Tree)+"/") {
			dirs = append(dirs, sub.GitDir)
		}
	}
	for _, dir := range dirs {
		if err := removeAll(dir); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(dir)) // if it was the last
	}
	_ = os.Remove(filepath.Dir(w.Tree))
	return nil
}

// removeAll also removes read-only folders, which some package managers make.
func removeAll(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}

// Sweep deletes the temporary files that killed processes have left in the data folder.
func Sweep(data string) {
	const abandoned = time.Hour
	dir := filepath.Join(data, "scratch")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		made, _, _ := strings.Cut(entry.Name(), "-")
		if at, err := time.Parse(scratchStamp, made); err == nil && time.Since(at) > abandoned {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
