package worktree

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/sessions"
)

// Status is what a worktree holds.
type Status struct {
	git.Stat
	// Present is false for a worktree that has gone away, and for a session that works in place.
	Present bool `json:"-"`
	Commits int  `json:"commits"`
	// Left names work that landing does not carry.
	Left []string `json:"left_out,omitempty"`
	// Ignored names ignored files and folders that were written after the worktree was made.
	Ignored []string `json:"ignored,omitempty"`
	// Dropped lists the files from which it has removed uncommitted work of the user's. That lands only on request.
	Dropped []string `json:"dropped,omitempty"`
	// Unlanded says that there are changes, commits or anything in Left.
	Unlanded  bool             `json:"unlanded"`
	Conflicts []sessions.Clash `json:"conflicts,omitempty"`
	// Token changes when the files do.
	Token string `json:"-"`

	at moment
}

// Status looks at the worktree. It may be called during a turn. With rivals, it also foresees conflicts.
func (w *Work) Status(ctx context.Context, rivals *Rivals) (Status, error) {
	return observe(ctx, w, func(st *state) (Status, error) { return w.status(ctx, st, rivals) })
}

func (w *Work) status(ctx context.Context, st *state, rivals *Rivals) (Status, error) {
	if !st.Present {
		return Status{}, nil
	}
	if w.Orphaned() {
		return Status{}, w.errOrphaned()
	}
	now, own, err := w.survey(ctx, st)
	if err != nil {
		return Status{Present: true}, err
	}
	s, err := w.measure(ctx, st, now, own, rivals)
	// Those that came by .worktreeinclude count as ignored even if the agent has committed them.
	committed := slices.DeleteFunc(slices.Clone(st.Included), func(path string) bool {
		return now.ignores(path) || !fspath.Exists(w.files.Path(path))
	})
	s.Ignored = w.writtenOf(st, slices.Concat(now.Ignored, committed))
	return s, err
}

// measure is status without the search for ignored files.
func (w *Work) measure(ctx context.Context, st *state, now sight, own *ownwork.Work, rivals *Rivals) (Status, error) {
	s := Status{Present: true, Commits: len(own.Commits), Token: now.Tree, at: now.moment()}
	s.Dropped = own.Dropped
	var err error
	s.Stat, err = w.objects.Stat(ctx, own.Base, own.Files)
	if err != nil {
		return s, err
	}
	s.Left, err = w.leftOut(ctx, st, now)
	s.Unlanded = len(s.Files)+len(s.Left)+s.Commits > 0 || st.Landing != nil
	if err == nil && rivals != nil {
		s.Conflicts, err = w.foresee(ctx, st, now, own, rivals)
	}
	return s, err
}

// leftOut describes the work in a worktree that its files and its commits do not hold.
func (w *Work) leftOut(ctx context.Context, st *state, now sight) (left []string, err error) {
	if len(now.Unreadable) > 0 {
		left = append(left, "what git cannot store: "+prose.List(now.Unreadable))
	}
	for _, path := range st.newlyNested(now) {
		left = append(left, "the git repository in "+path)
	}
	inSubmodules, err := w.leftInSubmodules(ctx, st)
	if err != nil {
		return nil, err
	}
	onTheSide, err := w.leftOnTheSide(ctx, st, now)
	return slices.Concat(left, inSubmodules, onTheSide), err
}

// newlyNested lists the repositories that the agent has made inside its tree.
func (st *state) newlyNested(now sight) []string {
	bySetup := func(path string) bool { return slices.Contains(st.Nested, path) }
	return slices.DeleteFunc(slices.Clone(now.Nested), bySetup)
}

// accountedFor lists commits that hold no work which could be overlooked.
func (st *state) accountedFor(now sight) []string {
	commits := slices.Concat(now.users(), st.Superseded, []string{now.Head, st.History.Start.Head.Commit})
	for name, object := range now.Refs {
		if strings.HasPrefix(name, "refs/remotes/") {
			commits = append(commits, object)
		}
	}
	return commits
}

// leftOnTheSide describes the agent's stash entries, branches and tags that hold work.
func (w *Work) leftOnTheSide(ctx context.Context, st *state, now sight) (left []string, err error) {
	for _, name := range now.sideRefs() {
		if name == "refs/stash" {
			continue
		}
		commits, err := w.objects.Reachable(ctx, []string{now.Refs[name]}, st.accountedFor(now))
		if err != nil {
			return nil, err
		}
		if len(commits) > 0 {
			short := strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ").Replace(name)
			left = append(left, prose.Count(len(commits), "commit")+" on its "+short)
		}
	}
	for _, stash := range now.Stashes {
		if holds, err := w.stashHoldsWork(ctx, st, stash); holds || err != nil {
			return append(left, "what it has stashed"), err
		}
	}
	return left, nil
}

// stashHoldsWork reports whether a stash entry has any file otherwise than the session was given it.
func (w *Work) stashHoldsWork(ctx context.Context, st *state, stash string) (bool, error) {
	stashed, err := w.objects.Changes(ctx, stash+"^", stash)
	if err != nil {
		return false, err
	}
	untracked, err := w.objects.Resolve(ctx, stash+"^3")
	if err != nil {
		return false, err
	}
	added, err := w.objects.Changes(ctx, w.objects.Format.EmptyTree(), untracked.Tree)
	if err != nil {
		return false, err
	}
	staged, err := w.objects.Changes(ctx, stash+"^", stash+"^2")
	if err != nil {
		return false, err
	}
	// What the user had staged is no work either: its content is in their repository.
	staged = slices.DeleteFunc(staged, func(ch git.Change) bool {
		return ch.New.Absent() || w.repo.Do(ctx, "cat-file", "-e", ch.New.Object) == nil
	})
	stashed = slices.Concat(stashed, added, staged)
	for _, start := range append([]ownwork.Start{st.History.Start}, st.History.Earlier...) {
		given, err := w.objects.Changes(ctx, start.Head.Tree, start.Files)
		if err != nil {
			return false, err
		}
		isGiven := make(map[git.Change]bool, len(given))
		for _, ch := range given {
			isGiven[git.Change{Path: ch.Path, New: ch.New}] = true
		}
		stashed = slices.DeleteFunc(stashed, func(ch git.Change) bool {
			return isGiven[git.Change{Path: ch.Path, New: ch.New}]
		})
	}
	return len(stashed) > 0, nil
}

// writtenOf returns those of paths at or below which something has been written since the worktree was made.
func (w *Work) writtenOf(st *state, paths []string) []string {
	// An archive or a copy may bring old times for the content, but not for the file itself.
	isFresh := func(_ string, entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err != nil || fspath.ChangeTime(info).After(st.Ready)
	}
	isOld := func(path string) bool { return !git.Holds(w.files.Path(path), isFresh) }
	return slices.DeleteFunc(slices.Clone(paths), isOld)
}
