package worktree

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/git"
	"meltemi/runtime/private"
	"meltemi/runtime/sandbox"
)

// hooksFolder returns where the user's checkout has its hooks. A relative core.hooksPath would otherwise
// name the worktree's copy, which the agent can write.
func (r *Repo) hooksFolder(ctx context.Context) (string, error) {
	return r.Unpinned().Line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
}

// hasCommitHooks reports whether any hook of the user's has a say on commits.
func (r *Repo) hasCommitHooks(ctx context.Context) (bool, error) {
	folder, err := r.hooksFolder(ctx)
	exists := func(hook string) bool { return fspath.Exists(folder, hook) }
	return slices.ContainsFunc([]string{"pre-commit", "prepare-commit-msg", "commit-msg"}, exists), err
}

// proposal is commits that are about to be made.
type proposal struct {
	parent  string
	commits []git.Commit
	// message is for the one commit that they become if the hooks accept only the whole.
	message string
	// beside are the uncommitted changes that lie in the files meanwhile.
	beside []git.Change
}

// judge has the user's hooks judge each commit, and returns the commits as the hooks have left them. If
// they refuse or rewrite one that a later one builds on, they judge the whole as one commit instead.
// A refusal is a CommitRefused with the hook's output.
func (w *Work) judge(ctx context.Context, st *state, user private.State, p proposal) (commits []git.Commit, err error) {
	hasHooks, err := w.repo.hasCommitHooks(ctx)
	if err != nil || !hasHooks || len(p.commits) == 0 {
		return p.commits, err
	}
	err = w.tryOut(ctx, st, user, func(t *trial) (err error) {
		commits, err = t.judgeEach(ctx, p)
		if len(p.commits) > 1 && (fault.CommitRefused.Is(err) || errors.Is(err, errRewritten)) {
			p.commits = []git.Commit{{Message: p.message, Tree: p.commits[len(p.commits)-1].Tree}}
			commits, err = t.judgeEach(ctx, p)
		}
		return err
	})
	return commits, err
}

var errRewritten = errors.New("a hook has rewritten a commit that is not the last")

func (t *trial) judgeEach(ctx context.Context, p proposal) ([]git.Commit, error) {
	commits := slices.Clone(p.commits)
	head := p.parent
	for i := range commits {
		commit := &commits[i]
		files, err := t.objects.Edited(ctx, commit.Tree, p.beside)
		if err != nil {
			return nil, err
		}
		if err := t.show(ctx, head, commit.Tree, files); err != nil {
			return nil, err
		}
		if err := t.runHooks(ctx, commit); err != nil {
			return nil, err
		}
		commit.Tree, err = t.withoutSweptUp(ctx, p.commits[i].Tree, commit.Tree, p.beside)
		if err != nil {
			return nil, err
		}
		if commit.Tree != p.commits[i].Tree && i < len(commits)-1 {
			return nil, errRewritten
		}
		if commit.Tree != p.commits[i].Tree { // what the commit has taken over needs no checkpoint
			t.shown, err = t.objects.Edited(ctx, commit.Tree, p.beside)
			if err != nil {
				return nil, err
			}
		}
		head, err = t.objects.Scaffold(commit.Tree, head)
		if err != nil {
			return nil, err
		}
	}
	return commits, nil
}

// withoutSweptUp returns the tree that the hooks have staged, but with the submodules and the files that lay beside
// the commit as they were proposed. A hook that runs `git add -A` would otherwise commit the user's uncommitted
// edits, and pointers that are held back.
func (t *trial) withoutSweptUp(ctx context.Context, proposed, staged string, beside []git.Change) (string, error) {
	rewritten, err := t.objects.Changes(ctx, proposed, staged)
	if err != nil {
		return "", err
	}
	untouchable := git.Paths(beside)
	for _, ch := range rewritten {
		if ch.New.IsSubmodule() {
			untouchable = append(untouchable, ch.Path)
		}
	}
	return t.objects.Edited(ctx, staged, git.Undoing(git.Only(rewritten, untouchable)))
}

// runHooks runs those that `git commit` would on what is staged, and takes over their changes to it and to the message.
func (t *trial) runHooks(ctx context.Context, commit *git.Commit) error {
	file := filepath.Join(t.private.AgentFolder(), "COMMIT_EDITMSG")
	if err := t.standIn.WriteFile(filepath.Base(file), []byte(commit.Message), 0o600); err != nil {
		return err
	}
	seen := t.Runner.Seen(file)
	hooks := [][]string{{"pre-commit"}, {"prepare-commit-msg", "--", seen, "message"}, {"commit-msg", "--", seen}}
	if commit.Author.Name != "" { // its message was prepared when the agent made it
		hooks = slices.Delete(hooks, 1, 2)
	}
	for _, hook := range hooks {
		args := append([]string{"hook", "run", "--ignore-missing"}, hook...)
		exit, err := t.files.WithEnv("GIT_EDITOR=:").Porcelain(ctx, t.Runner.For(sandbox.ForHooks), args...)
		if err != nil {
			return err
		}
		if !exit.OK {
			return t.refusedCommit(exit.Output + exit.Explanation)
		}
	}
	index, err := t.standIn.Index(ctx)
	defer index.Discard()
	if err != nil {
		return err
	}
	tree, err := index.Line(ctx, "write-tree")
	message, unread := t.standIn.ReadFile(filepath.Base(file))
	if tree != commit.Tree || string(message) != commit.Message {
		commit.ID = ""
		commit.Tree = tree
		commit.Message = string(message)
	}
	return cmp.Or(err, unread)
}

func (w *Work) refusedCommit(said string) error {
	return fault.CommitRefused.Errorf("a commit hook refused:\n%s", strings.TrimRight(said, "\n")).
		Try("the changes are still in %s; have the agent fix them with `direct %s`", w.Tree, w.Name)
}
