package worktree

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meltemi/internal/fspath"
	"meltemi/internal/parallel"
	"meltemi/internal/prose"
	"meltemi/runtime/deps"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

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
	progress  Progress
}

func (w *Work) create(ctx context.Context, st *state, start *Start, progress Progress) (err error) {
	c := &creation{Work: w, st: st, progress: progress, restoring: st.Present, index: w.files.NewIndex()}
	defer c.index.Discard()
	if start != nil {
		c.index = c.index.Sharing(start.Together)
	}
	c.settings, err = w.Settings()
	if err != nil {
		return err
	}
	if err := c.makeFolder(ctx); err != nil {
		return err
	}
	if progress.HasFolder != nil {
		progress.HasFolder()
	}
	choose := func() error { return c.chooseBeginning(ctx, start) }
	// The beginning mostly has the user's commit staged, so the spare can be brought there meanwhile.
	guess := func() error { return c.advanceSpare(ctx, c.user.Head.Tree) }
	if err := parallel.All(choose, guess); err != nil {
		return err
	}
	if err := c.advanceSpare(ctx, c.begun.staged); err != nil {
		return err
	}
	err = c.fill(ctx)
	if errors.Is(err, deps.ErrNoLongerIgnored) {
		err = c.fillWithoutSpare(ctx)
	}
	if err != nil {
		return err
	}
	if err := c.runSetup(ctx); err != nil {
		return err
	}
	notices := st.Copies.Notices()
	if !w.Sandboxed { // where the tree has the project's neighbours
		notices = append(notices, deps.Outside(w.Tree)...)
	}
	for _, notice := range notices {
		w.Notify(notice)
	}
	w.mentionLarge(st, c.begun.large)
	if len(c.begun.unreadable) > 0 {
		w.Notify("you may not read " + prose.List(c.begun.unreadable) + ", so the session does not have that as you do")
	}
	st.Ready, err = fileTime(w.files.Temp())
	if err != nil {
		return err
	}
	st.Present = true
	st.Restoring = false
	st.FromSpare = c.spare.Tree != ""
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
	if err := c.discard(c.Tree); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(c.Tree), 0o700); err != nil {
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
	if err != nil {
		return err
	}
	if err := c.noteCarried(git.Paths(uncommitted), false); err != nil {
		return err
	}
	return c.noteStaged(ctx, c.begun)
}

// fill writes the files, the agent's git folder, the submodules and the dependencies.
func (c *creation) fill(ctx context.Context) error {
	checkedOut := cmp.Or(c.spare.CheckedOut, time.Now())
	var found deps.Found
	measure := func() (err error) {
		found, err = c.repo.findDependencies(ctx, c.user, c.begun.ignored)
		return err
	}
	if err := c.writeAnd(ctx, measure); err != nil {
		return err
	}
	tracked, submodules, err := c.index.List(ctx)
	if err != nil {
		return err
	}
	if err := c.fillSubmodules(ctx, c.st, c.private, c.begun.files, submodules); err != nil {
		return err
	}
	if err := c.copyIgnored(ctx, found); err != nil {
		return err
	}
	// A build tool would take output that is newer than a source for having been built from it.
	if c.st.Copies.NewestOutput().After(checkedOut.Add(-time.Second)) {
		touch(c.private.Files(), tracked, c.st.Copies.NewestOutput())
	}
	return c.showBranches(c.user) // with the ignore rules for what was copied
}

// writeAnd writes the files and runs measure. If the agent may start early, measure runs while it starts;
// otherwise it runs while the files are written.
func (c *creation) writeAnd(ctx context.Context, measure func() error) error {
	if !c.mayStartEarly() {
		return parallel.All(measure, func() error { return c.writeFiles(ctx) })
	}
	if err := c.writeFiles(ctx); err != nil {
		return err
	}
	c.progress.HasFiles()
	return measure()
}

// mayStartEarly reports whether all that an agent needs as it starts is there once writeFiles has run. That
// includes the dependencies, from which it may start a server, so no ignored folder may be newer than the spare.
func (c *creation) mayStartEarly() bool {
	bringsMore := fspath.Exists(c.repo.Root, ".worktreeinclude") || fspath.Exists(c.repo.Root, ".gitmodules")
	if c.progress.HasFiles == nil || c.spare.Tree == "" || c.settings.Setup != "" || bringsMore {
		return false
	}
	return !slices.ContainsFunc(c.begun.ignored, func(path string) bool {
		if !strings.HasSuffix(path, "/") {
			return false
		}
		info, err := os.Stat(c.repo.Path(path))
		return err != nil || info.ModTime().After(c.spare.Surveyed)
	})
}

func (c *creation) writeFiles(ctx context.Context) error {
	agent, err := c.private.MakeAgent(c.private.AgentFolder(), c.user)
	if err != nil {
		return err
	}
	defer agent.Close()
	if err := checkOut(ctx, c.private, agent, c.index, c.spare.Tree != "", c.begun); err != nil {
		return err
	}
	if err := c.seatAnew(agent, c.user, c.begun.head.Commit); err != nil {
		return err
	}
	return os.MkdirAll(c.Dir, 0o777)
}

// advanceSpare brings the spare's files, if there is one, to a tree. It drops one that cannot be brought there.
func (c *creation) advanceSpare(ctx context.Context, tree string) error {
	switch {
	case c.spare.Tree == "" || c.spare.Tree == tree:
		return nil
	case changesAttributes(ctx, c.objects, c.spare.Tree, tree):
		return c.dropSpare()
	}
	c.spare.Tree = tree
	if err := c.index.Advance(ctx, tree); err != nil { // as when someone has touched it
		return c.dropSpare()
	}
	return nil
}

// dropSpare empties the folder.
func (c *creation) dropSpare() error {
	c.spare = spare{}
	c.index.Discard()
	names, err := fspath.Names(c.Tree)
	for _, name := range names {
		err = errors.Join(err, c.discard(filepath.Join(c.Tree, name)))
	}
	return err
}

func (c *creation) fillWithoutSpare(ctx context.Context) error {
	c.st.Submodules = nil
	if err := c.dropSpare(); err != nil {
		return err
	}
	return c.fill(ctx)
}
