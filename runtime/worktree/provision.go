package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
	"meltemi/runtime/deps"
	"meltemi/runtime/git"
	"meltemi/runtime/private"
	"meltemi/runtime/runner"
	"meltemi/runtime/sandbox"
)

// findDependencies measures the dependency folders and the hooks among what the user's checkout ignores.
func (r *Repo) findDependencies(ctx context.Context, user private.State, ignored []string) (deps.Found, error) {
	hooks := user.Settings.Get("core.hookspath")
	if !filepath.IsLocal(hooks) {
		hooks = ""
	}
	return deps.Survey(ctx, r.Root, ignored, filepath.ToSlash(hooks))
}

// copyIgnored copies the dependency folders, and the files that .worktreeinclude names.
func (c *creation) copyIgnored(ctx context.Context, found deps.Found) (err error) {
	c.st.Copies, err = found.Copy(ctx, c.Tree, c.spare.Copies, c.settings.CopyLimit, c.discard)
	if err != nil {
		return err
	}
	included, err := c.copyIncluded(ctx)
	if err != nil {
		return err
	}
	// Those of an earlier worktree stay listed, since a commit or a checkpoint may bring them back.
	c.st.Included = append(c.st.Included, included...)
	slices.Sort(c.st.Included)
	c.st.Included = slices.Compact(c.st.Included)
	return c.private.Exclude(slices.Concat(c.st.Copies.Paths(), c.st.Included))
}

func (w *Work) copyIncluded(ctx context.Context) (copied []string, err error) {
	patterns, err := userfile.Read(w.repo.Path(".worktreeinclude"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	list := w.repo.Temp()
	defer os.Remove(list) //nolint:errcheck // Sweep takes what is left
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(list, []byte(patterns), 0o600); err != nil {
		return nil, err
	}
	paths, err := w.repo.Records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+list)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		source := w.repo.Path(path)
		present, blocker := w.files.Lstat(path)
		isMeltemis := fspath.IsWithin(w.repo.folders.Data, source) || fspath.IsWithin(w.repo.folders.Trees(), source)
		if present != nil || blocker != "" || isMeltemis || strings.HasSuffix(path, "/") {
			continue
		}
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if err := fspath.Copy(source, w.files.Path(path)); err != nil {
			return nil, err
		}
		copied = append(copied, path)
	}
	return copied, nil
}

// commandLimit is how long the set-up or the tear-down command may take.
const commandLimit = 30 * time.Minute

// runCommand runs one of the project's commands at the top of the worktree.
func (w *Work) runCommand(ctx context.Context, line string, purpose sandbox.Purpose) (runner.Exit, error) {
	processes := w.Runner.For(purpose)
	command := runner.Shell(w.Tree, line, "MELTEMI_PROJECT="+processes.InCheckout(w.Project))
	return processes.Run(ctx, commandLimit, command)
}

// runSetup runs the set-up command. What it writes joins the start, so that it is not taken for the session's work.
func (c *creation) runSetup(ctx context.Context) error {
	line := c.settings.Setup
	if line == "" {
		return nil
	}
	if c.restoring && c.Sandboxed { // the files are the agent's, so the command may run its code
		exit, err := c.runCommand(ctx, line, sandbox.ForHooks)
		if err == nil && !exit.OK {
			c.Notify("the set-up command `" + line + "`, which now runs in the sandbox, " + exit.Failure())
		}
		return err
	}
	exit, err := c.runCommand(ctx, line, sandbox.ForUser)
	if err != nil {
		return err
	}
	if !exit.OK {
		return fault.Refused.Errorf("the set-up command `%s` %s", line, exit.Failure()).
			Try("fix setup under [project] in config.toml, or pass --here")
	}
	if c.restoring {
		return nil
	}
	if c.Sandboxed {
		if err := c.Runner.Place.NoteLinks(); err != nil {
			return err
		}
	}
	now, index, err := c.lookOnDisk(ctx, c.st)
	index.Discard()
	if err != nil {
		return err
	}
	c.st.Prepared = shift{c.begun.files, now.Tree}
	c.st.History.Start.Files = now.Tree
	c.st.Latest = now.moment()
	c.st.Nested = now.Nested
	return c.restartSubmodules(ctx, c.st)
}

// runTeardown runs the tear-down command. Its failure is told, and does not keep the worktree.
func (w *Work) runTeardown(ctx context.Context, st *state) {
	settings, err := w.Settings()
	if err != nil {
		w.Notify("no tear-down command was run, because " + err.Error())
	}
	if settings.Teardown == "" {
		return
	}
	if err := w.undoAgentsFiles(ctx, st); err != nil {
		w.Notify("the tear-down command could not be run: " + err.Error())
		return
	}
	exit, err := w.runCommand(ctx, settings.Teardown, sandbox.ForUser)
	switch {
	case err != nil:
		w.Notify("the tear-down command could not be run: " + err.Error())
	case !exit.OK:
		w.Notify("the tear-down command `" + settings.Teardown + "` " + exit.Failure())
	}
}

// undoAgentsFiles leaves nothing that a sandboxed agent has written in a worktree that is about to be deleted. The
// tear-down command has the user's rights, and must not run the agent's code with them.
func (w *Work) undoAgentsFiles(ctx context.Context, st *state) error {
	if !w.Sandboxed {
		return nil
	}
	if err := w.save(st); err != nil { // with the checkpoint that keeps any work
		return err
	}
	err := filepath.WalkDir(w.Tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == w.private.AgentFolder() && entry.IsDir() { // whose settings and hooks git does not read there
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || entry.IsDir() || !fspath.ChangeTime(info).After(st.Ready) {
			return err
		}
		return os.Remove(path)
	})
	if err != nil {
		return err
	}
	index := w.files.NewIndex()
	defer index.Discard()
	return index.CheckOut(ctx, st.History.Start.Files)
}

// touch makes files newer than a time. It passes over links, and files that a sparse checkout leaves out.
func touch(in git.Checkout, files []string, than time.Time) {
	now := time.Now()
	if !now.After(than) {
		now = than.Add(time.Millisecond)
	}
	for _, file := range files {
		if info, err := os.Lstat(in.Path(file)); err == nil && info.Mode().IsRegular() {
			_ = os.Chtimes(in.Path(file), now, now)
		}
	}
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
