package work

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Preparation is what a session's files are made from.
type Preparation struct {
	Settings worktree.Settings
	Start    *worktree.Start // nil takes the user's files as they are then

	repo *worktree.Repo // set once Isolate has opened it
}

// Isolate gives a new session in a git repository a worktree, by setting header's Tree, Dir and
// Worktree. from, if set, names the commit that it starts from. It creates nothing.
func (f *Files) Isolate(ctx context.Context, header *sessions.Header, from string, prep *Preparation) error {
	if from == "" && !worktree.IsRepo(header.Project) {
		return nil
	}
	repo, err := f.Repo(ctx, header.Project)
	if err != nil {
		return err
	}
	within, err := filepath.Rel(f.topOf(header), header.Dir)
	if err != nil {
		return err
	}
	if within != "." {
		if ignored, _ := repo.Ignores(ctx, within); ignored {
			return fault.Refused.Errorf("git ignores %s, so a worktree would not have its files", header.Dir).
				Try("pass --here to work in place")
		}
	}
	if from != "" {
		from, err = repo.Commit(ctx, from)
		if err != nil {
			return err
		}
	}
	name := header.Name + "-" + header.ID[:6]
	header.Tree = filepath.Join(f.Store.Trees(), store.ProjectKey(header.Project), name)
	header.Worktree = &sessions.Worktree{Branch: "meltemi/" + name, From: from}
	header.Dir = filepath.Join(header.Tree, within)
	prep.repo = repo
	return nil
}

// topOf returns the top of the files that a new session is opened from: the project, or another session's tree.
func (f *Files) topOf(header *sessions.Header) string {
	key := store.ProjectKey(header.Project)
	for _, folder := range f.Store.TreeFolders() {
		trees := filepath.Join(folder, key) + string(filepath.Separator)
		if rest, isInTree := strings.CutPrefix(header.Dir, trees); isInTree {
			name, _, _ := strings.Cut(rest, string(filepath.Separator))
			return trees + name
		}
	}
	return header.Project
}

// Workspace returns the files of a session that is starting or resuming. When it returns, header.Dir
// exists; the rest is made while the agent starts.
func (f *Files) Workspace(header *sessions.Header, prep Preparation) (sessions.Workspace, error) {
	inPlace := header.Worktree == nil
	if inPlace && (!worktree.IsRepo(header.Project) || !hasGit()) { // working in place needs no git
		return sessions.Untracked{}, nil
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &gitWorkspace{files: f, stop: stop, usable: make(chan struct{}), prepared: make(chan struct{})}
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
	w.work = f.in(prep.repo, place)
	w.work.Ended = func() error { return nil } // it is this process that has the session open
	w.work.Notify = w.notices.add
	w.work.Settings = func() (worktree.Settings, error) { return prep.Settings, nil }
	if place.Branch != "" {
		progress := worktree.Progress{HasFolder: hasDir, HasFiles: sync.OnceFunc(func() { close(w.usable) })}
		err := w.work.Ensure(ctx, prep.Start, progress)
		if err == nil && prep.Settings.Spare && w.work.IsLarge() {
			f.tendSoon(place)
		}
		return err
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
	files    *Files
	notices  notices
	stop     context.CancelFunc
	usable   chan struct{} // closed if the agent may start before all is prepared
	prepared chan struct{} // guards the three fields below
	work     *worktree.Work
	err      error
	note     string // why work is nil

	before string // the tree of the current turn's checkpoint
}

func (w *gitWorkspace) Ready(ctx context.Context) error {
	select {
	case <-w.usable:
		return nil
	case <-w.prepared:
		return w.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *gitWorkspace) BeforeTurn(ctx context.Context, turn int) (err error) {
	select {
	case <-w.prepared:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if w.err != nil {
		return refusal(w.err)
	}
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
	select {
	case <-w.prepared:
	default: // the turn was cancelled before it began
		return nil, nil
	}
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
	return w.work.AfterTurn(ctx, before)
}

func (w *gitWorkspace) Notices() []string { return w.notices.take() }

func (w *gitWorkspace) Close() error {
	w.stop()
	<-w.prepared
	if w.work == nil || w.work.Branch == "" {
		return nil
	}
	isLarge := w.work.IsLarge()
	due, err := w.work.Close(context.Background())
	if settings, _ := w.work.Settings(); due || (isLarge && settings.Spare) || worktree.HasTrash(w.files.Store.Paths) {
		w.files.Tend(w.work.Project, w.work.NoProject)
	}
	if err != nil {
		return fmt.Errorf("the worktree at %s is kept: %w", w.work.Tree, err)
	}
	return nil
}

// notices is what a person is still to be told of a session's files.
type notices struct {
	mu    sync.Mutex
	texts []string
}

func (n *notices) add(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.texts = append(n.texts, text)
}

func (n *notices) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	texts := n.texts
	n.texts = nil
	return texts
}
