package worktree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
	"meltemi/runtime/runner"
)

// setupLimit is how long the set-up command may take.
const setupLimit = 30 * time.Minute

// submodule is one of the user's submodules, checked out in a worktree as a worktree of its own repository.
type submodule struct {
	Path   string `json:"path"`
	GitDir string `json:"git_dir,omitzero"` // empty if it was not checked out
	Start  point  `json:"start"`            // its commit, and its files with the user's uncommitted ones
}

// FreeBranch returns the branch for a worktree called name.
func (r *Repo) FreeBranch(name string) string {
	if r.stemTaken {
		return "meltemi-" + name
	}
	return "meltemi/" + name
}

// Ensure puts the session's files on disk if they are not. A new worktree starts from the commit
// base, or from what the user sees now. claimed, if not nil, is called once Dir exists, before the
// files are checked out.
func (w *Work) Ensure(ctx context.Context, base string, claimed func()) error {
	return w.change(ctx, nil, func(st *state) error { return w.ensure(ctx, st, base, claimed) })
}

func (w *Work) ensure(ctx context.Context, st *state, base string, claimed func()) error {
	if w.onDisk(st) {
		if !fspath.Exists(w.files.gitDir) {
			return fault.Refused.Errorf("the repository no longer knows the worktree at %s", w.Tree).
				Try("copy what you need from that folder, and delete it")
		}
		return errors.Join(w.unpark(ctx, st), os.MkdirAll(w.Dir, 0o777))
	}
	former := st.Base
	tip, err := w.register(ctx, st, base)
	if err != nil {
		return err
	}
	if claimed != nil {
		claimed()
	}
	if err := w.files.fill(ctx, tip.Tree); err != nil {
		return err
	}
	if err := w.fillSubmodules(ctx, st, w.repo.checkout, ""); err != nil {
		return err
	}
	if err := w.survey(ctx, st, tip.Tree); err != nil {
		return err
	}
	if err := w.copyIncluded(ctx); err != nil {
		return err
	}
	restored := st.Present
	tip, err = w.runSetup(ctx, tip, !restored)
	if err != nil {
		return err
	}
	if !restored {
		st.Base = tip
	}
	if former.Tree != "" && former.Tree != st.Base.Tree {
		st.Shifts = append(st.Shifts, shift{former.Tree, st.Base.Tree})
		n := "shift-" + strconv.Itoa(len(st.Shifts))
		if err := w.repo.setRefs(ctx, w.ref(n+"-from"), former.Tree, w.ref(n+"-to"), st.Base.Tree); err != nil {
			return err
		}
	}
	st.Ready, err = fileTime(w.files.temp())
	if err != nil {
		return err
	}
	st.Present = true
	return w.save(st)
}

func (w *Work) unpark(ctx context.Context, st *state) error {
	if !st.Parked {
		return nil
	}
	tip, err := w.tip(ctx, st)
	if err == nil {
		err = w.ownBranch(ctx, tip.Commit)
	}
	if err != nil {
		return err
	}
	st.Parked = false
	return w.save(st)
}

// register makes an empty worktree on the session's branch, and returns the commit that it is at.
// It leaves st.Present set only if that is unlanded work, whose folder someone deleted.
func (w *Work) register(ctx context.Context, st *state, base string) (tip point, err error) {
	release, err := w.repo.lock(ctx)
	if err != nil {
		return tip, err
	}
	defer release()
	tip, err = w.tip(ctx, st)
	if err != nil {
		return tip, err
	}
	restoring := tip != st.Base
	switch {
	case restoring:
	case base != "":
		tip, err = w.repo.resolve(ctx, base)
	default:
		tip, err = w.repo.start(ctx)
	}
	if err != nil {
		return tip, err
	}
	if restoring { // a crash from here on forgets the branch, so a checkpoint keeps its commits
		if _, err := w.checkpoint(ctx, st, tip.Tree, Checkpoint{Reason: BeforeRestore}); err != nil {
			return tip, err
		}
	}
	if err := errors.Join(w.clear(st), os.MkdirAll(filepath.Dir(w.Tree), 0o700)); err != nil {
		return tip, err
	}
	if err := w.repo.do(ctx, "worktree", "add", "--quiet", "--no-checkout", "-B", w.Branch, w.Tree,
		tip.Commit); err != nil {
		return tip, err
	}
	st.Present = restoring
	return tip, os.MkdirAll(w.Dir, 0o777)
}

// fill checks tree out into an empty worktree.
func (c checkout) fill(ctx context.Context, tree string) error {
	args := []string{"read-tree", "--reset", "-u", tree}
	outcome, err := c.scoped(ctx, append([]string{"checkout.workers=0"}, pinned...), args...)
	if err == nil && !outcome.OK {
		return c.failure(args, outcome.Status, outcome.Output)
	}
	return err
}

// fillSubmodules checks out the submodules that the user has in source, from their own copies and
// so without a network. prefix is source's path in the project.
func (w *Work) fillSubmodules(ctx context.Context, st *state, source checkout, prefix string) error {
	if !fspath.Exists(source.path(".gitmodules")) {
		return nil
	}
	declared, err := source.optional(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp",
		`^submodule\..*\.path$`)
	if err != nil {
		return err
	}
	for _, record := range splitRecords(declared) {
		_, path, _ := strings.Cut(record, "\n")
		info, _ := w.files.lstat(prefix + path)
		if !filepath.IsLocal(path) || info == nil || !info.IsDir() || !IsRepo(source.path(path)) {
			continue
		}
		if entries, _ := os.ReadDir(w.files.path(prefix + path)); len(entries) > 0 {
			continue // ordinary files, whatever .gitmodules says
		}
		theirs, err := Open(ctx, source.path(path), w.repo.data)
		if err != nil {
			return err
		}
		if err := w.fillSubmodule(ctx, st, theirs, prefix+path); err != nil {
			return err
		}
	}
	return nil
}

func (w *Work) fillSubmodule(ctx context.Context, st *state, theirs *Repo, path string) error {
	head, err := theirs.resolve(ctx, "HEAD")
	if err != nil || head.Commit == "" {
		return err
	}
	now, err := theirs.snapshot(ctx)
	if err != nil {
		return err
	}
	release, err := theirs.lock(ctx)
	if err != nil {
		return err
	}
	err = theirs.do(ctx, "worktree", "add", "--quiet", "--force", "--no-checkout", "--detach",
		w.files.path(path), head.Commit)
	release()
	if err != nil {
		return err
	}
	ours, err := Open(ctx, w.files.path(path), w.repo.data)
	if err != nil {
		return err
	}
	st.Submodules = append(st.Submodules, submodule{path, ours.gitDir, point{head.Commit, now.tree}})
	unfinished := *st
	unfinished.Present = false
	if err := w.save(&unfinished); err != nil {
		return err
	}
	if err := ours.fill(ctx, now.tree); err != nil {
		return err
	}
	return w.fillSubmodules(ctx, st, theirs.checkout, path+"/")
}

// survey reads the index of a worktree that has just been filled with tree, and records the
// repositories within the project that were not checked out.
func (w *Work) survey(ctx context.Context, st *state, tree string) error {
	index, err := w.files.copyIndex(ctx, false)
	index.discard()
	if err != nil {
		return err
	}
	index.remember(tree)
	for _, path := range index.gitlinks {
		if !IsRepo(w.files.path(path)) {
			st.Submodules = append(st.Submodules, submodule{Path: path})
		}
	}
	return nil
}

// copyIncluded copies the ignored files that the user's .worktreeinclude names.
func (w *Work) copyIncluded(ctx context.Context) error {
	patterns, err := userfile.Read(w.repo.path(".worktreeinclude"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	list := w.repo.temp()
	defer os.Remove(list) //nolint:errcheck // prune sweeps what is left
	if err := cmp.Or(err, os.WriteFile(list, []byte(patterns), 0o600)); err != nil {
		return err
	}
	paths, err := w.repo.records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+list)
	if err != nil {
		return err
	}
	for _, path := range paths {
		source := w.repo.path(path)
		present, blocker := w.files.lstat(path)
		if present != nil || blocker != "" || strings.HasPrefix(source, w.repo.data+string(filepath.Separator)) {
			continue
		}
		if err := cmp.Or(context.Cause(ctx), copyFile(source, w.files.path(path))); err != nil {
			return err
		}
	}
	return nil
}

// copyFile copies a file with its mode, or a link as a link, and passes over anything else.
func copyFile(from, to string) error {
	info, err := os.Lstat(from)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o777)
	}
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		return cmp.Or(err, os.Symlink(target, to))
	case !info.Mode().IsRegular():
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeNew(to, info.Mode().Perm(), source)
}

func writeNew(path string, mode fs.FileMode, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// runSetup runs the set-up command. With absorb, what it changed joins the starting point, which is
// returned, so that it is not taken for the session's work.
func (w *Work) runSetup(ctx context.Context, tip point, absorb bool) (point, error) {
	line, err := w.Setup()
	if err != nil || line == "" {
		return tip, err
	}
	outcome, err := w.files.runner.Run(ctx, setupLimit, runner.Shell(w.Tree, line, "MELTEMI_PROJECT="+w.Project))
	if err != nil {
		return tip, err
	}
	if !outcome.OK {
		return tip, fault.Refused.Errorf("the set-up command `%s` %s", line, outcome.Failure()).
			Try("fix setup under [project] in config.toml, or pass --here")
	}
	if !absorb {
		return tip, nil
	}
	now, err := w.files.snapshot(ctx)
	if err != nil {
		return tip, err
	}
	prepared, err := w.files.onTop(ctx, tip, now.tree, "Files from the set-up command")
	if err != nil {
		return tip, err
	}
	return prepared, w.moveBranch(ctx, prepared.Commit)
}

// moveBranch puts the worktree on its own branch, at commit, and leaves its files alone.
func (w *Work) moveBranch(ctx context.Context, commit string) error {
	if err := w.ownBranch(ctx, commit); err != nil {
		return err
	}
	return w.files.onIndex(ctx, "reset", "--quiet", "--mixed", commit, "--")
}

// ownBranch brings back a worktree whose agent switched branches, since the other may be the user's.
func (w *Work) ownBranch(ctx context.Context, commit string) error {
	on, err := w.files.optional(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil || on == w.branchRef() {
		return err
	}
	left, err := w.files.resolve(ctx, w.branchRef())
	if err != nil {
		return err
	}
	refs := []string{w.branchRef(), commit}
	if left.Commit != "" {
		refs = append(refs, w.ref("left-"+left.Commit), left.Commit)
	}
	if err := w.files.setRefs(ctx, refs...); err != nil {
		return err
	}
	return w.files.do(ctx, "symbolic-ref", "HEAD", w.branchRef())
}

// fileTime returns the time that a file written now gets, which lags the clock's.
func fileTime(unused string) (time.Time, error) {
	if err := os.WriteFile(unused, nil, 0o600); err != nil {
		return time.Time{}, err
	}
	info, err := os.Stat(unused)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), os.Remove(unused)
}
