//go:build unix

package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/runner"
	"meltemi/runtime/store"
)

type project struct {
	testing.TB
	root string
}

func newProject(t testing.TB) project {
	scratch, _ := filepath.EvalSymlinks(t.TempDir())
	p := project{t, filepath.Join(scratch, "project")}
	p.check(os.Mkdir(p.root, 0o700))
	p.sh("git init -q; git config user.name Test; git config user.email test@example.invalid; git config gc.auto 0")
	return p
}

func (p project) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p project) sh(script string) string {
	p.Helper()
	outcome, err := runner.Runner{}.Run(p.Context(), 0, runner.Shell(p.root, "set -e; "+script))
	p.check(err)
	if !outcome.OK {
		p.Fatalf("%s %s", script, outcome.Failure())
	}
	return outcome.Output
}

// work is a session in a worktree, or in place if branch is empty.
func (p project) work(id, branch string) *Work {
	data := filepath.Join(filepath.Dir(p.root), "data")
	repo, err := Open(p.Context(), p.root, store.Paths{Data: data})
	p.check(err)
	place := Place{ID: id, Name: id, Project: p.root, Tree: p.root, Branch: branch}
	if branch != "" {
		place.Tree = filepath.Join(data, "worktrees", "project", id)
	}
	place.Dir = place.Tree
	return repo.Work(place)
}

func TestCommitInPlaceTakesOnlyTheSessionsFiles(t *testing.T) {
	p := newProject(t)
	p.sh("for f in a b c d; do echo $f > $f; done; git add .; git commit -qm start; echo staged >> a; git add a; " +
		"echo loose >> b")
	w := p.work("s", "")
	_, err := w.BeforeTurn(t.Context(), 1)
	p.check(err)
	p.sh("echo agent >> c; rm d; echo new > '*'")
	commit, err := w.Commit(t.Context(), "Task\n\nTrailer: 1\n")
	p.check(err)
	got := p.sh("git show --format= --name-only; git status --porcelain")
	if got != "*\nc\nd\nM  a\n M b\n" || commit.Subject() != "Task" {
		t.Fatalf("%q, and:\n%s", commit.Message, got)
	}

	_, err = w.BeforeTurn(t.Context(), 2)
	p.check(err)
	p.sh("echo agent >> b")
	if _, err := w.Commit(t.Context(), "Second"); !fault.Conflict.Is(err) {
		t.Fatalf("a file with the user's edits gave %v", err)
	}
}

func TestInheritingRefusesToLeaveAStashBehind(t *testing.T) {
	p := newProject(t)
	p.sh("echo a > a; git add .; git commit -qm start")
	old := p.work("old", "meltemi/old")
	heir := p.work("heir", "meltemi/heir")
	p.check(old.Ensure(t.Context(), nil, Progress{}))
	p.check(heir.Ensure(t.Context(), nil, Progress{}))
	p.sh("cd " + old.Tree + "; echo work > a; git stash -q")
	if err := heir.Inherit(t.Context(), old); !fault.Conflict.Is(err) || !fspath.Exists(old.Tree) {
		t.Errorf("got %v", err)
	}
}

func TestWorktreeWithNoRecordIsNeverDeleted(t *testing.T) {
	p := newProject(t)
	w := p.work("s", "meltemi/s")
	p.check(w.Ensure(t.Context(), nil, Progress{}))
	p.check(os.WriteFile(filepath.Join(w.Tree, "work"), nil, 0o600))
	p.check(Abandon(w.repo.folders.Paths, w.Place))
	_, unclosed := w.Close(t.Context())
	if w.Ensure(t.Context(), nil, Progress{}) == nil || unclosed == nil || w.Forget(t.Context()) == nil ||
		!fspath.Exists(filepath.Join(w.Tree, "work")) {
		t.Error("it was taken for an empty one")
	}
}

func TestLandingCutShortIsFinishedOrForgotten(t *testing.T) {
	for userEdits, want := range map[string]string{
		"true":           "2\nagent\nagent\n",
		"echo user >> a": "1\nM  b\nMM a\nagent\nuser\nagent\n",
	} {
		p := newProject(t)
		p.sh("echo a > a; echo b > b; git add .; git commit -qm start")
		w := p.work("s", "meltemi/s")
		p.check(w.Ensure(t.Context(), nil, Progress{}))
		p.sh("for f in a b; do echo agent > " + w.Tree + "/$f; done")
		// This git is ended after the files have arrived, as it is told to move the branch.
		git, err := exec.LookPath("git")
		p.check(err)
		dying := filepath.Join(t.TempDir(), "git")
		script := "#!/bin/sh\ncase $* in *update-ref*--stdin) sed -u '/^commit/Q' | " +
			git + " \"$@\"; exit 1;; esac\nexec " + git + " \"$@\"\n"
		p.check(os.WriteFile(dying, []byte(script), 0o700))
		t.Setenv("PATH", filepath.Dir(dying)+":"+os.Getenv("PATH"))
		act := LandOptions{Handover: Handover{Confirm: consent.Confirm{Yes: true}}}
		if _, err := w.Land(t.Context(), act); err == nil || !strings.Contains(err.Error(), "part way") {
			t.Fatalf("with a git that dies: %v", err)
		}
		p.check(os.Remove(dying))
		p.sh(userEdits)
		_, _ = w.Land(t.Context(), act)
		if got := p.sh("git rev-list --count HEAD; git status --porcelain | LC_ALL=C sort; cat a b"); got != want {
			t.Errorf("after %q:\n%s", userEdits, got)
		}
	}
}

func BenchmarkRepository(b *testing.B) {
	for _, files := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			p := newProject(b)
			for i := range files {
				dir := filepath.Join(p.root, fmt.Sprint(i/100))
				p.check(os.MkdirAll(dir, 0o700))
				p.check(os.WriteFile(filepath.Join(dir, fmt.Sprint(i)),
					[]byte(strings.Repeat(fmt.Sprintln("line", i), 100)), 0o600))
			}
			p.sh("git add .; git commit -qm start; git repack -adq; sleep 1; git status")
			w := p.work("s", "meltemi/s")
			n := 0
			p.check(w.Ensure(b.Context(), nil, Progress{}))
			w.Ended = func() error { return os.ErrExist } // keeps it after a landing
			edit := func() error {
				n++
				return os.WriteFile(filepath.Join(w.Tree, "0", "0"), fmt.Append(nil, n), 0o600)
			}
			for _, step := range []struct {
				name string
				run  func() error
			}{
				{"checkpoint", func() error {
					p.check(edit())
					_, err := w.BeforeTurn(b.Context(), n)
					return err
				}},
				{"diff", func() error {
					_, err := w.Diff(b.Context(), DiffOptions{})
					return err
				}},
				{"land", func() error {
					p.check(edit())
					_, err := w.Land(b.Context(), LandOptions{Handover: Handover{Confirm: consent.Confirm{Yes: true}}})
					return err
				}},
				{"create-and-remove", func() error {
					other := p.work("other", "meltemi/other")
					p.check(other.Ensure(b.Context(), nil, Progress{}))
					defer EmptyTrash(other.repo.folders.Paths)
					return other.Forget(b.Context())
				}},
			} {
				b.Run(step.name, func(b *testing.B) {
					for b.Loop() {
						p.check(step.run())
					}
				})
			}
		})
	}
}
