package worktree

import (
	"context"
	"errors"
	"os"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/private"
)

// openMended opens the agent's git folder, after making another if it has been deleted.
func (w *Work) openMended(ctx context.Context, st *state) (private.Agent, error) {
	if err := w.mendGitFolder(ctx, st); err != nil {
		return private.Agent{}, err
	}
	return w.private.OpenAgent()
}

// mendGitFolder gives a tree whose .git has been deleted another, at the last commit that is known.
func (w *Work) mendGitFolder(ctx context.Context, st *state) error {
	agent, err := w.private.OpenAgent()
	agent.Close()
	if !errors.Is(err, private.ErrNoFolder) {
		return err
	}
	user, err := w.refresh(ctx, st)
	if err != nil {
		return err
	}
	index, err := w.private.LastIndex()
	defer index.Discard()
	if err != nil {
		return err
	}
	agent, err = w.private.MakeAgentAside(user)
	if err != nil {
		return err
	}
	err = w.seatAnew(agent, user, st.Latest.Head)
	if err == nil {
		err = agent.SetIndex(index)
	}
	agent.Close()
	if err != nil {
		return err
	}
	w.Notify("the session's .git had been deleted; it has a new one, without its stash and its other branches")
	return w.private.RestoreAgent()
}

// seatAnew puts a new git folder on the session's branch, and shows it the user's.
func (w *Work) seatAnew(agent private.Agent, user private.State, head string) error {
	if err := agent.SetHead(w.branchRef(), head); err != nil {
		return err
	}
	return agent.Mirror(user)
}

// Ensure puts the session's files on disk if they are not. A new worktree is made from start, or if that is
// nil from what the user sees now.
func (w *Work) Ensure(ctx context.Context, start *Start, progress Progress) error {
	return w.change(ctx, nil, func(st *state) error {
		if !w.onDisk(st) {
			return w.create(ctx, st, start, progress)
		}
		return w.ensure(ctx, st)
	})
}

func (w *Work) ensure(ctx context.Context, st *state) error {
	switch {
	case !w.isolated():
		return nil
	case !w.onDisk(st):
		return w.create(ctx, st, nil, Progress{})
	case w.Orphaned():
		return w.errOrphaned()
	case st.Closing:
		st.Closing = false
		if err := w.save(st); err != nil {
			return err
		}
	}
	if err := w.mendGitFolder(ctx, st); err != nil {
		return err
	}
	return os.MkdirAll(w.Dir, 0o777)
}

// Orphaned reports whether the worktree's history has gone, so that nothing can be known of its files.
func (w *Work) Orphaned() bool { return !fspath.Exists(w.private.Own, "HEAD") }

func (w *Work) errOrphaned() error {
	return fault.Refused.Errorf("the history of the worktree at %s has been deleted", w.Tree).
		Try("copy what you need from that folder, and delete it")
}

// Progress tells of a worktree that is being made, so that its agent can start meanwhile. Either may be nil.
type Progress struct {
	// HasFolder is called once Dir exists, before the files are there.
	HasFolder func()
	// HasFiles may be called once the files and the git folder are right, while the spare's copies of the
	// dependencies are still being compared with the user's.
	HasFiles func()
}
