package worktree

import (
	"cmp"
	"context"
	"slices"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
)

// Why a checkpoint was taken.
const (
	BeforeTurn    = "turn"
	BeforeRevert  = "revert"
	BeforeSync    = "sync"
	BeforeRemoval = "removal"
	BeforeRestore = "restore"
	AfterCheck    = "check"
)

// Checkpoint is a saved state of a session's files.
type Checkpoint struct {
	Number int       `json:"number"`
	Reason string    `json:"reason"`
	Turn   int       `json:"turn,omitzero"` // the prompt that it was taken before
	Time   time.Time `json:"time"`
	Tree   string    `json:"tree"`
	// Epoch counts the landings that came before it.
	Epoch int `json:"epoch,omitzero"`
}

// checkpoint is a Checkpoint with what a worktree needs to go back to it.
type checkpoint struct {
	Checkpoint
	Head  string        `json:"head,omitzero"`
	Start ownwork.Start `json:"start,omitzero"`
}

// Checkpoints lists the session's checkpoints, oldest first.
func (w *Work) Checkpoints(ctx context.Context) (all []Checkpoint, err error) {
	st, err := w.read(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range st.Checkpoints {
		all = append(all, c.Checkpoint)
	}
	return all, nil
}

// addCheckpoint returns the new checkpoint's number. The state must be saved before the files change.
func (st *state) addCheckpoint(at moment, c Checkpoint) int {
	c.Number = len(st.Checkpoints) + 1
	c.Tree = at.Files
	c.Time = time.Now().Truncate(time.Millisecond)
	c.Epoch = len(st.Landed)
	st.Checkpoints = append(st.Checkpoints, checkpoint{c, at.Head, st.History.Start})
	return c.Number
}

func (w *Work) findCheckpoint(st *state, number int) (checkpoint, error) {
	if len(st.Checkpoints) == 0 {
		return checkpoint{}, fault.NotFound.Errorf("%s has no checkpoints", w.Name).
			Try("one is taken before every turn")
	}
	if number < 1 || number > len(st.Checkpoints) {
		return checkpoint{}, fault.NotFound.Errorf("%s has no checkpoint %d", w.Name, number).
			Try("`checkpoints %s` lists them", w.Name)
	}
	return st.Checkpoints[number-1], nil
}

// pastLanding is what checkpoints need to know of a landing that came after them.
type pastLanding struct {
	// shift is the session's own changes that landed.
	shift
	// History is the session's just before. In a later one that work is in the user's commits, and passes for theirs.
	History ownwork.History `json:"history,omitzero"`
}

// transplant returns a checkpoint's files as they would be on base, which has what the session has been
// given since: base without what was landed since, and with the session's own changes of that time. A file in
// which those conflict is listed, and is taken as it was then.
func (w *Work) transplant(
	ctx context.Context, st *state, c checkpoint, base string,
) (files string, conflicts []string, err error) {
	then, err := w.recall(moment{c.Head, c.Tree})
	if err != nil {
		return "", nil, err
	}
	history := st.History
	var changes []shift
	for _, landed := range slices.Backward(st.Landed[c.Epoch:]) {
		history = landed.History
		changes = append(changes, shift{From: landed.To, To: landed.From})
	}
	history.Start = c.Start
	own, err := w.ownWork(ctx, history, then)
	if err != nil {
		return "", nil, err
	}
	files = base
	for _, change := range append(changes, shift{own.Base, c.Tree}) {
		merged, err := w.objects.Merge(ctx, change.From, files, change.To)
		if err != nil {
			return "", nil, err
		}
		var asThen []git.Change
		for _, conflict := range merged.Conflicts {
			asThen = append(asThen, git.Change{Path: conflict.Path, New: conflict.Theirs})
		}
		files, err = w.objects.Edited(ctx, merged.Tree, asThen)
		if err != nil {
			return "", nil, err
		}
		conflicts = append(conflicts, merged.Paths()...)
	}
	slices.Sort(conflicts)
	return files, slices.Compact(conflicts), nil
}

func checkpointConflict(number int, paths []string) error {
	return fault.Conflict.Errorf("checkpoint %d conflicts with what you have changed since in %s",
		number, prose.List(paths)).
		Try("choose a later checkpoint, or undo the landed commits with `git revert` and `sync` the session").
		After(git.Conflicts{Paths: paths})
}

// Aside runs act on a worktree, and takes what it changes for no work of the session's: that is put
// aside as a checkpoint.
func (w *Work) Aside(ctx context.Context, act func() error) error {
	return w.change(ctx, w.Idle, func(st *state) error {
		if err := w.ensure(ctx, st); err != nil {
			return err
		}
		before, err := w.look(ctx, st)
		if err != nil {
			return err
		}
		interrupted := act()
		ctx = context.WithoutCancel(ctx)
		after, err := w.look(ctx, st)
		if err == nil && after.Tree != before.Tree {
			_, err = w.reseat(ctx, st, reseating{to: before.moment(), reason: AfterCheck})
		}
		return cmp.Or(interrupted, err)
	})
}
