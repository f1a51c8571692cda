package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
)

// Why a checkpoint was taken.
const (
	BeforeTurn    = "turn"
	BeforeRevert  = "revert"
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
	// Epoch counts the times that the worktree had come back on newer files.
	Epoch int `json:"epoch,omitzero"`
}

// Checkpoints lists the session's checkpoints, oldest first. It runs no git.
func (w *Work) Checkpoints() ([]Checkpoint, error) {
	st, err := w.load()
	if err != nil {
		return nil, err
	}
	return st.Checkpoints, nil
}

// BeforeTurn takes the checkpoint of a turn, and returns its tree.
func (w *Work) BeforeTurn(ctx context.Context, turn int) (string, error) {
	return locked(ctx, w, nil, func(st *state) (string, error) {
		if !w.onDisk(st) {
			return "", fault.Refused.Errorf("the worktree of %s has been deleted", w.Name).
				Try("`close %s`; its next prompt then makes another", w.Name)
		}
		w.settleIndex(ctx, st)
		now, err := w.files.snapshot(ctx)
		if err != nil {
			return "", err
		}
		_, err = w.checkpoint(ctx, st, now.tree, Checkpoint{Reason: BeforeTurn, Turn: turn})
		return now.tree, err
	})
}

// AfterTurn measures a worktree's unlanded changes, or in place those made since the tree before.
// It makes no patch.
func (w *Work) AfterTurn(ctx context.Context, before string) (d Diff, err error) {
	st, err := w.load()
	if err != nil {
		return d, err
	}
	if w.isolated() {
		before = st.Base.Tree
	}
	w.settleIndex(ctx, st)
	now, err := w.current(ctx, st)
	if err != nil {
		return d, err
	}
	d.Stat, err = w.repo.stat(ctx, before, now.tree)
	if err != nil || !w.isolated() {
		return d, err
	}
	d.Left, err = w.leftOut(ctx, st, now)
	if err != nil {
		return d, err
	}
	w.heldWork = ""
	if len(d.Files)+len(d.Left) > 0 {
		w.heldWork = st.stage()
	}
	// Ignored files are usually a build's; when they are all that was written, they may be the work.
	if len(d.Files) == 0 && w.onDisk(st) {
		var ignored []string
		ignored, err = w.freshlyIgnored(ctx, st)
		if len(ignored) > 0 {
			d.Left = append(d.Left, "what git ignores ("+prose.List(ignored)+"), in "+w.Tree)
		}
	}
	return d, err
}

// settleIndex rewrites a large worktree's index once. Git distrusts the stat data of files that are
// no older than the index, to the second, so every snapshot would read the last of the checkout again.
func (w *Work) settleIndex(ctx context.Context, st *state) {
	const large = 128 << 10
	info, err := os.Stat(filepath.Join(w.files.gitDir, "index"))
	if !w.isolated() || err != nil || info.Size() <= large {
		return
	}
	neverRewritten := !info.ModTime().After(st.Ready)
	secondHasPassed := time.Now().Unix() > info.ModTime().Unix()
	if neverRewritten && secondHasPassed {
		_ = w.files.do(ctx, "update-index", "-q", "--refresh", "--force-write-index") // only speed depends on it
	}
}

// checkpoint saves tree, with the commit that a worktree is at, and returns its number.
func (w *Work) checkpoint(ctx context.Context, st *state, tree string, c Checkpoint) (int, error) {
	c.Number = len(st.Checkpoints) + 1
	c.Tree = tree
	c.Time = time.Now().Truncate(time.Millisecond)
	c.Epoch = len(st.Shifts)
	name := w.ref(strconv.Itoa(c.Number))
	var err error
	switch {
	case !w.isolated():
		err = w.repo.setRefs(ctx, name, tree)
		if c.Number == 1 {
			st.Base.Tree = tree
		}
	case w.onDisk(st):
		refs := []string{name, tree, w.ref("base"), st.Base.Commit, name + "-head", "HEAD"}
		err = w.files.setRefs(ctx, refs...)
		if err != nil { // the agent may have left a branch with no commit
			err = w.files.setRefs(ctx, refs[:4]...)
		}
	default:
		err = w.repo.setRefs(ctx, name, tree, name+"-head", w.branchRef())
	}
	if err != nil {
		return 0, err
	}
	st.Checkpoints = append(st.Checkpoints, c)
	return c.Number, w.save(st)
}

// checkpointTree returns a checkpoint's files, with whatever the worktree has taken from the user
// since: going back must not turn the user's later work into a change of the session's.
func (w *Work) checkpointTree(ctx context.Context, st *state, number int) (string, error) {
	if len(st.Checkpoints) == 0 {
		return "", fault.NotFound.Errorf("%s has no checkpoints", w.Name).Try("one is taken before every turn")
	}
	if number < 1 || number > len(st.Checkpoints) {
		return "", fault.NotFound.Errorf("%s has no checkpoint %d", w.Name, number).
			Try("`checkpoints %s` lists them", w.Name)
	}
	c := st.Checkpoints[number-1]
	for _, s := range st.Shifts[c.Epoch:] {
		merged, conflicts, err := w.repo.merge(ctx, s.From, s.To, c.Tree)
		if len(conflicts) > 0 {
			err = fault.Conflict.Errorf("checkpoint %d conflicts with what you have changed since in %s",
				number, prose.List(conflicts)).
				Try("`git show %s:PATH` prints a file as it was",
					w.ref(strconv.Itoa(number))).After(Conflicts{conflicts})
		}
		if err != nil {
			return "", err
		}
		c.Tree = merged
	}
	return c.Tree, nil
}

// Aside runs act on a worktree, and takes what it changes for no work of the session's: that is put
// aside as a checkpoint.
func (w *Work) Aside(ctx context.Context, act func() error) error {
	return w.change(ctx, w.Idle, func(st *state) error {
		if err := w.ensure(ctx, st, "", nil); err != nil {
			return err
		}
		before, err := w.files.snapshot(ctx)
		if err != nil {
			return err
		}
		interrupted := act()
		return cmp.Or(interrupted, w.putBack(context.WithoutCancel(ctx), st, before.tree))
	})
}

func (w *Work) putBack(ctx context.Context, st *state, tree string) error {
	now, err := w.files.snapshot(ctx)
	if err != nil || now.tree == tree {
		return err
	}
	from, to, err := w.files.route(ctx, now.tree, tree)
	if err == nil {
		_, err = w.restore(ctx, st, from, to, AfterCheck)
	}
	return err
}

// CheckSize refuses a project that is too large to take checkpoints of.
func (w *Work) CheckSize(ctx context.Context) error { return w.repo.CheckSize(ctx) }
