package worktree

import (
	"cmp"
	"context"
	"os"

	"meltemi/runtime/git"
	"meltemi/runtime/private"
)

// trial is a worktree that has been borrowed, for its dependencies, to run hooks or a check on other
// files. The agent's git folder waits outside it, and one that the agent has never touched stands in.
type trial struct {
	*Work
	st      *state
	standIn private.Agent
	index   git.Index
	// usersTree is that of the user's commit.
	usersTree string
	// shown is the tree that the files were last given, with whatever a hook has staged since.
	shown string
	// sessionIgnores reports whether the session ignored a file as the trial began. A commit that is shown
	// may lack the rule.
	sessionIgnores func(path string) bool
}

// tryOut runs act in a trial, and then puts the worktree back as it was.
func (w *Work) tryOut(ctx context.Context, st *state, user private.State, act func(*trial) error) error {
	if err := w.ensure(ctx, st); err != nil {
		return err
	}
	hooks, err := w.repo.hooksFolder(ctx)
	if err != nil {
		return err
	}
	now, index, err := w.lookOnDisk(ctx, st)
	defer index.Discard()
	if err != nil {
		return err
	}
	st.Latest = now.moment()
	st.Seat = &seat{}
	if err := w.save(st); err != nil {
		return err
	}
	if err := w.private.SetAgentAside(); err != nil {
		return err
	}
	t := &trial{Work: w, st: st, index: index, usersTree: user.Head.Tree, shown: now.Tree, sessionIgnores: now.ignores}
	t.standIn, err = w.private.MakeAgent(w.private.AgentFolder(), user,
		private.Setting{Key: "core.hookspath", Value: w.Runner.InCheckout(hooks)},
		// A hook's `git status` would otherwise run git in each submodule, under the agent's settings.
		private.Setting{Key: "diff.ignoresubmodules", Value: "dirty"})
	if err == nil {
		err = t.standIn.SetHead(w.branchRef(), "")
	}
	if err == nil {
		err = t.standIn.Show(user)
	}
	if err == nil {
		err = act(t)
	}
	unrestored := t.end(context.WithoutCancel(ctx))
	return cmp.Or(unrestored, err)
}

// show gives the worktree a commit, an index and files.
func (t *trial) show(ctx context.Context, head, staged, files string) error {
	to, err := t.route(ctx, files)
	if err != nil {
		return err
	}
	if err := t.index.CheckOutWork(ctx, to, t.st.History.Start.Head.Tree, t.usersTree); err != nil {
		return err
	}
	t.shown = to
	index, err := t.index.Clone()
	defer index.Discard()
	if err != nil {
		return err
	}
	if err := t.stage(ctx, index, to, staged, staged); err != nil {
		return err
	}
	if err := t.standIn.SetIndex(index); err != nil {
		return err
	}
	if err := t.standIn.SetHead(t.branchRef(), head); err != nil {
		return err
	}
	return os.MkdirAll(t.Dir, 0o777)
}

// route returns the tree to check out in order to get to files. Whatever that would lose is checkpointed
// first: an ignored file that is in the way, or what has been written since the last show.
func (t *trial) route(ctx context.Context, files string) (to string, err error) {
	now, err := t.index.Snapshot(ctx, git.SnapshotOptions{AlsoIgnore: t.sessionIgnores})
	if err != nil {
		return "", err
	}
	from, to, err := t.files.Route(ctx, now.Tree, files)
	if err != nil || from == t.shown || from == to {
		return to, err
	}
	// The checkpoint is of the session with those changes, and not of the files that were being tried.
	changed, err := t.objects.Changes(ctx, t.shown, from)
	if err != nil {
		return "", err
	}
	kept, err := t.objects.Edited(ctx, t.st.Latest.Files, changed)
	if err != nil {
		return "", err
	}
	t.st.addCheckpoint(moment{t.st.Latest.Head, kept}, Checkpoint{Reason: AfterCheck})
	return to, t.save(t.st)
}

func (t *trial) end(ctx context.Context) error {
	t.standIn.Close()
	to, err := t.route(ctx, t.st.Latest.Files)
	if err != nil {
		return err
	}
	return t.takeSeat(ctx, t.st, t.index, to)
}
