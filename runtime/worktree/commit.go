package worktree

import (
	"context"
	"os"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
)

// Commit commits what the session has changed, as the user and through their hooks, and returns the
// commit, or nil if there was nothing to commit. A hook's refusal is a CommitRefused that has its
// output. It commits only files that the session changed; in place, it refuses with a Conflict if
// one of them also holds uncommitted edits of the user's.
func (w *Work) Commit(ctx context.Context, message string) (*git.Commit, error) {
	message = strings.TrimSpace(message) + "\n"
	return locked(ctx, w, w.Idle, func(st *state) (*git.Commit, error) {
		switch {
		case !w.isolated():
			return w.commitInPlace(ctx, st, message)
		case !w.onDisk(st):
			return nil, nil
		}
		return w.commitInWorktree(ctx, st, message)
	})
}

func (r *Repo) requireIdentity(ctx context.Context) error {
	if r.HasIdentity(ctx) {
		return nil
	}
	return fault.NoIdentity.Errorf("git has no identity to commit with").
		Try("set user.name and user.email with `git config --global`")
}

// uncommitted returns the changes that a commit of the session's own work would make.
func (w *Work) uncommitted(ctx context.Context, own *ownwork.Work) ([]git.Change, error) {
	all, err := w.objects.Changes(ctx, own.Head.Tree, own.Files)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	changed, err := own.Changes(ctx)
	if err != nil {
		return nil, err
	}
	committed, err := w.objects.Changes(ctx, own.Anchor.Tree, own.Head.Tree)
	return git.Only(all, git.Paths(append(changed, committed...))), err
}

func (w *Work) commitInWorktree(ctx context.Context, st *state, message string) (*git.Commit, error) {
	user, err := w.refresh(ctx, st)
	if err != nil {
		return nil, err
	}
	w.settleIndex(ctx, st)
	now, own, err := w.survey(ctx, st)
	if err != nil {
		return nil, err
	}
	changes, err := w.uncommitted(ctx, own)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	if err := w.requireFinished(ctx, st, now, own, true); err != nil {
		return nil, err
	}
	if err := w.repo.requireIdentity(ctx); err != nil {
		return nil, err
	}
	tree, err := w.objects.Edited(ctx, own.Head.Tree, changes)
	if err != nil {
		return nil, err
	}
	p := proposal{parent: now.Head, commits: []git.Commit{{Message: message, Tree: tree}}}
	p.beside, err = w.objects.Changes(ctx, tree, now.Tree)
	if err != nil {
		return nil, err
	}
	commits, err := w.judge(ctx, st, user, p)
	if err != nil {
		return nil, err
	}
	if _, err := w.objects.Chain(ctx, now.Head, commits); err != nil {
		return nil, err
	}
	made := &commits[0]
	if len(own.Commits) == 0 {
		st.History.Own(made.ID)
	}
	if made.Tree == tree {
		return made, w.advance(ctx, st, moment{made.ID, now.Tree}, changes)
	}
	files, err := w.objects.Edited(ctx, made.Tree, p.beside) // as a hook has rewritten them
	if err != nil {
		return nil, err
	}
	_, err = w.reseat(ctx, st, reseating{seat: seat{Staged: made.Tree}, to: moment{made.ID, files}})
	return made, err
}

// advance puts the agent on a new commit of changes that its files have already. A kill leaves them staged.
func (w *Work) advance(ctx context.Context, st *state, to moment, changes []git.Change) error {
	agent, err := w.openMended(ctx, st)
	if err != nil {
		return err
	}
	defer agent.Close()
	index, err := agent.Index(ctx)
	defer index.Discard()
	if err != nil {
		return err
	}
	if err := index.SetEntries(ctx, changes); err != nil {
		return err
	}
	if err := agent.SetIndex(index); err != nil {
		return err
	}
	if err := agent.SetHead(agent.Position().Branch, to.Head); err != nil {
		return err
	}
	st.Latest = to
	return w.save(st)
}

func (w *Work) commitInPlace(ctx context.Context, st *state, message string) (*git.Commit, error) {
	paths, err := w.ownPaths(ctx, st)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	if err := w.repo.requireIdentity(ctx); err != nil {
		return nil, err
	}
	if err := w.commitOnly(ctx, paths, message); err != nil {
		return nil, err
	}
	st.Settled = len(st.Checkpoints)
	if err := w.save(st); err != nil {
		return nil, err
	}
	head, err := w.repo.Resolve(ctx, "HEAD")
	return &git.Commit{ID: head.Commit, Tree: head.Tree, Message: message}, err
}

// ownPaths returns the uncommitted files that a session in place has changed since its last commit.
func (w *Work) ownPaths(ctx context.Context, st *state) ([]string, error) {
	if st.Settled >= len(st.Checkpoints) {
		return nil, nil
	}
	user, err := w.refresh(ctx, st)
	if err != nil {
		return nil, err
	}
	now, err := w.look(ctx, st)
	if err != nil {
		return nil, err
	}
	before := st.Checkpoints[st.Settled].Tree
	changed, err := w.objects.Changes(ctx, before, now.Tree)
	if err != nil {
		return nil, err
	}
	uncommitted, err := w.objects.Changes(ctx, user.Head.Tree, now.Tree)
	if err != nil {
		return nil, err
	}
	users, err := w.objects.Changes(ctx, user.Head.Tree, before)
	if err != nil {
		return nil, err
	}
	own := git.Overlap(git.Paths(uncommitted), git.Paths(changed))
	if shared := git.Overlap(own, git.Paths(users)); len(shared) > 0 {
		return nil, fault.Conflict.Errorf("nothing was committed, because you had uncommitted edits in %s",
			prose.List(shared)).
			Try("commit the changes yourself").After(git.Conflicts{Paths: shared})
	}
	return own, nil
}

// commitOnly runs `git commit` in the user's checkout, for the given files alone.
func (w *Work) commitOnly(ctx context.Context, paths []string, message string) error {
	var all, present []string
	for _, path := range paths {
		all = append(all, ":(literal)"+path)
		if fspath.Exists(w.repo.Path(path)) {
			present = append(present, ":(literal)"+path)
		}
	}
	list := w.repo.Temp()
	text := w.repo.Temp()
	defer os.Remove(list) //nolint:errcheck // Sweep takes what is left
	defer os.Remove(text) //nolint:errcheck // Sweep takes what is left
	if err := fspath.Put(list, strings.Join(all, "\x00")); err != nil {
		return err
	}
	if err := fspath.Put(text, message); err != nil {
		return err
	}
	if len(present) > 0 { // git commits by name only what its index knows
		err := w.repo.WithRecords(present).
			OnIndex(ctx, "add", "--intent-to-add", "--force", "--pathspec-file-nul", "--pathspec-from-file=-")
		if err != nil {
			return err
		}
	}
	args := []string{
		"commit", "--quiet", "--cleanup=whitespace", "--file=" + text, "--only", "--pathspec-file-nul",
		"--pathspec-from-file=" + list,
	}
	exit, err := w.repo.Porcelain(ctx, w.Runner, args...)
	switch {
	case err != nil || exit.OK:
		return err
	case exit.Status == 128: // git's own failure; whatever a hook exits with becomes 1
		return w.repo.Failure(args, exit.Status, exit.Output)
	}
	return w.refusedCommit(exit.Output)
}
