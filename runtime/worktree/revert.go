package worktree

import (
	"cmp"
	"context"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
)

// Reversal is what Revert did, or would do.
type Reversal struct {
	git.Stat
	Checkpoint int `json:"checkpoint"`
	// Undo is the checkpoint of the state that was replaced; 0 if nothing was.
	Undo  int    `json:"undo,omitzero"`
	Token string `json:"-"`
}

// Revert puts the files back as they were at a checkpoint; 0 means the latest. In a worktree the
// commits go back too. In place, only files change.
func (w *Work) Revert(ctx context.Context, number int, confirm consent.Confirm) (Reversal, error) {
	return locked(ctx, w, w.Idle, func(st *state) (r Reversal, err error) {
		r.Checkpoint = cmp.Or(number, len(st.Checkpoints))
		if !w.isolated() {
			release, err := w.repo.lock(ctx, filesLock)
			if err != nil {
				return r, err
			}
			defer release()
		}
		way, err := w.wayBack(ctx, st, r.Checkpoint)
		if err != nil {
			return r, err
		}
		r.Token = way.From + way.To
		r.Stat, err = w.objects.Stat(ctx, way.From, way.To)
		if err != nil || !confirm.Yes || way.From == way.To {
			return r, err
		}
		if err := confirm.Holds(r.Token); err != nil {
			return r, err
		}
		if w.isolated() {
			r.Undo, err = w.revertWorktree(ctx, st, r.Checkpoint)
		} else {
			r.Undo, err = w.revertInPlace(ctx, st, way)
		}
		return r, err
	})
}

// wayBack returns the session's files now, and as they would be after going back to a checkpoint.
func (w *Work) wayBack(ctx context.Context, st *state, number int) (way shift, err error) {
	target, err := w.destination(ctx, st, number)
	if err != nil {
		return way, err
	}
	now, err := w.look(ctx, st)
	if err != nil || !w.onDisk(st) {
		return shift{now.Tree, target.Tree}, err
	}
	way.From, way.To, err = w.files.Route(ctx, now.Tree, target.Tree)
	return way, err
}

// destination returns a checkpoint as it can be gone back to. One from before a landing is put on the
// session's present start, so that going back makes undoing that landing the session's work.
func (w *Work) destination(ctx context.Context, st *state, number int) (checkpoint, error) {
	c, err := w.findCheckpoint(st, number)
	if err != nil || c.Epoch == len(st.Landed) {
		return c, err
	}
	start := st.History.Start
	files, conflicts, err := w.transplant(ctx, st, c, start.Files)
	if len(conflicts) > 0 {
		err = checkpointConflict(number, conflicts)
	}
	c.Tree = files
	c.Head = start.Head.Commit
	c.Start = start
	c.Start.Reverted = files
	return c, err
}

func (w *Work) revertWorktree(ctx context.Context, st *state, number int) (undo int, err error) {
	if err := w.ensure(ctx, st); err != nil { // which may bring it back on newer files
		return 0, err
	}
	target, err := w.destination(ctx, st, number)
	if err != nil {
		return 0, err
	}
	undo, err = w.seatAt(ctx, st, reseating{
		to:     moment{target.Head, target.Tree},
		reason: BeforeRevert,
		decide: func(now sight) error {
			st.Synced = unfinishedSync{}
			return w.restart(ctx, st, now, target.Start, target.Start.Files)
		},
	})
	if err != nil {
		return undo, err
	}
	return undo, w.announceNow(ctx, st)
}

// restart records that the session now builds on start. users is its files without what the set-up wrote.
func (w *Work) restart(ctx context.Context, st *state, now sight, start ownwork.Start, users string) error {
	if start == st.History.Start {
		return nil
	}
	keepsOld := len(now.sideRefs()) > 0
	st.History.Restart(start, keepsOld)
	uncommitted, err := w.objects.Changes(ctx, st.usersCommit(start.Head).Tree, users)
	if err != nil {
		return err
	}
	return w.noteCarried(git.Paths(uncommitted), keepsOld)
}

// revertInPlace replaces the user's files, each in one step, after saving them as a checkpoint.
func (w *Work) revertInPlace(ctx context.Context, st *state, way shift) (undo int, err error) {
	update, err := w.files.Prepare(ctx, way.From, way.To, w.repo.Dir)
	defer update.Discard()
	if err != nil {
		return 0, err
	}
	undo = st.addCheckpoint(moment{Files: way.From}, Checkpoint{Reason: BeforeRevert})
	if err := w.save(st); err != nil {
		return 0, err
	}
	if err := update.Apply(w.Dir); err != nil {
		return undo, fault.Failed.Errorf("only some of the files were replaced: %w", err).
			Try("remove the cause; `revert %s %d` puts them back as they were just now", w.Name, undo)
	}
	return undo, nil
}
