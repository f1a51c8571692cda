package worktree

import (
	"context"
	"slices"
	"strings"

	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// pointerMove is a submodule that goes to another commit, which the user's copy of it must get.
type pointerMove struct {
	Path   string `json:"path"`
	Commit string `json:"commit"`
}

// judgePointer decides about a submodule that the session has pointed at another commit. A pointer may
// only leave the session with its commit, or the project would name one that nobody has. It returns the
// reason to hold it back, or else whether the user's copy needs the commit.
func (w *Work) judgePointer(
	ctx context.Context, st *state, ch git.Change, to destination,
) (reason string, needsCommit bool, err error) {
	commit := ch.New.Object
	known := slices.IndexFunc(st.Submodules, func(s submodule) bool { return s.Path == ch.Path && s.checkedOut() })
	wasGiven := func(s submodule) bool { return s.Path == ch.Path && slices.Contains(s.Given, commit) }
	switch {
	case known < 0 && slices.ContainsFunc(st.Submodules, wasGiven):
		return "the session was given that commit", false, nil
	case known < 0 && IsRepo(w.files.Path(ch.Path)) && !w.private.HasPublished(ch.Path, commit):
		return "its commit exists only in the session", false, nil
	case known < 0:
		return "", false, nil
	case commit == st.Submodules[known].Start.Head.Commit:
		return "the session was given that commit", false, nil
	case !IsRepo(w.repo.Path(ch.Path)):
		return "you no longer have it checked out", false, nil
	}
	sub := st.Submodules[known]
	now, _, err := w.lookAtSubmodule(ctx, sub)
	if err != nil {
		return "", false, err
	}
	r, user, err := w.openInner(ctx, ch.Path)
	if err != nil {
		return "", false, err
	}
	shared := slices.Concat(user.TipsUnder("refs/remotes/"), now.fetched)
	if to != toRemote {
		shared = append(shared, user.Tips()...)
	}
	made, err := r.User().Reachable(ctx, []string{commit}, shared)
	if err != nil {
		return "", false, err
	}
	if found, err := r.User().Resolve(ctx, commit); err != nil || found.Commit == "" {
		return "its commit is in neither your copy nor the session's", false, err
	}
	if len(made) > 0 {
		reason, err = w.objectToCommits(ctx, st, sub, r, to)
	}
	if reason == "" && err == nil && to == toCheckout {
		reason, err = objectToCheckout(ctx, r, user, ch.Old.Object)
	}
	return reason, reason == "" && to != toRemote, err
}

// objectToCommits says why commits that the agent made in a submodule cannot leave the session, if they cannot.
func (w *Work) objectToCommits(
	ctx context.Context, st *state, sub submodule, r private.Repository, to destination,
) (string, error) {
	hasInner := func(other submodule) bool { return strings.HasPrefix(other.Path, sub.Path+"/") }
	switch {
	case to == toRemote:
		return "its commit has not been pushed", nil
	case sub.Start.Files != sub.Start.Head.Tree:
		return "its commits may hold your uncommitted edits", nil
	case slices.ContainsFunc(st.Submodules, hasInner):
		return "it has submodules of its own", nil
	}
	hasHooks, err := (&Repo{Source: r.Source}).hasCommitHooks(ctx)
	if hasHooks {
		return "its own commit hooks have not judged its commits", err
	}
	return "", err
}

// objectToCheckout says why the user's copy of a submodule cannot be moved on from a commit, if it cannot.
func objectToCheckout(ctx context.Context, r private.Repository, user private.State, from string) (string, error) {
	files, err := r.SnapshotUser(ctx, git.SnapshotOptions{PastLimit: git.TrackedOnly})
	if user.Head.Commit != from || files.Tree != user.Head.Tree {
		return "your copy of it has changes of its own", err
	}
	return "", err
}

// sendPointers gives the user's submodules the commits, under references that keep them from a gc.
func (w *Work) sendPointers(ctx context.Context, moves []pointerMove) error {
	for _, move := range moves {
		r, user, err := w.openInner(ctx, move.Path)
		if err != nil {
			return err
		}
		if err := r.Send(ctx, move.Commit, user); err != nil {
			return err
		}
		if err := r.Source.Do(ctx, "update-ref", "refs/meltemi/landed/"+move.Commit, move.Commit); err != nil {
			return err
		}
	}
	return nil
}

// followPointers checks the commits out in the user's submodules.
func (w *Work) followPointers(ctx context.Context, st *state, moves []pointerMove) error {
	for _, move := range moves {
		theirs, err := private.Find(ctx, w.repo.Path(move.Path), w.repo.Scratch)
		if err != nil {
			return err
		}
		err = theirs.OnIndex(ctx, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", move.Commit)
		if err != nil {
			return err
		}
		head, err := theirs.Resolve(ctx, move.Commit)
		if err != nil {
			return err
		}
		st.submoduleAt(move.Path).Start = ownwork.Start{Head: head, Files: head.Tree}
	}
	return nil
}
