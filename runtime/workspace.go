package runtime

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"

	"meltemi/internal/fault"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// place decides where a new session works, by setting header's Tree, Dir and Worktree. It creates nothing.
func (d *Daemon) place(c *Caller, project *Project, header *sessions.Header, options *Options) error {
	here := project.Config.Sessions.Here
	if options.Here || options.Adopt != "" || (options.Base == "" && here != nil && *here) ||
		!worktree.IsRepo(project.Root) {
		return nil
	}
	repo, err := d.Repo(c.Context, project.Root)
	if err != nil {
		return err
	}
	within, err := filepath.Rel(project.Root, c.Dir)
	if err != nil {
		return err
	}
	if within != "." {
		if ignored, _ := repo.Ignores(c.Context, within); ignored {
			return fault.Refused.Errorf("git ignores %s, so a worktree would not have its files", c.Dir).
				Try("pass --here to work in place")
		}
	}
	name := header.Name + "-" + header.ID[:6]
	header.Tree = d.Paths.InData("worktrees", ProjectKey(project.Root), name)
	header.Worktree = &sessions.Worktree{Branch: repo.FreeBranch(name)}
	header.Dir = filepath.Join(header.Tree, within)
	options.repo = repo
	return nil
}

// workspace returns the files of a session that is starting or resuming. When it returns, header.Dir exists.
func (d *Daemon) workspace(project *Project, header *sessions.Header, options Options) (sessions.Workspace, error) {
	if header.Worktree == nil && !worktree.IsRepo(header.Project) {
		return sessions.Untracked{}, nil
	}
	if _, noGit := exec.LookPath("git"); header.Worktree == nil && noGit != nil {
		return sessions.Untracked{}, nil //nolint:nilerr // working in place needs no git
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &gitWorkspace{stop: stop, prepared: make(chan struct{})}
	claimed := make(chan struct{})
	hasDir := sync.OnceFunc(func() { close(claimed) })
	if header.Worktree == nil {
		hasDir()
	}
	site := SiteOf(header)
	go func() {
		defer close(w.prepared)
		if options.repo != nil {
			w.work = d.workIn(options.repo, site)
		} else {
			w.work, w.err = d.WorkAt(ctx, site)
		}
		switch {
		case w.err != nil:
		case site.Branch == "":
			// Any other failure is left for the checkpoint to meet, which holds the prompt back.
			if err := w.work.CheckSize(ctx); fault.TooLarge.Is(err) {
				w.err = err
			}
		default:
			w.work.Setup = func() (string, error) { return project.Config.Project.Setup, nil }
			w.err = w.work.Ensure(ctx, options.Base, hasDir)
		}
		if site.Branch == "" && w.err != nil {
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
