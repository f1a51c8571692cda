package work

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"

	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Preparation is what a session's files are made from.
type Preparation struct {
	Setup string         // the command line that prepares a new worktree
	Base  string         // the snapshot that a new worktree starts from; empty takes one now
	repo  *worktree.Repo // set once Isolate has opened it
}

// Isolate gives a new session in a git repository a worktree, by setting header's Tree, Dir and
// Worktree. It creates nothing.
func (f *Files) Isolate(ctx context.Context, header *sessions.Header, prep *Preparation) error {
	if !worktree.IsRepo(header.Project) {
		return nil
	}
	repo, err := f.Repo(ctx, header.Project)
	if err != nil {
		return err
	}
	within, err := filepath.Rel(header.Project, header.Dir)
	if err != nil {
		return err
	}
	if within != "." {
		if ignored, _ := repo.Ignores(ctx, within); ignored {
			return fault.Refused.Errorf("git ignores %s, so a worktree would not have its files", header.Dir).
				Try("pass --here to work in place")
		}
	}
	name := header.Name + "-" + header.ID[:6]
	header.Tree = f.Store.InData("worktrees", store.ProjectKey(header.Project), name)
	header.Worktree = &sessions.Worktree{Branch: repo.FreeBranch(name)}
	header.Dir = filepath.Join(header.Tree, within)
	prep.repo = repo
	return nil
}

// Workspace returns the files of a session that is starting or resuming. When it returns, header.Dir
// exists; the rest is made while the agent starts.
func (f *Files) Workspace(header *sessions.Header, prep Preparation) (sessions.Workspace, error) {
	inPlace := header.Worktree == nil
	if inPlace && (!worktree.IsRepo(header.Project) || !hasGit()) { // working in place needs no git
		return sessions.Untracked{}, nil
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &gitWorkspace{stop: stop, prepared: make(chan struct{})}
	claimed := make(chan struct{})
	hasDir := sync.OnceFunc(func() { close(claimed) })
	if inPlace {
		hasDir()
	}
	place := placeOf(header)
	go func() {
		defer close(w.prepared)
		w.err = crash.Guard(func() error { return f.prepare(ctx, w, place, prep, hasDir) })
		if inPlace && w.err != nil {
			w.note = "no checkpoints are taken, because " + w.err.Error()
			w.err = nil
			w.work = nil
		}
	}()
	select {
	case <-claimed:
	case <-w.prepared:
		if w.err != nil {
			_ = w.Close()
			return nil, refusal(w.err)
		}
	}
	return w, nil
}

func hasGit() bool {
	_, err := exec.LookPath("git")
	return err == nil
}

func (f *Files) prepare(
	ctx context.Context, w *gitWorkspace, place worktree.Place, prep Preparation, hasDir func(),
) (err error) {
	if prep.repo == nil {
		prep.repo, err = f.Repo(ctx, place.Project)
		if err != nil {
			return err
		}
	}
	w.work = f.in(prep.repo, place, false)
	if place.Branch != "" {
		w.work.Setup = func() (string, error) { return prep.Setup, nil }
		return w.work.Ensure(ctx, prep.Base, hasDir)
	}
	// Any other failure is left for the checkpoint to meet, which holds the prompt back.
	if err := w.work.CheckSize(ctx); fault.TooLarge.Is(err) {
		return err
	}
	return nil
}

// refusal marks a failure as one that came before any prompt was sent.
func refusal(err error) error {
	refused := fault.From(err)
	refused.Exit = fault.ExitRefused
	return refused
}

// gitWorkspace is the Workspace of a session in a git repository.
type gitWorkspace struct {
	stop     context.CancelFunc
	prepared chan struct{} // guards the three fields below
	work     *worktree.Work
	err      error
	note     string // why work is nil

	before string // the tree of the current turn's checkpoint
}

func (w *gitWorkspace) Ready(ctx context.Context) error {
	select {
	case <-w.prepared:
		return w.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *gitWorkspace) BeforeTurn(ctx context.Context, turn int) (err error) {
	if w.work == nil {
		return nil
	}
	w.before, err = w.work.BeforeTurn(ctx, turn)
	if err != nil {
		return refusal(fmt.Errorf("the prompt was not sent, because no checkpoint could be taken: %w", err))
	}
	return nil
}

func (w *gitWorkspace) AfterTurn(ctx context.Context, _ int) (*sessions.Changes, error) {
	before := w.before
	note := w.note
	w.before = ""
	w.note = ""
	if note != "" {
		return nil, errors.New(note)
	}
	if before == "" {
		return nil, nil
	}
	diff, err := w.work.AfterTurn(ctx, before)
	if err != nil {
		return nil, err
	}
	changes := ChangesOf(diff.Stat, w.work.Branch != "")
	changes.Left = diff.Left
	return changes, nil
}

func (w *gitWorkspace) Close() error {
	w.stop()
	<-w.prepared
	if w.work == nil || w.work.Branch == "" {
		return nil
	}
	if err := w.work.Tidy(context.Background()); err != nil {
		return fmt.Errorf("the worktree at %s is kept: %w", w.work.Tree, err)
	}
	return nil
}
