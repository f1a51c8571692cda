package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"meltemi/internal/fspath"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// submodule is a repository within the project. One that the user has checked out gets a private
// repository of its own, made from their copy and so without a network.
type submodule struct {
	Path  string        `json:"path"`
	Start ownwork.Start `json:"start,omitzero"` // zero if it was not checked out
	// Given lists the commits that the user has pointed it at while it was not checked out.
	Given []string `json:"given,omitempty"`
}

func (s submodule) checkedOut() bool { return s.Start.Files != "" }

// submodulesFolder holds, in Meltemi's git folder for a session, those for its submodules.
const submodulesFolder = "submodules"

// submoduleAt returns the record of a submodule, after adding one if there is none.
func (st *state) submoduleAt(path string) *submodule {
	at := slices.IndexFunc(st.Submodules, func(s submodule) bool { return s.Path == path })
	if at < 0 {
		at = len(st.Submodules)
		st.Submodules = append(st.Submodules, submodule{Path: path})
	}
	return &st.Submodules[at]
}

// inner returns a submodule's private repository, as far as that can be read without the user's.
func (w *Work) inner(path string) private.Repository {
	name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(path)))
	r := w.repo.privateAt(filepath.Join(w.private.Own, submodulesFolder, name), w.files.Path(path))
	r.Outer = w.Tree
	return r
}

// openInner is inner with the user's submodule as its source, brought up to date.
func (w *Work) openInner(ctx context.Context, path string) (r private.Repository, user private.State, err error) {
	r = w.inner(path)
	r.Source, err = private.Find(ctx, w.repo.Path(path), w.repo.Scratch)
	if err != nil {
		return r, user, err
	}
	user, err = r.Refresh(ctx)
	return r, user, err
}

// fillSubmodules checks out the submodules at paths of a repository whose files are tree. It leaves
// alone one that the agent has touched.
func (w *Work) fillSubmodules(
	ctx context.Context, st *state, outer private.Repository, tree string, paths []string,
) error {
	for _, path := range paths {
		pointer, err := outer.Files().EntryAt(ctx, tree, path)
		if err != nil {
			return err
		}
		fromTop, _ := filepath.Rel(w.Tree, outer.Files().Path(path))
		known := *st.submoduleAt(filepath.ToSlash(fromTop))
		info, _ := w.files.Lstat(known.Path)
		hasPlace := pointer.IsSubmodule() && info != nil && info.IsDir()
		if hasPlace && IsRepo(w.repo.Path(known.Path)) {
			err = w.fillSubmodule(ctx, st, known, pointer.Object)
		}
		if err != nil {
			return err
		}
		if err := w.noteGivenPointer(ctx, st, known.Path); err != nil {
			return err
		}
	}
	return nil
}

// noteGivenPointer remembers the user's pointer for a submodule that Meltemi has not checked out. If the agent
// or the set-up command clones it, a sync cannot move it on, and its old commit must not pass for the session's work.
func (w *Work) noteGivenPointer(ctx context.Context, st *state, path string) error {
	sub := st.submoduleAt(path)
	if sub.checkedOut() {
		return nil
	}
	given, err := w.objects.EntryAt(ctx, st.History.Start.Files, path)
	if given.IsSubmodule() && !slices.Contains(sub.Given, given.Object) {
		sub.Given = append(sub.Given, given.Object)
	}
	return err
}

// syncSubmodules gives the submodules that the agent has not touched the user's uncommitted edits as they are now.
func (w *Work) syncSubmodules(ctx context.Context, st *state) error {
	if len(st.Submodules) == 0 {
		return nil
	}
	var paths []string
	for _, sub := range st.Submodules {
		paths = append(paths, sub.Path)
	}
	if err := w.fillSubmodules(ctx, st, w.private, st.History.Start.Files, paths); err != nil {
		return err
	}
	return w.save(st)
}

func (w *Work) fillSubmodule(ctx context.Context, st *state, known submodule, commit string) error {
	r, user, err := w.openInner(ctx, known.Path)
	if err != nil {
		return err
	}
	index, untouched, err := w.untouchedIndex(ctx, r, known)
	defer index.Discard()
	if err != nil || !untouched {
		return err
	}
	b := beginning{head: user.Head}
	if commit == user.Head.Commit && st.From == "" {
		b, err = w.repo.begin(ctx, r, user, "")
	} else {
		b.head, err = r.User().Resolve(ctx, commit)
		b.staged = b.head.Tree
		b.files = b.head.Tree
	}
	if err != nil || b.head.Commit == "" { // the user's copy lacks that commit
		return err
	}
	if start := (ownwork.Start{Head: b.head, Files: b.files}); start != known.Start {
		if err := w.seatSubmodule(ctx, r, user, index, b); err != nil {
			return err
		}
		if err := noteCarriedInside(ctx, r, known.Path, b); err != nil {
			return err
		}
		st.submoduleAt(known.Path).Start = start
	}
	_, deeper, err := index.List(ctx)
	if err != nil {
		return err
	}
	return w.fillSubmodules(ctx, st, r, b.files, deeper)
}

// seatSubmodule gives a submodule's folder a beginning. index holds the files that are there now.
func (w *Work) seatSubmodule(
	ctx context.Context, r private.Repository, user private.State, index git.Index, b beginning,
) error {
	agent, err := r.OpenAgent()
	if errors.Is(err, private.ErrNoFolder) {
		agent, err = r.MakeAgent(r.AgentFolder(), user)
	}
	if err != nil {
		return err
	}
	defer agent.Close()
	if err := checkOut(ctx, r, agent, index, false, b); err != nil {
		return err
	}
	if err := agent.SetHead("", b.head.Commit); err != nil {
		return err
	}
	return agent.Mirror(user)
}

// untouchedIndex reports whether a submodule's folder is as Meltemi left it, and returns an index of its files.
func (w *Work) untouchedIndex(ctx context.Context, r private.Repository, known submodule) (git.Index, bool, error) {
	if !known.checkedOut() {
		names, err := fspath.Names(r.Tree)
		return r.Files().NewIndex(), len(names) == 0, err
	}
	now, index, err := lookInto(ctx, r, known.Start.Head.Commit, git.SnapshotOptions{})
	// A stash or a branch may hold the user's edits, which a new start would make Meltemi forget.
	mayHideEdits := known.Start.Files != known.Start.Head.Tree && len(now.sideRefs()) > 0
	return index, now.moment() == moment{known.Start.Head.Commit, known.Start.Files} && !mayHideEdits, err
}

// lookAtSubmodule reports false if the submodule's folder has gone.
func (w *Work) lookAtSubmodule(ctx context.Context, sub submodule) (now sight, isThere bool, err error) {
	if info, _ := w.files.Lstat(sub.Path); info == nil || !info.IsDir() {
		return now, false, nil
	}
	if sub.checkedOut() {
		var index git.Index
		now, index, err = lookInto(ctx, w.inner(sub.Path), sub.Start.Head.Commit, git.SnapshotOptions{Once: true})
		index.Discard()
	}
	return now, true, err
}

// restartSubmodules takes the submodules as they are now for what the session was given.
func (w *Work) restartSubmodules(ctx context.Context, st *state) error {
	for i, sub := range st.Submodules {
		now, isThere, err := w.lookAtSubmodule(ctx, sub)
		if err == nil && isThere && sub.checkedOut() {
			st.Submodules[i].Start.Files = now.Tree
			st.Submodules[i].Start.Head, err = w.inner(sub.Path).Files().Resolve(ctx, now.Head)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leftInSubmodules describes the work inside submodules that no commit of theirs will carry.
func (w *Work) leftInSubmodules(ctx context.Context, st *state) (left []string, err error) {
	for _, sub := range st.Submodules {
		now, isThere, err := w.lookAtSubmodule(ctx, sub)
		switch {
		case err != nil:
			return nil, err
		case !isThere:
		case !sub.checkedOut():
			if len(w.writtenOf(st, []string{sub.Path})) > 0 {
				left = append(left, "files inside the submodule "+sub.Path)
			}
		default:
			holds, err := w.holdsLooseWork(ctx, sub, now)
			if err != nil {
				return nil, err
			}
			if holds {
				left = append(left, "changes inside the submodule "+sub.Path)
			}
			heldBack, err := w.wasHeldBack(ctx, st, sub, now)
			if err != nil {
				return nil, err
			}
			if heldBack {
				left = append(left, "commits inside the submodule "+sub.Path)
			}
		}
	}
	return left, nil
}

// wasHeldBack reports whether a submodule is at a commit that a landing has left behind. All that a session had
// then counts as given to it, so its diff does not show that pointer until it starts afresh.
func (w *Work) wasHeldBack(ctx context.Context, st *state, sub submodule, now sight) (bool, error) {
	if now.Head == sub.Start.Head.Commit {
		return false, nil
	}
	given, err := w.objects.EntryAt(ctx, st.History.Start.Files, sub.Path)
	if err != nil || given.Object != now.Head {
		return false, err
	}
	made, err := w.inner(sub.Path).Files().Reachable(ctx, []string{now.Head}, now.users())
	return len(made) > 0, err
}

// holdsLooseWork reports whether a submodule has work that its latest commit does not: in its files, its
// stash or its other branches. A commit shows in the session's diff, as a new pointer.
func (w *Work) holdsLooseWork(ctx context.Context, sub submodule, now sight) (bool, error) {
	inside := w.inner(sub.Path).Files()
	var tips []string
	for _, name := range now.sideRefs() {
		tips = append(tips, now.Refs[name])
	}
	aside, err := inside.Reachable(ctx, tips, append(now.users(), now.Head))
	if err != nil || len(aside) > 0 || now.Tree == sub.Start.Files {
		return len(aside) > 0, err
	}
	head, err := inside.Resolve(ctx, now.Head)
	return head.Tree != now.Tree, err
}
