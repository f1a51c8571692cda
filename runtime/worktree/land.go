package worktree

import (
	"cmp"
	"context"
	"errors"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
)

// LandOptions say how to land.
type LandOptions struct {
	Handover
	NoCommit bool
	// ExpectOwn, if set, is the OwnToken of the preview that the yes was for.
	ExpectOwn string
	// Keep leaves an ended session's worktree, although it has nothing more to land.
	Keep bool
	// Carry, if set, is a folder of the user's that lands with the session's commits.
	Carry *Carry
}

// Landing is what Land did, or would do.
type Landing struct {
	git.Stat
	Branch string `json:"branch"`
	// Detached says that the user is on no branch; Branch is then HEAD.
	Detached bool         `json:"detached,omitzero"`
	Commits  []git.Commit `json:"commits"`
	// Squashed says that several commits became one, because the hooks accepted only the whole.
	Squashed bool `json:"squashed,omitzero"`
	// Uncommitted says why the changes go to the working tree alone; empty if they are committed.
	Uncommitted string `json:"uncommitted,omitzero"`
	// Overlap is the files that the session changed and that have uncommitted edits of the user's.
	Overlap []string `json:"overlap,omitempty"`
	// Replaced is those of them in which uncommitted content is deleted or replaced.
	Replaced []string `json:"replaced,omitempty"`
	// Saved is a reference to those of the user's files that were changed, as they were before.
	Saved string `json:"saved,omitzero"`
	// Untracked is the files that git is to stop tracking, and that stay on disk.
	Untracked []string `json:"untracked,omitempty"`
	Left      []string `json:"left_out,omitempty"`
	// Resumed says that this finishes a landing which was cut short.
	Resumed bool `json:"resumed,omitzero"`
	// Removed says that the worktree has gone, having nothing more to give.
	Removed bool `json:"worktree_removed,omitzero"`
	// Ignored names the ignored files for which alone it has stayed.
	Ignored []string `json:"ignored,omitempty"`
	// Token changes with anything that the landing depends on, and OwnToken only with the session's changes.
	Token    string `json:"-"`
	OwnToken string `json:"-"`
}

// Land brings the session's own changes to the user's checkout: as commits on their branch, or into
// their files alone where committing would take edits of theirs along. On a Conflict nothing changes.
// Afterwards the session starts afresh from what the user has.
func (w *Work) Land(ctx context.Context, o LandOptions) (Landing, error) {
	if err := w.requireWorktree(); err != nil {
		return Landing{}, err
	}
	return locked(ctx, w, w.Idle, func(st *state) (Landing, error) {
		landing, err := w.land(ctx, st, o)
		if err != nil || !o.Yes || !st.Present {
			return landing, err
		}
		ctx := context.WithoutCancel(ctx)
		if !o.Keep && w.Ended() == nil {
			s, err := w.tidy(ctx, st)
			landing.Removed = err == nil && !s.Present // one that stays is listed by `worktrees`
			if !s.Unlanded {
				landing.Ignored = s.Ignored
			}
		}
		// This also holds after a landing that was killed before it got this far.
		if st.History.Start.Landed && w.onDisk(st) {
			w.startAfresh(ctx, st)
		}
		return landing, nil
	})
}

func (w *Work) requireWorktree() error {
	if w.isolated() {
		return nil
	}
	return fault.Usage.Errorf("%s works in place, so its changes are in your files already", w.Name).
		Try("`diff %s` shows them, and `revert %[1]s` undoes a turn", w.Name)
}

// errMovedOn says that the user committed, or switched branches, between the plan and its end.
var errMovedOn = fault.Conflict.Errorf("nothing was landed, because your branch moved meanwhile").Try("land again")

func (w *Work) land(ctx context.Context, st *state, o LandOptions) (Landing, error) {
	if o.Yes {
		release, err := w.repo.lock(ctx, landingLock)
		if err != nil {
			return Landing{}, err
		}
		defer release()
	}
	if st.Landing != nil {
		if report, resumed, err := w.resume(ctx, st, o.Yes); resumed || err != nil {
			return report, err
		}
	}
	const attempts = 3
	for attempt := 1; ; attempt++ {
		landing, err := w.planAndLand(ctx, st, o)
		if !errors.Is(err, errMovedOn) || attempt == attempts {
			return landing, err
		}
	}
}

func (w *Work) planAndLand(ctx context.Context, st *state, o LandOptions) (Landing, error) {
	p, err := w.plan(ctx, st, o)
	if err != nil {
		return Landing{}, err
	}
	if !o.Yes || p.to == "" {
		return p.Landing, nil
	}
	if err := cmp.Or(o.Holds(p.Token), consent.Confirm{Expect: o.ExpectOwn}.Holds(p.OwnToken)); err != nil {
		return Landing{}, err
	}
	head := p.offer.user.Head
	result := p.to
	if len(p.Commits) > 0 {
		head, result, err = w.commitPlan(ctx, st, p, o.Handover)
		if err != nil {
			return Landing{}, err
		}
	}
	if p.from != p.to {
		if err := w.runCheck(ctx, st, p.offer, o.Handover, head, result); err != nil {
			return Landing{}, err
		}
	}
	return w.carryOut(ctx, st, p)
}

// commitPlan makes the plan's commits, as the hooks leave them. It returns the last, and the user's files with them.
func (w *Work) commitPlan(
	ctx context.Context, st *state, p *plan, h Handover,
) (tip git.Point, files string, err error) {
	beside, err := p.offer.Between(ctx, p.from, p.users)
	if err != nil {
		return tip, "", err
	}
	planned := p.Commits
	p.Commits, tip.Commit, err = w.makeCommits(ctx, st, p.offer, h,
		proposal{parent: p.offer.user.Head.Commit, commits: planned, beside: beside})
	if err != nil {
		return tip, "", err
	}
	p.Squashed = len(p.Commits) < len(planned)
	tip.Tree = lastTree(p.Commits, p.from)
	if tip.Tree != p.to {
		p.to = tip.Tree
		p.Stat, err = w.objects.Stat(ctx, p.from, p.to)
	}
	if err != nil || h.Check == nil {
		return tip, "", err
	}
	files, err = w.objects.Edited(ctx, tip.Tree, beside)
	return tip, files, err
}

// startAfresh gives a session that has just landed the user's commit and files. One that cannot have
// them goes on from its own files, and its later diffs and landings are still correct.
func (w *Work) startAfresh(ctx context.Context, st *state) {
	if _, err := w.sync(ctx, st, false); err != nil {
		w.Notify(w.Name + " goes on from its own files, because " + prose.FirstLine(err.Error()))
	}
}
