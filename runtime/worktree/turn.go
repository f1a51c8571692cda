package worktree

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/parallel"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/sessions"
)

// BeforeTurn shows the agent the user's branches as they are now, takes the turn's checkpoint, and returns its tree.
func (w *Work) BeforeTurn(ctx context.Context, turn int) (string, error) {
	return locked(ctx, w, nil, func(st *state) (string, error) {
		if !w.onDisk(st) {
			return "", fault.Refused.Errorf("the worktree of %s has been deleted", w.Name).
				Try("`close %s`; its next prompt then brings it back", w.Name)
		}
		if !w.isAsMade(st) {
			if err := w.catchUpForTurn(ctx, st); err != nil {
				return "", err
			}
		}
		st.addCheckpoint(st.Latest, Checkpoint{Reason: BeforeTurn, Turn: turn})
		return st.Latest.Files, w.save(st)
	})
}

// isAsMade reports, once, whether this Work made the worktree so recently that nobody can have edited it.
func (w *Work) isAsMade(st *state) bool {
	const instant = time.Second
	fresh := w.fresh
	w.fresh = false
	return fresh && time.Since(st.Ready) < instant
}

func (w *Work) catchUpForTurn(ctx context.Context, st *state) error {
	if err := w.ensure(ctx, st); err != nil {
		return err
	}
	w.startAfresh(ctx, st)                        // in case the landing was killed just before that
	if err := w.resumeSeat(ctx, st); err != nil { // no turn may begin in files that are half rearranged
		return err
	}
	user, err := w.refresh(ctx, st)
	if err != nil {
		return err
	}
	if w.isolated() {
		if err := w.showBranches(user); err != nil {
			return err
		}
		w.settleIndex(ctx, st)
	}
	now, err := w.look(ctx, st)
	st.Latest = now.moment()
	w.mentionLarge(st, now.Large)
	return err
}

// settleIndex rewrites a large worktree's index once the second of its checkout has passed, so that
// later snapshots need not read the files again. Only speed depends on it.
func (w *Work) settleIndex(ctx context.Context, st *state) {
	if !w.onDisk(st) || !w.repo.IsLarge() || st.FromSpare { // a spare's was settled as it was prepared
		return
	}
	agent, err := w.private.OpenAgent()
	if err != nil {
		return
	}
	defer agent.Close()
	before, err := agent.Stat("index")
	if err != nil || before.ModTime().After(st.Ready) || time.Now().Unix() <= before.ModTime().Unix() {
		return
	}
	index, err := agent.Index(ctx)
	defer index.Discard()
	if err != nil || index.Refresh(ctx) != nil {
		return
	}
	// Something that the agent left running may have staged a file meanwhile.
	if after, err := agent.Stat("index"); err == nil && os.SameFile(before, after) {
		_ = agent.SetIndex(index)
	}
}

// AfterTurn measures a worktree's unlanded changes, or in place those made since the tree before.
func (w *Work) AfterTurn(ctx context.Context, before string) (*sessions.Changes, error) {
	return locked(ctx, w, nil, func(st *state) (*sessions.Changes, error) {
		if w.isolated() {
			return w.afterTurnInWorktree(ctx, st)
		}
		now, err := w.look(ctx, st)
		if err != nil {
			return nil, err
		}
		stat, err := w.objects.Stat(ctx, before, now.Tree)
		return ChangesOf(stat, false), err
	})
}

func (w *Work) afterTurnInWorktree(ctx context.Context, st *state) (*sessions.Changes, error) {
	w.settleIndex(ctx, st)
	now, own, err := w.survey(ctx, st)
	if err != nil {
		return nil, err
	}
	st.Latest = now.moment()
	// Only the agent's git folder says what it has fetched, and that may be deleted.
	if err := w.private.NoteSeen(now.fetched); err != nil {
		return nil, err
	}
	if len(own.Commits) > 0 {
		st.History.Own(own.Commits[0].ID)
	}
	w.mentionLarge(st, now.Large)
	var s Status
	measure := func() (err error) {
		s, err = w.measure(ctx, st, now, own, w.repo.Rivals())
		return err
	}
	if err := parallel.All(measure, func() error { return w.save(st) }); err != nil {
		return nil, err
	}
	changes := ChangesOf(s.Stat, true)
	changes.Left = slices.Concat(s.Left, describeDropped(s.Dropped))
	changes.Conflicts = s.Conflicts
	// Ignored files are usually a build's; when they are all that was written, they may be the work.
	if len(s.Files) == 0 {
		notCopied := slices.DeleteFunc(now.Ignored, st.isCopied)
		if written := w.writtenOf(st, notCopied); len(written) > 0 {
			changes.Left = append(changes.Left, "what git ignores ("+prose.List(written)+"), in "+w.Tree)
		}
	}
	return changes, w.announce(ctx, st, own)
}

// isCopied reports whether an ignored path is a dependency folder that was copied, or lies in one.
func (st *state) isCopied(path string) bool {
	return len(git.Overlap([]string{strings.TrimSuffix(path, "/")}, st.Copies.Paths())) > 0
}

// ChangesOf sums a diff up.
func ChangesOf(stat git.Stat, inWorktree bool) *sessions.Changes {
	return &sessions.Changes{
		Files:    len(stat.Files),
		Added:    stat.Added,
		Removed:  stat.Removed,
		Landable: inWorktree && len(stat.Files) > 0,
	}
}

// CheckSize refuses a project that is too large to take checkpoints of.
func (w *Work) CheckSize(ctx context.Context) error { return w.repo.CheckSize(ctx) }

// Conceal is private.Repository's, for the session's tree.
func (w *Work) Conceal(ctx context.Context, paths []string) error {
	return w.private.Conceal(ctx, paths)
}
