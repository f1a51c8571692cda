package worktree

import (
	"context"

	"meltemi/internal/prose"
	"meltemi/runtime/git"
)

// Diff is a Stat with the patch that `git apply` takes.
type Diff struct {
	git.Stat
	Patch string `json:"patch"`
	// Left names work that is no part of the diff, and that landing does not carry.
	Left []string `json:"left_out,omitempty"`
}

// DiffOptions choose what Diff compares and returns.
type DiffOptions struct {
	// Since is a checkpoint's number. By default the diff is of all that has not been landed.
	Since     int
	NoPatch   bool
	Pathspecs []string // from the top of the project; none means every file
}

// Diff returns what the session has changed. It may be called during a turn.
func (w *Work) Diff(ctx context.Context, o DiffOptions) (Diff, error) {
	return observe(ctx, w, func(st *state) (Diff, error) { return w.diff(ctx, st, o) })
}

func (w *Work) diff(ctx context.Context, st *state, o DiffOptions) (d Diff, err error) {
	var changed shift
	if w.isolated() {
		changed, d.Left, err = w.changedInWorktree(ctx, st, o.Since)
	} else {
		changed, err = w.changedInPlace(ctx, st, o.Since)
	}
	if err != nil {
		return d, err
	}
	d.Stat, err = w.objects.Stat(ctx, changed.From, changed.To, o.Pathspecs...)
	if err == nil && !o.NoPatch {
		d.Patch, err = w.objects.Patch(ctx, changed.From, changed.To, o.Pathspecs...)
	}
	return d, err
}

func (w *Work) changedInPlace(ctx context.Context, st *state, since int) (shift, error) {
	if since == 0 && len(st.Checkpoints) == 0 {
		return shift{}, nil
	}
	from, err := w.findCheckpoint(st, max(since, 1))
	if err != nil {
		return shift{}, err
	}
	now, err := w.look(ctx, st)
	return shift{from.Tree, now.Tree}, err
}

func (w *Work) changedInWorktree(ctx context.Context, st *state, since int) (changed shift, left []string, err error) {
	var from checkpoint
	if since != 0 {
		from, err = w.findCheckpoint(st, since)
	}
	if err != nil || (since == 0 && !st.Present) {
		return changed, nil, err
	}
	now, own, err := w.survey(ctx, st)
	if err != nil {
		return changed, nil, err
	}
	changed = shift{own.Base, own.Files}
	if since != 0 {
		// What a sync, a landing or the agent's own git has brought in since must not show as the session's work.
		changed.From, _, err = w.transplant(ctx, st, from, own.Base)
		if err != nil {
			return changed, nil, err
		}
	}
	left, err = w.leftOut(ctx, st, now)
	return changed, append(left, describeDropped(own.Dropped)...), err
}

func describeDropped(paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	return []string{
		"its removal of what you had not committed in " + prose.List(paths) + "; land --take-removals takes that too",
	}
}
