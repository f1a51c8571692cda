package worktree

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/parallel"
	"meltemi/runtime/deps"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// Ensure puts the session's files on disk if they are not. A new worktree is made from start, or if that is
// nil from what the user sees now. claimed, if not nil, is called once Dir exists, before the files are there.
func (w *Work) Ensure(ctx context.Context, start *Start, claimed func()) error {
	return w.change(ctx, nil, func(st *state) error {
		if !w.onDisk(st) {
			return w.create(ctx, st, start, claimed)
		}
		return w.ensure(ctx, st)
	})
}

func (w *Work) ensure(ctx context.Context, st *state) error {
	switch {
	case !w.isolated():
		return nil
	case !w.onDisk(st):
		return w.create(ctx, st, nil, nil)
	case w.Orphaned():
		return w.errOrphaned()
	case st.Closing:
		st.Closing = false
		if err := w.save(st); err != nil {
			return err
		}
	}
	return errors.Join(w.mendGitFolder(ctx, st), os.MkdirAll(w.Dir, 0o777))
}

// mendGitFolder gives a tree whose .git has been deleted another, at the last commit that is known.
func (w *Work) mendGitFolder(ctx context.Context, st *state) error {
	agent, err := w.private.OpenAgent()
	agent.Close()
	if !errors.Is(err, private.ErrNoFolder) {
		return err
	}
	user, err := w.refresh(ctx, st)
	if err != nil {
		return err
	}
	index, err := w.private.LastIndex()
	defer index.Discard()
	if err != nil {
		return err
	}
	agent, err = w.private.MakeAgentAside(user)
	if err != nil {
		return err
	}
	err = errors.Join(w.seatAnew(agent, user, st.Latest.Head), agent.SetIndex(index))
	agent.Close()
	if err != nil {
		return err
	}
	w.Notify("the session's .git had been deleted; it has a new one, without its stash and its other branches")
	return w.private.RestoreAgent()
}

// seatAnew puts a new git folder on the session's branch, and shows it the user's.
func (w *Work) seatAnew(agent private.Agent, user private.State, head string) error {
	if err := agent.SetHead(w.branchRef(), head); err != nil {
		return err
	}
	return agent.Mirror(user)
}

// creation is a worktree that is being made.
type creation struct {
	*Work
	st       *state
	settings Settings
	user     private.State
	// restoring says that someone deleted the folder of a session that had work.
	restoring bool
	spare     spare
	index     git.Index
	begun     beginning
}

func (w *Work) create(ctx context.Context, st *state, start *Start, claimed func()) (err error) {
	c := &creation{Work: w, st: st, restoring: st.Present, index: w.files.NewIndex()}
	defer c.index.Discard()
	c.settings, err = w.Settings()
	if err != nil {
		return err
	}
	if err := c.makeFolder(ctx); err != nil {
		return err
	}
	if claimed != nil {
		claimed()
	}
	if err := c.chooseBeginning(ctx, start); err != nil {
		return err
	}
	isStale := c.spare.Tree != "" && changesAttributes(ctx, c.objects, c.spare.Tree, c.begun.staged)
	if !isStale {
		err = c.fill(ctx)
	}
	if isStale || errors.Is(err, deps.ErrNoLongerIgnored) {
		err = c.fillWithoutSpare(ctx)
	}
	if err != nil {
		return err
	}
	if err := c.runSetup(ctx); err != nil {
		return err
	}
	for _, notice := range append(st.Copies.Notices(), deps.Outside(w.Tree)...) {
		w.Notify(notice)
	}
	w.mentionLarge(st, c.begun.large)
	st.Ready, err = fileTime(w.files.Temp())
	if err != nil {
		return err
	}
	st.Present = true
	st.Restoring = false
	w.fresh = !c.restoring
	return w.save(st)
}

// makeFolder clears away whatever an earlier worktree left, and takes the spare if there is one that fits.
func (c *creation) makeFolder(ctx context.Context) (err error) {
	c.st.Restoring = c.restoring
	c.st.Closing = false
	c.st.Submodules = nil
	refresh := func() (err error) {
		c.user, err = c.private.Refresh(ctx)
		return err
	}
	if err := parallel.All(refresh, func() error { return c.save(c.st) }); err != nil {
		return err
	}
	c.user = c.adopt(c.st, c.user)
	if err := errors.Join(c.discard(c.Tree), os.MkdirAll(filepath.Dir(c.Tree), 0o700)); err != nil {
		return err
	}
	if c.settings.Spare && c.st.From == "" && !c.restoring { // another commit may track what the spare has copied
		c.spare = c.repo.claimSpare(c.user, c.Tree, c.index)
	}
	return os.MkdirAll(c.Dir, 0o777)
}

func (c *creation) chooseBeginning(ctx context.Context, start *Start) (err error) {
	switch {
	case c.restoring:
		c.Notify("its folder had been deleted, so its files are back as they were last seen, without what git ignores")
		c.begun.head = git.Point{Commit: c.st.Latest.Head}
		c.begun.staged = c.st.Latest.Files
		c.begun.files = c.st.Latest.Files
		c.begun.ignored, err = c.repo.ListIgnored(ctx)
		return err
	case start != nil:
		c.begun = start.beginning
		c.st.Contest = filepath.Base(start.own)
		err = c.private.Borrow(start.own)
	default:
		c.begun, err = c.repo.begin(ctx, c.private, c.user, c.st.From)
	}
	if err != nil {
		return err
	}
	c.st.History.Restart(ownwork.Start{Head: c.begun.head, Files: c.begun.files}, false)
	c.st.Latest = moment{c.begun.head.Commit, c.begun.files}
	c.st.Synced = unfinishedSync{}
	c.st.Prepared = shift{}
	uncommitted, err := c.objects.Changes(ctx, c.begun.head.Tree, c.begun.files)
	return cmp.Or(err, c.noteCarried(git.Paths(uncommitted), false), c.noteStaged(ctx, c.begun))
}

// fill writes the files, the submodules, the dependencies and the agent's git folder.
func (c *creation) fill(ctx context.Context) error {
	agent, err := c.private.MakeAgent(c.private.AgentFolder(), c.user)
	if err != nil {
		return err
	}
	defer agent.Close()
	var found deps.Found
	var tracked []string
	measure := func() (err error) {
		found, err = c.repo.findDependencies(ctx, c.user, c.begun.ignored)
		return err
	}
	write := func() (err error) {
		if err := checkOut(ctx, c.private, agent, c.index, c.spare.Tree, c.begun); err != nil {
			return err
		}
		var submodules []string
		tracked, submodules, err = c.index.List(ctx)
		if err != nil {
			return err
		}
		return c.fillSubmodules(ctx, c.st, c.private, c.begun.files, submodules)
	}
	checkedOut := cmp.Or(c.spare.CheckedOut, time.Now())
	if err := parallel.All(measure, write); err != nil {
		return err
	}
	if err := c.copyIgnored(ctx, found); err != nil {
		return err
	}
	// A build tool would take output that is newer than a source for having been built from it.
	if c.st.Copies.NewestOutput().After(checkedOut.Add(-time.Second)) {
		touch(c.private.Files(), tracked, c.st.Copies.NewestOutput())
	}
	return cmp.Or(c.seatAnew(agent, c.user, c.begun.head.Commit), os.MkdirAll(c.Dir, 0o777))
}

// fillWithoutSpare starts again from an empty folder.
func (c *creation) fillWithoutSpare(ctx context.Context) error {
	c.spare = spare{}
	c.index.Discard()
	c.st.Submodules = nil
	names, err := fspath.Names(c.Tree)
	for _, name := range names {
		err = errors.Join(err, c.discard(filepath.Join(c.Tree, name)))
	}
	if err != nil {
		return err
	}
	return c.fill(ctx)
}

// touch makes files newer than a time. It passes over links, and files that a sparse checkout leaves out.
func touch(in git.Checkout, files []string, than time.Time) {
	now := time.Now()
	if !now.After(than) {
		now = than.Add(time.Millisecond)
	}
	for _, file := range files {
		if info, err := os.Lstat(in.Path(file)); err == nil && info.Mode().IsRegular() {
			_ = os.Chtimes(in.Path(file), now, now)
		}
	}
}

// fileTime returns the time that a file written now gets, which lags the clock's.
func fileTime(unused string) (time.Time, error) {
	if err := os.WriteFile(unused, nil, 0o600); err != nil {
		return time.Time{}, err
	}
	info, err := os.Stat(unused)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), os.Remove(unused)
}

// Orphaned reports whether the worktree's history has gone, so that nothing can be known of its files.
func (w *Work) Orphaned() bool { return !fspath.Exists(w.private.Own, "HEAD") }

func (w *Work) errOrphaned() error {
	return fault.Refused.Errorf("the history of the worktree at %s has been deleted", w.Tree).
		Try("copy what you need from that folder, and delete it")
}
