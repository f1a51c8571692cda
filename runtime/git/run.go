// Package git runs git's plumbing: snapshots of a folder as trees, merges of trees, and updates of files
// from one tree to another. It knows nothing of sessions.
//
// Git is always told which repository to use, so neither the environment nor a file in the working
// tree can point it elsewhere.
package git

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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
	"advice.addEmbeddedRepo=false", "i18n.commitEncoding=UTF-8", "checkout.workers=0",
}

// Checkout is a working tree and how to run git on it. Its With methods return changed copies.
type Checkout struct {
	Root    string
	Dir     string // the git folder; if empty, git looks for it from Root
	Format  Format
	Scratch string // a folder for temporary files

	env       []string
	settings  []string // beside the pinned ones
	input     *string
	inputFile string
	unpinned  bool
}

// WithEnv adds variables to git's environment.
func (c Checkout) WithEnv(variables ...string) Checkout {
	c.env = slices.Concat(c.env, variables)
	return c
}

// Unpinned leaves the user's settings as they are, for a question about them.
func (c Checkout) Unpinned() Checkout {
	c.unpinned = true
	return c
}

// WithObjects lets git also read the objects of another git folder.
func (c Checkout) WithObjects(gitDir string) Checkout {
	return c.WithEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + Quote(filepath.Join(gitDir, "objects")))
}

var quoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Quote writes text as git reads it in a config file or a list of alternates.
func Quote(text string) string { return `"` + quoting.Replace(text) + `"` }

// Path turns a path as git writes it into one of this system.
func (c Checkout) Path(relative string) string {
	return filepath.Join(c.Root, filepath.FromSlash(relative))
}

// WithInput gives git text on its standard input.
func (c Checkout) WithInput(text string) Checkout {
	c.input = &text
	return c
}

// WithRecords is WithInput for a command that reads NUL-terminated records.
func (c Checkout) WithRecords(paths []string) Checkout {
	var b strings.Builder
	for _, path := range paths {
		b.WriteString(path + "\x00")
	}
	return c.WithInput(b.String())
}

// scratchStamp starts the name of a temporary file, whose own time may be that of what it copies.
const scratchStamp = "20060102T150405"

// Temp returns an unused path. If its folder cannot be made, using the path says why.
func (c Checkout) Temp() string {
	_ = os.MkdirAll(c.Scratch, 0o700)
	return filepath.Join(c.Scratch, time.Now().UTC().Format(scratchStamp)+"-"+rand.Text())
}

// Sweep deletes the temporary files that killed processes have left in a scratch folder.
func Sweep(scratch string) {
	const abandoned = 24 * time.Hour
	entries, _ := os.ReadDir(scratch)
	for _, entry := range entries {
		made, _, _ := strings.Cut(entry.Name(), "-")
		if at, err := time.Parse(scratchStamp, made); err == nil && time.Since(at) > abandoned {
			_ = os.RemoveAll(filepath.Join(scratch, entry.Name()))
		}
	}
}

func (c Checkout) environment() []string {
	env := runner.Environment()
	if c.Dir != "" {
		env = append(env, "GIT_DIR="+c.Dir, "GIT_WORK_TREE="+c.Root)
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

// Exited returns what git said, if err is its exit with that status.
func Exited(err error, status int) (said string, did bool) {
	var exit *exitError
	if errors.As(err, &exit) && exit.status == status {
		return exit.said, true
	}
	return "", false
}

// Run runs a short plumbing command and returns its output, also on failure.
//
// The command is detached and reads its input from a file, so if this process is killed it still
// finishes, on whole input, and releases its locks.
func (c Checkout) Run(ctx context.Context, args ...string) (string, error) {
	if c.input != nil {
		c.inputFile = c.Temp()
		defer os.Remove(c.inputFile) //nolint:errcheck // Sweep takes what is left
		if err := os.WriteFile(c.inputFile, []byte(*c.input), 0o600); err != nil {
			return "", err
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := c.command(ctx, args)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if c.inputFile != "" {
		file, err := os.Open(c.inputFile)
		if err != nil {
			return "", err
		}
		defer file.Close()
		cmd.Stdin = file
	}
	err := cmd.Run()
	return stdout.String(), c.explain(ctx, args, err, stderr.String())
}

func (c Checkout) command(ctx context.Context, args []string) *exec.Cmd {
	if !c.unpinned {
		args = withSettings(slices.Concat(pinned, c.settings), args)
	}
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = c.Root
	cmd.Env = append(c.environment(), "LC_ALL=C")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	scope.Detach(cmd)
	return cmd
}

// explain turns the way in which a command ended into an error for a person.
func (c Checkout) explain(ctx context.Context, args []string, err error, said string) error {
	var exit *exec.ExitError
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.As(err, &exit):
		return c.Failure(args, exit.ExitCode(), said)
	case errors.Is(err, exec.ErrNotFound):
		return errNoGit()
	}
	return err
}

// Long runs a command that may take long, so that it ends with this process.
func (c Checkout) Long(ctx context.Context, args ...string) error {
	exit, err := c.scoped(ctx, runner.Runner{}, withSettings(slices.Concat(pinned, c.settings), args))
	if err == nil && !exit.OK {
		return c.Failure(args, exit.Status, exit.Output)
	}
	return err
}

// Porcelain runs a command as a person in Root would, hooks included. GIT_DIR is not set, since a hook
// that makes a repository of its own would then write to this one.
func (c Checkout) Porcelain(ctx context.Context, processes runner.Runner, args ...string) (runner.Exit, error) {
	c.Dir = ""
	return c.scoped(ctx, processes, args)
}

func (c Checkout) scoped(ctx context.Context, processes runner.Runner, args []string) (runner.Exit, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return runner.Exit{}, errNoGit()
	}
	command := scope.Command{Argv: append([]string{git}, args...), Dir: c.Root, Env: c.environment()}
	return processes.Run(ctx, 0, command)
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

// Failure is the error for a command that ended with a status, having said something.
func (c Checkout) Failure(args []string, status int, said string) error {
	verb := args[0]
	for i := 0; verb == "-c"; i += 2 {
		verb = args[i+2]
	}
	remedy := "check that `git status` works in " + c.Root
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

// Line is Run for a command that prints one line.
func (c Checkout) Line(ctx context.Context, args ...string) (string, error) {
	out, err := c.Run(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Do is Run for a command that prints nothing of use.
func (c Checkout) Do(ctx context.Context, args ...string) error {
	_, err := c.Run(ctx, args...)
	return err
}

// Optional is Line for a question whose answer may be "none", which git says with status 1.
func (c Checkout) Optional(ctx context.Context, args ...string) (string, error) {
	out, err := c.Line(ctx, args...)
	if _, none := Exited(err, 1); none {
		return "", nil
	}
	return out, err
}

// Records is Run for a command that prints NUL-terminated records.
func (c Checkout) Records(ctx context.Context, args ...string) ([]string, error) {
	out, err := c.Run(ctx, args...)
	return splitRecords(out), err
}

func splitRecords(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// lockPatience is how long another git, such as an editor's, may hold the index.
const lockPatience = 3 * time.Second

// OnIndex is Do for a command that writes the real index. Git itself does not wait for that lock.
func (c Checkout) OnIndex(ctx context.Context, args ...string) error {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(20 * time.Millisecond) {
		err := c.Do(ctx, args...)
		if said, _ := Exited(err, 128); !strings.Contains(said, "index.lock': File exists") {
			return err
		}
		if time.Now().After(deadline) {
			return fault.IndexLocked.Errorf("another git process holds the index of %s", c.Root).
				Try("let it finish and try again; if none is running, remove %s", filepath.Join(c.Dir, "index.lock"))
		}
	}
}
