// Package worktree keeps a session's files: its own checkout, its checkpoints, and the way back to
// the user's branch.
//
// Every state of a folder is a git tree, made in a scratch index, so the user's index, stash and
// branch are touched by landing alone. Git is always told which repository to use: neither the
// environment nor anything that an agent writes can point it elsewhere.
package worktree

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime/runner"
)

// pinned are the settings under which plumbing runs, whatever the user's are.
var pinned = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.splitIndex=false", "core.ignoreStat=false",
	"core.safecrlf=false", "core.quotePath=false", "core.abbrev=12", "submodule.recurse=false", "gc.auto=0",
	"diff.suppressBlankEmpty=false", "diff.indentHeuristic=true", "merge.renames=true", "merge.directoryRenames=false",
	"advice.addEmbeddedRepo=false", "i18n.commitEncoding=UTF-8",
}

// checkout is a working tree and how to run git on it. Its with methods return changed copies.
type checkout struct {
	root    string
	gitDir  string // empty until it has been discovered
	scratch string // a folder for temporary files
	env     []string
	input   *string
	// unpinned leaves the user's settings as they are, for a question about them.
	unpinned bool
	known    *atomic.Pointer[indexFacts]
	runner   runner.Runner // of the session whose files these are, if any
}

func newCheckout(root, gitDir, scratch string) checkout {
	return checkout{root: root, gitDir: gitDir, scratch: scratch, known: new(atomic.Pointer[indexFacts])}
}

func (c checkout) withEnv(variables ...string) checkout {
	c.env = slices.Concat(c.env, variables)
	return c
}

func (c checkout) withInput(text string) checkout {
	c.input = &text
	return c
}

// withPaths is withInput for a command that reads NUL-terminated records.
func (c checkout) withPaths(paths []string) checkout {
	var b strings.Builder
	for _, path := range paths {
		b.WriteString(path + "\x00")
	}
	return c.withInput(b.String())
}

// withScratchIndex gives c an index of its own, which does not exist yet.
func (c checkout) withScratchIndex() (_ checkout, path string, discard func()) {
	path = c.temp()
	return c.withEnv("GIT_INDEX_FILE=" + path), path, func() { _ = os.Remove(path) }
}

// scratchStamp starts the name of a temporary file, whose own time may be that of what it copies.
const scratchStamp = "20060102T150405"

// temp returns an unused path. If its folder cannot be made, using the path says why.
func (c checkout) temp() string {
	_ = os.MkdirAll(c.scratch, 0o700)
	return filepath.Join(c.scratch, time.Now().UTC().Format(scratchStamp)+"-"+rand.Text())
}

func (c checkout) environment() []string {
	env := runner.Environment()
	if c.gitDir != "" {
		env = append(env, "GIT_DIR="+c.gitDir, "GIT_WORK_TREE="+c.root)
	}
	return append(env, c.env...)
}

func withSettings(settings, args []string) (all []string) {
	for _, setting := range settings {
		all = append(all, "-c", setting)
	}
	return append(all, args...)
}

// exitError is git's own refusal.
type exitError struct {
	status int
	said   string
}

func (e *exitError) Error() string { return e.said }

// exited returns what git said, if err is its exit with that status.
func exited(err error, status int) (said string, did bool) {
	var exit *exitError
	if errors.As(err, &exit) && exit.status == status {
		return exit.said, true
	}
	return "", false
}

// git runs a short plumbing command and returns its output, also on failure.
//
// The command is detached and reads its input from a file, so if this process is killed it still
// finishes, on whole input, and releases its locks.
func (c checkout) git(ctx context.Context, args ...string) (string, error) {
	settings := pinned
	if c.unpinned {
		settings = nil
	}
	cmd := exec.CommandContext(ctx, "git", withSettings(settings, args)...)
	var stdout, stderr bytes.Buffer
	cmd.Dir = c.root
	cmd.Env = append(c.environment(), "LC_ALL=C")
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	scope.Detach(cmd)
	if c.input != nil {
		file, err := os.OpenFile(c.temp(), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return "", err
		}
		defer os.Remove(file.Name()) //nolint:errcheck // prune sweeps what is left
		defer file.Close()
		if _, err := file.WriteAt([]byte(*c.input), 0); err != nil {
			return "", err
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return "", err
		}
		cmd.Stdin = file
	}
	var exit *exec.ExitError
	switch err := cmd.Run(); {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.As(err, &exit):
		return stdout.String(), c.failure(args, exit.ExitCode(), stderr.String())
	case errors.Is(err, exec.ErrNotFound):
		return "", errNoGit()
	default:
		return "", err
	}
}

func errNoGit() error {
	return fault.Refused.Errorf("this is a git repository, but git is not on PATH").
		Try("install git, or pass --here to work in place without checkpoints")
}

// saysDiskFull recognises git's words for it, which do not always include the system's.
func saysDiskFull(said string) bool {
	return slices.ContainsFunc([]string{
		"No space left", "Out of diskspace", "quota exceeded", "unable to write", "couldn't write",
	}, func(words string) bool {
		return strings.Contains(said, words)
	})
}

func (c checkout) failure(args []string, status int, said string) error {
	verb := args[0]
	for i := 0; verb == "-c"; i += 2 {
		verb = args[i+2]
	}
	remedy := "check that `git status` works in " + c.root
	switch {
	case status == 129: // git's usage error
		remedy = "upgrade git to 2.38 or later"
	case saysDiskFull(said):
		remedy = "free some disk space, then try again"
	case verb == "commit" && strings.Contains(said, "failed to write commit object"),
		verb == "commit-tree" && slices.Contains(args, "-S"):
		remedy = "the commit could not be signed: check that `git commit` can sign without asking in the terminal"
	}
	return fault.Git.Errorf("git %s failed: %w",
		verb, &exitError{status, cmp.Or(strings.TrimSpace(said), "it gave no reason")}).
		Try("%s", remedy)
}

// line is git for a command that prints one line.
func (c checkout) line(ctx context.Context, args ...string) (string, error) {
	out, err := c.git(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// do is git for a command that prints nothing of use.
func (c checkout) do(ctx context.Context, args ...string) error {
	_, err := c.git(ctx, args...)
	return err
}

// optional is line for a question whose answer may be "none", which git says with status 1.
func (c checkout) optional(ctx context.Context, args ...string) (string, error) {
	out, err := c.line(ctx, args...)
	if _, none := exited(err, 1); none {
		return "", nil
	}
	return out, err
}

// records is git for a command that prints NUL-terminated records.
func (c checkout) records(ctx context.Context, args ...string) ([]string, error) {
	out, err := c.git(ctx, args...)
	return splitRecords(out), err
}

func splitRecords(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// scoped runs a command that may take long or run the user's programs, so that it ends with this process.
func (c checkout) scoped(ctx context.Context, settings []string, args ...string) (runner.Exit, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return runner.Exit{}, errNoGit()
	}
	return c.runner.Run(ctx, 0, scope.Command{
		Argv: append([]string{git}, withSettings(settings, args)...),
		Dir:  c.root,
		Env:  c.environment(),
	})
}

// lockPatience is how long another git, such as an editor's, may hold the index.
const lockPatience = 3 * time.Second

// onIndex is do for a command that writes the real index. Git itself does not wait for that lock.
func (c checkout) onIndex(ctx context.Context, args ...string) error {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(20 * time.Millisecond) {
		err := c.do(ctx, args...)
		if said, _ := exited(err, 128); !strings.Contains(said, "index.lock': File exists") {
			return err
		}
		if time.Now().After(deadline) {
			return fault.IndexLocked.Errorf("another git process holds the index of %s", c.root).
				Try("let it finish and try again; if none is running, remove %s", filepath.Join(c.gitDir, "index.lock"))
		}
	}
}
