package worktree

import (
	"context"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// Synced is what Sync did.
type Synced struct {
	// Stat is what has arrived in the session's files.
	git.Stat
	Branch string `json:"branch"` // the user's; HEAD if they are on none
	// Conflicts are the files that are left to resolve.
	Conflicts []string `json:"conflicts"`
	// Undo is the checkpoint of the session as it was; 0 if it was up to date.
	Undo int `json:"undo,omitzero"`
}

// unfinishedSync is what is remembered of a sync until the session lands, in case it met conflicts.
type unfinishedSync struct {
	// Files is the tree that it left, with any markers.
	Files string `json:"files,omitzero"`
	// Messages are those of the session's commits, whose work it has left uncommitted.
	Messages string `json:"messages,omitzero"`
}

// Sync is Land aimed at the session: its own changes go on the user's commit and files as they are now.
// On a conflict its work is left uncommitted, with markers, as a merge would leave it. A session that
// still has such conflicts is not changed, and they are reported again.
func (w *Work) Sync(ctx context.Context) (Synced, error) {
	if err := w.requireWorktree(); err != nil {
		return Synced{}, err
	}
	return locked(ctx, w, w.Idle, func(st *state) (s Synced, err error) {
		if st.Landing != nil {
			return s, fault.Conflict.Errorf("a landing of %s was cut short", w.Name).
				Try("`land %s` finishes it", w.Name)
		}
		if err := w.ensure(ctx, st); err != nil {
			return s, err
		}
		s.Conflicts, err = w.openConflicts(ctx, st)
		if err == nil && len(s.Conflicts) == 0 {
			s, err = w.sync(ctx, st, true)
		}
		if err != nil {
			return s, err
		}
		ref, err := w.repo.HeadRef(ctx)
		s.Branch = strings.TrimPrefix(ref, "refs/heads/")
		return s, err
	})
}

// Unresolved lists the files in which a sync's conflicts are still open.
func (w *Work) Unresolved(ctx context.Context) ([]string, error) {
	st, err := w.read(ctx)
	if err != nil {
		return nil, err
	}
	return w.openConflicts(ctx, st)
}

func (w *Work) openConflicts(ctx context.Context, st *state) ([]string, error) {
	now, err := w.look(ctx, st)
	if err != nil {
		return nil, err
	}
	return w.unresolved(ctx, st, now)
}

// unresolved lists the files that git has as unmerged. One that a sync left counts as resolved once it has
// been edited and has no markers, since an agent may not be allowed to run `git add`.
func (w *Work) unresolved(ctx context.Context, st *state, now sight) ([]string, error) {
	if len(now.Unmerged) == 0 || st.Synced.Files == "" {
		return now.Unmerged, nil
	}
	edited, err := w.objects.Changes(ctx, st.Synced.Files, now.Tree)
	if err != nil {
		return nil, err
	}
	marked, err := w.objects.AddedMarkers(ctx, st.History.Start.Files, now.Tree)
	resolved := git.Paths(git.Without(edited, marked))
	isResolved := func(path string) bool { return slices.Contains(resolved, path) }
	return slices.DeleteFunc(slices.Clone(now.Unmerged), isResolved), err
}

// sync does the work of Sync. Unless the person asked for it, it takes no checkpoint and leaves a session
// that has changes of its own alone.
func (w *Work) sync(ctx context.Context, st *state, asked bool) (s Synced, err error) {
	o, err := w.offer(ctx, st, Handover{NoVerify: true}, toSession)
	if err != nil || (!asked && !o.isEmpty()) {
		return s, err
	}
	user, err := w.repo.begin(ctx, w.private, o.user, "")
	if err != nil {
		return s, err
	}
	start := ownwork.Start{Head: user.head}
	start.Files, err = w.withPrepared(ctx, st, user.files)
	if err != nil {
		return s, err
	}
	merged, err := w.objects.MergeToResolve(ctx, o.Base, start.Files, o.Files)
	if err != nil {
		return s, err
	}
	if st.History.Start.Reverted != "" { // what the person has taken back stays so
		start.Reverted = merged.Tree
	}
	if asked && start == st.History.Start && o.Anchor == start.Head && merged.Tree == o.Files {
		if err := w.showBranches(o.user); err != nil {
			return s, err
		}
		return s, w.syncSubmodules(ctx, st)
	}
	tip, messages, err := w.replayInSession(ctx, o, user.head, merged.Clean())
	if err != nil {
		return s, err
	}
	r := reseating{seat: seat{tip.Tree, merged.Conflicts}, to: moment{tip.Commit, merged.Tree}}
	if asked {
		r.reason = BeforeSync
	}
	if o.isEmpty() {
		r.Staged = user.staged
	}
	r.decide = func(now sight) error {
		st.From = ""
		st.Superseded = append(st.Superseded, now.Head)
		st.Synced = unfinishedSync{merged.Tree, joinMessages(st.Synced.Messages, messages)}
		st.History.See(user.head)
		if err := w.restart(ctx, st, now, start, user.files); err != nil {
			return err
		}
		return w.noteStaged(ctx, user)
	}
	s.Undo, err = w.reseat(ctx, st, r)
	if err != nil {
		return s, err
	}
	for _, conflict := range merged.Conflicts {
		s.Conflicts = append(s.Conflicts, conflict.Path)
	}
	s.Stat, err = w.objects.Stat(ctx, o.Files, merged.Tree)
	if err != nil {
		return s, err
	}
	if err := w.showBranches(o.user); err != nil {
		return s, err
	}
	return s, w.announceNow(ctx, st)
}

// withPrepared returns the user's files with what the set-up command wrote, unless the two now conflict.
func (w *Work) withPrepared(ctx context.Context, st *state, files string) (string, error) {
	if st.Prepared.From == st.Prepared.To {
		return files, nil
	}
	merged, err := w.objects.Merge(ctx, st.Prepared.From, files, st.Prepared.To)
	if !merged.Clean() {
		return files, err
	}
	return merged.Tree, err
}

// replayInSession puts the session's commits on the user's. If they cannot stand there, or the files
// conflict, the tip is the user's commit, and folded lists the commits whose work is then uncommitted.
func (w *Work) replayInSession(
	ctx context.Context, o *offer, onto git.Point, clean bool,
) (tip git.Point, folded []git.Commit, err error) {
	if !clean || len(o.Commits) == 0 || len(o.steps) == 0 || !w.repo.HasIdentity(ctx) {
		return onto, o.Commits, nil
	}
	committed := o.steps[:len(o.steps)-1]
	commits, conflicts, err := ownwork.Replay(ctx, w.objects, committed, onto.Tree)
	if err != nil || len(conflicts) > 0 {
		return onto, o.Commits, err
	}
	tip.Tree = lastTree(commits, onto.Tree)
	// They are signed as they land, so that a sync needs no key.
	tip.Commit, err = w.objects.ChainUnsigned(ctx, onto.Commit, commits)
	return tip, nil, err
}

// showBranches shows the agent the user's references as they are now.
func (w *Work) showBranches(user private.State) error {
	agent, err := w.private.OpenAgent()
	if err != nil {
		return err
	}
	defer agent.Close()
	return agent.Mirror(user)
}
